"""One seed's arrays, by name, so that they can grow between calls and be saved."""

from collections.abc import Collection
from typing import Any

import numpy as np

from hierarq.describe.objective import Objective
from hierarq.jit import Array, Record
from hierarq.tables.cells import grown
from hierarq.tables.layout import Layout


class Memory:
    def __init__(self, layout: Layout, seed: int, goal: Objective) -> None:
        self.layout, self.seed, self.goal = layout, seed, goal
        self.arrays: dict[str, Array] = {}
        self._indexes: dict[str, str] = {}  # of the arrays that have a row for each cell

    def copy(self, shares_tables: bool = False, without: Collection[str] = ()) -> "Memory":
        twin, shared = Memory(self.layout.copy(), self.seed, self.goal), self._indexes if shares_tables else {}
        kept = {name: array for name, array in self.arrays.items() if name not in without}
        twin.arrays = {name: array if name in shared else array.copy() for name, array in kept.items()}
        return twin

    def fits_its_layout(self) -> bool:
        return all(len(self.arrays[name]) >= self.layout.indexes[index].size for name, index in self._indexes.items())

    def array(self, name: str, rows: int, dtype: Any) -> Array:
        """The array of that name with at least this many rows. New rows are zero."""
        known = self.arrays.get(name)
        self.arrays[name] = np.zeros(rows, dtype) if known is None else grown(known, rows)
        return self.arrays[name]

    def record(self, name: str, dtype: Any, **first: Any) -> Record:
        """The one record of that name. A new one has these values, and zeros."""
        is_new, record = name not in self.arrays, self.array(name, 1, dtype)[0]
        for field, value in first.items() if is_new else ():
            record[field] = value
        return record

    def by_node(self, name: str, dtype: Any) -> Array:
        return self.array(name, len(self.layout.call_tree.nodes), dtype)

    def by_cell(self, name: str, index: str, dtype: Any) -> Array:
        self._indexes[name] = index
        return self.array(name, self.layout.indexes[index].capacity, dtype)
