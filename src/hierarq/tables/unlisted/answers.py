"""What the user's Python functions say about a state. Each is asked once for each distinct input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.jit import Array, Record, hot_kernel, inline, int64, out_of_line, rarely, uint64
from hierarq.jit.bits import GOLDEN_RATIO
from hierarq.jit.intrinsics import keep_out_of_line
from hierarq.tables.unlisted.hashing import entry_for, key_of
from hierarq.tables.unlisted.lookups import Lookups
from hierarq.tables.unlisted.requests import ANSWER, DONE, request

UNKNOWN = -1


@dataclass(frozen=True)
class Answers:
    """`answers[question]` is that of a predicate, or of a pseudo-reward, as a float."""

    slots: Array  # the state's codes, and then each question's answer
    weights: Array  # by slot, for hashing
    first_answer: int
    is_traced: Array  # by question: whether it reads only the slots that it turns out to need
    finder: Lookups  # the questions' come first
    known: Array  # a hash table
    status: Record

    def __getitem__(self, question: int) -> float:
        return np.int64(self.answer(question)).view(np.float64)

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def answer(self, question: int) -> int:
        lookup = self.finder.lookups[uint64(question)]
        if lookup.attempt != self.status.attempt:
            place = self.finder.place(lookup, self.slots)
            cached = self.finder.cache[place]
            lookup.found = _look_up(self, question, place) if rarely(cached == 0) else cached - 1
            lookup.attempt = self.status.attempt
        return lookup.found

    def fill_slot(self, slot: int) -> None:
        if slot >= self.first_answer:
            self.slots[uint64(slot)] = self.answer(slot - self.first_answer)


@out_of_line
def _look_up(answers: Answers, question: int, place: int) -> int:
    """0 if it has to be asked."""
    keep_out_of_line()
    lookup, status = answers.finder.lookups[question], answers.status
    if answers.is_traced[question]:
        found = follow_trace(answers.known, lookup.salt, answers.slots)
        if found == UNKNOWN:
            request(status, ANSWER, question)
        return max(found, 0)
    key = answers.finder.key(lookup, answers.slots)
    entry = entry_for(answers.known, key)
    if entry.key != 0:
        answers.finder.remember(place, entry.value)
    elif status.request == DONE:
        status.key = key
        request(status, ANSWER, question)
    return entry.value


@hot_kernel
def put_answer(known: Array, key: Any, answer: int) -> None:
    entry = entry_for(known, uint64(key))
    entry.key, entry.value = key, answer


class Trace(Sequence[Any]):
    """A row of values that notes the slots which are read, in order. Those alone decide what a function gives."""

    def __init__(self, values: Sequence[Any], slots: Sequence[int], read: dict[int, None]) -> None:
        self._values, self._slots, self._read = values, slots, read

    def __getitem__(self, place: Any) -> Any:
        self._read[self._slots[place]] = None
        return self._values[place]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(tuple(self))


@inline
def follow_trace(known: Array, salt: Any, slots: Array) -> int:
    """Traces form a tree. An entry below 0 says which slot to read next, and any other is the answer."""
    key = key_of(salt)
    while True:
        entry = entry_for(known, key)
        if entry.key == 0:
            return int64(UNKNOWN)
        if entry.value >= 0:
            return entry.value
        key = _key_after(key, slots[uint64(-1 - entry.value)])


@hot_kernel
def put_trace(known: Array, salt: Any, slots: Array, read: Array, answer: int) -> int:
    """Returns the number of entries that it has added."""
    key, added = key_of(salt), 0
    for place in range(len(read) + 1):
        entry = entry_for(known, key)
        added += entry.key == 0
        entry.key, entry.value = key, -1 - read[place] if place < len(read) else answer
        if place < len(read):
            key = _key_after(key, slots[read[place]])
    return added


@inline
def _key_after(key: Any, code: int) -> Any:
    return key_of(key + GOLDEN_RATIO * uint64(code))
