"""A domain's transitions as sparse arrays, and drawing from them."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.domain import State
from hierarq.describe.source_table import SourceTable
from hierarq.errors import ProblemError
from hierarq.jit import Array, Record, hot_kernel, inline, int64, record, uint64
from hierarq.tables.streams import uniform

OUTCOME = record(reward="f8", next="u4", terminated="?", certain="?")


class Transitions(NamedTuple):
    """Row `state * actions + action` holds that pair's outcomes. One last row holds the starts."""

    first: Array  # each row's first outcome; one more entry closes the last row
    outcomes: Array
    leading: Array  # by row: a copy of its first outcome, which saves a look-up where that is certain
    probability: Array
    cumulative: Array  # within a row
    guide: Array  # entry k of a row of n: its first outcome whose cumulative passes k / n
    actions: int
    gamma: float


@dataclass(eq=False)
class Model:
    """The states in which the agent acts are numbered first, then those that only end episodes."""

    states: list[State]
    endings: list[State]
    numbers: dict[State, int]
    variables: tuple[str, ...]
    actions: tuple[str, ...]
    transitions: Transitions
    source: SourceTable | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "source": None}  # another process needs the tables, not what they were read from

    @cached_property
    def available(self) -> Array:
        return (np.diff(self.transitions.first[:-1]) > 0).reshape(len(self.states), len(self.actions))

    @cached_property
    def starts(self) -> Array:
        return self.transitions.outcomes["next"][self.transitions.first[-2] :].astype(np.int64)

    @cached_property
    def start_probabilities(self) -> Array:
        return self.transitions.probability[self.transitions.first[-2] :]

    def number(self, state: State) -> int:
        """Of an imported domain, the state can also be the number that its source knows it by."""
        try:
            return self.numbers[self.source.state_of(int(state)) if self.source and is_index(state) else state]
        except (LookupError, TypeError):
            raise ProblemError(f"{state!r} is not a state that the domain can reach and act in.") from None

    def action_name(self, action: Any) -> Any:
        """A whole number stands for the source's own action, or else for a place in `actions`."""
        if not is_index(action):
            return action
        own = {each: name for name, each in self.source.own_actions.items()} if self.source else {}
        if not any(map(is_index, own)):
            own = dict(enumerate(self.actions)) | {int(name): name for name in self.actions if name.isdecimal()}
        return own.get(int(action), action)


def is_index(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) and value.shape == () and value.dtype.kind in "iu"
    return is_array or (isinstance(value, numbers.Integral) and not isinstance(value, bool))


def pack(first: Array, outcomes: Array, probability: Array, actions: int, gamma: float) -> Transitions:
    cumulative, guide = np.empty_like(probability), np.empty(len(outcomes), np.uint32)
    leading = outcomes[first[:-1]]
    leading["certain"] = np.diff(first) == 1
    transitions = Transitions(
        first.astype(np.uint32), outcomes, leading, probability, cumulative, guide, actions, gamma
    )
    _prepare_draws(transitions)
    return transitions


@hot_kernel
def _prepare_draws(transitions: Transitions) -> None:
    for row in range(len(transitions.first) - 1):
        begin, end = int64(transitions.first[row]), int64(transitions.first[row + 1])
        total, entry = 0.0, begin
        for outcome in range(begin, end):
            total = total + transitions.probability[outcome] if outcome < end - 1 else 1.0
            transitions.cumulative[outcome] = total
            while entry < end and entry - begin < total * (end - begin):
                transitions.guide[entry] = outcome
                entry += 1


@inline
def draw(transitions: Transitions, row: int, world: Record) -> Record:
    """One outcome of a row, in constant expected time however many it has."""
    if transitions.leading[row].certain:
        return transitions.leading[row]
    first, chance = int64(transitions.first[row]), uniform(world)
    outcome = int64(transitions.guide[first + int64(chance * (transitions.first[int64(row) + 1] - first))])
    while transitions.cumulative[outcome] <= chance:
        outcome += 1
    return transitions.outcomes[outcome]


@inline
def draw_start(transitions: Transitions, world: Record) -> int:
    return draw(transitions, uint64(len(transitions.first) - 2), world).next
