"""The Python side of `Moves`: numbering the stops, resumptions and moves that the controller comes to."""

import copy
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.programs.controller import Controller, Here, Move
from hierarq.describe.programs.frames import Frame, MachineState
from hierarq.describe.programs.situation import SituationVariables
from hierarq.errors import ProblemError
from hierarq.jit import Array
from hierarq.tables.cells import grown
from hierarq.tables.unlisted.moves import KNOWN_MOVE, STOP
from hierarq.tables.unlisted.requests import MOVE
from hierarq.tables.unlisted.slots import Slots


class Stops:
    """A stop cannot be saved. So it keeps a journal of the questions that showed it something new, to ask again."""

    def __init__(self, controller: Controller) -> None:
        self.controller, idle = controller, controller.machine.idle
        self.stops: list[MachineState] = []
        self.choices: list[tuple[int, int, Any]] = []  # of each stop in turn: the stop, the place there, the choice
        self.first_choices: list[int] = []
        self.resumptions = [(idle, idle)]  # the last stop, and where the programs stand after its action
        self.moves = [(NONE, NONE, False)]
        self.journal: list[tuple[int, ...]] = []  # a stop and a choice's place, or a resumption and NONE; then codes
        self._numbers: dict[Hashable, int] = {(idle.path, idle): 0}
        self._frame_codes: dict[Frame | None, int] = {None: 0}  # each program's are numbered apart
        self._frame_counts = Counter[str]()
        self._number_of(idle)

    def copy(self) -> "Stops":
        twin = copy.copy(self)
        vars(twin).update({name: part.copy() for name, part in vars(self).items()})
        return twin

    @property
    def size(self) -> int:
        """It grows with anything that is new."""
        return len(self._numbers) + len(self.controller.met)

    def question(self, request: int, subject: int) -> tuple[int, int]:
        """As the journal has it."""
        return self.choices[subject][:2] if request == MOVE else (subject, NONE)

    def answer(self, number: int, place: int, here: Here) -> int:
        """The stop that a resumption comes to, or the move that a stop's choice makes."""
        try:
            last, after = self.resumptions[number] if place == NONE else (self.stops[number], None)
            choice = None if after else self.choices[self.first_choices[number] + place][2]
        except IndexError:
            raise ProblemError("the programs no longer do what they did") from None
        if after:
            return self._number_of(self.controller.stop_after(last, after, here))
        move = self.controller.move(last, choice, here)
        return self._number_of_move(last, move) if move else 0

    def replay(self, journal: Array, slots: Slots) -> None:
        """One that begins as its own does."""
        for number, place, *codes in journal[len(self.journal) :].tolist():
            self.answer(number, place, Here(slots.row(codes), slots.available(codes)))
            self.journal.append((number, place, *codes))

    def update(self, arrays: dict[str, Array], call_tree: CallTree) -> None:
        """Write what is new into the arrays of `Moves`, which are made if they are missing."""
        variables = call_tree.readers.variables
        assert isinstance(variables, SituationVariables)
        stops, choices, moves = arrays.setdefault("written", np.zeros(3, np.int64)).tolist()
        frames = [[self._frame_codes[frame] for frame in variables.frames_of(stop)] for stop in self.stops[stops:]]
        ends = [*self.first_choices[stops + 1 :], len(self.choices)]
        places = (call_tree.actions.place(choice) for _, _, choice in self.choices[choices:])
        _extend(arrays, "stops", stops, np.array(list(zip(self.first_choices[stops:], ends, strict=False)), STOP))
        _extend(arrays, "frames", stops, np.array(frames, np.int64).reshape(len(frames), len(variables.memory)))
        _extend(arrays, "choices", choices, np.array([NONE if each is None else each for each in places], np.int32))
        _extend(arrays, "moves", moves, np.array(self.moves[moves:], KNOWN_MOVE))
        arrays["written"][:] = len(self.stops), len(self.choices), len(self.moves)

    def _number_of(self, stop: MachineState) -> int:
        if stop not in self._numbers:
            number = self._numbers[stop] = len(self.stops)
            self.stops.append(stop)
            self.first_choices.append(len(self.choices))
            self.choices += [(number, *each) for each in enumerate(self.controller.choices(stop))]
            for frame in stop.frames:
                if frame not in self._frame_codes:
                    self._frame_counts[frame.program.name] += 1
                    self._frame_codes[frame] = self._frame_counts[frame.program.name]
        return self._numbers[stop]

    def _number_of_move(self, stop: MachineState, move: Move) -> int:
        if move.action == NONE:
            after = self._number_of(move.after)
        else:
            after = self._listed(self.resumptions, move.resumption(stop), (stop, move.after))
        known = move.action, after, move.after.is_blocked
        return self._listed(self.moves, known, known)

    def _listed(self, items: list[Any], key: Hashable, item: Any) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(items)
            items.append(item)
        return self._numbers[key]


def _extend(arrays: dict[str, Array], name: str, first: int, rows: Array | Sequence[Any]) -> None:
    arrays[name] = grown(arrays.get(name, np.asarray(rows)[:0]), first + len(rows))
    arrays[name][first : first + len(rows)] = rows
