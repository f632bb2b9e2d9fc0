"""Drawing a step for training. Under programs it is drawn in the world, and the next situation is looked up.

The situations' own tables repeat the world's for each machine state, so they would crowd the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, hot_kernel, inline, int64, rarely, record, uint64
from hierarq.jit.bits import GOLDEN_RATIO
from hierarq.tables.model import Transitions, discount_after, draw, draw_start, duration_of

SITUATION = record(state="u4", moves="u4")  # the world's state, and a row that it shares with all whose moves are alike
MOVE = record(action="i4", sequel="u4")  # the world's action, or NONE for an instant step
ARRIVAL = record(sequel="u4", situation="u4")
_SLOTS_PER_ARRIVAL = 2
_EMPTY = 2**32 - 1  # as the sequel in a free slot


class Successors(NamedTuple):
    """With no programs they are empty."""

    situations: Array = np.zeros(0, SITUATION)
    moves: Array = np.zeros((0, 0), MOVE)  # [row, action]
    arrivals: Array = np.zeros(0, ARRIVAL)  # a hash table, by sequel and the world's next state
    beginnings: Array = np.zeros(0, np.int64)  # by the world's state


class Drawn(NamedTuple):
    reward: float
    duration: float
    discount: float
    state: int
    terminated: bool
    is_instant: bool


def successors_of(own: Transitions, states: Array, actions: Array, sequels: Array, beginnings: Array) -> Successors:
    """`own` are the situations' transitions. The world's states are by situation, and the next two by action too."""
    situations, moves = np.empty(len(states), SITUATION), np.empty(actions.shape, MOVE)
    situations["state"], moves["action"], moves["sequel"] = states, actions, sequels
    rows, row_numbers = np.unique(moves.view(np.int64), axis=0, return_inverse=True)
    situations["moves"] = row_numbers.ravel()

    outcomes = own.outcomes[: own.first[-2]]
    found = np.empty(len(outcomes), ARRIVAL)
    found["sequel"], found["situation"] = np.repeat(sequels, np.diff(own.first[:-1])), outcomes["next"]
    found = np.unique(found[~outcomes["terminated"]].view(np.int64)).view(ARRIVAL)
    arrivals = np.array([(_EMPTY, 0)], ARRIVAL).repeat(1 + _SLOTS_PER_ARRIVAL * len(found))
    successors = Successors(situations, rows.view(MOVE), arrivals, beginnings)
    _enter(successors, found)
    return successors


@hot_kernel
def _enter(successors: Successors, arrivals: Array) -> None:
    for arrival in arrivals:
        slot = _slot(successors, arrival.sequel, successors.situations[arrival.situation].state)
        slot.sequel, slot.situation = arrival.sequel, arrival.situation


@inline
def _slot(successors: Successors, sequel: int, state: int) -> Record:
    """The one that holds this arrival, or else the free one where it belongs."""
    key, size = uint64(sequel * len(successors.beginnings) + state), uint64(len(successors.arrivals))
    place = ((key * GOLDEN_RATIO) >> uint64(32)) * size >> uint64(32)
    while True:
        slot = successors.arrivals[place]
        if (slot.sequel == sequel and successors.situations[slot.situation].state == state) or slot.sequel == _EMPTY:
            return slot
        place = place + uint64(1) if place + uint64(1) < size else uint64(0)


@inline
def _is_in_use(successors: Successors) -> bool:
    return rarely(len(successors.moves) > 0)


@inline
def draw_first_state(transitions: Transitions, successors: Successors, world: Record) -> int:
    start = draw_start(transitions, world)
    return int64(successors.beginnings[start] if _is_in_use(successors) else start)


@inline
def draw_step(transitions: Transitions, successors: Successors, state: int, action: int, world: Record) -> Drawn:
    if not _is_in_use(successors):
        outcome = draw(transitions, uint64(state * transitions.actions + action), world)
        return _with_time(transitions, outcome, int64(outcome.next), world)
    here = successors.situations[uint64(state)]
    move = successors.moves[here.moves, uint64(action)]
    if move.action == NONE:
        arrival = _slot(successors, move.sequel, here.state).situation
        return Drawn(0.0, 0.0, 1.0, int64(arrival), terminated=False, is_instant=True)
    outcome = draw(transitions, uint64(here.state * transitions.actions + move.action), world)
    if rarely(outcome.terminated):  # endings are numbered after the situations, in the world's order
        ending = len(successors.situations) + int64(outcome.next) - len(successors.beginnings)
        return _with_time(transitions, outcome, ending, world)
    return _with_time(transitions, outcome, int64(_slot(successors, move.sequel, outcome.next).situation), world)


@inline
def _with_time(transitions: Transitions, outcome: Record, state: int, world: Record) -> Drawn:
    duration, discount = duration_of(transitions, world.drawn), discount_after(transitions, world.drawn)
    return Drawn(outcome.reward, duration, discount, state, outcome.terminated, is_instant=False)
