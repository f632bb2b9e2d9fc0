"""EHQ's update code where each agent's tables are in another process: what needs them becomes a request."""

import ctypes
from typing import Any

from hierarq.describe.outline import NONE
from hierarq.jit import hot_kernel, inline, int64
from hierarq.learners.choice import best
from hierarq.learners.ehq import EhqLearner, own_reference, settle_exit
from hierarq.learners.market import MarketLearner, own_bid
from hierarq.learners.stack import CALLED, choose, is_over
from hierarq.lowering import call_out
from hierarq.tables.tree import ROOT

# The first five carry control. The last three only ask: a parent's value of an exit, its reference point, a bid.
CHOOSE, COMPLETE, END, SETTLE, ABANDON, WORTH, POSTED, BID = range(8)
SENDER = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_int64] * 3, *[ctypes.c_double] * 2)


def address_of(sender: Any) -> int | None:
    return ctypes.cast(sender, ctypes.c_void_p).value


@inline
def _send(agent: EhqLearner, request: int, node: int, state: int, earned: float, discount: float) -> float:
    return call_out(agent.control.clock[0].sender, request, node, state, earned, discount)


@inline
def _is_mine(agent: EhqLearner, node: int) -> bool:
    return agent.tree.nodes[node].task == agent.control.clock[0].owner


class World(EhqLearner):
    """It has no tables. It passes control to the agent whose turn it is."""

    __slots__ = ()

    def act(self, state: int) -> int:
        while True:
            action = int64(_send(self, CHOOSE, self.control.clock[0].node, state, 0.0, 0.0))
            if action != CALLED:
                return action

    def complete(self, node: int, earned: float, discount: float, state: int, terminated: bool) -> None:
        if is_over(self, node, state, terminated):
            self.deals[node].subsidy = 0.0 if node == ROOT else _send(self, SETTLE, node, state, 1.0 * terminated, 0.0)
        _send(self, END if terminated else COMPLETE, node, state, earned, discount)

    def abandon(self, child: int) -> None:
        _send(self, ABANDON, child, 0, 0.0, 0.0)


class Alone(EhqLearner):
    """One task's agent, with only its own tables."""

    __slots__ = ()

    def greedy(self, node: int, state: int) -> tuple[int, float]:
        if _is_mine(self, node):
            return best(self, node, state)
        return int64(NONE), _send(self, WORTH, node, state, 0.0, 0.0)

    def settle(self, child: int, state: int, terminated: bool) -> float:
        return self.deals[child].subsidy  # its parent has just set it

    def posted(self, child: int, state: int) -> float:
        if _is_mine(self, self.tree.nodes[child].parent):
            return own_reference(self, child, state)
        return _send(self, POSTED, child, state, 0.0, 0.0)

    def bid(self, child: int, state: int) -> float:
        return _send(self, BID, child, state, 0.0, 0.0)


class AloneInMarket(Alone, MarketLearner):  # type: ignore[misc]
    __slots__ = ()


@hot_kernel
def serve(agent: Alone, request: int, node: int, state: int, earned: float, discount: float) -> float:
    if request == CHOOSE:
        return choose(agent, state)
    if request == SETTLE:
        return settle_exit(agent, node, state, earned > 0)
    if request == WORTH:
        return agent.greedy(node, state)[1]
    if request == POSTED:
        return own_reference(agent, node, state)
    if request == BID:
        return own_bid(agent, node, state)
    if request == ABANDON:
        agent.abandon(node)
    else:
        agent.complete(node, earned, discount, state, request == END)
    return 0.0
