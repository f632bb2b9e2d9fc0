"""Rates that fall as learning goes on: step sizes, exploration rates and temperatures."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

from hierarq.errors import SettingError, is_number, unknown
from hierarq.jit import Record, inline, int64, rarely, record

CLOCKS = ("step", "episode", "visit", "reversal")
_STEP, _EPISODE, _VISIT, _REVERSAL = range(4)
_CONSTANT, _HARMONIC, _EXPONENTIAL = range(3)
_NOTHING_LEFT = 2.0**64  # a fall after which a rate is as good as 0

RATE = record(shape="u4", clock="u4", start="f8", pace="f8", floor="f8", settles="i8")  # at its floor by then


@dataclass(frozen=True)
class Schedule:
    """A rate that begins at `start` and never falls below `floor`.

    `per` says what its time t counts: primitive "step"s, "episode"s, "visit"s to the table cell,
    or "reversal"s: the times that the cell's error has changed sign and back (Kesten's rule).
    """

    _: KW_ONLY
    start: float = 1.0
    floor: float = 0.0
    per: str = "step"

    def __post_init__(self) -> None:
        if self.per not in CLOCKS:
            raise SettingError(f"per: {unknown('clock', self.per, CLOCKS)}")
        if not (is_number(self.start) and is_number(self.floor) and 0 <= self.floor <= self.start):
            raise SettingError(f"{self!r} needs numbers with 0 <= floor <= start.")

    def _curve(self, fall: float) -> tuple[int, float, float]:
        """Its shape and pace, and the time that it takes to fall by this factor."""
        return _CONSTANT, 0.0, 0.0

    def as_record(self) -> tuple[Any, ...]:
        shape, pace, settles = self._curve(self.start / self.floor if self.floor else math.inf)
        return shape, CLOCKS.index(self.per), self.start, pace, self.floor, math.ceil(min(settles, 2**62))


@dataclass(frozen=True)
class Harmonic(Schedule):
    """start / (1 + t / c)"""

    c: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (is_number(self.c) and self.c > 0):
            raise SettingError(f"Harmonic needs a c above 0, not {self.c!r}.")

    def _curve(self, fall: float) -> tuple[int, float, float]:
        return _HARMONIC, self.c, self.c * (fall - 1)


@dataclass(frozen=True)
class Exponential(Schedule):
    """start * decay ** t"""

    decay: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (is_number(self.decay) and 0 < self.decay <= 1):
            raise SettingError(f"Exponential needs a decay above 0 and at most 1, not {self.decay!r}.")

    def _curve(self, fall: float) -> tuple[int, float, float]:
        pace = math.log(self.decay)
        return _EXPONENTIAL, pace, math.log(min(fall, _NOTHING_LEFT)) / -pace if pace else math.inf


def as_schedule(name: str, value: Any, most: float) -> Schedule:
    """A setting's schedule. A plain number is a constant one."""
    start = value.start if isinstance(value, Schedule) else value
    if not (is_number(start) and 0 <= start <= most):
        span = f"from 0 to {most:g}" if math.isfinite(most) else "of at least 0"
        raise SettingError(f"{name} must be a number {span}, or a Harmonic or Exponential one, not {value!r}.")
    return value if isinstance(value, Schedule) else Schedule(start=value)


@inline
def is_shared_by_cells(rule: Record) -> bool:
    return rule.clock == _STEP or rule.clock == _EPISODE


@inline
def rate(rule: Record, clock: Record, tally: Record) -> float:
    if rule.shape == _CONSTANT:
        return rule.start
    if rule.clock == _REVERSAL:
        time = int64(tally.reversals >> 1)
    elif rule.clock == _VISIT:
        time = int64(tally.visits)
    else:
        time = clock.step - clock.instants if rule.clock == _STEP else clock.episode
    if time >= rule.settles:
        return rule.floor
    if rarely(rule.shape == _EXPONENTIAL):
        return rule.start * math.exp(rule.pace * time)
    return rule.start * rule.pace / (rule.pace + time)
