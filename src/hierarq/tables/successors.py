"""Drawing a step for training. Under programs it is drawn in the world, and the next situation is looked up.

The situations' own tables repeat the world's for each machine state, so they would crowd the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, inline, int64, rarely, record, uint64
from hierarq.tables.model import Transitions, discount_after, draw, draw_start, duration_of

MOVE = record(
    pair="i4",  # the world's, or NONE for an instant step
    first="u4",  # the place of its first outcome in `situations`
    leading="u4",  # a copy of that outcome's situation
)


class Successors(NamedTuple):
    """With no programs they are empty."""

    moves: Array = np.zeros((0, 0), MOVE)  # [situation, action]
    situations: Array = np.zeros(0, np.uint32)  # by outcome, in the world's order within each move
    beginnings: Array = np.zeros(0, np.int64)  # by the world's state


class Drawn(NamedTuple):
    reward: float
    duration: float
    discount: float
    state: int
    terminated: bool
    is_instant: bool


def successors_of(own: Transitions, world_pairs: Array, beginnings: Array) -> Successors:
    """`own` are the situations' transitions, and `world_pairs` is by [situation, action]."""
    moves = np.empty(world_pairs.size, MOVE)
    moves["pair"], moves["first"], moves["leading"] = world_pairs.ravel(), own.first[:-2], own.leading["next"][:-1]
    return Successors(moves.reshape(world_pairs.shape), own.outcomes["next"].copy(), beginnings)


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
    move = successors.moves[uint64(state), uint64(action)]
    if move.pair == NONE:
        return Drawn(0.0, 0.0, 1.0, int64(move.leading), terminated=False, is_instant=True)
    outcome, situation = draw(transitions, uint64(move.pair), world), move.leading
    if not outcome.certain:
        place = world.drawn - transitions.first[uint64(move.pair)]
        situation = successors.situations[uint64(move.first + place)]
    return _with_time(transitions, outcome, int64(situation), world)


@inline
def _with_time(transitions: Transitions, outcome: Record, state: int, world: Record) -> Drawn:
    duration, discount = duration_of(transitions, world.drawn), discount_after(transitions, world.drawn)
    return Drawn(outcome.reward, duration, discount, state, outcome.terminated, is_instant=False)
