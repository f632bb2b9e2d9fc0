"""A fair sample of the steps taken so far, as many for each action and for the starts, to learn a model from."""

from typing import NamedTuple

import numpy as np

from hierarq.describe.compiled_simulator import DURATION, REWARD, TERMINATED
from hierarq.jit import Array, Record, hot_kernel, inline, int64, record, uint64
from hierarq.jit.bits import scrambled
from hierarq.tables.unlisted.requests import DONE
from hierarq.tables.unlisted.rows import Rows

_STEP = record(node="i8", terminated="?", reward="f8", duration="f8")
_PENDING = record(place="i8", taken="i8")  # `place`: one more than that of a step whose outcome is awaited, or 0
_MOST_STEPS, _MOST_OF_ONE = 2**16, 2**12  # in all, and of one action


class Sample(NamedTuple):
    """By reservoir sampling. Each action has an equal part of the arrays, and the starts have the last."""

    counts: Array  # by action: all the steps so far
    steps: Array
    codes: Array  # [step, before or after, slot]
    pending: Record


class SampledSteps(NamedTuple):
    action: Array
    node: Array
    before: Array  # [step, slot], as is the next
    after: Array
    answers: Array  # [step, question], before it
    terminated: Array
    reward: Array
    duration: Array


def sample_on(arrays: dict[str, Array], actions: int, slots: int) -> Sample:
    """On these arrays, which are made if they are missing. With no actions it takes nothing."""
    if "sample_counts" not in arrays:
        parts = actions + 1 if actions else 0
        size = parts * max(1, min(_MOST_OF_ONE, _MOST_STEPS // (actions + 1)))
        arrays["sample_counts"], arrays["sample_steps"] = np.zeros(parts, np.int64), np.zeros(size, _STEP)
        arrays["sample_codes"], arrays["sample_pending"] = np.zeros((size, 2, slots), np.int64), np.zeros(1, _PENDING)
    counts, steps, codes, pending = (arrays[name] for name in SAMPLE_ARRAYS)
    return Sample(counts, steps, codes, pending[0])


SAMPLE_ARRAYS = tuple(f"sample_{name}" for name in Sample._fields)


@inline
def note_action(sample: Sample, slots: Array, action: int, node: int, seed: int) -> None:
    """An action of -1 is a start."""
    count, room = sample.counts[action], len(sample.steps) // len(sample.counts)
    sample.counts[action] += 1
    place = count if count < room else int64(scrambled(uint64(seed + (count << 31))) % uint64(count + 1))
    sample.pending.place = 0
    if place < room:
        place += room * (action % len(sample.counts))
        sample.steps[place].node, sample.pending.place = node, place + 1
        for slot in range(sample.codes.shape[2]):
            sample.codes[place, 0, slot] = slots[slot] if action >= 0 else 0


@inline
def note_outcome(sample: Sample, slots: Array, outcome: Array) -> None:
    place = sample.pending.place - 1
    step = sample.steps[place]
    step.terminated, step.reward, step.duration = outcome[TERMINATED] != 0, outcome[REWARD], outcome[DURATION]
    for slot in range(sample.codes.shape[2]):
        sample.codes[place, 1, slot] = 0 if step.terminated else slots[slot]
    sample.pending.place, sample.pending.taken = 0, sample.pending.taken + 1


def steps_in(sample: Sample, questions: int) -> SampledSteps:
    """With answers that are yet to be filled in."""
    room = len(sample.steps) // len(sample.counts)
    actions, places = np.divmod(np.arange(len(sample.steps)), room)
    is_used = places < sample.counts[actions]
    steps, codes = sample.steps[is_used], sample.codes[is_used]
    before, after, answers = codes[:, 0].copy(), codes[:, 1].copy(), np.zeros((len(steps), questions), np.int64)
    figures = (steps[name] for name in ("terminated", "reward", "duration"))
    return SampledSteps(actions[is_used], steps["node"], before, after, answers, *figures)


@hot_kernel
def fill_answers(rows: Rows, states: Array, questions: Array, answers: Array, done: Array) -> int:
    """`done[0]` is how many states have theirs."""
    while done[0] < len(states):
        rows.begin_attempt()
        for slot in range(states.shape[1]):
            rows.answers.slots[slot] = states[done[0], slot]
        for place in range(len(questions)):
            answers[done[0], place] = rows.answers.answer(questions[place])
        if rows.status.request != DONE:
            return rows.status.request
        done[0] += 1
    return DONE
