"""What ALispQ and HOCQ share: Q = Qr + Qc + Qe (Andre and Russell, 2002), for each call stack.

Qr is earned during the choice, Qc in the rest of the task, and Qe after the task has ended. With a*
greedy on the whole sum, and N steps from s to s′:

    Qr(i, s, a) ← r, or for a call [Qr + Qc](child, s, a*)
    Qc(i, s, a) ← γᴺ [Qr + Qc](i, s′, a*),  or 0 if i ends

The two differ in how they come by Qe.
"""

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View
from hierarq.jit import Array, uint64
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import by_action, stack_keys
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.core.table import error_of
from hierarq.learners.core.temporal import TDLearner
from hierarq.tables.cells import Key, Keys
from hierarq.tables.tree import ROOT
from hierarq.tables.unlisted.rows import OWN_CHOICES


def _qr_keys(call_tree: CallTree) -> Keys:
    keys = zip(by_action(call_tree).per_edge, call_tree.edges, strict=True)
    return Keys([key or Key(edge, call_tree.subtree_view(edge.child)) for key, edge in keys])


def _qc_keys(call_tree: CallTree) -> Keys:
    return stack_keys(call_tree, [edge.completion_view for edge in call_tree.edges])


def qe_keys(call_tree: CallTree) -> Keys:
    return stack_keys(call_tree, [_with_callers(call_tree, edge) for edge in range(len(call_tree.edges))])


def _with_callers(call_tree: CallTree, edge: int) -> View:
    """What follows a task depends on its callers' variables too."""
    node = call_tree.edges[edge].node
    views = [call_tree.edges[edge].completion_view, *([call_tree.nodes[node].view] if node != ROOT else [])]
    while (node := call_tree.nodes[node].parent) != NONE:
        views.append(call_tree.nodes[node].view)
    return call_tree.readers.union(*views)


class ThreeParts(TDLearner):
    part_names = ("qr", "qc", "qe")
    main_table = "qe"
    reach = OWN_CHOICES

    qr = table(_qr_keys, takes_initial=False)
    qc = table(_qc_keys, takes_initial=False)
    qe = table(qe_keys)

    def update(self, step: Step) -> None:
        qr = step.reward if step.child == NONE else self.promised[uint64(step.child)]
        greedy, within, beyond = NONE, 0.0, 0.0
        if step.next_node != NONE:
            greedy = self.best(step.next_state, step.next_node).edge
            if greedy == NONE:
                return
            within = step.discount * self.within_task(step.next_state, greedy)
            beyond = step.discount * self.external(step.next_state, greedy)
        qc, qe = (0.0, within + beyond) if step.ended else (within, beyond)
        self.learn_parts(step, qr, qc, qe, greedy)

    def update_unfinished(self, step: Step) -> None:
        qe = step.discount * self.external(step.next_state, step.edge) if self.qe.knows_rest(step) else 0.0
        self.learn_parts(step, self.promised[step.child], self.qc.after_call(step), qe, step.edge)

    def learn_parts(self, step: Step, qr: float, qc: float, qe: float, next_edge: int) -> None:
        error = error_of(qr + qc + qe, self.value(step.state, step.edge))
        self.qr.learn_part(step, qr, error)
        self.qc.learn_part(step, qc, error)
        self.learn_external(step, qe, error, next_edge)

    def begin_call(self, call: NewCall) -> None:
        greedy = self.best(call.state, call.child).edge
        if greedy != NONE:
            self.promised[uint64(call.child)] = self.within_task(call.state, greedy)

    def external(self, state: int, edge: int) -> float:
        """Qe"""
        raise NotImplementedError

    def learn_external(self, step: Step, target: float, error: float, next_edge: int) -> None:
        raise NotImplementedError

    def within_task(self, state: int, edge: int) -> float:
        return self.qr[state, edge] + self.qc[state, edge]

    def value(self, state: int, edge: int) -> float:
        return self.within_task(state, edge) + self.external(state, edge)

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        return self.qr[state, edge], self.qc[state, edge], self.external(state, edge)

    def needs_greedy_calls(self, child: int) -> bool:
        return True

    def why_no_average(self, call_tree: CallTree) -> str:
        return "it splits each value at the end of a task, and while the price of time is wrong a task may not end"

    @compiled_field
    def promised(self) -> Array:
        """By node: its [Qr + Qc] when it was called."""
        return self.memory.by_node("promised", float)
