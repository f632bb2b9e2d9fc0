"""Adding together the counts of outcomes that turn out to be the same one."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.learners.core.notes import Columns


def first_of_each(keys: Array) -> tuple[Array, Array]:
    """Where each distinct key first stands, in that order; and each key's number in that order."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[inverse]


def groups_of(*columns: Array) -> tuple[Array, Array]:
    """The same for rows of numbers from NONE up."""
    indexes = [column.astype(np.int64) - NONE for column in columns]
    return first_of_each(np.ravel_multi_index(indexes, [each.max(initial=0) + 1 for each in indexes]))


def pooled(counts: Columns, gamma: float) -> Columns:
    """One row for each state, action and next state. The columns are those of `count_notes`."""
    names = "state", "action", "next_state"
    firsts, groups = groups_of(*(counts[name] for name in names))
    totals = np.bincount(groups, counts["count"])

    def mean(values: Array) -> Array:
        """Measured from the first, so that equal values keep exactly that value."""
        return values[firsts] + np.bincount(groups, counts["count"] * (values - values[firsts][groups])) / totals

    def squared_errors(values: Array, own_errors: Array) -> Array:
        return np.bincount(groups, own_errors + counts["count"] * (values - mean(values)[groups]) ** 2)

    found = {name: counts[name][firsts] for name in names}
    found["count"], found["reward"] = totals.astype(np.int64), mean(counts["reward"])
    found["squared_errors"] = squared_errors(counts["reward"], counts["squared_errors"])
    if (durations := counts.get("duration")) is not None:
        found["duration"] = mean(durations)
        found["duration_errors"] = squared_errors(durations, counts["duration_errors"])
        if 0 < gamma < 1:  # the fixed duration that would give the mean discount
            shortest = np.full(len(firsts), np.inf)
            np.minimum.at(shortest, groups, durations)
            found["duration"] = shortest + np.log(mean(gamma ** (durations - shortest[groups]))) / np.log(gamma)
    return found
