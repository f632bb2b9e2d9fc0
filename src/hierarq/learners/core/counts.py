"""All that a model-based learner has experienced, counted. It grows with what has been seen."""

import math
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, hot_kernel, inline, int64, rarely, record
from hierarq.learners.core.control import NEEDS_REBUILD, Control
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.notes import Columns, Notes
from hierarq.learners.core.step import Step

SEEN = record(row="u4", is_start="?", sources="u4")  # `sources`: the list of outcomes that lead here
PAIR = record(tries="i8", outcomes="u4")
# Outcomes are linked in lists that end at 0. `next` is NONE where the episode ended.
COUNTED = record(
    count="i8",
    reward="f8",  # the mean
    squared_errors="f8",  # of the rewards from that, summed
    discount="f8",  # the mean. Where the problem has none, the latest
    duration="f8",  # the fixed one that would give that discount. Where there is none, the mean
    duration_errors="f8",  # squared and summed, as for the rewards
    pair="u4",
    next="i4",
    exit="i4",  # the row that it last led to, even if the episode ended there. NONE if that is not known
    sibling="u4",
    other_source="u4",
)
TOTALS = record(states="i8", outcomes="i8", gamma="f8")
_SPARE = 4  # a step can meet a next state and a new start


class Counts(NamedTuple):
    """States are numbered here in the order in which they were seen."""

    number: Array  # by row: one more than that number, or 0
    seen: Array
    pairs: Array  # state * actions + action
    outcomes: Array
    totals: Record
    actions: int
    spare: int  # room for all the states or outcomes that it can meet before it pauses


def counts_of(memory: Memory) -> Counts:
    totals, actions = memory.record("totals", TOTALS), len(memory.layout.call_tree.actions)
    spare = _SPARE * (1 + memory.layout.stages)
    # No more is asked for than keeps the loop from pausing, so sizes do not depend on when this is called.
    seen = memory.array("seen", max(int(totals["states"]) + spare, 64), SEEN)
    outcomes = memory.array("outcomes", max(int(totals["outcomes"]) + spare, 256), COUNTED)
    index = memory.array("index", len(memory.layout.tree.ends), "u4")
    return Counts(index, seen, memory.array("pairs", len(seen) * actions, PAIR), outcomes, totals, actions, spare)


def count_notes(history: Counts) -> Notes:
    """The states and the outcomes, each in the order that they were first seen."""
    totals = history.totals
    seen, outcomes = history.seen[: totals["states"]], history.outcomes[1 : totals["outcomes"] + 1]
    rows = np.append(seen["row"].astype(int), NONE)
    sources, actions = np.divmod(outcomes["pair"], history.actions)
    counts = {"state": rows[sources], "action": actions, "next_state": rows[outcomes["next"]]}
    names = ["count", "reward", "squared_errors"]
    names += ["duration", "duration_errors"] if (outcomes["duration"] != 1).any() else []
    return {
        "seen": {"state": seen["row"], "is_start": seen["is_start"]},
        "counts": {**counts, **{name: outcomes[name] for name in names}},
        "discount": {"gamma": np.array([totals["gamma"]])},
    }


def restore_counts(memory: Memory, notes: Notes) -> Counts:
    rows, counts = notes["seen"]["state"], notes["counts"]
    memory.arrays["totals"][0] = len(rows), len(counts["count"]), notes["discount"]["gamma"][0]
    history = counts_of(memory)
    history.seen["is_start"][: len(rows)] = notes["seen"]["is_start"]
    return _filled(history, rows, counts)


def counts_from(counts: Columns, states: int, actions: int, gamma: float) -> Counts:
    """Only to be read. Each state is its own row."""
    totals = np.array([(states, len(counts["count"]), gamma)], TOTALS)[0]
    by_state = np.zeros(states, "u4"), np.zeros(states, SEEN), np.zeros(states * actions, PAIR)
    history = Counts(*by_state, np.zeros(len(counts["count"]) + 1, COUNTED), totals, actions, _SPARE)
    return _filled(history, np.arange(states), counts)


def _filled(history: Counts, rows: Array, counts: Columns) -> Counts:
    history.number[rows], history.seen["row"][: len(rows)] = np.arange(1, len(rows) + 1), rows
    numbers = np.append(history.number.astype(int) - 1, NONE)
    outcomes = history.outcomes[1 : len(counts["count"]) + 1]
    outcomes["pair"] = numbers[counts["state"]] * history.actions + counts["action"]
    outcomes["next"], outcomes["count"] = numbers[counts["next_state"]], counts["count"]
    outcomes["reward"], outcomes["squared_errors"] = counts["reward"], counts["squared_errors"]
    outcomes["duration"], outcomes["duration_errors"] = counts.get("duration", 1.0), counts.get("duration_errors", 0.0)
    outcomes["exit"] = NONE
    outcomes["discount"] = history.totals["gamma"] ** outcomes["duration"]
    np.add.at(history.pairs["tries"], outcomes["pair"], outcomes["count"])
    _link_outcomes(history)
    return history


@hot_kernel
def _link_outcomes(history: Counts) -> None:
    for place in range(1, history.totals.outcomes + 1):
        _link(history, place)


@inline
def _link(history: Counts, place: int) -> None:
    outcome = history.outcomes[place]
    outcome.sibling, history.pairs[outcome.pair].outcomes = history.pairs[outcome.pair].outcomes, place
    if outcome.next != NONE:
        outcome.other_source, history.seen[outcome.next].sources = history.seen[outcome.next].sources, place


@inline
def meet(history: Counts, row: int) -> int:
    """The state's number, given now if it is new."""
    if rarely(history.number[row] == 0):
        history.seen[history.totals.states].row = row
        history.totals.states += 1
        history.number[row] = history.totals.states
    return int64(history.number[row]) - 1


@inline
def outcome_of(history: Counts, pair: int, target: int, control: Control) -> Record:
    """The record of this outcome, with a count of 0 if it is new. May ask for larger arrays."""
    place = int64(history.pairs[pair].outcomes)
    while place and history.outcomes[place].next != target:
        place = int64(history.outcomes[place].sibling)
    if rarely(place == 0):
        totals = history.totals
        place = totals.outcomes = totals.outcomes + 1
        history.outcomes[place].pair, history.outcomes[place].next = pair, target
        _link(history, place)
    is_short_of_states = history.totals.states + history.spare > len(history.seen)
    if rarely(is_short_of_states) or rarely(place + history.spare > len(history.outcomes)):
        control.clock.pause_at = NEEDS_REBUILD
    return history.outcomes[place]


@inline
def duration_that_counts(step: Step, control: Control) -> float:
    return 1.0 if control.timing.is_plain_sum else step.duration


@inline
def differs(outcome: Record, step: Step, control: Control) -> bool:
    """Whether this step, which has this outcome, paid another reward or took another time."""
    return step.reward != outcome.reward or duration_that_counts(step, control) != outcome.duration


@inline
def count(history: Counts, outcome: Record, step: Step, control: Control) -> None:
    reward, duration = step.reward, duration_that_counts(step, control)
    history.pairs[outcome.pair].tries += 1
    outcome.count += 1
    outcome.exit = step.exit_state
    if rarely(reward != outcome.reward):
        error = reward - outcome.reward
        outcome.reward += error / outcome.count
        outcome.squared_errors += error * (reward - outcome.reward)
    if rarely(duration != outcome.duration or step.exit_discount != outcome.discount):
        history.totals.gamma = control.timing.gamma
        _count_time(outcome, duration, step.exit_discount, control.timing.gamma)


@inline
def _count_time(outcome: Record, duration: float, discount: float, gamma: float) -> None:
    error = duration - outcome.duration
    outcome.discount = discount if gamma == 1 else outcome.discount + (discount - outcome.discount) / outcome.count
    if outcome.count > 1 and error != 0 and 0 < gamma < 1 and outcome.discount > 0:
        outcome.duration = math.log(outcome.discount) / math.log(gamma)
    else:
        outcome.duration += error / outcome.count
    outcome.duration_errors += abs(error * (duration - outcome.duration))
