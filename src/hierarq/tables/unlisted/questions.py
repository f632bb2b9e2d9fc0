"""The Python side of `Answers`: the user's functions, numbered, and asking one that compiled code has requested."""

import struct
from collections.abc import Sequence

import numpy as np

from hierarq.describe.reading import Reader
from hierarq.describe.value_codes import ValueCodes
from hierarq.describe.variables import State
from hierarq.jit import Array, hot_kernel, uint64
from hierarq.tables.tree import StateRows, checked_pseudo_reward
from hierarq.tables.unlisted.answers import Answers, Trace, put_answer, put_trace
from hierarq.tables.unlisted.hashing import doubled, entry_for, key_of, new_table, random_words
from hierarq.tables.unlisted.lookups import Lookups

_MOST_ENTRIES = 2**23  # 128 MB. Past half of these, the answers are dropped and asked for again
_MOST_IN_PYTHON = 2**18


class Questions:
    """The predicates come first, in the order of `rows`; then the pseudo-rewards; then the derived features."""

    def __init__(self, rows: StateRows, features: Sequence[Reader], variable_slots: list[int], first_answer: int):
        nodes, self._variable_slots, self.first_answer = rows.call_tree.nodes, variable_slots, first_answer
        self._amounts = list(dict.fromkeys(node.pseudo_reward for node in nodes if node.pseudo_reward))
        self._first_amount = len(rows.predicates)
        self._first_feature = self._first_amount + len(self._amounts)
        self.readers = [*rows.predicates, *self._amounts, *(each for each in features if each.derived)]
        self.pseudo_rewards = np.array(
            [self.readers.index(node.pseudo_reward, self._first_amount) if node.pseudo_reward else 0 for node in nodes]
        )

    def slot_of(self, feature: Reader) -> int:
        if feature.derived:
            return self.first_answer + self.readers.index(feature, self._first_feature)
        return self._slots_read_by(feature)[0]

    def reads(self) -> list[list[int]]:
        """By question: the slots. None are listed for one that is traced."""
        return [[] if _is_traced(reader) else self._slots_read_by(reader) for reader in self.readers]

    def about_the_world(self, variables: int) -> Array:
        """The predicates and features that read only so many first slots."""
        is_amount = range(self._first_amount, self._first_feature)
        reads = enumerate(self.reads())
        return np.array(
            [each for each, slots in reads if slots and max(slots) < variables and each not in is_amount], int
        )

    def begin(self, arrays: dict[str, Array]) -> None:
        size = self.first_answer + len(self.readers)
        arrays["slots"], arrays["known"] = np.zeros(size, np.int64), new_table(4 * size)
        arrays["numbered"], arrays["numbers_given"] = new_table(), np.zeros(len(self.readers) + 1, np.int64)

    def on(self, arrays: dict[str, Array], finder: Lookups) -> Answers:
        slots, is_traced = arrays["slots"], np.array(list(map(_is_traced, self.readers)), bool)
        weights = random_words(len(slots), 0)
        return Answers(slots, weights, self.first_answer, is_traced, finder, arrays["known"], arrays["status"][0])

    def ask(self, arrays: dict[str, Array], answers: Answers, state: State, codes: ValueCodes) -> None:
        """The one that has been requested, about this state."""
        status = answers.status
        reader = self.readers[number := int(status["subject"])]
        row = reader.variables.row(state)
        if _is_traced(reader):
            read: dict[int, None] = {}
            holds = vars(reader.feature)["of_row"](Trace(row, self._variable_slots, read))
            trace = answers.finder.lookups["salt"][number], answers.slots, np.array(list(read), np.int64)
            status["answers"] += put_trace(answers.known, *trace, _bits_of(holds))
            return
        [answer] = reader.of_rows([row])
        if number >= self._first_feature:
            answer = _number_of(arrays, number, codes.code(answer))
        else:
            answer = _bits_of(answer if number < self._first_amount else checked_pseudo_reward(reader, answer, state))
        put_answer(answers.known, status["key"], answer)
        status["answers"] += 1
        if reader.answers_kept > _MOST_IN_PYTHON:
            reader.forget()

    def make_room(self, arrays: dict[str, Array]) -> bool:
        """For the next answer. Returns whether the table has moved."""
        known, status = arrays["known"], arrays["status"][0]
        if 2 * (status["answers"] + self.first_answer) < len(known):
            return False
        if len(known) < _MOST_ENTRIES:
            arrays["known"] = doubled(known)
        else:
            arrays["known"], status["answers"] = new_table(len(known)), 0
        return True

    def _slots_read_by(self, reader: Reader) -> list[int]:
        return [self._variable_slots[reader.variables.index(name)] for name in reader.reads]


def _number_of(arrays: dict[str, Array], question: int, code: int) -> int:
    """A feature's values are numbered as they come, so that they lie in a small range."""
    if 2 * arrays["numbers_given"][-1] >= len(arrays["numbered"]):
        arrays["numbered"] = doubled(arrays["numbered"])
    return _numbered(arrays["numbered"], arrays["numbers_given"], question, code)


@hot_kernel
def _numbered(table: Array, given: Array, question: int, code: int) -> int:
    """`given` counts them by question, and then in all."""
    key = key_of(key_of(question) + uint64(code))
    entry = entry_for(table, key)
    if entry.key == 0:
        entry.key, entry.value = key, given[question]
        given[question], given[-1] = given[question] + 1, given[-1] + 1
    return entry.value


def _is_traced(reader: Reader) -> bool:
    return hasattr(reader.feature, "of_row")


def _bits_of(number: float) -> int:
    return struct.unpack("<q", struct.pack("<d", number))[0]
