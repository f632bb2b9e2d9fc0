"""MAXQ-Q (Dietterich, 2000), which reaches the recursive optimum.

    Q(i, s, a) = V(a, s) + C(i, s, a)

V of a primitive is its learned reward, and V of a task is Q of its greedy choice. A task chooses by
an inner completion table C̃, which counts its pseudo-reward; its parents see only the outer one, C.
When a ends in s′ and a* is greedy there, for each state s that a passed N steps before:

    C̃(i, s, a) ← γᴺ [ V(a*, s′) + C̃(i, s′, a*) ]      or γᴺ R̃(i, s′) if i ends
    C(i, s, a) ← γᴺ [ V(a*, s′) + C(i, s′, a*) ]      or 0
"""

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View, covers
from hierarq.errors import whole_number
from hierarq.jit import Array, Record, inline, int64, out_of_line, rarely, record, uint64
from hierarq.jit.intrinsics import keep_out_of_line
from hierarq.learners.core.choice import Greedy, argmax
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.fair_samples import is_fair_from
from hierarq.learners.core.keys import by_action, shared_keys
from hierarq.learners.core.step import Choice, Chosen, Step
from hierarq.learners.core.temporal import TDLearner
from hierarq.tables.cells import Keys
from hierarq.tables.tree import ROOT, pseudo_reward
from hierarq.tables.unlisted.rows import ALL_CHOICES, LOOK_BACK, OWN_CHOICES, RUNNING_CALLS

TRAIL_LENGTH = LOOK_BACK  # all-states updating reaches back this many steps, and to the call itself
PASSED = record(state="u4", chooser="u4", discount="f8")  # `chooser`: the highest node that chose there


def _completion_keys(call_tree: CallTree) -> Keys:
    return shared_keys(call_tree, [edge.completion_view for edge in call_tree.edges])


class Maxq(TDLearner):
    """all_states: update every state that a child passed, not only the one where it was called.
    off_policy: prefer samples in which the child did not explore. False gives Dietterich's rule.
    polling: the greedy policy chooses from the root at every step.
    phase_in: the episodes over which training goes from never polling to always.
    """

    all_states: bool = True
    off_policy: bool = True
    polling: bool = False
    phase_in: int = 1000

    summary = "MAXQ-Q; reaches the recursive optimum"
    aim = "recursive"
    part_names = ("v", "c", "pseudo")
    part_tables = ("reward", "completion", "completion")
    summed_parts = 2
    values_are_local = True

    completion = table(_completion_keys)  # C
    inner = table(_completion_keys)  # C̃. It is C itself if no task has a pseudo-reward
    reward = table(by_action, takes_initial=False)  # V of a primitive

    def update(self, step: Step) -> None:
        if step.child == NONE:
            self.reward.learn(step, step.reward)
            self.passed(self.control.clock.step - 1).discount = step.exit_discount
        if step.ended:
            inner, outer = pseudo_reward(self.tree, step.node, step.exit_state), 0.0
        elif rarely(self.is_steered):
            greedy = self.greedy(step.next_state, step.node)  # afresh, since `outer_value` reads what that evaluates
            inner, outer = greedy.value, self.outer_value(step.next_state, step.node, greedy)
        else:
            inner = outer = self.best(step.next_state, step.node).value
        self.learn_completion(step, step.exit_discount * inner, step.exit_discount * outer)
        if step.child != NONE and self.all_states:
            _update_passed_states(self, step, inner, outer)

    def update_unfinished(self, step: Step) -> None:
        self.learn_completion(step, self.inner.after_call(step), self.completion.after_call(step))

    def learn_completion(self, choice: Chosen, inner: float, outer: float) -> None:
        self.completion.learn(choice, outer)
        if rarely(self.is_steered):
            self.inner.learn(choice, inner)

    def value(self, state: int, edge: int) -> float:
        return self.child_value(state, edge) + self.inner[state, edge]

    def child_value(self, state: int, edge: int) -> float:
        """V(a, s)"""
        child = self.tree.edges[uint64(edge)].child
        return self.reward[state, edge] if child == NONE else self.task_values[uint64(child)]

    def outer_value(self, state: int, node: int, greedy: Greedy) -> float:
        """V(i, s), given the task's greedy choice."""
        if not rarely(self.is_steered) or greedy.edge == NONE or self.tree.nodes[node].fixed:
            return greedy.value
        return self.child_value(state, greedy.edge) + self.completion[state, greedy.edge]

    def greedy(self, state: int, node: int) -> Greedy:
        if self.tree.nodes[uint64(node)].subtree_end > node + 1:
            _evaluate_subtasks(self, state, node)
        return argmax(self, state, node)

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        outer = self.completion[state, edge]
        return self.child_value(state, edge), outer, self.inner[state, edge] - outer

    def needs_greedy_calls(self, child: int) -> bool:
        return self.off_policy

    def begin_step(self, state: int) -> None:
        clock = self.control.clock
        if rarely(self.polling) and self.random() * self.phase_in < clock.episode:
            _poll(self, state)
        passed = self.passed(clock.step)
        passed.state, passed.chooser = state, clock.node

    def passed(self, step: int) -> Record:
        return self.trail[step & (TRAIL_LENGTH - 1)]

    @compiled_field
    def is_steered(self) -> bool:
        return self.tree.pseudo_reward.shape[1] > 0

    def prepare(self) -> None:
        if not self.is_steered:
            self.inner = self.completion
            self.index_names = {name: index for name, index in self.index_names.items() if name != "inner"}

    @compiled_field
    def sees_all(self) -> Array:
        """By edge: whether its completion values tell all states apart."""
        call_tree = self.memory.layout.call_tree
        return np.array([covers(edge.completion_view, call_tree.readers.everything) for edge in call_tree.edges])

    @compiled_field
    def trail(self) -> Array:
        return self.memory.array("trail", TRAIL_LENGTH, PASSED)

    @compiled_field
    def task_values(self) -> Array:
        """By node: V in the state last given to `greedy`."""
        return np.zeros(len(self.tree.nodes))

    @compiled_field
    def open_tasks(self) -> Array:
        return np.zeros(len(self.tree.nodes), np.uint32)

    @property
    def polls(self) -> bool:
        return self.polling

    @property
    def reach(self) -> int:
        return ALL_CHOICES if self.polling else RUNNING_CALLS if self.all_states else OWN_CHOICES

    def check(self, call_tree: CallTree) -> None:
        whole_number("phase_in", self.phase_in)
        super().check(call_tree)

    def view(self, call_tree: CallTree, node: int) -> View:
        return call_tree.subtree_view(node)


@inline
def _evaluate_subtasks(learner: Maxq, state: int, top: int) -> None:
    """V(i, s) for each task that can be called, directly or not, from `top`; children first."""
    nodes, node, count = learner.tree.nodes, top + 1, 0
    while node < nodes[uint64(top)].subtree_end:
        if learner.tree.allowed[uint64(state), uint64(nodes[uint64(node)].via)]:
            learner.open_tasks[uint64(count)] = node
            node, count = node + 1, count + 1
        else:
            node = int64(nodes[uint64(node)].subtree_end)
    while count:
        count -= 1
        node = int64(learner.open_tasks[uint64(count)])
        learner.task_values[node] = learner.outer_value(state, node, argmax(learner, state, node))


@inline
def _update_passed_states(learner: Maxq, call: Step, inner: float, outer: float) -> None:
    """A passed state is a fair sample if calling the child afresh there would have done the same.

    Under an abstraction it is not: that holds only where the task chooses, which without polling need not be here.
    """
    may_count = learner.polling or learner.sees_all[uint64(call.edge)]
    now, began, discount = learner.control.clock.step, learner.control.frames[uint64(call.child)].began, 1.0
    for step in range(now - 1, max(began, now - 1 - TRAIL_LENGTH), -1):
        passed = learner.passed(step)
        state = int64(passed.state)
        discount *= passed.discount
        if learner.completion.cell(state, call.edge):
            is_fair = may_count and passed.chooser == call.child and is_fair_from(learner, call.child, step, state)
            choice = Choice(call.node, state, call.edge, is_fair or not learner.off_policy)
            learner.learn_completion(choice, discount * inner, discount * outer)


@out_of_line
def _poll(learner: Maxq, state: int) -> None:
    """Hand control to the highest task that now prefers another choice to the one that it is running."""
    keep_out_of_line()
    clock, frames, node = learner.control.clock, learner.control.frames, int64(ROOT)
    while node != clock.node:
        frame = frames[node]
        child = int64(learner.tree.edges[frame.edge].child)
        explored = frame.greedy_from > frames[child].began  # let it run, or it is never measured
        may_change = not explored and not learner.tree.nodes[node].fixed
        if may_change and learner.greedy(state, node).value > learner.value(state, frame.edge):
            clock.node, frame.greedy_from = node, clock.step
            return
        node = child
