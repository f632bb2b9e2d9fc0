"""The steps after which 90% of seeds have reached the optimum: `scout` untuned, against each rival tuned.

    python benchmarks/experience.py [PROBLEM ...]

Each rival is tuned by `hq.tune`, initial values included, and judged on other seeds. Every learner is timed
to the same value, the hierarchical optimum, at the same checkpoints. A rival's budget is twice the best figure so far,
since only the best matters. The generated problems use other seeds than `scout` was developed on.
"""

import sys

import family
import numpy as np

import hierarq as hq
from hierarq.domains.catalogue import PROBLEMS
from hierarq.learners.catalogue import DEFAULT_LEARNER, LEARNERS

TRIALS, SEEDS, FAMILIES = 16, 10, (5100, 5200, 5300)
SMALLEST_BUDGET, LARGEST_BUDGET, MARGIN = 2000, 2_000_000, 2
SIMULATORS = ("marthi-taxi",)  # which have no exact optimum to reach
TOO_SLOW = ("bloch-uninformed-finite", "fares-taxi")  # to tune every rival on; name them to run them
RIVALS = sorted(set(LEARNERS) - {DEFAULT_LEARNER}, key=lambda name: (name != "rmax", name != "mbie", name))


def checkpoints(budget):
    """Twelve to a factor of ten, whatever the budget, so that all learners are looked at after the same steps."""
    times = np.round(10 ** np.arange(1.5, 8, 1 / 12))
    return times[times <= budget]


def steps_for_most(result, target):
    return np.quantile(result.steps_to_pass(target), 0.9, method="inverted_cdf")


def scouts_steps(problem, target):
    budget = SMALLEST_BUDGET
    while True:
        ours = steps_for_most(hq.train(*problem, steps=budget, seeds=SEEDS, checkpoints=checkpoints(budget)), target)
        if 1.5 * ours < budget or budget >= LARGEST_BUDGET:
            return ours
        budget = min(8 * budget, LARGEST_BUDGET)


def measure(problem):
    target = hq.solve(*problem).hierarchical.value
    ours = scouts_steps(problem, target)
    best, name, budget = np.inf, "none", int(min(max(8 * ours, min(50 * ours, 100_000)), LARGEST_BUDGET))
    for rival in RIVALS:
        tuning = hq.tune(
            *problem, rival, trials=TRIALS, seeds=SEEDS, target=target, steps=budget, checkpoints=checkpoints(budget)
        )
        if (steps := min(steps_for_most(run, target) for run in (tuning.tuned, tuning.default))) < best:
            best, name, budget = steps, rival, int(min(budget, MARGIN * steps))
    return ours, min(best, budget), name


if __name__ == "__main__":
    generated = {f"{kind} ({seed})": each for seed in FAMILIES for kind, each in family.family(seed).items()}
    problems, ratios = {**dict.fromkeys(PROBLEMS), **generated}, {"built-in": [], "generated": []}
    print("| problem | scout | best rival | its steps | ratio |\n|---|--:|---|--:|--:|")
    for label in sys.argv[1:] or [label for label in reversed(problems) if label not in (*TOO_SLOW, *SIMULATORS)]:
        ours, theirs, rival = measure(problems[label] or hq.problem(label))
        ratios["generated" if problems[label] else "built-in"].append(ours / theirs)
        over = "over " * (rival == "none")
        print(f"| {label} | {ours:,.0f} | {rival} | {over}{theirs:,.0f} | {ours / theirs:.2f} |", flush=True)
    for kind in filter(ratios.get, ratios):
        print(f"Geometric mean, {kind}: {np.exp(np.mean(np.log(ratios[kind]))):.2f}")
