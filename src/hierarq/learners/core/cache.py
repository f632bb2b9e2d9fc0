"""Remembering greedy choices. An update finds the next one, and it stays good until a value in its state changes.

Where no task confuses two states, each state has a slot for each level of the hierarchy. Otherwise a change in one
state can alter the choice in any other, so there is a single slot, which is emptied as soon as it has been used.
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, inline, record, uint64
from hierarq.jit.intrinsics import opaque
from hierarq.learners.core.memory import Memory

SLOT = record(key="u4", edge="i4", value="f8")  # `key` stands for a state and a node, and is 0 if it is empty
_MOST_STATES, _MOST_LEVELS = 2**16, 4  # beyond which they share slots


class GreedyCache(NamedTuple):
    slots: Array  # level by level
    level_starts: Array  # by node
    mask: int  # of a state's number, for its place in a level
    node_bits: int


def new_cache(memory: Memory, by_state: bool) -> GreedyCache:
    nodes = memory.layout.call_tree.nodes
    size = min(1 << len(memory.layout.tree.ends).bit_length(), _MOST_STATES) if by_state else 1
    levels = np.zeros(len(nodes), np.uint32)
    for number, node in enumerate(nodes if by_state else ()):
        levels[number] = 0 if node.parent == NONE else (levels[node.parent] + 1) % _MOST_LEVELS
    slots = memory.array("greedy_cache", size * (int(levels.max()) + 1), SLOT)
    return GreedyCache(slots, levels * np.uint32(size), size - 1, len(nodes).bit_length())


@inline
def slot_of(cache: GreedyCache, state: int, node: int) -> Record:
    return cache.slots[uint64(cache.level_starts[uint64(node)] + (state & cache.mask))]


@inline
def key_of(cache: GreedyCache, state: int, node: int) -> int:
    return (state << cache.node_bits) + node + 1


@inline
def forget(cache: GreedyCache, cells: Array, state: int, edge: int) -> None:
    """This choice's value has changed."""
    if cache.mask:
        place = state & cache.mask
        while place < len(cache.slots):
            cache.slots[uint64(place)].key = 0
            place = opaque(place + cache.mask + 1)
    elif cache.slots[0].key:
        held = cache.slots[0].key >> cache.node_bits
        if cells[uint64(held), uint64(edge)] == cells[uint64(state), uint64(edge)]:
            cache.slots[0].key = 0


@inline
def release(cache: GreedyCache) -> None:
    """Empty the single slot, if that is all that there is."""
    if cache.mask == 0:
        cache.slots[0].key = 0
