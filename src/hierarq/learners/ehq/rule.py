"""The update of Economic Hierarchical Q-learning (Schultink, Cavallo and Parkes, 2008).

Each task i is an agent with its own QV and QC. When it is called it bids its value for control, and when it ends
its parent pays it a subsidy: the parent's value of the exit, less a reference point b. After N steps of a:

    BID = max [QV + QC](child, s, ·)
    SUBSIDY = γᴺ V(parent, s′) − b

    r = the reward; or for a call, BID − SUBSIDY(child)
    QV(i, s, a) ← r,  plus SUBSIDY(i) if i ends
    QC(i, s, a) ← γᴺ max [QV + QC](i, s′, ·),  or 0 if i ends

So the child cares where it leaves its parent. And the parent's two targets add up to BID + b whichever exit is
taken, so the child's exploring does not mislead it.

Unlike the paper's, b is not discounted, and is charged at the episode's end too. So it lowers all of the child's
values by just b, and cannot change what the child prefers. The table `qc` holds QC + b, so that nothing has to be
learned again when b moves; that makes `value` the whole return. `paper` has the paper's own form.

A child that cannot see all that its subsidy depends on cannot bid rightly. `contracts` offers it twice: once with
no subsidy, and once "on trial", where it is subsidised but its parent goes by what it really earns.
"""

from hierarq.describe.call_tree import NONE
from hierarq.jit import uint64
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.core.table import learn_sum
from hierarq.learners.ehq.subsidies import Economy


class EhqRule(Economy):
    def begin_call(self, call: NewCall) -> None:
        self.deals[uint64(call.child)].bid = self.ask_value(call.state, call.child) - self.b(call.child)
        self.on_market_award(call)

    def update(self, step: Step) -> None:
        reward = step.reward if step.child == NONE else self.income_from_call(step)
        if step.ended:
            self.deals[uint64(step.node)].exit_value = self.value_of_exit(step)  # its parent's update reads it next
            qv = reward + self.subsidy(step.node, step)
            qc_plus_b = 0.0 + self.b(step.node)
        else:
            qv = reward
            qc_plus_b = step.discount * self.best(step.next_state, step.node).value
        learn_sum(step, self.qv, qv, self.qc, qc_plus_b)

    def income_from_call(self, step: Step) -> float:
        deal, subsidy = self.deals[uint64(step.child)], self.subsidy(step.child, step)
        self.close_call(step, subsidy)
        return step.reward if deal.judged_by_results else deal.bid - subsidy

    def subsidy(self, node: int, step: Step) -> float:
        """For the exit that the node has just taken, valued at the step's start."""
        return step.exit_discount * self.deals[uint64(node)].exit_value - self.b(node)

    def update_unfinished(self, step: Step) -> None:
        """A subsidised call is worth BID + b wherever it ends. Any other is worth what it would be if made again."""
        deal = self.deals[step.child]
        self.on_market_result(step, min(0.0, step.reward - deal.bid))
        if deal.is_subsidised:
            qc_plus_b = self.qc[step.state, step.edge]
            qv = deal.bid + self.b(step.child) - qc_plus_b
        else:
            qc_plus_b = self.qc.after_call(step)
            bids_real_rewards = not deal.judged_by_results and self.tree.nodes[step.child].pseudo == NONE
            qv = deal.bid if bids_real_rewards else step.reward + self.qv.rest_of_call(step)
        learn_sum(step, self.qv, qv, self.qc, qc_plus_b)

    def needs_greedy_calls(self, child: int) -> bool:
        return not self.deals[uint64(child)].is_subsidised

    def value(self, state: int, edge: int) -> float:
        return self.qv[state, edge] + self.qc[state, edge]

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        return self.qv[state, edge], self.qc[state, edge] - self.b(self.tree.edges[edge].node), 0.0
