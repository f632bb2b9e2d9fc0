"""Finding an entry by the codes in some slots, as each question and each block does.

A hash of the codes always finds it. But where they lie in small ranges, they also index a plain array directly, which
is several times as quick. That array is only a cache, and is fitted to the ranges again now and then.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hierarq.jit import Array, Record, record, uint64
from hierarq.tables.unlisted.hashing import key_of, random_words

LOOKUP = record(
    first="u4",  # it reads `inputs[first:last]`
    last="u4",
    direct="u8",  # where its part of the cache begins, or 0
    salt="u8",
    hashed="i8",  # the times that the cache did not serve
    attempt="i8",
    found="i8",  # in that attempt
)
# The cache covers `size` codes from `low`. The rest is about the codes that have been hashed.
INPUT = record(slot="u4", size="u4", low="i8", weight="u8", least="i8", most="i8", latest="i8", changes="i8")
_MOST_CACHED, _ALWAYS_CACHED, _MOST_WASTE = 2**23, 2**12, 32  # entries in all; for one lookup; and for each one hashed


@dataclass(frozen=True)
class Lookups:
    lookups: Array
    inputs: Array
    cache: Array  # one more than each entry's value, or 0

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def place(self, lookup: Record, slots: Array) -> int:
        """In the cache. Place 0 stands for none, and stays empty."""
        place, is_covered = uint64(0), lookup.direct != 0
        for number in range(lookup.first, lookup.last):
            given = self.inputs[uint64(number)]
            offset = uint64(slots[given.slot] - given.low)
            is_covered &= offset < given.size
            place = place * uint64(given.size) + offset
        return lookup.direct + place if is_covered else uint64(0)

    def key(self, lookup: Record, slots: Array) -> Any:
        total = lookup.salt
        lookup.hashed += 1
        for number in range(lookup.first, lookup.last):
            given = self.inputs[uint64(number)]
            code = slots[given.slot]
            total += given.weight * uint64(code)
            given.least, given.most = min(given.least, code), max(given.most, code)
            given.changes, given.latest = given.changes + (code != given.latest), code
        return key_of(total)

    def remember(self, place: int, value: int) -> None:
        self.cache[place] = value + 1 if place else 0

    def copy(self) -> "Lookups":
        return Lookups(self.lookups.copy(), self.inputs.copy(), self.cache.copy())

    def emptied(self) -> "Lookups":
        self.lookups["direct"] = 0
        return replace(self, cache=np.zeros(1, np.int64))

    def fitted(self) -> "Lookups":
        """Itself, if the cache would be no different."""
        lookups = self.lookups.copy()
        owners = np.repeat(np.arange(len(lookups)), lookups["last"] - lookups["first"])
        inputs = self.inputs[
            np.lexsort((self.inputs["changes"], owners))
        ]  # so that one step's entry is near the last's
        spans = np.maximum(inputs["most"].astype(float) - inputs["least"] + 1, 0)
        sizes = np.array([spans[first:last].prod() for first, last in lookups[["first", "last"]].tolist()])
        order = np.argsort(sizes, kind="stable")
        order = order[sizes[order] <= np.maximum(_ALWAYS_CACHED, _MOST_WASTE * lookups["hashed"][order])]
        ends = 1 + np.cumsum(sizes[order])
        order, ends = order[ends <= _MOST_CACHED], ends[ends <= _MOST_CACHED]
        lookups["direct"] = 0
        lookups["direct"][order] = ends - sizes[order]
        is_cached = lookups["direct"][owners] > 0
        inputs["low"], inputs["size"] = inputs["least"] * is_cached, spans * is_cached
        if np.array_equal(inputs, self.inputs) and np.array_equal(lookups, self.lookups):
            return self
        return Lookups(lookups, inputs, np.zeros(int(ends.max(initial=1)), np.int64))


def new_lookups(reads: Sequence[Sequence[int]]) -> Lookups:
    """Given the slots that each reads."""
    lookups, slots = np.zeros(len(reads), LOOKUP), [slot for own in reads for slot in own]
    lookups["last"], lookups["salt"] = np.cumsum([len(own) for own in reads]), random_words(len(reads), 0)
    lookups["first"][1:] = lookups["last"][:-1]
    inputs = np.zeros(len(slots), INPUT)
    inputs["slot"], inputs["weight"] = slots, random_words(len(slots), 1)
    inputs["least"], inputs["most"] = np.iinfo(np.int64).max, np.iinfo(np.int64).min
    return Lookups(lookups, inputs, np.zeros(1, np.int64))
