"""HAM-Q (Parr and Russell, 1998): Q-learning from one choice point to the next, on the call stack and the whole state.

    Q(stack, s, action) ← r + γ max Q(stack′, s′, ·)
    Q(stack, s, call)   ← max Q(stack + child, s, ·)

A program also has points with no choice, and choices that lead to the next with no action between them. As in HAMQ-INT
(Bai and Russell, 2017) it learns nothing at either. With N actions from one choice point ω to the next:

    Q(ω, a) ← R + γᴺ max Q(ω′, ·),    or if N is 0, Q(ω, a) = max Q(ω′, ·)
"""

from dataclasses import fields

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.jit import Array, Record, int64, rarely, record, uint64
from hierarq.learners.core.choice import Greedy, argmax, cached_greedy
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import by_stack_and_state
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.stack import next_chooser
from hierarq.learners.core.step import Choice, NewCall, Step
from hierarq.learners.core.temporal import TDLearner
from hierarq.tables.tree import ROOT

PENDING = record(node="i8", state="i8", edge="i8", reward="f8", discount="f8", is_open="?")  # the last choice
# A look ahead through steps that take no time. It counts the points that it passes and the learned choices there.
LOOK = record(number="i8", waiting="i8", points="i8", ways="i8")
UNKNOWN, NO_CHOICE, PLAIN, LEADS_ON = range(4)  # kinds of point. From the last, some choice is skipped
POINT = record(state="u4", node="u4")


class Hamq(TDLearner):
    """skip_internal: in a program, a choice that leads straight to another takes its value. False learns it."""

    skip_internal: bool = True

    summary = "HAM-Q; reaches the hierarchical optimum, with no abstraction"

    q = table(by_stack_and_state)

    def update(self, step: Step) -> None:
        if step.child == NONE:
            onward = 0.0 if step.next_node == NONE else self.q.max(step.next_state, step.next_node)
            self.q.learn(step, step.reward + step.discount * onward)

    def begin_call(self, call: NewCall) -> None:
        self.q.learn(call, self.q.max(call.state, call.child))

    def specialised(self, call_tree: CallTree) -> Learner:
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return HamqInt(**settings) if call_tree.readers.variables.memory and type(self) is Hamq else self


class HamqInt(Hamq):
    values_are_local = True  # those that it caches

    def update(self, step: Step) -> None:
        if step.child != NONE or self.is_skipped(step.state, step.edge):
            return
        last = self.pending
        if not last.is_open:
            last.node, last.state, last.edge = step.node, step.state, step.edge
            last.reward, last.discount, last.is_open = 0.0, 1.0, True
        last.reward += last.discount * step.reward
        last.discount *= step.discount
        if step.next_node == NONE:
            self.learn_last_choice(last.reward, True)
            return
        if self.kind_of(step.next_state, step.next_node) != NO_CHOICE:
            self.learn_last_choice(last.reward + last.discount * self.best(step.next_state, step.next_node).value, True)

    def learn_last_choice(self, target: float, is_fair: bool) -> None:
        last = self.pending
        self.q.learn(Choice(last.node, last.state, last.edge, is_fair), target)
        last.is_open = False

    def begin_step(self, state: int) -> None:
        """If a time limit came before the next choice, there may be none. So the rewards until then serve meanwhile."""
        if self.pending.is_open and self.control.frames[ROOT].began == self.control.clock.step:
            self.learn_last_choice(self.pending.reward, False)

    def begin_call(self, call: NewCall) -> None:
        if self.tree.nodes[uint64(call.node)].fixed:
            self.q.learn(call, self.look_ahead(call.state, call.child))

    def best(self, state: int, node: int) -> Greedy:  # type: ignore[override]
        return cached_greedy(self.q, state, node) if self.kind_of(state, node) == PLAIN else self.greedy(state, node)

    def kind_of(self, state: int, node: int) -> int:
        if rarely(self.kinds[uint64(state), uint64(node)] == UNKNOWN):
            self.look_ahead(state, node)
            kind = NO_CHOICE if self.look.ways == 1 else PLAIN if self.look.points == 1 else LEADS_ON
            self.kinds[state, node] = kind
        return self.kinds[uint64(state), uint64(node)]

    def value(self, state: int, edge: int) -> float:
        if self.q.cell(state, edge) == 0 or not self.is_skipped(state, edge):
            return self.q[state, edge]
        next_state, next_node = self.point_after(state, edge)
        return self.look_ahead(next_state, next_node)

    def is_skipped(self, state: int, edge: int) -> bool:
        choice = self.tree.edges[uint64(edge)]
        if choice.child != NONE:
            return not self.tree.nodes[uint64(choice.node)].fixed
        return self.skip_internal and self.instants[uint64(state), uint64(choice.action)] != NONE

    def point_after(self, state: int, edge: int) -> tuple[int, int]:
        """The state and the node that choose next, after an edge that is skipped."""
        choice = self.tree.edges[uint64(edge)]
        if choice.child != NONE:
            return int64(state), int64(choice.child)
        next_state = int64(self.instants[uint64(state), uint64(choice.action)])
        return next_state, next_chooser(self, int64(choice.node), next_state)

    def look_ahead(self, state: int, node: int) -> float:
        """max Q over all the learned choices that can come next from here."""
        look, highest = self.look, -np.inf
        look.number, look.waiting, look.points, look.ways = look.number + 1, 0, 0, 0
        while True:
            look.points += 1
            if self.tree.nodes[uint64(node)].fixed:
                highest, look.ways = max(highest, argmax(self.q, state, node).value), look.ways + 2
            else:
                for edge in self.edges(node):
                    highest = max(highest, self.look_along(state, edge))
            if look.waiting == 0:
                return highest
            look.waiting -= 1
            state, node = int64(self.waiting[look.waiting].state), int64(self.waiting[look.waiting].node)

    def look_along(self, state: int, edge: int) -> float:
        """The edge's own value. For one that is skipped, -inf, and the point after it waits its turn."""
        look = self.look
        if self.q.cell(state, edge) == 0:
            return -np.inf
        if not self.is_skipped(state, edge):
            look.ways += 1
            return self.q[state, edge]
        next_state, next_node = self.point_after(state, edge)
        if self.last_look[uint64(next_state), uint64(next_node)] != look.number:
            self.last_look[uint64(next_state), uint64(next_node)] = look.number
            self.waiting[look.waiting].state, self.waiting[look.waiting].node = next_state, next_node
            look.waiting += 1
        return -np.inf

    @compiled_field
    def pending(self) -> Record:
        return self.memory.record("pending", PENDING)

    @compiled_field
    def instants(self) -> Array:
        return self.memory.layout.instants

    @compiled_field
    def kinds(self) -> Array:
        """[state, node]"""
        return np.zeros(self.tree.ends.shape, np.uint8)

    @compiled_field
    def look(self) -> Record:
        return np.zeros(1, LOOK)[0]

    @compiled_field
    def last_look(self) -> Array:
        """[state, node]: the number of the last that came there."""
        return np.zeros(self.tree.ends.shape, np.int64)

    @compiled_field
    def waiting(self) -> Array:
        return np.zeros(self.tree.ends.size, POINT)
