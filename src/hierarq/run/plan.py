"""How long to train, on which seeds, and when to measure."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hierarq.errors import LimitError, SettingError, whole_number

NO_LIMIT = 2**62
_MANY_STATES = 10_000
MAX_SEEDS = 100_000
CHECKPOINTS_PER_DOUBLING = 4
# By default a seed trains until it has settled, within these bounds.
FEWEST_STEPS, MOST_STEPS, MOST_LIVE_STEPS = 100_000, 102_400_000, 400_000
_SHARE_UNDER_CHANCE = 1 / 32  # of the most steps. Before that, a policy may have been steady by luck


@dataclass(frozen=True)
class Plan:
    unit: str  # "step" or "episode"
    checkpoints: tuple[int, ...]  # in that unit; the last is the whole budget
    seeds: tuple[int, ...]
    time_limit: int | None
    evaluation_episodes: int | None = None  # for a final value that is sampled
    until_settled: bool = False  # whether a seed may stop before the budget is spent

    @property
    def budget(self) -> int:
        return self.checkpoints[-1]

    def review_after(self, step: int) -> int:
        """When to ask next whether a seed has settled. The third review is the first that can say so."""
        review = FEWEST_STEPS // 4 if self.until_settled else NO_LIMIT
        while review <= step:
            review *= 2
        return review

    def fewest_steps(self, is_noisy: bool) -> float:
        return _SHARE_UNDER_CHANCE * self.budget if is_noisy else 0

    def share_done(self, done: int) -> float:
        """Where the end is not known, by the doublings that have passed."""
        if self.until_settled:
            return math.log2(1 + done / FEWEST_STEPS) / math.log2(1 + self.budget / FEWEST_STEPS)
        return done / self.budget


def make_plan(
    states: int,
    fixed_steps: int | None,
    steps: int | None,
    episodes: int | None,
    seeds: int | Iterable[int],
    time_limit: int | None,
    checkpoints: int | Iterable[int] | None,
    evaluation_episodes: int | None,
    is_compiled: bool,
) -> Plan:
    if steps is not None and episodes is not None:
        raise SettingError("give steps or episodes, not both.")
    until_settled = steps is None and episodes is None and fixed_steps is None
    if episodes is not None:
        unit, first, budget = "episode", 1, whole_number("episodes", episodes)
    elif steps is not None:
        unit, first, budget = "step", 100, whole_number("steps", steps)
    else:
        unit, first, budget = "step", 100, min(fixed_steps or NO_LIMIT, MOST_STEPS if is_compiled else MOST_LIVE_STEPS)
    limit = None if time_limit is None else whole_number("time_limit", time_limit)
    if evaluation_episodes is not None:
        evaluation_episodes = whole_number("evaluation_episodes", evaluation_episodes)
        if states:
            raise SettingError(
                "evaluation_episodes is for a simulator or a live environment; a Domain's values are exact."
            )
    density = CHECKPOINTS_PER_DOUBLING if states else 1  # a live environment's values cost steps
    if states > _MANY_STATES:  # and an exact value costs more than learning could change before this
        density, first = 2, states if unit == "step" else first
    if until_settled and not isinstance(checkpoints, Iterable):
        checkpoints = _open_ended_checkpoints(checkpoints, first, budget, density)
    times = _checkpoints(checkpoints, min(first, budget), budget, density)
    return Plan(unit, times, _seeds(seeds), limit, evaluation_episodes, until_settled)


def _open_ended_checkpoints(count: int | None, first: int, most: int, density: int) -> list[int]:
    """A count is spread over the steps that every seed takes. The default ones fall on each review."""
    if count is not None:
        return list(_checkpoints(count, min(first, FEWEST_STEPS), FEWEST_STEPS, density)[:-1])
    lowest, highest = (round(density * math.log2(steps / FEWEST_STEPS)) for steps in (first, most))
    return [round(FEWEST_STEPS * 2 ** (place / density)) for place in range(lowest, highest)]


def _checkpoints(wanted: int | Iterable[int] | None, first: int, budget: int, density: int) -> tuple[int, ...]:
    if isinstance(wanted, Iterable):
        times = {whole_number("each checkpoint", time) for time in wanted}
    else:
        default = 1 + math.ceil(density * math.log2(budget / first))
        count = min(whole_number("checkpoints", default if wanted is None else wanted), budget)
        times = {round(time) for time in np.geomspace(first, budget, count)[:-1].tolist()}
    return (*sorted(time for time in times if time < budget), budget)


def _seeds(seeds: int | Iterable[int]) -> tuple[int, ...]:
    if not isinstance(seeds, Iterable):
        if (count := whole_number("seeds", seeds)) > MAX_SEEDS:
            raise LimitError(f"{count:,} seeds is past the limit of {MAX_SEEDS:,} for one run.")
        return tuple(range(count))
    listed = tuple(whole_number("each seed", seed, least=0) for seed in seeds)
    if not listed or len(set(listed)) < len(listed):
        raise SettingError(f"seeds must be a count, or a list of different seeds, not {list(listed)}.")
    return listed
