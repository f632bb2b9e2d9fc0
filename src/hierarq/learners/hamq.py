"""HAM-Q (Parr and Russell, 1998): Q-learning from one choice point to the next, on the call stack and the whole state.

Q(stack, s, action) ← r + γ max Q(stack′, s′, ·)
Q(stack, s, call)   ← max Q(stack + child, s, ·)
"""

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.learners.core.declarations import table
from hierarq.learners.core.keys import by_stack_and_state
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.core.temporal import TDLearner
from hierarq.tables.unlisted.rows import OWN_CHOICES


class Hamq(TDLearner):
    """skip_internal: in a program, a choice that leads straight to another takes its value. False learns it."""

    skip_internal: bool = True

    summary = "HAM-Q; reaches the hierarchical optimum, with no abstraction"
    reach = OWN_CHOICES

    q = table(by_stack_and_state)

    def update(self, step: Step) -> None:
        if step.child == NONE:
            onward = 0.0 if step.next_node == NONE else self.q.max(step.next_state, step.next_node)
            self.q.learn(step, step.reward + step.discount * onward)

    def begin_call(self, call: NewCall) -> None:
        self.q.learn(call, self.q.max(call.state, call.child))

    def specialised(self, call_tree: CallTree) -> Learner:
        from hierarq.learners.hamq_int import HamqInt  # which subclasses this one

        if call_tree.readers.variables.memory and type(self) is Hamq:
            return self.in_form(HamqInt)
        return self
