"""Optimism, as a search for whatever has been tried least.

In some episodes a learner ignores rewards, and acts as if each choice cost 1 and nothing followed an untried one:

    cost(s, a) ← 1 + min cost(s′, ·),    taking the choice of least cost

That leads it to every choice that it has not tried (Koenig and Simmons, 1993), and then, as the costs rise, to each
again in turn. No reward or discount enters the costs, and no cost enters a learned value.
"""

import math
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, inline, int64, record, uint64
from hierarq.jit.bits import GOLDEN_RATIO
from hierarq.jit.intrinsics import opaque
from hierarq.learners.core.control import SEARCHING, Control
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.step import Step
from hierarq.tables.streams import quick_bits
from hierarq.tables.tree import ROOT, Tree, edges_of

SEARCHED = record(cost="u4", visits="u4", outcome="u4")  # the last is for `free_loops`
PROGRESS = record(
    last_cell="u4",  # whose cost waits for the next choice
    tried="i8",  # cells
    last_found="i8",  # the step at which the latest of them was first tried
    steps="i8",  # spent in searching episodes
)
CLOSED = 2**32 - 1  # the cost of cell 0, which stands for every choice that is not open
_TIE_BITS = uint64(16)
EARLY_SHARE, LATE_SHARE = 1 / 2, 1 / 8  # of the steps
LATE_SHARE_ALONE = 1 / 3  # where no ε goes on exploring beside it
_PERSISTENCE = 8  # it is early until this many times as long as it took to find the last untried choice


class Search(NamedTuple):
    cells: Array  # [state, edge]
    searched: Array  # by cell
    progress: Record
    late_share: float

    def begin_at(self, step: int) -> None:
        """For a run that is taken up at this step, with no record of its search."""
        self.progress["last_found"], self.progress["steps"] = step, step // 2


def new_search(memory: Memory, index: str | None, late_share: float) -> Search:
    """Over the cells of this index, or over none."""
    progress = memory.record("search_progress", PROGRESS)
    if index is None:
        return Search(np.zeros((0, 0), np.uint32), np.zeros(0, SEARCHED), progress, 0.0)
    searched = memory.by_cell("searched", index, SEARCHED)
    searched["cost"][0] = CLOSED
    return Search(memory.layout.indexes[index].cell, searched, progress, late_share)


@inline
def is_time_to_search(search: Search, step: int) -> bool:
    early = min(step, _PERSISTENCE * search.progress.last_found)
    late = max(search.late_share * (step - early), math.sqrt(step))  # it never quite stops
    return search.progress.steps <= EARLY_SHARE * early + late


@inline
def least_tried(search: Search, tree: Tree, control: Control, state: int, node: int) -> int:
    """The open edge of least cost. A tie is broken at random."""
    chosen, least, bits = int64(NONE), uint64(CLOSED) << _TIE_BITS, quick_bits(control.clock)
    edge, last = int64(tree.nodes[uint64(node)].first), int64(tree.nodes[uint64(node)].last)
    while edge != last:
        bits *= GOLDEN_RATIO
        cost = search.searched[search.cells[uint64(state), uint64(edge)]].cost
        rank = (uint64(cost) << _TIE_BITS) | (bits >> uint64(64 - _TIE_BITS))
        chosen = edge if rank < least else chosen
        least = min(rank, least)
        edge = opaque(edge + 1)
    if chosen != NONE:
        _take(search, search.cells[uint64(state), uint64(chosen)], control.clock.step)
    return chosen


@inline
def _take(search: Search, cell: int, step: int) -> None:
    _count_try(search, cell, step)
    if search.progress.last_cell:
        search.searched[search.progress.last_cell].cost = 1 + search.searched[cell].cost
    search.progress.last_cell = cell


@inline
def note_as_tried(search: Search, tree: Tree, control: Control, step: Step) -> None:
    """A counterfactual step teaches all that trying it would. Like a searching one, it is no visit by the policy."""
    cell, least = search.cells[uint64(step.state), uint64(step.edge)], uint64(CLOSED - 1)
    _count_try(search, cell, control.clock.step)
    if control.frames[ROOT].mode != SEARCHING:
        return
    if step.next_node == NONE:
        least = uint64(search.searched[cell].cost)  # it cannot know what the next start will cost
    else:
        for edge in edges_of(tree, step.next_node):
            least = min(least, uint64(search.searched[search.cells[uint64(step.next_state), uint64(edge)]].cost))
    search.searched[cell].cost = least + uint64(1)


@inline
def _count_try(search: Search, cell: int, step: int) -> None:
    if search.searched[cell].visits == 0:
        search.progress.tried += 1
        search.progress.last_found = step + 1
    search.searched[cell].visits += 1
