"""What the programs do in each state that has been asked about, as arrays that compiled code can read.

It holds nothing of any seed's experience, so the seeds that have one layout share it. Stops are numbered, and so are
*resumptions*: the machine states from which the programs go on after an action, once they can read the next state.
"""

import contextlib
import copy
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.programs.controller import Here, Move, Resumption
from hierarq.describe.programs.frames import MachineState
from hierarq.describe.programs.limits import NotRepeatable
from hierarq.describe.programs.situation import SituationVariables
from hierarq.describe.reading import as_chance
from hierarq.errors import HierarqError
from hierarq.jit import Array, hot_kernel, inline, int64, record
from hierarq.learners.scout.hashing import claim, mark, slot, table_size
from hierarq.tables.cells import grown
from hierarq.tables.layout import Layout

CLOSED = -2  # in place of the world's action, which is NONE for an instant step
# In a state of the world: which moves a stop has, or at which stop a resumption arrives.
MOVES, ARRIVAL = range(2)
QUESTION = record(key="i8", kind="i8", number="i8", state="i8")
UNASKED = -2  # An answer of NONE is a stop that has a fault, or a part of the programs that the task graph lacks.
IN_USE = threading.Lock()


class Answers(NamedTuple):
    keys: Array
    values: Array  # by slot of `keys`: a stop, or a row of moves
    actions: Array  # [row, action]: the world's
    onward: Array  # [row, action]: the resumption after an action, or the stop after an instant step


@inline
def key_of_question(kind: int, number: int, world_key: int) -> int:
    return mark(kind, number) + world_key


@inline
def answer_to(answers: Answers, key: int) -> int:
    place = slot(answers.keys, key)
    return int64(answers.values[place] if answers.keys[place] else UNASKED)


@hot_kernel
def _enter(answers: Answers, keys: Array, values: Array) -> None:
    for place in range(len(keys)):
        answers.values[claim(answers.keys, keys[place])] = values[place]


@contextlib.contextmanager
def _in_imagined_state() -> Iterator[None]:
    """To fail in a state that may never happen is no fault. But a program must repeat itself anywhere."""
    try:
        yield
    except NotRepeatable:
        raise
    except HierarqError:
        pass


class MachineTable:
    def __init__(self, layout: Layout) -> None:
        variables = layout.call_tree.readers.variables
        assert layout.controller and isinstance(variables, SituationVariables)
        self._controller, self._met = layout.controller.copy(), layout.controller.met.copy()
        self._actions, self._variables = layout.call_tree.actions, variables
        self._predicates = layout.rows.predicates
        slots, moves = np.zeros(table_size(0), np.int64), np.zeros((0, len(self._actions)), np.int32)
        self.answers = Answers(slots, slots.copy(), moves, moves.copy())
        self.guards = np.zeros((0, len(self._predicates)))  # by row of the moves: what the task graph's predicates say
        self.stops: list[MachineState] = []
        self._stop_numbers: dict[MachineState, int] = {}
        self._stops_of_rows = np.zeros(0, np.int64)
        self._resumptions: list[tuple[MachineState, MachineState]] = []  # each with a stop that it follows
        self._resumption_numbers: dict[Resumption, int] = {}
        self._rows = self._answered = 0

    def __deepcopy__(self, _: object) -> "MachineTable":
        twin = copy.copy(self)
        twin.answers = Answers._make(array.copy() for array in self.answers)
        for name in ("guards", "stops", "_stop_numbers", "_resumptions", "_resumption_numbers"):
            setattr(twin, name, getattr(self, name).copy())
        return twin

    def stops_of_rows(self, layout: Layout) -> Array:
        new = layout.states[len(self._stops_of_rows) :]
        if new:
            self._stops_of_rows = np.append(self._stops_of_rows, [self._stop_number(each.stop) for each in new])
        return self._stops_of_rows

    def _stop_number(self, stop: MachineState) -> int:
        if (number := self._stop_numbers.get(stop)) is None:
            number = self._stop_numbers[stop] = len(self.stops)
            self.stops.append(stop)
        return number

    def memory_of(self, stop: int) -> tuple[Any, ...]:
        return self._variables.frames_of(self.stops[stop])

    def answer(self, questions: Array, heres: dict[int, Here]) -> None:
        """`heres` has each question's state."""
        questions = questions[np.unique(questions["key"], return_index=True)[1]]
        asked = [(number, heres[state]) for number, state in questions[["number", "state"]].tolist()]
        is_arrival, values = questions["kind"] == ARRIVAL, np.empty(len(questions), np.int64)
        values[is_arrival] = [self._arrival(*asked[place]) for place in np.flatnonzero(is_arrival).tolist()]
        values[~is_arrival] = self._add_rows([asked[place] for place in np.flatnonzero(~is_arrival).tolist()])
        self._answered += len(questions)
        if (slots := table_size(self._answered)) > len(self.answers.keys):
            old = self.answers
            self.answers = old._replace(keys=np.zeros(slots, np.int64), values=np.zeros(slots, np.int64))
            _enter(self.answers, old.keys[old.keys != 0], old.values[old.keys != 0])
        _enter(self.answers, questions["key"].copy(), values)

    def _add_rows(self, asked: list[tuple[int, Here]]) -> range:
        rows = range(self._rows, self._rows + len(asked))
        actions, onward = grown(self.answers.actions, rows.stop), grown(self.answers.onward, rows.stop)
        self.guards = grown(self.guards, rows.stop)
        actions[rows.start : rows.stop] = CLOSED
        for row, (number, here) in zip(rows, asked, strict=True):
            for move in self._moves(self.stops[number], here):
                if (action := self._actions.place(move.choice)) is not None:
                    actions[row, action], onward[row, action] = move.action, self._onward(self.stops[number], move)
        situations = [(*here.row, *self.memory_of(number)) for number, here in asked]
        for column, predicate in enumerate(self._predicates if asked else ()):
            self.guards[rows.start : rows.stop, column] = list(map(as_chance, predicate.leniently(situations)))
        self.answers, self._rows = self.answers._replace(actions=actions, onward=onward), rows.stop
        return rows

    def _moves(self, stop: MachineState, here: Here) -> list[Move]:
        with _in_imagined_state():
            return self._controller.moves(stop, here)
        return []

    def _arrival(self, resumption: int, here: Here) -> int:
        with _in_imagined_state():
            return self._number_if_sound(self._controller.stop_after(*self._resumptions[resumption], here))
        return NONE

    def _onward(self, stop: MachineState, move: Move) -> int:
        if move.action == NONE:
            return self._number_if_sound(move.after)
        if (key := move.resumption(stop)) not in self._resumption_numbers:
            self._resumption_numbers[key] = len(self._resumptions)
            self._resumptions.append((stop, move.after))
        return self._resumption_numbers[key]

    def _number_if_sound(self, stop: MachineState) -> int:
        return self._stop_number(stop) if not stop.fault and self._met.covers(stop) else NONE
