"""The chance that an untried pair will surprise the model.

There are several reasons to doubt a forecast. The action may never have been tried with this value of some feature, or
with these values of all the features that it is known to depend on; and it has never been tried in this very state.
For each action and reason, the chance is the rate at which that reason has been borne out.
"""

from typing import NamedTuple

import numpy as np

from hierarq.jit import Array, hot_kernel, inline, int64, record
from hierarq.learners.scout.effects import ENDED, Effects
from hierarq.learners.scout.hashing import holds, mark, slot, table_size
from hierarq.learners.scout.samples import Samples

TRACK_RECORD = record(tries="f8", surprises="f8")  # of first tries for which a reason held


class Novelty(NamedTuple):
    """The reasons are numbered by feature; then come the context, and the state."""

    keys: Array  # of each (action, reason, value) that has been tried
    used: Array  # one entry: how many those are
    context: Array  # [action, feature]: whether the action is known to depend on it
    is_familiar: Array  # by pair: whether only the last reason is left


def new_novelty(samples: Samples, effects: Effects, pairs: int) -> Novelty:
    columns, tested = effects.columns, effects.tested[:, ENDED:].any(axis=1)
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
def doubt_of(novelty: Novelty, records: Array, codes: Array, pair: int, prior: float) -> tuple[float, int]:
    """The chance, and the reason that gives it. `records` is [action, reason]."""
    action, state_reason = pair % len(records), len(codes) + 1
    chosen, highest = int64(state_reason), _rate(records, action, state_reason, prior)
    if not novelty.is_familiar[pair]:
        is_familiar = True
        for reason in range(state_reason):
            if not holds(novelty.keys, _key(novelty, codes, action, reason)):
                is_familiar = False
                if _rate(records, action, reason, prior) >= highest:
                    chosen, highest = int64(reason), _rate(records, action, reason, prior)
        novelty.is_familiar[pair] = is_familiar
    return highest, chosen


@inline
def _rate(records: Array, action: int, reason: int, prior: float) -> float:
    return (records[action, reason].surprises + prior) / (records[action, reason].tries + prior)


@inline
def note_first_try(novelty: Novelty, records: Array, codes: Array, pair: int, prior: float, is_wrong: bool) -> None:
    """Every reason that held has had a try. A wrong forecast bears out the strongest."""
    action, state_reason = pair % len(records), len(codes) + 1
    records[action, doubt_of(novelty, records, codes, pair, prior)[1]].surprises += is_wrong
    records[action, state_reason].tries += 1
    for reason in range(state_reason):
        records[action, reason].tries += _is_new(novelty, _key(novelty, codes, action, reason))
