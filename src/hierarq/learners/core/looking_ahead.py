"""Looking through a program's calls and instant steps, to the choices whose values are learned.

A *point* is a state and the node that chooses there. Instant steps never loop, so each look ends.
"""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, int64, out_of_line, rarely, record, uint64
from hierarq.jit.intrinsics import keep_out_of_line
from hierarq.learners.core.choice import argmax, cached_greedy
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.stack import next_chooser

POINT = record(state="u4", node="u4")
LOOK = record(
    number="i8",
    waiting="i8",
    points="i8",
    ways="i8",  # the learned choices that it has found. A point that is known to have several counts as 2
    plain_state="i8",  # of the last plain point that it came to, or NONE
    plain_node="i8",
)
SHORTCUT = record(is_known="?", state="u4", node="u4")
# Kinds of point: with one way on; with only learned choices; and with some that are skipped.
UNKNOWN, NO_CHOICE, PLAIN, LEADS_ON = range(4)


class LookingAhead(Learner):
    def is_skipped(self, state: int, edge: int) -> bool:
        raise NotImplementedError

    def is_instant(self, state: int, edge: int) -> bool:
        """For an edge that is no call."""
        return bool(self.instants[uint64(state), uint64(self.tree.edges[uint64(edge)].action)] != NONE)

    def point_after(self, state: int, edge: int) -> tuple[int, int]:
        """For a call or an instant step."""
        choice = self.tree.edges[uint64(edge)]
        if choice.child != NONE:
            return int64(state), int64(choice.child)
        next_state = int64(self.instants[uint64(state), uint64(choice.action)])
        return next_state, next_chooser(self, int64(choice.node), next_state)

    def kind_of(self, state: int, node: int) -> int:
        if rarely(self.kinds[uint64(state), uint64(node)] == UNKNOWN):
            self.look_ahead(state, node)
            is_plain = self.look.points == 1 and self.look.ways > 1
            has_one_way = self.look.ways == 1 and (self.look.points == 1 or not self.has_stochastic_end())
            self.kinds[state, node] = PLAIN if is_plain else NO_CHOICE if has_one_way else LEADS_ON
        return self.kinds[uint64(state), uint64(node)]

    def only_edge(self, state: int, node: int) -> int:
        """NONE if more are open, or none."""
        found, count = int64(NONE), 0
        for edge in self.edges(node):
            if self.main.cell(state, edge):
                found, count = int64(edge), count + 1
        return found if count == 1 else int64(NONE)

    def look_ahead(self, state: int, node: int) -> float:
        """The highest value among all the learned choices that can come next from this point."""
        return _look_ahead(self, state, node)

    def look_beyond(self, state: int, edge: int) -> float:
        """The same after a skipped edge. Most lead to one plain point, which the next look can go straight to."""
        shortcut, look = self.shortcuts[uint64(state), uint64(edge)], self.look
        if shortcut.is_known:
            return cached_greedy(self.main, int64(shortcut.state), int64(shortcut.node)).value
        next_state, next_node = self.point_after(state, edge)
        highest = self.look_ahead(next_state, next_node)
        if look.ways == 2 and look.plain_state != NONE and not self.has_stochastic_end():
            shortcut.is_known, shortcut.state, shortcut.node = True, look.plain_state, look.plain_node
        return highest

    def has_stochastic_end(self) -> bool:
        """If so, the next look may go another way. Live, any new state can bring one."""
        for node in range(len(self.tree.nodes)):  # noqa: SIM110
            if self.tree.nodes[node].stochastic_end:
                return True
        return False

    def look_along(self, state: int, edge: int) -> float:
        """The edge's own value. For one that is skipped it is -inf, and the point after it waits its turn."""
        look = self.look
        if self.main.cell(state, edge) == 0:
            return -np.inf
        if not self.is_skipped(state, edge):
            look.ways += 1
            return self.main[state, edge]
        next_state, next_node = self.point_after(state, edge)
        if self.last_look[uint64(next_state), uint64(next_node)] != look.number:
            self.last_look[uint64(next_state), uint64(next_node)] = look.number
            self.waiting[look.waiting].state, self.waiting[look.waiting].node = next_state, next_node
            look.waiting += 1
        return -np.inf

    @compiled_field
    def instants(self) -> Array:
        return self.memory.layout.instants

    @compiled_field
    def shortcuts(self) -> Array:
        """[state, edge]"""
        return np.zeros(self.tree.allowed.shape, SHORTCUT)

    @compiled_field
    def kinds(self) -> Array:
        """By point, as is the next."""
        return np.zeros(self.tree.ends.shape, np.uint8)

    @compiled_field
    def last_look(self) -> Array:
        """The number of the last that came there."""
        return np.zeros(self.tree.ends.shape, np.int64)

    @compiled_field
    def look(self) -> Record:
        return np.zeros(1, LOOK)[0]

    @compiled_field
    def waiting(self) -> Array:
        return np.zeros(self.tree.ends.size, POINT)


@out_of_line
def _look_ahead(learner: LookingAhead, state: int, node: int) -> float:
    keep_out_of_line()
    look, highest = learner.look, -np.inf
    look.number, look.waiting, look.points, look.ways = look.number + 1, 0, 0, 0
    look.plain_state = NONE
    while True:
        look.points += 1
        if learner.tree.nodes[uint64(node)].fixed:  # its policy may go several ways
            highest, look.ways = max(highest, argmax(learner.main, state, node).value), look.ways + 2
        elif learner.kinds[uint64(state), uint64(node)] == PLAIN:
            highest, look.ways = max(highest, cached_greedy(learner.main, state, node).value), look.ways + 2
            look.plain_state, look.plain_node = state, node
        else:
            for edge in learner.edges(node):
                highest = max(highest, learner.look_along(state, edge))
        if look.waiting == 0:
            return highest
        look.waiting -= 1
        state, node = int64(learner.waiting[look.waiting].state), int64(learner.waiting[look.waiting].node)
