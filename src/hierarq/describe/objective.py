"""What a policy is to maximise: a sum of rewards, discounted or up to a horizon, or their rate in the long run."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

from hierarq.errors import ProblemError, is_number, unknown, whole_number

TOTAL, AVERAGE = "total", "average"
NEVER_ENDS = (
    "but objective='average' is for a problem that never ends. Lead that step back to a start, or to a state "
    "that it stays in; or use objective='total'."
)


@dataclass(frozen=True)
class Objective:
    gamma: float = 1.0
    horizon: int | None = None
    name: str = TOTAL

    def __post_init__(self) -> None:
        if not isinstance(self.gamma, numbers.Real) or not 0 <= float(self.gamma) <= 1:
            raise ProblemError(f"gamma must be a number from 0 to 1, not {self.gamma!r}.")
        if self.name not in (TOTAL, AVERAGE):
            raise ProblemError(unknown("objective", self.name, (TOTAL, AVERAGE)))
        horizon = None if self.horizon is None else whole_number("horizon", self.horizon)
        vars(self).update(gamma=float(self.gamma), horizon=horizon)
        if self.is_average and self.gamma < 1:
            raise ProblemError(f"objective='average' has no discount, so it cannot go with gamma={self.gamma}.")
        if self.is_average and self.horizon:
            raise ProblemError(f"objective='average' has no end, so it cannot go with horizon={self.horizon}.")

    @property
    def is_average(self) -> bool:
        return self.name == AVERAGE

    @property
    def is_plain_sum(self) -> bool:
        return self.gamma == 1 and not self.is_average

    @property
    def may_be_unbounded(self) -> bool:
        return self.is_plain_sum and not self.horizon

    def changed(self, gamma: Any = None, horizon: Any = None, name: Any = None) -> "Objective":
        """With whichever of these is given. A discount that it had does not carry over to an average."""
        given = {"gamma": 1.0 if gamma is None and name == AVERAGE else gamma, "horizon": horizon, "name": name}
        return replace(self, **{key: value for key, value in given.items() if value is not None})

    @property
    def measure(self) -> str:
        """What a value is, for a caption."""
        if self.is_average:
            return "Long-run rewards per unit of time"
        limit = f"within {self.horizon:,} steps" if self.horizon else "with no time limit"
        return f"Expected returns from the start, {limit}"

    def __str__(self) -> str:
        if self.is_average:
            return f"objective={AVERAGE!r}"
        return f"gamma={self.gamma}" + (f", horizon={self.horizon}" if self.horizon else "")


def is_duration(value: Any) -> bool:
    return is_number(value) and value >= 0
