"""The steps of an episode, each of which can stop for a request and be taken up again."""

from typing import NamedTuple

from hierarq.describe.call_tree import NONE
from hierarq.describe.compiled_simulator import DURATION, REWARD, TERMINATED, TRUNCATED
from hierarq.jit import Array, Record, inline, int64, rarely, record, uint64
from hierarq.run.unlisted.worlds import World
from hierarq.tables.unlisted.hashing import key_of
from hierarq.tables.unlisted.moves import IDLE
from hierarq.tables.unlisted.requests import ANSWER, DONE, ENDLESS_INSTANTS
from hierarq.tables.unlisted.rows import Rows
from hierarq.tables.unlisted.sample import Sample, note_action, note_outcome

BETWEEN_EPISODES, STARTED, CHOOSING, ACTING, MOVED = range(5)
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
    node="i8",  # the last that chose
    time="f8",  # so far in a greedy episode, as is the next
    total="f8",
)
MOST_STATES_PASSED = 2**13


class Source(NamedTuple):
    world: World
    outcome: Array
    sample: Sample
    episode: Record
    passed: Array  # by a hash of the state: the seed of the last episode that passed it


@inline
def begin(source: Source, rows: Rows, seed: int) -> int:
    episode, outcome = source.episode, source.outcome
    episode.phase, episode.seed, episode.row, episode.has_used_all_rows = STARTED, seed, 0, False
    episode.action, episode.resumption, episode.instants, episode.limit, episode.states = 0, IDLE, 0, 0, 0
    rows.status.example = NONE
    outcome[REWARD], outcome[DURATION], outcome[TERMINATED], outcome[TRUNCATED] = 0.0, 1.0, 0.0, 0.0
    if rarely(len(source.sample.counts) > 0):
        note_action(source.sample, rows.answers.slots, -1, 0, seed)
    return source.world.start(rows, outcome, seed)


@inline
def take(source: Source, rows: Rows, action: int, node: int) -> int:
    """One of the call tree's actions."""
    episode = source.episode
    if rows.has_programs():
        move = rows.moves.moves[rows.moves.by_row[uint64(episode.row), uint64(action)]]
        action, episode.resumption = int64(move.action), move.after
        if action == NONE:
            return _take_instant_step(source, rows, int64(move.after))
    episode.phase, episode.action, episode.node, episode.instants = ACTING, action, node, 0
    if rarely(len(source.sample.counts) > 0):
        note_action(source.sample, rows.answers.slots, action, node, episode.seed)
    return DONE


@inline
def act_in_world(source: Source, rows: Rows) -> int:
    episode = source.episode
    rows.status.request, source.outcome[TRUNCATED] = DONE, 0.0
    request = source.world.step(rows, source.outcome, episode.action, episode.node)
    if request == ANSWER:
        rows.begin_attempt()  # so that the answer is looked up again
    else:
        episode.phase, rows.status.example = MOVED, NONE
    return request


@inline
def _take_instant_step(source: Source, rows: Rows, stop: int) -> int:
    episode, outcome = source.episode, source.outcome
    rows.answers.slots[uint64(rows.moves.stop_slot)] = stop
    outcome[REWARD], outcome[DURATION] = 0.0, 0.0
    episode.phase, episode.action, episode.instants = MOVED, NONE, episode.instants + 1
    rows.status.example = NONE
    return ENDLESS_INSTANTS if rarely(episode.instants > len(rows.moves.stops)) else DONE


@inline
def arrive(source: Source, rows: Rows, row: int, node: int, reach: int) -> int:
    """Lay out the state in the slots, which this node's step has led to."""
    rows.begin_attempt()
    if rarely(source.sample.pending.place != 0):
        note_outcome(source.sample, rows.answers.slots, source.outcome)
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
