"""What a learner knows besides its tables, as named columns that can be saved and given back.

A column whose name ends in "state", "task", "choice" or "action" holds numbers of those, or NONE.
"""

from collections.abc import Iterable

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.tables.cells import CellIndex

Columns = dict[str, Array]
Notes = dict[str, Columns]


def by_cell(index: CellIndex, records: Array, fields: Iterable[str], used: Array) -> Columns:
    """These fields of each used record, with a choice and a state that index it."""
    uses = [index.uses(edge) for edge in range(len(index.keys.per_edge))]
    states, cells = map(np.concatenate, zip(*uses, strict=True))
    edges = np.repeat(np.arange(len(uses)), [len(own) for own, _ in uses])
    places = np.flatnonzero(used[cells])
    cells, firsts = np.unique(cells[places], return_index=True)
    where = {"choice": edges[places[firsts]], "state": states[places[firsts]]}
    return {**where, **{name: records[name][cells] for name in fields}}


def put_by_cell(index: CellIndex, records: Array, columns: Columns) -> None:
    """The reverse of `by_cell`."""
    cells = index.at(columns["state"], columns["choice"])
    for name in columns.keys() & set(records.dtype.names or ()):
        records[name][cells[cells > 0]] = columns[name][cells > 0]


def renumbered(columns: Columns, numbers: dict[str, Array]) -> Columns:
    """Less the rows about a task or choice that the learner no longer has."""
    found, kept = dict(columns), np.ones(len(next(iter(columns.values()))), bool)
    for name, column in columns.items():
        if (kind := name.rpartition("_")[2]) in numbers:
            found[name] = np.append(numbers[kind], NONE)[column]
            kept &= (found[name] != NONE) | (column.astype(int) == NONE)
    return {name: column[kept] for name, column in found.items()}
