"""A problem with a horizon as one without: a state for each state and number of steps left.

Learners and the audit work on this, since their own tables are that large anyway. `solve` does not need it.
"""

from functools import cached_property
from typing import Any

import numpy as np

from hierarq.describe.variables import State, Timed, with_steps_left
from hierarq.errors import LimitError
from hierarq.jit import Array
from hierarq.tables.model import Model, pack


class UnrolledModel(Model):
    def state(self, given: Any) -> State:
        """A state with no count of steps has the most left that it can."""
        if isinstance(given, Timed):
            return Timed(super().state(given.state), given.steps_left)
        return self._earliest[super().state(given)]

    @cached_property
    def _earliest(self) -> dict[State, Timed]:
        return {timed.state: timed for timed in reversed(self.states)}


def unrolled(model: Model, most_states: int, most_entries: int) -> Model:
    transitions, horizon, variables = model.transitions, model.goal.horizon or 0, with_steps_left(model.variables)
    steps_left, originals = _reachable_pairs(model, most_states, most_entries)
    counts = np.diff(transitions.first[:-1].astype(np.int64)).reshape(len(model.states), -1)[originals]
    copied = _outcomes_of(model, originals)
    outcomes = transitions.outcomes[copied]

    # A pair's key orders it as the pairs are listed: by the steps taken, and then by the state.
    everything = [*model.states, *model.endings]
    keys = (horizon - steps_left) * len(everything) + originals
    left_after = np.repeat(steps_left - 1, counts.sum(axis=1))
    target_keys = (horizon - left_after) * len(everything) + outcomes["next"]
    ends = outcomes["terminated"] = outcomes["terminated"] | (left_after == 0)
    ending_keys, ending_numbers = np.unique(target_keys[ends], return_inverse=True)
    outcomes["next"] = np.searchsorted(keys, target_keys)
    outcomes["next"][ends] = len(keys) + ending_numbers

    def timed(keys: Array) -> list[State]:
        pairs = (divmod(key, len(everything)) for key in keys.tolist())
        return [Timed(everything[number], horizon - steps) for steps, number in pairs]

    starts = np.arange(transitions.first[-2], transitions.first[-1])
    copied, outcomes = (
        np.append(copied, starts),
        np.concatenate([outcomes, transitions.outcomes[starts]], dtype=outcomes.dtype),
    )
    first = np.concatenate([[0], np.cumsum(counts, dtype=np.int64), [len(copied)]])
    durations = transitions.duration[copied] if len(transitions.duration) else transitions.duration
    packed = pack(first, outcomes, transitions.probability[copied], durations, len(model.actions), model.goal)
    states = timed(keys)
    numbers = {state: number for number, state in enumerate(states)}
    return UnrolledModel(
        states, timed(ending_keys), numbers, variables, model.actions, packed, model.goal, model.source
    )


def _reachable_pairs(model: Model, most_states: int, most_entries: int) -> tuple[Array, Array]:
    """Each one's steps left, from the most down, and its state."""
    horizon, layers, layer = model.goal.horizon or 0, list[Array](), model.starts
    pairs = entries = 0
    while len(layer) and len(layers) < horizon:
        layers.append(layer)
        outcomes = model.transitions.outcomes[_outcomes_of(model, layer)]
        pairs, entries = pairs + len(layer), entries + len(outcomes)
        if pairs > most_states or entries > most_entries:
            raise LimitError(
                f"this needs a table for each step of the horizon, and the first {len(layers):,} steps already have "
                f"{pairs:,} states and {entries:,} transitions, past the limit of max_states={most_states:,}. "
                "Shorten the horizon, or raise Domain(max_states=...). `solve` has no such limit."
            )
        layer = np.unique(outcomes["next"][~outcomes["terminated"]]).astype(np.int64)
    return np.repeat(horizon - np.arange(len(layers)), list(map(len, layers))), np.concatenate(layers)


def _outcomes_of(model: Model, states: Array) -> Array:
    """The places of all the outcomes of these states' actions, in order."""
    first = model.transitions.first[: -1 : len(model.actions)]
    begins, ends = first[states].astype(np.int64), first[states + 1].astype(np.int64)
    totals = np.cumsum(ends - begins)
    return np.arange(totals[-1]) + np.repeat(ends - totals, ends - begins)
