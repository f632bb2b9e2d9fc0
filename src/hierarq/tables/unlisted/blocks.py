"""Finding cells by what a task sees.

A *block* is the choices of one task that share a view in one index. Each distinct thing that the view shows is a *key*,
and has a run of cells, one for each of those choices. The first state that showed it is kept, as an *example*.
"""

from dataclasses import dataclass
from typing import Any

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, inline, int64, out_of_line, rarely, record, uint64
from hierarq.jit.intrinsics import keep_out_of_line
from hierarq.tables.unlisted.answers import Answers
from hierarq.tables.unlisted.hashing import entry_for, is_crowded
from hierarq.tables.unlisted.requests import DONE, ROOM, request

BLOCK = record(
    width="u4",
    has_action="?",
    sees_answers="?",  # whether its view has any derived feature
    untried="i8",  # the first of some cells that stand for any key that it lacks
    next_cell="i8",  # of those that it has been given and has yet to use,
    last_cell="i8",  # and their end
    keys="i8",
)
PLACE = record(block="i4", offset="u4")
KEY = record(block="u4", cell="u4", example="u4")


@dataclass(frozen=True)
class Blocks:
    cells: Array  # [index, row, edge]
    places: Array  # [edge, index]. The block is NONE if the edge has no cells there
    first_exit_index: int  # those before it are for choices
    first_lookup: int  # each block has one
    blocks: Array
    table: Array  # from each key's hash to its first cell
    keys: Array
    examples: Array  # [example, slot]
    answers: Answers

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def fill_choices(self, row: int, edges: range, allowed: Array) -> None:
        for index in range(self.first_exit_index):
            cells, block, first_cell = self.cells[uint64(index), uint64(row)], int64(NONE), int64(0)
            for edge in edges:
                place, cell = self.places[uint64(edge), uint64(index)], int64(0)
                if allowed[uint64(edge)] and place.block != NONE:
                    if place.block != block:
                        block, first_cell = int64(place.block), self.first_cell(int64(place.block))
                    cell = first_cell + place.offset
                cells[uint64(edge)] = cell

    def fill_exit(self, row: int, edge: int) -> None:
        for index in range(self.first_exit_index, len(self.cells)):
            self.cells[uint64(index), uint64(row), uint64(edge)] = self.cell(edge, index)

    def cell(self, edge: int, index: int) -> int:
        place = self.places[uint64(edge), uint64(index)]
        return int64(0) if place.block == NONE else self.first_cell(int64(place.block)) + place.offset

    def first_cell(self, block: int) -> int:
        """Of the key that the block's view shows."""
        finder, slots = self.answers.finder, self.answers.slots
        lookup = finder.lookups[uint64(self.first_lookup + block)]
        if lookup.attempt != self.answers.status.attempt:
            if rarely(self.blocks[uint64(block)].sees_answers):
                _fill_features(self.answers, lookup)
            direct = finder.place(lookup, slots)
            cached = finder.cache[direct]
            lookup.found = _find_key(self, block, direct) if rarely(cached == 0) else cached - 1
            lookup.attempt = self.answers.status.attempt
        return lookup.found


@out_of_line
def _fill_features(answers: Answers, lookup: Record) -> None:
    keep_out_of_line()
    for number in range(lookup.first, lookup.last):
        answers.fill_slot(int64(answers.finder.inputs[uint64(number)].slot))


@out_of_line
def _find_key(self: Blocks, number: int, direct: int) -> int:
    """Its first cell. A new one is added, if it may be."""
    keep_out_of_line()
    block, status, finder = self.blocks[number], self.answers.status, self.answers.finder
    if status.request != DONE:
        return block.untried
    key = finder.key(finder.lookups[self.first_lookup + number], self.answers.slots)
    entry = entry_for(self.table, key)
    if entry.key != 0:
        finder.remember(direct, entry.value)
        return entry.value
    return _add_key(self, number, key, entry) if status.may_add else block.untried


@inline
def _add_key(self: Blocks, number: int, key: Any, entry: Record) -> int:
    block, status = self.blocks[number], self.answers.status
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
