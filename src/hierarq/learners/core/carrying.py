"""Carrying what a learner knows over to a larger task graph on the same rows."""

from collections.abc import Iterable

import numpy as np

from hierarq.describe.call_tree import NONE, same_edges
from hierarq.jit import Array
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.notes import Notes, renumbered

_RECORDS = ("clock", "timing", "gain", "earnings", "free_loops", "search_progress")


def lasting_records(memory: Memory, others: Iterable[str]) -> dict[str, Array]:
    """Those that mean the same under any task graph."""
    return {name: memory.arrays[name] for name in (*_RECORDS, *others) if name in memory.arrays}


def forget_last_choice(learner: Learner) -> None:
    """The lasting records name its cell and its node, by numbers that may no longer hold."""
    learner.search.progress["last_cell"], learner.control.clock["node"] = 0, 0


def carried_over(old: Learner, new: Learner) -> Notes:
    """Fill the new one's tables, and give the notes that it is to take up."""
    old_call_tree, call_tree = old.memory.layout.call_tree, new.memory.layout.call_tree
    edges = np.array(same_edges(old_call_tree, call_tree))
    calls = np.append(edges, NONE)[old.tree.nodes["via"][1:]]
    nodes = np.append(0, np.where(calls == NONE, NONE, new.tree.edges["child"][calls]))

    def copy(table: str, pairs: list[tuple[Array, Array]]) -> None:
        for old_edge in np.flatnonzero(edges != NONE).tolist():
            states, sources = old.index_of(table).uses(old_edge)
            targets = new.index_of(table).at(states, edges[old_edge])
            for source, target in pairs:
                target[targets[targets > 0]] = source[sources[targets > 0]]

    for name, table in new.tables.items():
        if known := old.tables.get(name):
            copy(name, [(known.values, table.values), (known.tallies, table.tallies)])
            for node, offset in zip(nodes, old.offsets(name), strict=True):  # as a saved table has them
                if offset and node != NONE:
                    table.values[new.cells_of(name, call_tree.nodes[node].edges)] += offset
    if old.searches and new.searches:
        copy(new.main_table, [(old.search.searched, new.search.searched)])
    forget_last_choice(new)
    actions = np.array([call_tree.actions.place(action) for action in old_call_tree.actions])
    numbers = {"task": nodes, "choice": edges, "action": actions, "state": np.arange(len(old.memory.layout.states))}
    return {name: renumbered(columns, numbers) for name, columns in old.notes().items()}
