"""The parent's side of a call: what an exit is worth to it, the reference point b, and the ledger."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.task import PLAIN
from hierarq.jit import Record, int64, rarely, uint64
from hierarq.learners.core.stack import next_chooser
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.ehq.tables import BEST, EPISODE_END, MEAN, TYPICAL, EhqTables
from hierarq.tables.tree import ROOT, edges_of, pseudo_reward


class Economy(EhqTables):
    def b(self, node: int) -> float:
        """The parent's value of one of the exits that it has seen. It is 0 for a task with no contract."""
        return self.deals[uint64(node)].reference

    # The next three are all that one agent ever asks of another.

    def ask_value(self, state: int, node: int) -> float:
        return self.best(state, node).value

    def ask_price(self, child: int, exit: int) -> float:
        return self.price(child, exit)

    def ask_offer(self, state: int, child: int) -> float:
        return self.sealed_offer(state, child)

    def sealed_offer(self, state: int, child: int) -> float:
        """BID + b, by the child's own tables, with no market below it asked."""
        highest, expected, is_fixed = -np.inf, 0.0, self.tree.nodes[child].fixed
        for edge in edges_of(self.tree, child):
            value = self.qv[state, edge] + self.qc[state, edge]
            highest = max(highest, value)
            if is_fixed and self.tree.mix[state, edge] > 0:
                expected += self.tree.mix[state, edge] * value
        b_not_in_tables = self.deals[child].reference - self.b(child)
        return (expected if is_fixed else highest) + b_not_in_tables

    def value_of_exit(self, step: Step) -> float:
        """For a task that has ended: V(parent, s′). A child with no contract gets only its pseudo-reward."""
        if step.node == ROOT:
            return 0.0
        if self.deals[uint64(step.node)].contract == PLAIN:
            return pseudo_reward(self.tree, step.node, step.exit_state)
        return self.ask_price(step.node, EPISODE_END if step.next_node == NONE else step.exit_state)

    def price(self, child: int, exit: int) -> float:
        """What the parent pays for an exit, before b. Only the paper's form pays other than its worth."""
        if rarely(self.bids_move_uncalled) and exit != EPISODE_END:
            self.collect_bids(exit, int64(self.tree.nodes[uint64(child)].parent))
        return self.worth(child, exit)

    def begin_step(self, state: int) -> None:
        if rarely(self.bids_move_uncalled):
            self.collect_bids(state, int64(self.control.clock.node))

    def collect_bids(self, state: int, node: int) -> None:
        """Bring the worth of each subsidised call, BID + b, up to date."""
        for edge in edges_of(self.tree, node):
            child = int64(self.tree.edges[uint64(edge)].child)
            if child != NONE and self.qv.cell(state, edge) != 0 and self.deals[uint64(child)].is_subsidised:
                self.qv.assign(state, edge, self.sealed_offer(state, child) - self.qc[state, edge])

    def worth(self, child: int, exit: int) -> float:
        """V(parent, exit). If the parent ends there too, the value of whichever task goes on."""
        if exit == EPISODE_END:
            return 0.0
        return self.ask_value(exit, next_chooser(self, int64(self.tree.nodes[uint64(child)].parent), exit))

    def close_call(self, step: Step, subsidy: float) -> None:
        """Enter it in the ledger, and review b for the calls to come."""
        deal = self.deals[uint64(step.child)]
        deal.calls += 1
        deal.earnings += step.reward
        deal.bids += deal.bid - deal.rebate
        deal.subsidies += subsidy
        self.on_market_result(step, step.reward + subsidy - deal.bid)
        if deal.contract != PLAIN:
            self.review(step.child, EPISODE_END if step.next_node == NONE else step.exit_state)

    def review(self, child: int, exit: int) -> None:
        """Weigh the exit just taken against the one that b is now taken from (the paper's footnote 5)."""
        deal, taken = self.deals[uint64(child)], self.exit_record(child, exit)
        worth, is_first = deal.exit_value, deal.exits_known == 0
        if taken.uses == 0:
            taken.number, deal.exits_known = deal.exits_known, deal.exits_known + 1
        deal.exits_worth += worth - taken.worth
        taken.uses, taken.state, taken.child, taken.worth = taken.uses + 1, exit, child, worth
        if self.reference_rule == MEAN:
            deal.reference = deal.exits_worth / deal.exits_known
            return
        if self.reference_rule == TYPICAL:
            is_better = taken.uses > deal.reference_uses
        else:
            is_better = worth > deal.reference if self.reference_rule == BEST else worth < deal.reference
        if is_first or is_better or taken.number == deal.reference_exit:
            deal.reference_exit, deal.reference_uses, deal.reference = taken.number, taken.uses, worth

    def exit_record(self, child: int, exit: int) -> Record:
        if exit == EPISODE_END:
            return self.deals[uint64(child)].episode_end
        return self.exits[self.exit_cells[uint64(exit), uint64(self.tree.nodes[uint64(child)].via)]]

    def current_reference(self, child: int) -> float:
        return self.b(child)

    def on_market_award(self, call: NewCall) -> None:
        """In a market: the child has won the call."""

    def on_market_result(self, step: Step, surplus: float) -> None:
        """In a market: the child made this much more than its bid."""
