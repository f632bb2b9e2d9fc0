"""Steps to solve the plain taxi by the protocol of Diuk's thesis, where the record is 329 (DSHP).

    python benchmarks/diuk.py

A delivery pays 0, a misused action -10, any other step -1. Episodes start at random and end after 100 steps.
After each, the greedy policy is tried from six starts, and counts as solved when all six are optimal.
It is trained live, as his learners were.
"""

import threading

import numpy as np

import hierarq as hq
from hierarq.domains.taxi import Taxi, TaxiRules
from hierarq.domains.taxi_tasks import hierarchy
from hierarq.experiments.setups import setup_for
from hierarq.interop.gym_env import as_live
from hierarq.learners.scout.learner import Scout
from hierarq.results.live_agent import LiveAgent
from hierarq.run.plan import Plan

SEEDS, MOST_EPISODES = 50, 1000
PROBES = [(2, 2, "Y", "R"), (2, 2, "Y", "G"), (2, 2, "Y", "B"), (2, 2, "R", "B"), (0, 4, "Y", "R"), (0, 3, "B", "G")]
RULES = TaxiRules(delivery=0.0)
DOMAIN = Taxi(RULES).domain()
LIVE = as_live(DOMAIN)
GIVEN = {
    "Dietterich's hierarchy and abstraction": hq.problem("dietterich-taxi")[1],
    "his hierarchy alone": hierarchy(RULES),
    "only the state variables": None,
}


def steps_to_solve(root, seed):
    probes = hq.Domain({DOMAIN.state_type(*probe): 1 / 6 for probe in PROBES}, DOMAIN.actions, DOMAIN.step)
    optimum = hq.solve(probes).optimal.value
    # One run, stopped after each episode. Asking `train` for each length would give the same, slowly.
    plan = Plan("episode", tuple(range(1, MOST_EPISODES)), (seed,), 100)
    trial = setup_for(LIVE, root, Scout()).trial(plan, seed)
    for episodes in plan.checkpoints:
        trial.run(threading.Event(), until=episodes)
        if hq.evaluate(probes, LiveAgent(trial.fork(), LIVE)) > optimum - 1e-9:
            return int(trial.clock["step"])
    return np.inf


if __name__ == "__main__":
    for given, root in GIVEN.items():
        steps = [steps_to_solve(root, seed) for seed in range(SEEDS)]
        print(f"{given}: mean {np.mean(steps):.0f}, median {np.median(steps):.0f}, most {max(steps)}")
