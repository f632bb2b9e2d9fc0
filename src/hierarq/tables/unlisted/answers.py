"""What the user's Python functions say about a state. Each is asked once for each distinct input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.jit import Array, Record, hot_kernel, inline, int64, rarely, record, uint64
from hierarq.jit.bits import GOLDEN_RATIO
from hierarq.tables.unlisted.hashing import entry_for, key_of
from hierarq.tables.unlisted.requests import ANSWER, DONE, request

# It reads the slots `inputs[first:last]`. One that is traced reads whichever it turns out to need.
QUESTION = record(first="u4", last="u4", is_traced="?", salt="u8", attempt="i8")
UNKNOWN = -1


@dataclass(frozen=True)
class Answers:
    """`answers[question]` is that of a predicate, or of a pseudo-reward, as a float."""

    slots: Array  # the state's codes, and then each question's answer
    weights: Array  # by slot, for hashing
    first_answer: int
    questions: Array
    inputs: Array
    known: Array  # a hash table
    status: Record

    def __getitem__(self, question: int) -> float:
        return np.int64(self.code(self.first_answer + question)).view(np.float64)

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def code(self, slot: int) -> int:
        if slot >= self.first_answer:
            question = self.questions[uint64(slot - self.first_answer)]
            if question.attempt != self.status.attempt:
                question.attempt = self.status.attempt
                self.slots[uint64(slot)] = self.look_up(question, slot - self.first_answer)
        return self.slots[uint64(slot)]

    def look_up(self, question: Record, number: int) -> int:
        if rarely(question.is_traced):
            found = follow_trace(self.known, question.salt, self.slots)
            if found == UNKNOWN:
                request(self.status, ANSWER, number)
            return max(found, 0)
        total = question.salt
        for place in range(question.first, question.last):
            slot = self.inputs[uint64(place)]
            total += self.weights[slot] * uint64(self.slots[slot])
        key = key_of(total)
        entry = entry_for(self.known, key)
        if rarely(entry.key == 0) and self.status.request == DONE:
            self.status.key = key
            request(self.status, ANSWER, number)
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
