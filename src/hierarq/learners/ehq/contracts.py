"""Which calls EHQ subsidises, decided from the hierarchy alone.

A subsidy steers a child rightly only if the child can tell apart all that its price depends on.

- A child that sees all that its parent's values depend on is SUBSIDISED. It keeps one agent for
  each call stack, since different parents want different exits.
- A child that sees less is offered twice. One agent is PLAIN: no subsidies, and the same policy
  as under MAXQ. The other is ON_TRIAL: it is steered by the subsidy averaged over what it cannot
  see, and its parent judges it by what it really earns, not by its bid. The parent learns which
  of the two to call in each state, so subsidies cannot leave it worse off than none.
"""

from typing import Any

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View, covers
from hierarq.describe.task import ON_TRIAL, SUBSIDISED, Bidder, Call, Contractor, Market, Task, fields_of


def bidder_of(task: Task) -> Bidder | None:
    return task.bidder if isinstance(task, Contractor) else None


def rival_bidders(call_tree: CallTree) -> list[list[int]]:
    """In an arranged hierarchy: for each market, its bidders' nodes."""
    return [nodes for nodes in call_tree.markets() if bidder_of(call_tree.nodes[nodes[0]].task)]


def under_contract(call_tree: CallTree, to_the_letter: bool, node: int = 0, **terms: Any) -> Task:
    """A node's task, with a contract for each call below it. To the paper's letter, all are subsidised.

    A market gives way to its bidders, so one with a single bidder is no market at all.
    """
    calls = []
    for call, number in zip(call_tree.nodes[node].task.calls, call_tree.nodes[node].edges, strict=True):
        edge, bidder = call_tree.edges[number], None
        children = [edge.child]
        if isinstance(call.child, Market):
            children = [call_tree.edges[inner].child for inner in call_tree.nodes[edge.child].edges]
            bidder = Bidder(call.child, number) if len(children) > 1 else None
        if edge.child == NONE:
            calls.append(call)
            continue
        for child in children:
            sees_its_price = to_the_letter or _sees_its_price(call_tree, child, edge.completion_view, node)
            contract = SUBSIDISED if sees_its_price else ON_TRIAL
            offers: list[Task] = [] if sees_its_price else [_with_terms(call_tree.nodes[child].task, bidder=bidder)]
            if sees_its_price or not call_tree.nodes[node].task.policy:  # a fixed policy cannot judge a trial
                offers.append(under_contract(call_tree, to_the_letter, child, contract=contract, bidder=bidder))
            calls += [Call(offer, call.when, call.sees) for offer in offers]
    return _with_terms(call_tree.nodes[node].task, children=calls, **terms)


def _with_terms(task: Task, **terms: Any) -> Contractor:
    return Contractor(**{**fields_of(task), **terms})


def _sees_its_price(call_tree: CallTree, child: int, completion_view: View, parent: int) -> bool:
    if call_tree.nodes[child].until is None:
        return True  # its one exit is the episode's end, whose price never varies
    views = [completion_view, *(call_tree.edges[number].completion_view for number in call_tree.nodes[child].edges)]
    known = *call_tree.constants(child), *call_tree.others_memory(child)
    return all(covers((*view, *known), call_tree.subtree_view(parent)) for view in views)
