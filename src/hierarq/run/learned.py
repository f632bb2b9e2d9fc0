"""What one seed has learned, as results see it: a trial that is in memory, or a seed that was loaded."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from hierarq.describe.call_tree import CallTree
from hierarq.describe.reading import View
from hierarq.describe.variables import State
from hierarq.jit import Array, record
from hierarq.learners.core.notes import Columns
from hierarq.tables.tree import Tree

CURVE_POINT = record(step="i8", episode="i8", value="f8", error="f8", returns="f8", returns_per_step="f8")


class Appraisal(NamedTuple):
    greedy: Array  # [state]: an edge, or NONE
    parts: Array  # [state, choice, part]: NaN where the choice is not open
    visits: Array  # [state, choice]


class Traits(NamedTuple):
    part_names: tuple[str, ...]  # none if a value is not split
    summed_parts: int  # how many of them, from the first, add up to the value
    polls: bool
    bids: bool

    def total(self, parts: Array) -> Array:
        return parts[..., : self.summed_parts].sum(axis=-1)


class Learned(ABC):
    seed: int
    curve: Array  # a CURVE_POINT for each checkpoint
    traits: Traits
    call_tree: CallTree  # as the learner arranged it

    @property
    @abstractmethod
    def tree(self) -> Tree: ...

    @property
    @abstractmethod
    def states(self) -> list[State]: ...

    @property
    def noted_states(self) -> list[State]:
        """Those that the numbers in its notes stand for."""
        return self.states

    def listed(self) -> "Learned":
        """One whose `states` show all that its tasks have seen."""
        return self

    def begin_episode(self) -> None:  # noqa: B027
        """No row that it has given so far will be asked about again."""

    @abstractmethod
    def number(self, state: State, mask: bytes | None = None) -> int:
        """The row of a state, or of a live environment's observation, that a user shows to the agent."""

    @abstractmethod
    def appraise(self, node: int, states: Array) -> Appraisal: ...

    @abstractmethod
    def greedy(self, node: int, state: int) -> int: ...

    @abstractmethod
    def view(self, node: int) -> View:
        """What the node's values can depend on."""

    @abstractmethod
    def alike(self, edge: int, part: int, state: int, others: Array) -> Array:
        """Whether each of these states has the same entry as `state` for this part of a choice's value."""

    @abstractmethod
    def note(self, name: str) -> Columns | None: ...

    @abstractmethod
    def fork(self) -> "Learned":
        """One that can be shown new states, leaving this one as it is."""
