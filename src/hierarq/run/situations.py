"""Under programs, numbering the situations that a live environment leads to, in the order that they are met."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.live import Key, Live, Mask
from hierarq.describe.programs.controller import Controller, Here, Move
from hierarq.describe.programs.frames import MachineState
from hierarq.describe.programs.limits import refuse_instant_loop
from hierarq.describe.programs.situation import Situation
from hierarq.describe.variables import State
from hierarq.errors import ProblemError
from hierarq.jit import Array
from hierarq.run.observations import Observations, listed

START, ENDING = -1, -2  # in place of the row that another was first reached from


class LiveSituations(Observations):
    """A row is an observation, its mask and a stop. All that instant steps lead to from it come with it.

    A stop cannot be saved. So each row keeps the row and the move that first led to it, which can make it again.
    """

    def __init__(self, live: Live, controller: Controller) -> None:
        super().__init__(live)
        self.controller = controller
        self.situations: list[Situation] = []
        self.moves: list[dict[Any, Move]] = []
        self.origins: list[tuple[int, int]] = []
        self.revisits: list[tuple[int, int, int]] = []  # an origin and a known row, where the way there showed more
        self._numbers: dict[tuple[Key, Mask, MachineState], int] = {}
        self._arrivals: dict[tuple[Any, ...], int] = {}
        self._readings: dict[tuple[Key, Mask], tuple[State, Here]] = {}

    def copy(self) -> "LiveSituations":
        twin = copy.copy(self)
        vars(twin).update({name: part.copy() for name, part in vars(self).items() if name != "live"})
        return twin

    @property
    def world_states(self) -> int:
        return len(self._readings)

    def first(self, key: Key, mask: Mask) -> int:
        if (row := self._arrivals.get((key, mask))) is None:
            idle = self.controller.machine.idle
            row = self._arrivals[key, mask] = self._arrive(idle, idle, key, mask, (START, 0))
        return row

    def after(self, row: int, choice: Any, key: Key, mask: Mask) -> int:
        last, moves = self.situations[row].stop, self.moves[row]
        arrival = moves[choice].resumption(last), key, mask
        if (found := self._arrivals.get(arrival)) is None:
            origin = row, list(moves).index(choice)
            found = self._arrivals[arrival] = self._arrive(last, moves[choice].after, key, mask, origin)
        return found

    def ending(self, key: Key) -> int:
        return self._row(key, bytes(len(self.live.actions)), self.controller.machine.idle, (ENDING, 0))

    def instant_target(self, row: int, move: Move) -> int:
        return self._numbers[*self.listed[row], move.after] if move.action == NONE else NONE

    def arrays(self) -> dict[str, Array]:
        origins, revisits = np.array(self.origins, np.int64), np.array(self.revisits, np.int64)
        return {**super().arrays(), "origins": origins.reshape(-1, 2), "revisits": revisits.reshape(-1, 3)}

    def meet(self, arrays: Mapping[str, Array]) -> None:
        """The reverse of `arrays`."""
        shown, origins = list(listed(self.live, arrays)), arrays["origins"].tolist()
        for source, place, row in [
            *((*origin, row) for row, origin in enumerate(origins)),
            *arrays["revisits"].tolist(),
        ]:
            if row < len(self.listed) and origins[row] == [source, place]:  # it came with another
                found = row if self.listed[row] == shown[row] else NONE
            else:
                found = self._arrive_again(source, place, *shown[row])
            if found != row:
                raise ProblemError("the programs no longer do what they did")

    def _arrive_again(self, source: int, place: int, key: Key, mask: Mask) -> int:
        if source < 0:
            return self.first(key, mask) if source == START else self.ending(key)
        choices = list(self.moves[source])
        return self.after(source, choices[place], key, mask) if place < len(choices) else NONE

    def _arrive(self, last: MachineState, state: MachineState, key: Key, mask: Mask, origin: tuple[int, int]) -> int:
        known, rows = len(self.controller.met), len(self.listed)
        _, here = self._reading(key, mask)
        row = self._row(key, mask, self.controller.stop_after(last, state, here), origin)
        if row < rows and len(self.controller.met) > known:
            self.revisits.append((*origin, row))
        return row

    def _reading(self, key: Key, mask: Mask) -> tuple[State, Here]:
        if (key, mask) not in self._readings:
            state, available = self.live.state(key), self.live.available(mask).tolist()
            self._readings[key, mask] = state, Here(self.live.variables.row(state), available)
        return self._readings[key, mask]

    def available(self, row: int) -> Sequence[bool]:
        """By the world's action."""
        return self._readings[self.listed[row]][1].available

    def _row(self, key: Key, mask: Mask, stop: MachineState, origin: tuple[int, int]) -> int:
        if (key, mask, stop) not in self._numbers:
            self._add_with_instants(key, mask, stop, origin)
        return self._numbers[key, mask, stop]

    def _add_with_instants(self, key: Key, mask: Mask, stop: MachineState, origin: tuple[int, int]) -> None:
        (state, here), first = self._reading(key, mask), len(self.situations)
        for each in (stops := [stop]):
            if (key, mask, each) not in self._numbers:
                moves = [] if origin[0] == ENDING else self.controller.moves(each, here)
                self._numbers[key, mask, each] = len(self.situations)
                self.note(key, mask)
                self.situations.append(Situation(state, each))
                self.moves.append({move.choice: move for move in moves})
                self.origins.append(origin)
                stops += [move.after for move in moves if move.action == NONE]
        if len(stops) == 1:  # no instant step, and so no loop
            return
        added = range(first, len(self.situations))
        steps = [(row, self.instant_target(row, move)) for row in added for move in self.moves[row].values()]
        instants = [step for step in steps if step[1] != NONE]
        refuse_instant_loop(instants, lambda row: (self.situations[row].stop, here.row), self.live.variables)
