"""A domain's transitions as sparse arrays, and drawing from them."""

import math
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.actions import Actions
from hierarq.describe.objective import Objective
from hierarq.describe.source_table import SourceTable
from hierarq.describe.variables import State, Variables
from hierarq.errors import ProblemError, is_hashable
from hierarq.jit import Array, Record, hot_kernel, inline, int64, rarely, record, uint64
from hierarq.tables.streams import uniform

OUTCOME = record(reward="f8", next="u4", terminated="?", certain="?")


class Transitions(NamedTuple):
    """Row `state * actions + action` holds that pair's outcomes. One last row holds the starts."""

    first: Array  # each row's first outcome; one more entry closes the last row
    outcomes: Array
    leading: Array  # by row: a copy of its first outcome, which saves a look-up where that is all to know
    probability: Array
    cumulative: Array  # within a row
    guide: Array  # entry k of a row of n: its first outcome whose cumulative passes k / n
    actions: int
    gamma: float
    is_average: bool
    duration: Array  # by outcome, or empty if each takes 1
    discount: Array  # likewise: γ to the power of that


@dataclass(eq=False)
class Model:
    """The states in which the agent acts are numbered first, then those that only end episodes."""

    states: list[State]
    endings: list[State]
    numbers: dict[State, int]
    variables: Variables
    actions: Actions
    transitions: Transitions
    goal: Objective
    source: SourceTable | None = None
    time_limit: int | None = None  # that of the environment which it was read from
    unexplored: int = 0  # the first endings are such only because a horizon ends where they are first met
    depths: Array | None = None  # if there are any of those: by state, the fewest steps to it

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

    @property
    def possible_starts(self) -> list[State]:
        """The states in which the root could be given control."""
        return [*self.states, *self.endings[: self.unexplored]]

    @property
    def extras(self) -> list[str]:
        """What it has that a plain Markov decision process lacks."""
        has = {"a horizon": self.goal.horizon, "average reward": self.goal.is_average}
        return [name for name, value in {**has, "durations": len(self.transitions.duration)}.items() if value]

    def outcomes_of(self, row: int) -> list[tuple[float, int, float, bool, float]]:
        """As `step` gives them, but with each next state's number, and always with a duration."""
        transitions = self.transitions
        own = slice(*transitions.first[row : row + 2].tolist())
        chances = transitions.probability[own].tolist()
        durations = transitions.duration[own].tolist() or [1.0] * len(chances)
        found = zip(chances, transitions.outcomes[own].tolist(), durations, strict=True)
        return [(chance, target, reward, ends, duration) for chance, (reward, target, ends, _), duration in found]

    def number(self, state: State) -> int:
        try:
            return self.numbers[self.state(state)]
        except (LookupError, TypeError):
            raise out_of_reach(state) from None

    def has_ended(self, given: Any) -> bool:
        """Whether it is a state in which episodes only end."""
        return is_hashable(given) and not is_index(given) and given not in self.numbers and given in self.endings

    def state(self, given: Any) -> State:
        """Of an imported domain, a state can also be given as the number that its source knows it by."""
        return self.source.state_of(int(given)) if self.source and is_index(given) else given

    def action_for(self, given: Any, action: Any) -> Any:
        """The source's own action, for a state that was given as its number."""
        return self.source.own_actions[action] if self.source and is_index(given) else action

    def column(self, action: Any) -> int | None:
        """Where actions are strings, a whole number stands for the source's own, or else for a place in `actions`."""
        if not is_index(action) or not all(isinstance(each, str) for each in self.actions):
            return self.actions.place(int(action) if is_index(action) else action)
        own = {each: name for name, each in self.source.own_actions.items()} if self.source else {}
        if not any(map(is_index, own)):
            own = dict(enumerate(self.actions)) | {int(name): name for name in self.actions if name.isdecimal()}
        return self.actions.place(own.get(int(action), action))


def out_of_reach(state: Any) -> ProblemError:
    return ProblemError(f"{state!r} is not a state that the domain can reach and act in.")


def is_index(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) and value.shape == () and value.dtype.kind in "iu"
    return is_array or (isinstance(value, numbers.Integral) and not isinstance(value, bool))


def pack(
    first: Array, outcomes: Array, probability: Array, duration: Array, actions: int, goal: Objective
) -> Transitions:
    cumulative, guide = np.empty_like(probability), np.empty(len(outcomes), np.uint32)
    leading = outcomes[first[:-1]]
    leading["certain"] = (np.diff(first) == 1) & (len(duration) == 0)
    draws = first.astype(np.uint32), outcomes, leading, probability, cumulative, guide
    transitions = Transitions(*draws, actions, goal.gamma, goal.is_average, duration, goal.gamma**duration)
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
    """One outcome of a row, in constant expected time. If there are durations, `world.drawn` is its place."""
    if transitions.leading[row].certain:
        return transitions.leading[row]
    first, chance = int64(transitions.first[row]), uniform(world)
    outcome = int64(transitions.guide[first + int64(chance * (transitions.first[int64(row) + 1] - first))])
    while transitions.cumulative[outcome] <= chance:
        outcome += 1
    world.drawn = outcome
    return transitions.outcomes[outcome]


@inline
def duration_of(transitions: Transitions, outcome: int) -> float:
    return transitions.duration[outcome] if rarely(len(transitions.duration) > 0) else 1.0


@inline
def discount_after(transitions: Transitions, outcome: int) -> float:
    return transitions.discount[outcome] if rarely(len(transitions.duration) > 0) else transitions.gamma


@inline
def loss_to_discount(transitions: Transitions, outcome: int) -> float:
    """1 − the discount, with all its digits however short the step is."""
    if 0 < duration_of(transitions, outcome) < 1:
        return -math.expm1(duration_of(transitions, outcome) * np.log(transitions.gamma))
    return 1 - discount_after(transitions, outcome)


@inline
def draw_start(transitions: Transitions, world: Record) -> int:
    return draw(transitions, uint64(len(transitions.first) - 2), world).next
