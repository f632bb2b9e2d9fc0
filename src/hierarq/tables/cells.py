"""Where each value lives in a learner's table: state abstraction and sharing, as one look-up.

`cell[state, edge]` is a position in a flat array. Edges of one group whose states look alike
through the group's view share a cell. Cell 0 stands for a choice that is not open.
"""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from hierarq.describe.reading import View
from hierarq.describe.variables import Row, State
from hierarq.jit import Array, hot_kernel


class Key(NamedTuple):
    group: Hashable
    view: View


class Keys(NamedTuple):
    """A table's key for each edge (None for no cells), and the states in which it needs them."""

    per_edge: Sequence[Key | None]
    where: Literal["choice", "exit"] = "choice"


def grown(array: Array, rows: int) -> Array:
    """The array itself if it has that many rows; else a copy, at least twice as long, padded with zeros."""
    if len(array) >= rows:
        return array
    larger = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class ViewNumbers:
    """Numbers what a view shows, in the order that it first appears."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._numbers: dict[tuple[object, ...], int] = {}

    def __deepcopy__(self, _: object) -> "ViewNumbers":
        twin = ViewNumbers(self.view)
        twin._numbers = dict(self._numbers)
        return twin

    def __call__(self, states: Sequence[State]) -> list[int]:
        return self.of_rows(list(self.view[0].variables.rows(states)) if self.view else states)

    def of_rows(self, rows: Sequence[Row]) -> list[int]:
        if not self.view or not rows:
            return [0] * len(rows)
        numbers = self._numbers
        is_whole = len(self.view) == len(self.view[0].variables) and not self.view[-1].derived
        shown = rows if is_whole else zip(*(reader.of_rows(rows) for reader in self.view), strict=True)
        return [numbers.setdefault(values, len(numbers)) for values in shown]


class CellIndex:
    def __init__(self, keys: Keys, views: Sequence[View]) -> None:
        self.keys = keys
        groups = {key: number for number, key in enumerate(dict.fromkeys(filter(None, keys.per_edge)))}
        self._group = np.array([groups[key] if key else -1 for key in keys.per_edge], np.int64)
        self._view = np.array([views.index(key.view) if key else -1 for key in keys.per_edge], np.int64)
        self._assigned = np.zeros((0, len(groups)), np.uint32)
        self.cell = np.zeros((0, len(keys.per_edge)), np.uint32)
        self.size, self._reserved, self._rows = 1, 0, 0
        self.confuses_states = False  # whether any two share a cell

    @property
    def capacity(self) -> int:
        return max(self.size, self._reserved)

    def uses(self, edge: int) -> tuple[Array, Array]:
        """The states in which this edge has a cell, and those cells."""
        states = np.flatnonzero(self.cell[:, edge])
        return states, self.cell[states, edge]

    def at(self, states: Array, edges: Array | int) -> Array:
        """The cells, with 0 where there is none."""
        return self.cell[states, edges]

    def cells_from(self, first_cell: int, first_row: int) -> tuple[Array, Array]:
        """Those from this one on, which only the states from this row on have; and an edge that uses each."""
        cells = self.cell[first_row : self._rows]
        rows, edges = np.nonzero(cells >= first_cell)
        return cells[rows, edges], edges

    def reserve(self, rows: int) -> None:
        """Make room for this many states, so that no array moves until there are more."""
        self.cell, self._assigned = grown(self.cell, rows), grown(self._assigned, rows)
        self._reserved = 1 + rows * self._assigned.shape[1]

    def extend(self, first_row: int, view_numbers: Array, needed: Array) -> None:
        """Give cells to the states from `first_row` on, for each [state, edge] that is `needed`."""
        rows = self._rows = first_row + len(needed)
        self.cell, self._assigned = grown(self.cell, rows), grown(self._assigned, rows)
        new_rows, keys = self.cell[first_row:rows], (self._view, self._group)
        self.size, shares = _assign(new_rows, needed, view_numbers, *keys, self._assigned, self.size)
        self.confuses_states |= shares


@hot_kernel
def _assign(
    cell: Array, needed: Array, seen: Array, view: Array, group: Array, assigned: Array, size: int
) -> tuple[int, bool]:
    """The new number of cells, and whether a state was given an earlier one's."""
    shares = False
    for state in range(len(cell)):
        first_own = size
        for edge in range(len(group)):
            if needed[state, edge] and group[edge] >= 0:
                shown = seen[view[edge], state]
                if assigned[shown, group[edge]] == 0:
                    assigned[shown, group[edge]] = size
                    size += 1
                cell[state, edge] = assigned[shown, group[edge]]
                shares |= cell[state, edge] < first_own
    return size, shares
