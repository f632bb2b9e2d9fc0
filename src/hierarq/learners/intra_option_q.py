"""Intra-option Q-learning (Sutton, Precup and Singh, 1999): each step teaches every option that could have taken it.

    Q(o, s, a) ← r + γ U(o, s′),   U(o, s′) = (1 − β) Q(s′, o) + β max Q(s′, ·),   Q(s, o) = Σ π(a | s) Q(o, s, a)

Keeping a value for each of an option's actions makes stochastic policies exact with no importance weights.
A task with no fixed policy takes its best action for π. As in HAM-Q, `sees` is ignored.
"""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, int64
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import by_stack_and_state
from hierarq.learners.core.step import Choice, NewCall, Step
from hierarq.learners.core.temporal import TDLearner
from hierarq.tables.tree import ROOT, staying


class IntraOptionQ(TDLearner):
    summary = "Intra-option Q-learning: each step teaches every option that agrees with it"
    values_are_local = False

    q = table(by_stack_and_state)

    def update(self, step: Step) -> None:
        if step.child != NONE:
            return
        action = self.tree.edges[step.edge].action
        for use in range(self.first_use[action], self.first_use[action + 1]):
            edge = self.uses[use]
            option = int64(self.tree.edges[edge].node)
            if self.could_take(option, step.state, edge):
                onward = 0.0 if step.next_node == NONE else self.on_arrival(option, step.next_state)
                self.q.learn(Choice(option, step.state, edge, True), step.reward + step.discount * onward)
                self.pass_up(option, step.state)

    def could_take(self, option: int, state: int, edge: int) -> bool:
        if self.q.cell(state, edge) == 0:
            return False
        return staying(self.tree, option, state) > 0 or self.tree.allowed[state, self.tree.nodes[option].via]

    def on_arrival(self, option: int, state: int) -> float:
        """U: the option goes on, or ends and leaves the choice to its callers."""
        total, share = 0.0, 1.0
        while share > 0:
            stays = staying(self.tree, option, state)
            if stays > 0:
                total += share * stays * self.greedy(state, option).value
            share *= 1 - stays
            option = int64(self.tree.nodes[option].parent)
        return total

    def pass_up(self, option: int, state: int) -> None:
        """Q(s, o), for the option and each of its callers."""
        while option != ROOT:
            cell = self.q.cell(state, self.tree.nodes[option].via)
            if cell == 0:
                break
            self.q.values[cell] = self.greedy(state, option).value
            option = int64(self.tree.nodes[option].parent)

    def begin_call(self, call: NewCall) -> None:
        self.tally(call.state, call.edge).visits += 1

    @compiled_field
    def uses(self) -> Array:
        """The edges, by their action."""
        return np.argsort(self.tree.edges["action"], kind="stable")

    @compiled_field
    def first_use(self) -> Array:
        actions = np.arange(len(self.memory.layout.call_tree.actions) + 1)
        return np.searchsorted(self.tree.edges["action"][self.uses], actions)
