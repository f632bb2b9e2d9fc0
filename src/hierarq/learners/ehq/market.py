"""EHQ with competing bidders. A market's bidders are choices of its parent, each worth its offer:

    offer = BID + b − markdown

A bid is binding in money only, so a bidder that keeps promising more than it earns would keep winning. The
markdown is its mean loss in this state, less whatever its bid has since come down by. A bidder that cannot see
its price (see `contracts`) cannot bid it either, so its offer is the parent's own record of it.
"""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, int64, record
from hierarq.learners.core.choice import Greedy
from hierarq.learners.core.control import NO_EXPLORATION
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.notes import Notes, by_cell, put_by_cell
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.ehq.contracts import bidder_of, rival_bidders
from hierarq.learners.ehq.rule import EhqRule
from hierarq.tables.tree import edges_of

BIDDER = record(market="u4", second_price="?")  # `market` counts from 1
RATING = record(calls="f8", surplus="f8", offer="f8")  # means over the calls in which the bidder did not explore
_GRACE, _MEMORY = 16, 200  # calls: before its record counts in full, and that the record covers


class MarketRule(EhqRule):
    values_are_local = False

    def value(self, state: int, edge: int) -> float:
        child, own = int64(self.tree.edges[edge].child), self.qv[state, edge] + self.qc[state, edge]
        if not self.bids_itself(child) or own == -np.inf:
            return own
        offer = self.ask_offer(state, child)
        rating = self.ratings[self.qc.cell(state, edge)]
        markdown = max(0.0, -rating.surplus - max(0.0, rating.offer - offer))
        return offer - markdown * min(rating.calls / _GRACE, 1.0)

    def bids_itself(self, child: int) -> bool:
        return child != NONE and self.bidders[child].market > 0 and self.deals[child].is_subsidised

    def on_market_award(self, call: NewCall) -> None:
        """Under second price the winner pays less by its lead over the next bidder; 0 if it won by exploration."""
        winner, second = self.bidders[call.child], -np.inf
        if not winner.second_price:
            return
        for edge in edges_of(self.tree, call.node):
            rival = self.tree.edges[edge].child
            is_other = rival != NONE and self.tree.nodes[rival].task != self.tree.nodes[call.child].task
            if is_other and self.bidders[rival].market == winner.market:
                second = max(second, self.value(call.state, edge))
        lead = self.value(call.state, call.edge) - second
        self.deals[call.child].rebate = lead if 0 < lead < np.inf else 0.0

    def on_market_result(self, step: Step, surplus: float) -> None:
        run = self.control.frames[step.child]
        if self.bids_itself(step.child) and (run.mode == NO_EXPLORATION or run.greedy_from <= run.began):
            rating = self.ratings[self.qc.cell(step.state, step.edge)]
            offer = self.deals[step.child].bid + self.deals[step.child].reference
            rating.calls += 1
            rating.offer += (offer - rating.offer) / min(rating.calls, _MEMORY)
            rating.surplus += (surplus - rating.surplus) / min(rating.calls, _MEMORY)

    def needs_greedy_calls(self, child: int) -> bool:
        """A bidder is rated on those."""
        return self.bidders[child].market > 0 or not self.deals[child].is_subsidised

    def best(self, state: int, node: int) -> Greedy:  # type: ignore[override]
        """Nothing is kept, since the bids may move before the node chooses."""
        return self.greedy(state, node)

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        qc_plus_b = self.qc[state, edge]
        return self.value(state, edge) - qc_plus_b, qc_plus_b - self.b(self.tree.edges[edge].node), 0.0

    @compiled_field
    def bidders(self) -> Array:
        """By node."""
        call_tree = self.memory.layout.call_tree
        bidders = np.zeros(len(call_tree.nodes), BIDDER)
        for number, rivals in enumerate(rival_bidders(call_tree), 1):
            bidder = bidder_of(call_tree.nodes[rivals[0]].task)
            bidders[rivals] = number, bidder is not None and bidder.market.rule == "second-price"
        return bidders

    @compiled_field
    def ratings(self) -> Array:
        return self.array_by_cell("ratings", RATING)

    def market_notes(self) -> Notes:
        return {"ratings": by_cell(self.index_of("qc"), self.ratings, RATING.names or (), self.ratings["calls"] > 0)}

    def take_up_market(self, notes: Notes) -> None:
        if "ratings" in notes:
            put_by_cell(self.index_of("qc"), self.ratings, notes["ratings"])
