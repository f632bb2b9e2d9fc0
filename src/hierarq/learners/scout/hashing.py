"""Tables keyed by a 64-bit hash. A set of (column, value) pairs hashes to the sum of its members' hashes."""

from typing import Any

import numpy as np

from hierarq.jit import Array, hot_kernel, inline, int64, routine
from hierarq.jit.bits import GOLDEN_RATIO, scrambled


@inline
def mark(column: int, value: Any) -> int:
    return int64(scrambled(np.uint64(value) * GOLDEN_RATIO + scrambled(np.uint64(column + 1) * GOLDEN_RATIO)))


def row_keys(table: Array) -> Array:
    keys = np.zeros(len(table), np.int64)
    _add_marks(table, keys)
    return keys


@hot_kernel
def _add_marks(table: Array, keys: Array) -> None:
    for row in range(len(table)):
        for column in range(table.shape[1]):
            keys[row] += mark(-1 - column, table[row, column])


@inline
def slot(keys: Array, key: int) -> int:
    """Where the key is, or the empty place where it would go. The length is a power of 2."""
    place = (key >> 1) & (len(keys) - 1)
    while keys[place] != 0 and keys[place] != key | 1:
        place = (place + 1) & (len(keys) - 1)
    return place


@inline
def claim(keys: Array, key: int) -> int:
    place = slot(keys, key)
    keys[place] = key | 1
    return place


@inline
def table_size(entries: int) -> int:
    size = 16
    while size < 2 * entries:
        size *= 2
    return size


@inline
def holds(keys: Array, key: int) -> bool:
    return keys[slot(keys, key)] != 0


@routine
def numbered(values: Array) -> tuple[Array, int]:
    """Each value's number, in the order that they first appear, and how many there are."""
    keys = np.zeros(table_size(len(values)), np.int64)
    known, numbers, count = np.empty(len(keys), np.int64), np.empty(len(values), np.int64), 0
    for place in range(len(values)):
        key = mark(0, values[place])
        at = slot(keys, key)
        if keys[at] == 0:
            keys[at], known[at] = key | 1, count
            count += 1
        numbers[place] = known[at]
    return numbers, count


@routine
def picked(values: Array, places: Array) -> Array:
    """`values[places]`, which takes Numba far longer to compile."""
    found = np.empty(len(places), np.int64)
    for place in range(len(places)):
        found[place] = values[places[place]]
    return found


@routine
def bucketed(numbers: Array, count: int) -> tuple[Array, Array]:
    """The places of the numbers in a stable order, and where each number's run begins in that."""
    first, order = np.zeros(count + 2, np.int64), np.empty(len(numbers), np.int64)
    for number in numbers:
        first[number + 2] += 1
    for number in range(count):
        first[number + 2] += first[number + 1]
    for place in range(len(numbers)):
        order[first[numbers[place] + 1]] = place
        first[numbers[place] + 1] += 1
    return order, first
