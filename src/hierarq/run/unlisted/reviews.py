"""Whether more training would still change a policy, where its states cannot be gone through one by one.

Each review plays the same episodes. A policy has settled once their mean has stood still, and little is new.
"""

import numpy as np

from hierarq.jit import record
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.settling import MOST_LOSS, MOST_NEW, Review

EPISODES_REVIEWED, SHARE_REVIEWED = 2000, 0.05  # at most so many, and this share of the steps so far
_REVIEW = record(keys="i8", episodes="i8", returns=("f8", EPISODES_REVIEWED))


def review_by_values(memory: Memory, returns: list[float], has_met_chance: bool) -> Review:
    reviews = memory.array("reviews", 3, _REVIEW)
    reviews[:-1], now = reviews[1:].copy(), reviews[-1]
    now["keys"], now["episodes"] = len(memory.layout.states), len(returns)
    now["returns"][: len(returns)] = returns
    if not (shared := reviews["episodes"].min()):
        return Review(False, False)
    means = reviews["returns"][:, :shared].mean(axis=1)
    is_still = np.ptp(means) <= MOST_LOSS * abs(means[-1])
    is_thorough = now["keys"] - reviews["keys"][-2] <= MOST_NEW * now["keys"]
    return Review(bool(is_still), bool(has_met_chance or not is_thorough))
