"""The greedy choice."""

from typing import NamedTuple, Protocol

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import inline, int64, out_of_line, rarely, uint64
from hierarq.jit.bits import scrambled
from hierarq.jit.intrinsics import keep_out_of_line, opaque
from hierarq.learners.core.cache import key_of, slot_of
from hierarq.learners.core.control import Control
from hierarq.tables.streams import unit
from hierarq.tables.tree import Tree, edges_of

POLICY_TOSS, ENDING_TOSS = range(2)


class Greedy(NamedTuple):
    edge: int  # NONE if no choice is open
    value: float


class Valued(Protocol):
    """A table, or a learner."""

    @property
    def tree(self) -> Tree: ...

    @property
    def control(self) -> Control: ...

    def value(self, state: int, edge: int) -> float: ...

    def greedy(self, state: int, node: int) -> Greedy: ...


@inline
def argmax(values: Valued, state: int, node: int) -> Greedy:
    """A tie goes to the choice listed first. A task with a fixed policy follows that."""
    task = values.tree.nodes[uint64(node)]
    if rarely(task.fixed):
        return _by_policy(values, state, node)
    greedy, highest, edge, last = int64(NONE), -np.inf, int64(task.first), int64(task.last)
    while True:
        value = values.value(state, edge)
        greedy = edge if value > highest else greedy
        highest = value if value > highest else highest
        edge = opaque(edge + 1)
        if edge == last:
            return Greedy(greedy, highest)


@out_of_line
def _by_policy(values: Valued, state: int, node: int) -> Greedy:
    """The edge that the policy draws at this step, and the policy's expected value."""
    keep_out_of_line()
    chosen, expected, left = int64(NONE), 0.0, toss(values.control, node, POLICY_TOSS)
    for edge in edges_of(values.tree, node):
        chance = values.tree.mix[state, edge]
        if chance > 0:
            chosen = edge if left >= 0 else chosen
            left -= chance
            expected += chance * values.value(state, edge)
    return Greedy(chosen, -np.inf if chosen == NONE else expected)


@inline
def toss(control: Control, node: int, purpose: int) -> float:
    """A random number for what the hierarchy leaves to chance. It is the same whenever it is asked for in one step."""
    clock = control.clock
    return unit(scrambled(clock.salt + scrambled(uint64(clock.step)) + uint64(2 * node + purpose)))


@inline
def cached_greedy(values: Valued, state: int, node: int) -> Greedy:
    cache = values.control.cache
    slot, key = slot_of(cache, state, node), key_of(cache, state, node)
    if slot.key != key:
        slot.edge, slot.value = values.greedy(state, node)
        slot.key = key
    return Greedy(int64(slot.edge), slot.value)
