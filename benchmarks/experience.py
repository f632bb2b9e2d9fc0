"""The steps after which 90% of seeds have reached the optimum: `scout` untuned, against each rival tuned.

    python benchmarks/experience.py [PROBLEM ...]

Each rival is tuned by `hq.tune`, initial values included, and judged on other seeds. A flat learner aims
at the flat optimum. Its budget is twice the best figure so far, since only
the best rival matters. The generated problems use another seed than `scout`'s constants were chosen on.
"""

import sys

import family
import numpy as np

import hierarq as hq
from hierarq.domains.catalogue import PROBLEMS
from hierarq.learners.catalogue import DEFAULT_LEARNER, LEARNERS

TRIALS, SEEDS, FAMILY = 16, 10, 100
SMALLEST_BUDGET, LARGEST_BUDGET, MARGIN = 2000, 2_000_000, 2
RIVALS = sorted(set(LEARNERS) - {DEFAULT_LEARNER}, key=lambda name: (name != "rmax", name))


def checkpoints(budget):
    return np.geomspace(budget / 100, budget, 25).round()


def steps_for_most(result):
    return np.quantile(result.steps_to_reach(), 0.9, method="inverted_cdf")


def measure(problem):
    solution, budget = hq.solve(*problem), SMALLEST_BUDGET
    seeds = SEEDS if solution.states < 10_000 else 2  # for tuning
    while True:
        ours = steps_for_most(hq.train(*problem, steps=budget, seeds=SEEDS, checkpoints=checkpoints(budget)))
        if 1.5 * ours < budget or budget >= LARGEST_BUDGET:
            break
        budget = min(8 * budget, LARGEST_BUDGET)
    best, name, budget = np.inf, "none", int(min(max(8 * ours, min(50 * ours, 100_000)), LARGEST_BUDGET))
    for rival in RIVALS:
        tuning = hq.tune(*problem, rival, trials=TRIALS, seeds=seeds, steps=budget, checkpoints=checkpoints(budget))
        if (steps := min(steps_for_most(run) for run in (tuning.tuned, tuning.default))) < best:
            best, name, budget = steps, rival, int(min(budget, MARGIN * steps))
    return ours, min(best, budget), name


if __name__ == "__main__":
    problems, ratios = {**dict.fromkeys(PROBLEMS), **family.family(FAMILY)}, []
    print("| problem | scout | best rival | its steps | ratio |\n|---|--:|---|--:|--:|")
    for label in sys.argv[1:] or problems:
        ours, theirs, rival = measure(problems[label] or hq.problem(label))
        ratios.append(ours / theirs)
        over = "over " * (rival == "none")
        print(f"| {label} | {ours:,.0f} | {rival} | {over}{theirs:,.0f} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean: {np.exp(np.mean(np.log(ratios))):.2f}")
