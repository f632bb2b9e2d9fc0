"""Median steps to the optimum on a changed taxi: afresh, reusing Navigate, and reusing every task.

python benchmarks/reuse.py
"""

import dataclasses

import numpy as np

import hierarq as hq
from hierarq.domains.taxi import Taxi, TaxiRules
from hierarq.domains.taxi_map import CLASSIC
from hierarq.domains.taxi_tasks import dietterich_taxi

CHANGES = {
    "one start": {"start": (3, 3)},
    "three stands": {"streets": dataclasses.replace(CLASSIC, stands={each: CLASSIC.stands[each] for each in "RGB"})},
    "another fare": {"delivery": 50.0},
    "a wall moved": {
        "streets": dataclasses.replace(CLASSIC, walls=CLASSIC.walls - {(1, 4), (1, 3)} | {(2, 4), (2, 3)})
    },
}


def taxi(**changes):
    return Taxi(rules := TaxiRules(**changes)).domain(), dietterich_taxi(rules.streets)[1]


if __name__ == "__main__":
    print("| learner | change | afresh | Navigate | every task |\n|---|---|--:|--:|--:|")
    for learner, steps in (("maxq", 500_000), ("ehq", 500_000), ("scout", 20_000)):
        old = hq.train(*taxi(), learner, steps=steps)
        for label, changes in CHANGES.items():
            ways = [{}, {"reuse": old, "reuse_tasks": "navigate *"}, {"reuse": old}]
            runs = [hq.train(*taxi(**changes), learner, steps=steps, **each) for each in ways]
            print(
                f"| {learner} | {label} |", " | ".join(f"{np.median(run.steps_to_reach()):,.0f}" for run in runs), "|"
            )
