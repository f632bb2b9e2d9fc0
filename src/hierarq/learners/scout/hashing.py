"""Tables keyed by a 64-bit hash. A set of (column, value) pairs hashes to the sum of its members' hashes."""

from typing import Any

import numpy as np

from hierarq.jit import Array, inline, int64
from hierarq.tables.streams import scrambled

_ODD = np.uint64(0x9E3779B97F4A7C15)


@inline
def mark(column: int, value: Any) -> int:
    return int64(scrambled(np.uint64(value) * _ODD + scrambled(np.uint64(column + 1) * _ODD)))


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
