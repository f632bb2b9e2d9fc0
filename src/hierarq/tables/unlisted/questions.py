"""The Python side of `Answers`: the user's functions, numbered, and asking one that compiled code has requested."""

import struct
from collections.abc import Sequence

import numpy as np

from hierarq.describe.reading import Reader
from hierarq.describe.value_codes import ValueCodes
from hierarq.describe.variables import Row, State
from hierarq.jit import Array
from hierarq.tables.tree import StateRows, checked_pseudo_reward
from hierarq.tables.unlisted.answers import QUESTION, Answers, Trace, put_answer, put_trace
from hierarq.tables.unlisted.hashing import doubled, new_table

_MOST_ENTRIES = 2**23  # 128 MB. Past half of these, the answers are dropped and asked for again
_MOST_IN_PYTHON = 2**18


def random_words(count: int, purpose: int) -> Array:
    return np.random.SeedSequence(purpose).generate_state(count, np.uint64) | np.uint64(1)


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

    def slots_read(self) -> set[int]:
        return {slot for reader in self.readers if not _is_traced(reader) for slot in self._slots_read_by(reader)}

    def answers(self, arrays: dict[str, Array]) -> Answers:
        """On these arrays, which are made if they are missing."""
        size, reads = self.first_answer + len(self.readers), list(map(self._slots_read_by, self.readers))
        questions = np.zeros(len(reads), QUESTION)
        questions["last"] = np.cumsum([len(slots) for slots in reads])
        questions["first"][1:] = questions["last"][:-1]
        questions["is_traced"], questions["salt"] = list(map(_is_traced, self.readers)), random_words(len(reads), 1)
        inputs = np.array([slot for slots in reads for slot in slots], np.uint64)
        slots, known = arrays.setdefault("slots", np.zeros(size, np.int64)), arrays.setdefault("known", new_table())
        return Answers(slots, random_words(size, 0), self.first_answer, questions, inputs, known, arrays["status"][0])

    def ask(self, answers: Answers, row: Row, state: State, codes: ValueCodes) -> None:
        """The one that has been requested, about this state."""
        status = answers.status
        reader = self.readers[number := int(status["subject"])]
        if _is_traced(reader):
            read: dict[int, None] = {}
            holds = vars(reader.feature)["of_row"](Trace(row, self._variable_slots, read))
            trace = answers.questions["salt"][number], answers.slots, np.array(list(read), np.int64)
            status["answers"] += put_trace(answers.known, *trace, _bits_of(holds))
            return
        [answer] = reader.of_rows([row])
        if self._first_amount <= number < self._first_feature:
            answer = checked_pseudo_reward(reader, answer, state)
        put_answer(
            answers.known, status["key"], _bits_of(answer) if number < self._first_feature else codes.code(answer)
        )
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


def _is_traced(reader: Reader) -> bool:
    return hasattr(reader.feature, "of_row")


def _bits_of(number: float) -> int:
    return struct.unpack("<q", struct.pack("<d", number))[0]
