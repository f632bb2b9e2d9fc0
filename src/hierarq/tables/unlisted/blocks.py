"""Finding cells by what a task sees.

A *block* is the choices of one task that share a view in one index. Each distinct thing that the view shows is a *key*,
and has a run of cells, one for each of those choices. The first state that showed it is kept, as an *example*.
"""

from dataclasses import dataclass
from typing import Any

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, int64, out_of_line, rarely, record, uint64
from hierarq.jit.intrinsics import keep_out_of_line
from hierarq.tables.unlisted.answers import Answers
from hierarq.tables.unlisted.hashing import entry_for, is_crowded, key_of
from hierarq.tables.unlisted.requests import DONE, ROOM, request

BLOCK = record(
    first="u4",  # its view is the slots `features[first:last]`
    last="u4",
    width="u4",
    has_action="?",
    salt="u8",
    untried="i8",  # the first of some cells that stand for any key that it lacks
    next_cell="i8",  # of those that it has been given and has yet to use,
    last_cell="i8",  # and their end
    keys="i8",
    attempt="i8",
    found="i8",  # the first cell of the key in that attempt
)
PLACE = record(block="i4", offset="u4")
KEY = record(block="u4", cell="u4", example="u4")


@dataclass(frozen=True)
class Blocks:
    cells: Array  # [index, row, edge]
    places: Array  # [edge, index]. The block is NONE if the edge has no cells there
    first_exit_index: int  # those before it are for choices
    blocks: Array
    features: Array
    table: Array  # from each key's hash to its first cell
    keys: Array
    examples: Array  # [example, slot]
    answers: Answers

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def fill_choice(self, row: int, edge: int, is_open: bool) -> None:
        for index in range(self.first_exit_index):
            self.cells[uint64(index), uint64(row), uint64(edge)] = self.cell(edge, index) if is_open else 0

    def fill_exit(self, row: int, edge: int) -> None:
        for index in range(self.first_exit_index, len(self.cells)):
            self.cells[uint64(index), uint64(row), uint64(edge)] = self.cell(edge, index)

    def cell(self, edge: int, index: int) -> int:
        place = self.places[uint64(edge), uint64(index)]
        if place.block == NONE:
            return int64(0)
        block = self.blocks[uint64(place.block)]
        if block.attempt != self.answers.status.attempt:
            block.attempt, block.found = self.answers.status.attempt, self.first_cell(block, int64(place.block))
        return block.found + place.offset

    def first_cell(self, block: Record, number: int) -> int:
        total = block.salt
        for place in range(block.first, block.last):
            slot = self.features[uint64(place)]
            total += self.answers.weights[uint64(slot)] * uint64(self.answers.code(slot))
        key = key_of(total)
        entry = entry_for(self.table, key)
        return _add_key(self, number, key, entry) if rarely(entry.key == 0) else entry.value


@out_of_line
def _add_key(self: Blocks, number: int, key: Any, entry: Record) -> int:
    keep_out_of_line()
    block, status = self.blocks[number], self.answers.status
    if not status.may_add or status.request != DONE:
        return block.untried
    is_full = is_crowded(self.table, status.keys) or status.keys == len(self.keys)
    if is_full or block.next_cell == block.last_cell or status.examples == len(self.examples):
        request(status, ROOM, number)
        return block.untried
    if status.example == NONE:
        status.example, status.examples = status.examples, status.examples + 1
        for slot in range(self.examples.shape[1]):
            self.examples[status.example, slot] = self.answers.slots[slot]
    added = self.keys[status.keys]
    added.block, added.cell, added.example = number, block.next_cell, status.example
    entry.key, entry.value = key, block.next_cell
    status.keys, block.keys, block.next_cell = status.keys + 1, block.keys + 1, block.next_cell + block.width
    status.most_keys = max(status.most_keys, block.keys * block.has_action)
    return entry.value
