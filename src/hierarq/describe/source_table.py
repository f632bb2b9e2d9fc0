"""A step function that reads a table from another tool, and knows what that tool calls its states and actions."""

from abc import ABC, abstractmethod
from typing import Any

from hierarq.describe.domain import Outcome
from hierarq.describe.variables import State


class SourceTable(ABC):
    own_actions: dict[Any, Any]  # what the tool calls each action
    time_limit: int | None = None  # the steps after which the tool cuts an episode short
    coverage: Any = None  # if it was counted from a log: how much of it rests on few samples

    @abstractmethod
    def __call__(self, state: State, action: Any) -> list[Outcome]: ...

    @abstractmethod
    def every_state(self) -> list[State]:
        """Whether or not the starts can reach it."""

    @abstractmethod
    def state_of(self, observation: int) -> State:
        """Raises a LookupError if there is none."""

    @abstractmethod
    def observation_of(self, state: State) -> int: ...
