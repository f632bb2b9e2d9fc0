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


class Pools:
    """Rows of counts, in one pool for each distinct row of the keys. Values come by row, and results go by pool."""

    def __init__(self, counts: Array, *keys: Array) -> None:
        self.counts = counts
        self.firsts, self.of_row = groups_of(*keys)
        self.totals = np.bincount(self.of_row, counts)

    def mean(self, values: Array) -> Array:
        """Measured from the first, so that equal values keep exactly that value."""
        firsts = values[self.firsts]
        return firsts + np.bincount(self.of_row, self.counts * (values - firsts[self.of_row])) / self.totals

    def deviations(self, values: Array) -> Array:
        """By row, from its pool's mean."""
        return values - self.mean(values)[self.of_row]

    def squared_errors(self, means: Array, own_errors: Array) -> Array:
        return np.bincount(self.of_row, own_errors + self.counts * self.deviations(means) ** 2)

    def largest(self, values: Array) -> Array:
        found = values[self.firsts]
        np.maximum.at(found, self.of_row, values)
        return found


def pooled(counts: Columns, gamma: float) -> Columns:
    """One row for each state, action and next state. The columns are those of `count_notes`."""
    names = "state", "action", "next_state"
    pools = Pools(counts["count"], *(counts[name] for name in names))
    found = {name: counts[name][pools.firsts] for name in names}
    found["count"], found["reward"] = pools.totals.astype(np.int64), pools.mean(counts["reward"])
    found["squared_errors"] = pools.squared_errors(counts["reward"], counts["squared_errors"])
    if (durations := counts.get("duration")) is not None:
        found["duration"] = pools.mean(durations)
        found["duration_errors"] = pools.squared_errors(durations, counts["duration_errors"])
        if 0 < gamma < 1:  # the fixed duration that would give the mean discount
            shortest = -pools.largest(-durations)
            mean_discount = pools.mean(gamma ** (durations - shortest[pools.of_row]))
            found["duration"] = shortest + np.log(mean_discount) / np.log(gamma)
    return found
