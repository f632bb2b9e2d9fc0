"""The Python side of `Blocks`: dividing a learner's indexes into blocks, and giving them room."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import Reader, View
from hierarq.jit import Array, record
from hierarq.tables.cells import Key, Keys, grown
from hierarq.tables.unlisted.answers import Answers
from hierarq.tables.unlisted.blocks import BLOCK, KEY, PLACE, Blocks
from hierarq.tables.unlisted.hashing import doubled, new_table

GRANT = record(block="i8", first="i8", keys="i8")  # cells that a block has been given
_FIRST_KEYS = 64


class Block(NamedTuple):
    table: str  # the index's name
    node: int
    view: View
    edges: list[int]  # the first that uses each of its cells


class BlockStore:
    def __init__(self, call_tree: CallTree, tables: Mapping[str, Keys]) -> None:
        self.call_tree, self.names = call_tree, sorted(tables, key=lambda name: tables[name].where == "exit")
        self.first_exit_index = sum(keys.where == "choice" for keys in tables.values())
        self.places = np.full((len(call_tree.edges), len(tables)), np.array((NONE, 0), PLACE))
        self.blocks: list[Block] = []
        for index, name in enumerate(self.names):
            self._divide(index, tables[name])

    @property
    def features(self) -> list[Reader]:
        return list(dict.fromkeys(reader for block in self.blocks for reader in block.view))

    def begin(self, arrays: dict[str, Array], rows: int) -> None:
        """Make its arrays, but for the examples."""
        blocks = arrays["blocks"] = np.zeros(len(self.blocks), BLOCK)
        blocks["sees_answers"] = [any(reader.derived for reader in block.view) for block in self.blocks]
        blocks["width"] = [len(block.edges) for block in self.blocks]
        edges = self.call_tree.edges
        blocks["has_action"] = [any(edges[edge].child == NONE for edge in block.edges) for block in self.blocks]
        arrays["cells"] = np.zeros((len(self.names), rows, len(edges)), np.uint32)
        arrays["table"], arrays["keys"], arrays["grants"] = new_table(), np.zeros(_FIRST_KEYS, KEY), np.zeros(0, GRANT)
        arrays["sizes"] = np.ones(len(self.names), np.int64)
        for number in range(len(blocks)):
            self._grant(arrays, number)
        blocks["untried"] = blocks["next_cell"]
        blocks["next_cell"] += blocks["width"]

    def on(self, arrays: dict[str, Array], answers: Answers) -> Blocks:
        return Blocks(
            places=self.places,
            first_exit_index=self.first_exit_index,
            first_lookup=len(answers.is_traced),
            answers=answers,
            **{name: arrays[name] for name in ("cells", "blocks", "table", "keys", "examples")},
        )

    def make_room(self, arrays: dict[str, Array], number: int) -> None:
        """For this block's next key."""
        status, block = arrays["status"][0], arrays["blocks"][number]
        if 2 * status["keys"] >= len(arrays["table"]):
            arrays["table"] = doubled(arrays["table"])
        arrays["keys"] = grown(arrays["keys"], status["keys"] + 1)
        arrays["examples"] = grown(arrays["examples"], status["examples"] + 1)
        if block["next_cell"] == block["last_cell"]:
            self._grant(arrays, number)

    def granted(self, arrays: dict[str, Array], table: str, first_cell: int) -> tuple[Array, Array]:
        """An index's cells from this one on, and an edge that uses each."""
        cells, edges = [np.zeros(0, int)], [np.zeros(0, int)]
        for number, first, keys in arrays["grants"][arrays["grants"]["first"] >= first_cell].tolist():
            if (block := self.blocks[number]).table == table:
                cells.append(np.arange(first, first + keys * len(block.edges)))
                edges.append(np.tile(block.edges, keys))
        return np.concatenate(cells), np.concatenate(edges)

    def _grant(self, arrays: dict[str, Array], number: int) -> None:
        block, index = arrays["blocks"][number], self.names.index(self.blocks[number].table)
        keys, first = max(_FIRST_KEYS, block["keys"] // 2), arrays["sizes"][index]
        block["next_cell"] = first
        block["last_cell"] = arrays["sizes"][index] = first + keys * block["width"]
        arrays["grants"] = np.append(arrays["grants"], np.array((number, first, keys), GRANT))

    def _divide(self, index: int, keys: Keys) -> None:
        numbers, places = dict[tuple[int, View], int](), dict[Key, tuple[int, int]]()
        for edge, key in enumerate(keys.per_edge):
            if key and key not in places:
                node = self.call_tree.edges[edge].node
                view = key.view if keys.where == "choice" else _view_of_exit(self.call_tree, edge)
                if (number := numbers.setdefault((node, view), len(self.blocks))) == len(self.blocks):
                    self.blocks.append(Block(self.names[index], node, view, []))
                places[key] = number, len(self.blocks[number].edges)
                self.blocks[number].edges.append(edge)
            if key:
                self.places[edge, index] = places[key]


def _view_of_exit(call_tree: CallTree, edge: int) -> View:
    """Exits that look alike to the task that takes them, and to all its callers, count as one."""
    node, views = call_tree.edges[edge].child, []
    while node != NONE:
        views.append(call_tree.nodes[node].view)
        node = call_tree.nodes[node].parent
    return call_tree.readers.union(*views)
