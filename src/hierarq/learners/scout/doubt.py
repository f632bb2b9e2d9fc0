"""The chance that trying a pair will surprise the model.

There are several reasons to doubt a forecast. The action may never have been tried with this value of some feature, or
with these values of all the features that it is known to depend on. It has never been tried in this very state. And it
may lead to a state that has never been seen. The chance is the highest rate at which one of these has been borne out.

Rates are kept for each action. A new context where nothing is expected to happen, such as an untried stretch of wall,
has a rate of its own, since following a plan never tests such a forecast.

A pair that has been tried n times may have an outcome that has not come up. By Laplace's rule that chance is
1 / (n + 1). It is scaled by how often such outcomes have come, against how often the rule expected them.
"""

from typing import NamedTuple

import numpy as np

from hierarq.jit import Array, Record, hot_kernel, inline, int64, record
from hierarq.learners.scout.effects import ENDED, Effects
from hierarq.learners.scout.hashing import holds, mark, slot, table_size
from hierarq.learners.scout.samples import Samples

TRACK_RECORD = record(tries="f8", surprises="f8")  # of the tries for which a reason held
OTHER_REASONS = 5  # after one for each feature
CONTEXT, IDLE_CONTEXT, STATE, NEXT_STATE, FEW_TRIES = range(-OTHER_REASONS, 0)


class Novelty(NamedTuple):
    keys: Array  # of each (action, reason, value) that has been tried
    used: Array  # one entry: how many those are
    context: Array  # [action, feature]: whether the action is known to depend on it
    is_familiar: Array  # by pair: whether its features and context have all been tried


class Untried(NamedTuple):
    pair: int
    action: int
    codes: Array  # of its state
    to_unseen: float  # the chance that it leads to a state never seen
    is_idle: bool  # whether nothing is expected to happen
    records: Array  # its action's, by reason


def new_novelty(samples: Samples, effects: Effects, pairs: int) -> Novelty:
    columns, tested = effects.columns, np.asarray(effects.tested[:, ENDED:].any(axis=1))
    context = tested[:, : columns.action].copy()
    context[:, : columns.reward - columns.next_values] |= tested[:, columns.next_values : columns.reward]
    most = len(context) * (len(effects.values) + len(samples.codes))
    novelty = Novelty(np.zeros(table_size(2 * most), np.int64), np.zeros(1, np.int64), context, np.zeros(pairs, bool))
    _note_samples(novelty, samples)
    return novelty


@hot_kernel
def _note_samples(novelty: Novelty, samples: Samples) -> None:
    for sample in samples.outcomes:
        for reason in range(samples.codes.shape[1] + 1):
            _is_new(novelty, _key(novelty, samples.codes[sample.state], sample.action, reason))


@inline
def _key(novelty: Novelty, codes: Array, action: int, reason: int) -> int:
    """For a feature or, one past the last of those, the context."""
    key = mark(-1 - reason, action)
    if reason < len(codes):
        return key + mark(reason, codes[reason])
    for feature in range(len(codes)):
        key += mark(feature, codes[feature]) if novelty.context[action, feature] else 0
    return key


@inline
def _is_new(novelty: Novelty, key: int) -> bool:
    """It is no longer, after this."""
    place = slot(novelty.keys, key)
    is_new = novelty.keys[place] == 0
    novelty.keys[place] = key | 1
    novelty.used[0] += is_new
    return is_new


@inline
def is_crowded(novelty: Novelty) -> bool:
    return 2 * novelty.used[0] > len(novelty.keys)


@inline
def doubt_of(novelty: Novelty, untried: Untried, prior: float) -> tuple[float, int]:
    """The chance, and the reason that gives it."""
    chosen, highest = int64(STATE), _rate(untried.records[STATE], prior)
    of_next_state = untried.to_unseen * _rate(untried.records[NEXT_STATE], prior)
    if of_next_state >= highest:
        chosen, highest = int64(NEXT_STATE), of_next_state
    if not novelty.is_familiar[untried.pair]:
        is_familiar = True
        for place in range(len(untried.codes) + 1):
            if not holds(novelty.keys, _key(novelty, untried.codes, untried.action, place)):
                is_familiar, rate = False, _rate(untried.records[_reason(untried, place)], prior)
                if rate >= highest:
                    chosen, highest = _reason(untried, place), rate
        novelty.is_familiar[untried.pair] = is_familiar
    return highest, chosen


@inline
def _reason(untried: Untried, place: int) -> int:
    if place < len(untried.codes):
        return int64(place)
    return int64(IDLE_CONTEXT if untried.is_idle else CONTEXT)


@inline
def _rate(track_record: Record, prior: float) -> float:
    return (track_record.surprises + prior) / (track_record.tries + prior)


@inline
def doubt_of_retry(records: Array, tries: int, prior: float) -> float:
    return min(_rate(records[FEW_TRIES], prior) / (tries + 1), 1.0)


@inline
def note_retry(records: Array, tries: int, is_surprise: bool) -> None:
    records[FEW_TRIES].tries += 1 / (tries + 1)
    records[FEW_TRIES].surprises += is_surprise


@inline
def note_first_try(novelty: Novelty, untried: Untried, prior: float, is_wrong: bool) -> None:
    """Every reason that held has had a try. A wrong forecast bears out the strongest."""
    records = untried.records
    records[doubt_of(novelty, untried, prior)[1]].surprises += is_wrong
    records[STATE].tries += 1
    records[NEXT_STATE].tries += untried.to_unseen
    for place in range(len(untried.codes) + 1):
        records[_reason(untried, place)].tries += _is_new(novelty, _key(novelty, untried.codes, untried.action, place))
