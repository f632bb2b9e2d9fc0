"""The update of Economic Hierarchical Q-learning (Schultink, Cavallo and Parkes, 2008).

Each task i is an agent with its own QV and QC. A child bids its value for control. When it ends, its parent pays it
a subsidy: the parent's value of the exit, less a reference point b. After N steps of a, from s to s′:

    r = the reward; or for a call, BID − SUBSIDY(child)
    QV(i, s, a) ← r,  plus SUBSIDY(i) if i ends
    QC(i, s, a) ← γᴺ max [QV + QC](i, s′, ·),  or 0 if i ends

    SUBSIDY = γᴺ V(parent, s′) − b

Unlike the paper's, b is not discounted, and is charged at the episode's end too. So it lowers all of the child's
values by just b, and cannot change what the child prefers. The table `qc` holds QC + b, so that nothing has to be
learned again when b moves; that makes `value` the whole return. `paper` has the paper's own form.
"""

from hierarq.describe.call_tree import NONE
from hierarq.jit import uint64
from hierarq.learners.core.step import Call, Step
from hierarq.learners.core.table import learn_sum
from hierarq.learners.ehq.records import Records


class EhqRule(Records):
    def begin_call(self, call: Call) -> None:
        self.deals[uint64(call.child)].bid = self.ask_value(call.state, call.child) - self.b(call.child)
        self.award(call)

    def update(self, step: Step) -> None:
        reward = step.reward if step.child == NONE else self.income_from_call(step)
        if step.ended:
            self.settle(step)
            qv = reward + self.subsidy(step.node, step)
            qc_plus_b = self.b(step.node)
        else:
            qv = reward
            qc_plus_b = step.discount * self.best(step.next_state, step.node).value
        learn_sum(step, self.qv, qv, self.qc, qc_plus_b)

    def income_from_call(self, call: Step) -> float:
        """A child that is judged by its results hands over what it really earned."""
        deal, subsidy = self.deals[uint64(call.child)], self.subsidy(call.child, call)
        self.close_call(call, subsidy)
        return call.reward if deal.judged_by_results else deal.bid - subsidy

    def subsidy(self, node: int, step: Step) -> float:
        """Valued at the step's start."""
        return step.exit_discount * self.deals[uint64(node)].exit_value - self.b(node)

    def update_unfinished(self, call: Step) -> None:
        """A subsidised call is worth BID + b wherever it ends. Any other is worth what it would be if made again."""
        deal = self.deals[call.child]
        self.rate(call, min(0.0, call.reward - deal.bid))
        if deal.is_subsidised:
            qc_plus_b = self.qc[call.state, call.edge]
            qv = deal.bid + self.b(call.child) - qc_plus_b
        else:
            qc_plus_b = self.qc.resumed(call)
            qv = call.reward + self.qv.resumed(call) if deal.judged_by_results else deal.bid
        learn_sum(call, self.qv, qv, self.qc, qc_plus_b)

    def needs_greedy_calls(self, child: int) -> bool:
        """BID + b does not depend on what a subsidised child goes on to do."""
        return not self.deals[uint64(child)].is_subsidised

    def value(self, state: int, edge: int) -> float:
        return self.qv[state, edge] + self.qc[state, edge]

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        return self.qv[state, edge], self.qc[state, edge] - self.b(self.tree.edges[edge].node), 0.0
