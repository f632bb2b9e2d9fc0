"""A step function that reads a table from another tool, and knows what that tool calls its states and actions."""

from abc import ABC, abstractmethod
from typing import Any

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.variables import State


class SourceTable(ABC):
    own_actions: dict[Any, Any]  # what the tool calls each action
    time_limit: int | None = None  # the steps after which the tool cuts an episode short
    coverage: Any = None  # if it was counted from samples: how much of it rests on few samples

    @abstractmethod
    def __call__(self, state: State, action: Any) -> list[Outcome]: ...

    def resampled(self, domain: Domain, seed: int) -> Domain | None:
        """If it was counted: the same domain, as other samples might have made it."""
        return None

    def with_untried_worth(self, domain: Domain, worth: float) -> Domain | None:
        """If some actions were never tried: the same domain, where each of those is worth this much."""
        return None

    @abstractmethod
    def every_state(self) -> list[State]:
        """Whether or not the starts can reach it."""

    @abstractmethod
    def state_of(self, observation: int) -> State:
        """Raises a LookupError if there is none."""

    @abstractmethod
    def observation_of(self, state: State) -> int: ...
