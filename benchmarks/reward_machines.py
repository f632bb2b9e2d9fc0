"""Reward machines: the steps to the shortest way, all by one rule, and the speed of CRM.

python benchmarks/reward_machines.py [office] [craft[=FIRST_FLOOR]] [speed]
"""

import sys

import numpy as np
from scale import quickest

import hierarq as hq
from hierarq.papers.reward_machines import way_lengths

SEEDS = range(100, 110)
REFERENCE_SPEED = 18_000  # steps a second of Toro Icarte's CRM, as it was measured on another machine


def steps_for_nine(problem, learner, most):
    """The step from which 9 of 10 seeds stay at the optimum, or else the way that most of them end with."""
    checkpoints = np.geomspace(most / 30, most, 49).round()
    result = hq.train(*problem, learner, steps=most, seeds=SEEDS, checkpoints=checkpoints)
    steps = np.sort(result.steps_to_reach())[8]
    return f"{steps:,.0f}" if np.isfinite(steps) else f"stalls at {np.median(way_lengths(result.values)):g}"


def row(name, problem, most, most_for_scout):
    shortest = way_lengths(hq.solve(*problem).optimal.value)
    cells = [steps_for_nine(problem, learner, most) for learner in ("q", "smdp-q", "ehq")]
    print(name, f"{shortest:g}", *cells, steps_for_nine(problem, "scout", most_for_scout), sep=" | ", flush=True)


def office():
    print("task | shortest way | CRM | HRM | ehq | scout")
    for task in range(1, 5):
        row(task, hq.problem("office", task=task), 100_000, 3000)


def craft(first_floor=100):
    print("floor | shortest way | CRM | HRM | ehq | scout")
    for floor in range(int(first_floor), int(first_floor) + 10):
        row(floor, hq.problem("craft", floor=floor), 2_000_000, 40_000)


def speed(steps=20_000_000):
    for name, options in (("office", {"task": 3}), ("craft", {"task": 10, "floor": 100})):
        problem = hq.problem(name, **options)
        for learner in ("q", "smdp-q", "ehq"):
            hq.train(*problem, learner, steps=1, seeds=1)
            _, seconds = quickest(lambda: hq.train(*problem, learner, steps=steps, seeds=1))  # noqa: B023
            print(f"{name}, {learner}: {steps / seconds:,.0f} steps/s, {steps / seconds / REFERENCE_SPEED:,.0f}x")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["office", "craft", "speed"]:
        name, *arguments = part.split("=")
        {"office": office, "craft": craft, "speed": speed}[name](*arguments)
