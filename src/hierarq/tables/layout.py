"""All that a learner is told about states: open choices, exits and cells. Never the transitions."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.programs.controller import Controller
from hierarq.describe.reading import View
from hierarq.describe.variables import State
from hierarq.jit import Array
from hierarq.tables.cells import CellIndex, Keys, ViewNumbers, grown
from hierarq.tables.codes import Codes
from hierarq.tables.tree import StateRows, Tree


class Layout:
    """Laid out at once for a domain's states, or a state at a time for a live environment."""

    def __init__(self, call_tree: CallTree, tree: Tree, tables: Mapping[str, Keys], features: View = ()) -> None:
        self.call_tree, self.tree = call_tree, tree
        self.coding, self.codes = Codes(features), np.zeros((0, len(features)), np.int64)
        self.available = np.zeros((0, len(call_tree.actions)), bool)  # like the codes, only if there are features
        self.rows = StateRows(call_tree)
        self.is_live = len(tree.ends) == 0  # there one state can have several rows, for its different masks
        self.states: list[State] = []
        # Under programs, where each state is a situation. The arrays are [state, action].
        self.controller: Controller | None = None
        self.instants = np.zeros((0, 0), np.int32)  # where an instant step leads, or NONE
        self.world_actions = np.zeros((0, 0), np.int32)  # the world's action that it takes, or NONE
        self.world_available = np.zeros((0, 0), bool)  # by the world's actions
        self.identities = np.zeros(0, np.int64)  # by row, if one state can have several in turn
        self.caches: dict[type, Any] = {}  # what a learner has worked out from the hierarchy alone, for all its seeds
        self.stages = 0  # of a reward machine, if the learner is told of each step in all of them
        views = list(dict.fromkeys(key.view for keys in tables.values() for key in keys.per_edge if key))
        self._view_numbers = [ViewNumbers(view) for view in views]
        self.indexes = {name: CellIndex(keys, views) for name, keys in tables.items()}
        self._owners, self._children = tree.edges["node"].astype(int), tree.edges["child"].astype(int)

    def place(self, states: Sequence[State], available: Array, running: Array | None = None) -> None:
        """Give cells to the tree's next rows. `running[state, node]` spares those that cannot be used."""
        rows = slice(len(self.states), len(self.states) + len(states))
        values = self.call_tree.readers.rows(states)
        seen = np.array([numbers.of_rows(values) for numbers in self._view_numbers], np.uint32)
        for index in self.indexes.values():
            index.extend(rows.start, seen, self._needed(index.keys.where, rows, running))
        if self.coding.features:
            self.codes, self.available = (grown(each, len(self.tree.ends)) for each in (self.codes, self.available))
            self.codes[rows], self.available[rows] = self.coding(values), available
        self.states += states

    def add(self, state: State, available: Array) -> bool:
        """Number one more state. Returns whether the arrays have moved."""
        number = len(self.states)
        rows = self.rows([state], available[None])
        if moved := number == len(self.tree.ends):
            self.tree = Tree(*self.tree[:2], *(grown(array, max(64, number + 1)) for array in self.tree[2:]))
            for index in self.indexes.values():
                index.reserve(len(self.tree.ends))
            if self.controller:
                by_state = self.instants, self.world_actions, self.world_available
                self.instants, self.world_actions, self.world_available = (
                    grown(array, len(self.tree.ends)) for array in by_state
                )
        for array, row in zip(self.tree[2:], rows, strict=True):
            array[number] = row[0]
        if rows[2].any():
            self.tree.nodes["stochastic_end"] |= rows[2][0] > 0
        self.place([state], available[None])
        return moved

    def tree_over(self, rows: Sequence[Array]) -> Tree:
        """The same hierarchy over other states, given their `allowed`, `ends`, `stays` and `mix`."""
        (allowed, ends, stays, mix), nodes = rows, self.tree.nodes.copy()
        nodes["stochastic_end"] = stays.any(axis=0)
        return self.tree._replace(nodes=nodes, allowed=allowed, ends=ends, stays=stays, mix=mix)

    def copy(self) -> "Layout":
        """One that can take more states without changing this one."""
        keys = (index.keys for index in self.indexes.values())
        shared = [self.call_tree, self.rows, self.controller, *self.states, *keys]
        return copy.deepcopy(self, {id(each): each for each in shared})

    def _needed(self, where: str, rows: slice, running: Array | None) -> Array:
        allowed = self.tree.allowed[rows]
        if where == "choice":
            return allowed if running is None else allowed & running.take(self._owners, axis=1)
        return self.tree.ends[rows].take(self._children, axis=1)
