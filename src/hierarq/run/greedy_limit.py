"""Where a live greedy episode is cut, if it does not end."""

import math

from hierarq.describe.live import Live
from hierarq.learners.core.control import default_time_limit
from hierarq.run.observations import Observations
from hierarq.run.plan import Plan

NEGLIGIBLE_DISCOUNT = 0.001  # a tenth of the error that a final value may have
MOST_STEPS = 100_000  # to wait for that
FEWEST_STATES = 250  # that it has time to wander over


def episode_limit(plan: Plan, live: Live, states: int) -> int:
    """It may pass many states that training never met."""
    return plan.time_limit or live.time_limit or default_time_limit(max(FEWEST_STATES, states))


def time_that_counts(gamma: float) -> float:
    """0 if there is no discount, or one too slight to wait for."""
    time = math.log(NEGLIGIBLE_DISCOUNT, gamma) if 0 < gamma < 1 else 0.0
    return time if time <= MOST_STEPS else 0.0


class GreedyLimit:
    """For one episode."""

    def __init__(self, plan: Plan, seen: Observations, patience: float) -> None:
        self._plan, self._live = plan, seen.live
        self._known_rows, self._passed = len(seen.listed), set[int]()
        self._steps = episode_limit(plan, seen.live, seen.world_states)
        self._time = (
            0.0 if plan.time_limit or seen.live.time_limit else max(time_that_counts(seen.live.gamma), patience)
        )

    def allows(self, row: int, steps: int, time: float) -> bool:
        """Whether it may take a step from this row, after so many."""
        if row < self._known_rows:  # new rows may never run out
            self._passed.add(row)
        if steps >= self._steps:  # a program can pass one state many times, each with another memory
            self._steps = max(self._steps, episode_limit(self._plan, self._live, len(self._passed)))
        return steps < self._steps or (time < self._time and steps < MOST_STEPS)
