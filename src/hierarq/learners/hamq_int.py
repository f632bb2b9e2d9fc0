"""HAMQ-INT (Bai and Russell, 2017), the form that `hamq` takes under programs.

A program has points with no choice, and choices that lead to the next with no action between them. Nothing is learned
at either. With N actions from one choice point ω to the next:

    Q(ω, a) ← R + γᴺ max Q(ω′, ·),    or if N is 0, Q(ω, a) = max Q(ω′, ·)
"""

from hierarq.describe.call_tree import NONE
from hierarq.jit import Record, rarely, record, uint64
from hierarq.learners.core.choice import Greedy, cached_greedy
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.looking_ahead import NO_CHOICE, PLAIN, LookingAhead
from hierarq.learners.core.step import Choice, NewCall, Step
from hierarq.learners.hamq import Hamq
from hierarq.tables.tree import ROOT

LAST_CHOICE = record(node="i8", state="i8", edge="i8", reward="f8", discount="f8", is_open="?")


class HamqInt(Hamq, LookingAhead):
    values_are_local = True  # those that it caches
    needs_listed_states = True

    def update(self, step: Step) -> None:
        if step.child != NONE:
            return
        if rarely(self.kind_of(step.state, step.node) != PLAIN) and self.is_skipped(step.state, step.edge):
            return
        last = self.add_to_last_choice(step)
        if step.next_node == NONE:
            self.learn_last_choice(last.reward, True)
        elif self.kind_of(step.next_state, step.next_node) != NO_CHOICE:
            onward = self.best(step.next_state, step.next_node).value
            self.learn_last_choice(last.reward + last.discount * onward, True)

    def value(self, state: int, edge: int) -> float:
        if self.q.cell(state, edge) == 0 or not self.is_skipped(state, edge):
            return self.q[state, edge]
        return self.look_beyond(state, edge)

    def is_skipped(self, state: int, edge: int) -> bool:
        """A fixed policy's calls are learned, since it is worth their mean and not their best."""
        choice = self.tree.edges[uint64(edge)]
        if choice.child != NONE:
            return not self.tree.nodes[uint64(choice.node)].fixed
        return self.skip_internal and self.is_instant(state, edge)

    def begin_call(self, call: NewCall) -> None:
        if self.tree.nodes[uint64(call.node)].fixed:
            self.q.learn(call, self.look_ahead(call.state, call.child))

    def begin_step(self, state: int) -> None:
        """If a time limit came before the next choice, there may be none. So the rewards until then serve meanwhile."""
        if rarely(self.last_choice.is_open) and self.control.frames[ROOT].began == self.control.clock.step:
            self.learn_last_choice(self.last_choice.reward, False)

    def best(self, state: int, node: int) -> Greedy:  # type: ignore[override]
        if rarely(self.kind_of(state, node) != PLAIN):
            return self.greedy(state, node)
        return cached_greedy(self.q, state, node)

    def choose(self, state: int, node: int) -> int:
        """It does not look ahead from a point where only one edge is open."""
        only = self.only_edge(state, node) if rarely(self.kind_of(state, node) != PLAIN) else NONE
        return self.draw(state, node) if only == NONE else only

    def add_to_last_choice(self, step: Step) -> Record:
        last = self.last_choice
        if not last.is_open:
            last.node, last.state, last.edge = step.node, step.state, step.edge
            last.reward, last.discount, last.is_open = 0.0, 1.0, True
        last.reward += last.discount * step.reward
        last.discount *= step.discount
        return last

    def learn_last_choice(self, target: float, is_fair: bool) -> None:
        last = self.last_choice
        self.q.learn(Choice(last.node, last.state, last.edge, is_fair), target)
        last.is_open = False

    @compiled_field
    def last_choice(self) -> Record:
        return self.memory.record("last_choice", LAST_CHOICE)
