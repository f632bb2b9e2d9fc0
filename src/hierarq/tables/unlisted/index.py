"""One index of an unlisted layout. Wherever a `CellIndex` speaks of a state's number, this speaks of an example's."""

from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.tables.cells import Keys


class UnlistedIndex:
    confuses_states = True

    def __init__(self, layout: Any, name: str, keys: Keys) -> None:
        self._layout, self._name, self._number, self.keys = layout, name, layout.store.names.index(name), keys

    @property
    def cell(self) -> Array:
        """[row, edge]"""
        return self._layout.arrays["cells"][self._number]

    @property
    def size(self) -> int:
        return int(self._layout.arrays["sizes"][self._number])

    @property
    def capacity(self) -> int:
        return 1 << (self.size - 1).bit_length()

    def uses(self, edge: int) -> tuple[Array, Array]:
        block, offset = self._layout.store.places[edge, self._number].tolist()
        keys = self._layout.keys_of(block)
        return keys["example"].astype(np.int64), keys["cell"].astype(np.int64) + offset

    def at(self, states: Array, edges: Array) -> Array:
        states, edges = (np.array(each, np.int64) for each in np.broadcast_arrays(states, edges))
        cells, places = (
            self._layout.cells_at(self._number, states, edges),
            self._layout.store.places[edges, self._number],
        )
        untried = self._layout.arrays["blocks"]["untried"][places["block"]] + places["offset"]
        return np.where((places["block"] == NONE) | (cells == untried), 0, cells)

    def cells_from(self, first_cell: int, first_row: int) -> tuple[Array, Array]:
        return self._layout.store.granted(self._layout.arrays, self._name, first_cell)
