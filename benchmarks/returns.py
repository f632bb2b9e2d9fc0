"""What `scout` earns while it learns, beside `mbie` and `q`: the mean return of 500 episodes of at most 200 steps.

    python benchmarks/returns.py

Each rival runs with its defaults, and with the best of a few settings, chosen for this very figure.
"""

import itertools

import family
import numpy as np
from experience import FAMILIES

import hierarq as hq

EPISODES, SEEDS = 500, 10
BUILT_IN = ("hofuel", "taxi", "dietterich-taxi", "fickle-taxi", "four-rooms")


def earned(problem, learner, **settings):
    result = hq.train(*problem, learner, episodes=EPISODES, time_limit=200, seeds=SEEDS, checkpoints=1, **settings)
    return result.points["returns"][:, -1].mean()


def measure(problem):
    """The rivals' settings are in units of the optimum or the largest reward, which `scout` is not told."""
    best = hq.solve(*problem).optimal
    scale = float(max(abs(best.value), np.abs(best.compiled.model.transitions.outcomes["reward"]).max()))
    initials = 0.0, 1.2 * scale
    mbie = [{"initial": initial, "beta": share * scale} for initial in initials for share in (0.001, 0.01, 0.1)]
    q = [{"initial": initial, "epsilon": epsilon} for initial, epsilon in itertools.product(initials, (0.0, 0.05))]
    defaults = [earned(problem, learner) for learner in ("scout", "mbie", "q")]
    tuned = [max(earned(problem, name, **each) for each in grid) for name, grid in (("mbie", mbie), ("q", q))]
    return defaults + tuned


if __name__ == "__main__":
    print("| Problem | `scout` | `mbie` | `q` | `mbie`, tuned | `q`, tuned |\n|---|--:|--:|--:|--:|--:|")
    for label, problem in {**family.family(FAMILIES[0]), **{name: hq.problem(name) for name in BUILT_IN}}.items():
        print(f"| {label} |", " | ".join(f"{total / EPISODES:.4g}" for total in measure(problem)), "|", flush=True)
