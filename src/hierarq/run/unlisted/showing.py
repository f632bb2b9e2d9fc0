"""The part of an unlisted trial that an agent uses: it gives a row to each state that a user shows it."""

from typing import Any, Self

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.live import Mask
from hierarq.describe.variables import Row, State
from hierarq.jit import Array
from hierarq.run.unlisted.growing import GrowingTrial
from hierarq.tables.cells import grown
from hierarq.tables.unlisted.moves import IDLE
from hierarq.tables.unlisted.requests import DONE
from hierarq.tables.unlisted.rows import lay_out_whole

_MOST_ROWS = 10_000  # that it keeps from one episode to the next


class ShowingTrial(GrowingTrial):
    """Only a fork is shown states."""

    def fork(self) -> Self:
        twin = super().fork()
        twin._forget_rows()
        return twin

    @property
    def states(self) -> list[State]:
        return self._states

    @property
    def instants(self) -> Array:
        return self._instants

    def begin_episode(self) -> None:
        if len(self._states) > _MOST_ROWS:
            self._forget_rows()

    def listed(self) -> Self:
        twin, examples = self.fork(), self.layout.arrays["examples"][: len(self.layout.states)]
        if twin.layout.reserve_rows(len(examples)):
            twin.bind()
        for slots in examples.tolist():
            twin._add_row(slots, self.slots.row(slots), NONE)
        return twin

    def number(self, state: State, mask: Mask = None) -> int:
        """Under programs, the row in which the root starts."""
        return self._arrive(IDLE, state, mask)

    def after(self, row: int, choice: Any, state: State, mask: Mask = None) -> int:
        return self._arrive(self._move(row, choice)["after"], state, mask)

    def world_action(self, row: int, choice: Any) -> int:
        return int(self._move(row, choice)["action"])

    def _forget_rows(self) -> None:
        self._states: list[State] = []
        self._shown: list[tuple[list[int], Row]] = []  # by row: its slots, and the world's values
        self._rows: dict[tuple[int, ...], int] = {}
        self._last_mask: tuple[Row, Mask] = (), None
        self._instants = np.zeros((0, len(self.call_tree.actions)), np.int32)

    def _move(self, row: int, choice: Any) -> Any:
        arrays = self.layout.arrays
        return arrays["moves"][arrays["moves_by_row"][row, self.call_tree.actions.place(choice)]]

    def _arrive(self, resumption: int, observation: Any, mask: Mask) -> int:
        """Without a mask, an observation keeps the one that it has just come with."""
        values = self.live.variables.row(self.live.state(self.live.key(observation)))
        mask = mask or (self._last_mask[1] if self._last_mask[0] == values else None)
        self._last_mask = values, mask
        slots = [*self.slots.codes.codes(values), *self.slots.of_mask(mask), IDLE]
        first_new = len(self._states)
        row = self._add_row(slots, values, resumption)
        self._follow_instants(first_new)
        return row

    def _add_row(self, slots: list[int], values: Row, resumption: int) -> int:
        """Or find it."""
        row = len(self._states)
        slots = self._lay_out(row, slots, values, resumption)
        if self._rows.setdefault(tuple(slots), row) == row or resumption == NONE:
            self._states.append(self.layout.state_in(slots, values))
            self._shown.append((slots, values))
        return self._rows[tuple(slots)]

    def _lay_out(self, row: int, slots: list[int], values: Row, resumption: int) -> list[int]:
        """Returns the slots, with the stop that they have come to."""
        while True:
            if self.layout.reserve_rows(row + 1):
                self.bind()
            self.layout.answers.slots[: self.slots.size] = slots
            request = lay_out_whole(self.layout.struct, row, resumption)
            if request == DONE:
                return self.layout.answers.slots[: self.slots.size].tolist()
            if self.serve(request, values):
                for earlier, shown in enumerate(self._shown[:row]):
                    self._lay_out(earlier, *shown, NONE)

    def _follow_instants(self, first_row: int) -> None:
        """Give rows to all that instant steps lead to from these."""
        row = first_row
        while self.layout.stops and row < len(self._states):
            slots, values = self._shown[row]
            for _, stop in self._instant_moves(row):
                if tuple(after := [*slots[:-1], stop]) not in self._rows:
                    self._add_row(after, values, NONE)
            row += 1
        if self._instants.shape[1] != len(self.call_tree.actions):
            self._instants, first_row = np.zeros((0, len(self.call_tree.actions)), np.int32), 0
        self._instants = grown(self._instants, len(self._states))
        for row in range(first_row, len(self._states) if self.layout.stops else 0):
            self._instants[row] = NONE
            for action, stop in self._instant_moves(row):
                self._instants[row, action] = self._rows[*self._shown[row][0][:-1], stop]

    def _instant_moves(self, row: int) -> list[tuple[int, int]]:
        """Each one's action, and the stop that it leads to."""
        numbers = self.layout.arrays["moves_by_row"][row]
        moves = self.layout.arrays["moves"][numbers]
        actions = np.flatnonzero((numbers != 0) & (moves["action"] == NONE))
        return list(zip(actions.tolist(), moves["after"][actions].tolist(), strict=True))
