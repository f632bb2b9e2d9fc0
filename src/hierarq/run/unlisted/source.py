"""Where the steps come from: a compiled simulator, which the loop calls, or an environment that Python steps for it."""

import math
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.compiled_simulator import DURATION, REWARD, TERMINATED, TRUNCATED
from hierarq.describe.randomness import seed_words
from hierarq.jit import Array, Record, inline, int64, rarely, record, uint64
from hierarq.jit.intrinsics import call_on_arrays
from hierarq.tables.unlisted.hashing import key_of
from hierarq.tables.unlisted.moves import IDLE
from hierarq.tables.unlisted.requests import BAD_OUTCOME, DONE, ENDLESS_INSTANTS, RESET
from hierarq.tables.unlisted.rows import Rows

BETWEEN_EPISODES, STARTED, CHOOSING, MOVED = range(4)
EPISODE = record(
    phase="i8",
    seed="i8",
    row="i8",
    action="i8",  # the world's last, or NONE for an instant step
    resumption="i8",  # of any programs, after it
    instants="i8",  # since the last action
    has_used_all_rows="?",
    limit="i8",  # it is not cut before this many steps
    states="i8",  # about how many different ones it has passed, once it has grown long
    node="i8",  # in a greedy episode: the last that chose, and the time and the rewards so far
    time="f8",
    total="f8",
)
MOST_STATES_PASSED = 2**13


class Source(NamedTuple):
    start: int  # the addresses of two C functions, or 0
    step: int
    generator: Array  # what they are given first
    words: Array  # its state
    outcome: Array
    horizon: int  # or 0. Its `steps_left` is the last variable
    never_ends: bool
    episode: Record
    passed: Array  # by a hash of the state: the seed of the last episode that passed it


@inline
def begin(source: Source, rows: Rows, seed: int) -> int:
    episode, slots = source.episode, rows.answers.slots
    episode.phase, episode.seed, episode.row, episode.has_used_all_rows = STARTED, seed, 0, False
    episode.action, episode.resumption, episode.instants, episode.limit, episode.states = 0, IDLE, 0, 0, 0
    rows.status.example = NONE
    source.outcome[TERMINATED], source.outcome[TRUNCATED] = 0.0, 0.0
    if source.start == 0:
        return RESET
    seed_words(source.words, seed)
    if source.horizon:
        slots[rows.first_mask_slot - 1] = source.horizon
    return DONE if call_on_arrays(source.start, source.generator, slots, source.outcome, 0) else BAD_OUTCOME


@inline
def take(source: Source, rows: Rows, action: int) -> int:
    """One of the call tree's actions. Returns the world's action if Python is to take it."""
    episode, slots, outcome = source.episode, rows.answers.slots, source.outcome
    episode.phase, rows.status.example = MOVED, NONE
    if rows.has_programs():
        move = rows.moves.moves[rows.moves.by_row[uint64(episode.row), uint64(action)]]
        action, episode.resumption = int64(move.action), move.after
        if action == NONE:
            return _take_instant_step(source, rows, int64(move.after))
    episode.action, episode.instants, outcome[TRUNCATED] = action, 0, 0.0
    if source.step == 0:
        return action
    has_returned = call_on_arrays(source.step, source.generator, slots, outcome, action)
    is_valid = math.isfinite(outcome[REWARD]) and 0 <= outcome[DURATION] < np.inf
    if rarely(not has_returned or not is_valid or (source.never_ends and outcome[TERMINATED] != 0)):
        return BAD_OUTCOME
    if rarely(source.horizon > 0):
        slots[rows.first_mask_slot - 1] -= 1
        outcome[TERMINATED] += slots[rows.first_mask_slot - 1] == 0
    return DONE


@inline
def _take_instant_step(source: Source, rows: Rows, stop: int) -> int:
    episode, outcome = source.episode, source.outcome
    rows.answers.slots[uint64(rows.moves.stop_slot)] = stop
    outcome[REWARD], outcome[DURATION] = 0.0, 0.0
    episode.action, episode.instants = NONE, episode.instants + 1
    return ENDLESS_INSTANTS if rarely(episode.instants > len(rows.moves.stops)) else DONE


@inline
def arrive(source: Source, rows: Rows, row: int, node: int, reach: int) -> int:
    """Lay out the state in the slots, which this node's step has led to."""
    rows.begin_attempt()
    if rarely(source.outcome[TERMINATED] != 0):
        if rows.tree.pseudo_reward.shape[1]:
            rows.answers.slots[rows.moves.stop_slot] = IDLE
            if rows.has_programs():
                rows.moves.show_frames()
            rows.lay_out_ending(row, node)
        return rows.status.request
    if rows.has_programs() and source.episode.action != NONE:
        rows.moves.resume(source.episode.resumption)
    if rows.status.request == DONE:
        rows.lay_out(row, node, reach)
    return rows.status.request


@inline
def count_state(source: Source, rows: Rows) -> None:
    total = uint64(0)
    for slot in range(rows.blocks.examples.shape[1]):
        total += rows.answers.weights[slot] * uint64(rows.answers.slots[slot])
    place = (key_of(total) >> uint64(1)) % uint64(MOST_STATES_PASSED)
    source.episode.states += source.passed[place] != source.episode.seed
    source.passed[place] = source.episode.seed
