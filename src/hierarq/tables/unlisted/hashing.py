"""A hash table from 64-bit keys to integers. A key is itself a hash, and stands for whatever was hashed."""

from typing import Any

import numpy as np

from hierarq.jit import Array, Record, hot_kernel, inline, record, uint64
from hierarq.jit.bits import GOLDEN_RATIO, scrambled

ENTRY = record(key="u8", value="i8")  # a key of 0 marks a free entry
_ONE = uint64(1)


def new_table(entries: int = 0) -> Array:
    """With at least so many, and a power of 2."""
    return np.zeros(1 << (max(entries, 1024) - 1).bit_length(), ENTRY)


def random_words(count: int, purpose: int) -> Array:
    """Odd ones, for weights in a hash. They are the same in every process."""
    return np.random.SeedSequence(purpose).generate_state(count, np.uint64) | _ONE


@inline
def key_of(bits: Any) -> Any:
    return scrambled(uint64(bits) + GOLDEN_RATIO) | _ONE  # the sum, since 0 is scrambled to itself


@inline
def entry_for(table: Array, key: Any) -> Record:
    """The one with this key, or the free one that it would take."""
    last = uint64(len(table) - 1)
    place = (key >> _ONE) & last
    while table[place].key != key and table[place].key != 0:
        place = (place + _ONE) & last
    return table[place]


@inline
def is_crowded(table: Array, used: int) -> bool:
    return 2 * used >= len(table)


def doubled(table: Array) -> Array:
    larger = new_table(2 * len(table))
    _copy_entries(table, larger)
    return larger


@hot_kernel
def _copy_entries(table: Array, larger: Array) -> None:
    for old in table:
        if old.key != 0:
            entry = entry_for(larger, old.key)
            entry.key, entry.value = old.key, old.value
