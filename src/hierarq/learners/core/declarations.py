"""How a learner's class declares the tables and arrays that each seed gets."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.learners.core.keys import by_task
from hierarq.learners.core.table import TALLY, Table, TaskTable
from hierarq.tables.cells import Keys

T = TypeVar("T")


class Declared(functools.cached_property[Any]):
    """Worked out each time that the learner is bound to a memory, and visible to its compiled methods."""


class DeclaredTable(Declared):
    def __init__(self, keys: Callable[[CallTree], Keys], takes_initial: bool) -> None:
        super().__init__(self._make)
        self.keys, self.takes_initial = keys, takes_initial

    def _make(self, learner: Any) -> Table:
        name, memory = self.attrname, learner.memory
        index = learner.index_names[name]
        values = memory.by_cell(f"{name}_values", index, np.float64)
        values[0] = -np.inf  # so that a closed choice is never the best
        tallies = memory.by_cell(f"{name}_tallies", index, TALLY)
        decides = learner.chooses_by_main_table and name == learner.main_table
        kind = Table if learner.flat else TaskTable
        return kind(memory.layout.indexes[index].cell, values, tallies, learner.tree, learner.control, decides)


def table(keys: Callable[[CallTree], Keys] = by_task, takes_initial: bool = True) -> Table:
    """Declare a table. `keys` says how it is indexed. Its values start at the setting `initial`, or else at 0."""
    declared: Any = DeclaredTable(keys, takes_initial)
    return declared


def compiled_field(function: Callable[[Any], T]) -> T:
    """Declare an array, a record or a number. What must outlast a pause comes from `self.memory`."""
    declared: Any = Declared(function)
    return declared


@functools.cache
def declarations(kind: type) -> dict[str, Declared]:
    """Base classes' first, and in the order written."""
    names = dict.fromkeys(name for base in reversed(kind.__mro__) for name in vars(base))
    members = {name: inspect.getattr_static(kind, name) for name in names}
    return {name: member for name, member in members.items() if isinstance(member, Declared)}


def declared_tables(kind: type) -> dict[str, DeclaredTable]:
    return {name: member for name, member in declarations(kind).items() if isinstance(member, DeclaredTable)}
