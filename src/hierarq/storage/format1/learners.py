"""How each learner of 0.1 arranged a hierarchy, and what indexed its tables."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View, covers
from hierarq.describe.task import (
    ON_TRIAL,
    PLAIN,
    SUBSIDISED,
    Bidder,
    Call,
    Contractor,
    Market,
    Task,
    contract_of,
    fields_of,
)

Key = tuple[Hashable, View] | None  # edges of one group share a cell wherever they see the same


class Kind(NamedTuple):
    flat: bool = False
    recursive: bool = False
    part_names: tuple[str, ...] = ()
    part_tables: tuple[str, ...] = ("q",)
    summed_parts: int = 3


_THREE_PARTS = Kind(part_names=("qr", "qc", "qe"), part_tables=("qr", "qc", "qe"))
KINDS = {
    **dict.fromkeys(["q", "sarsa", "rmax"], Kind(flat=True)),
    **dict.fromkeys(["hamq", "layered-sarsa", "intra-option-q", "scout"], Kind()),
    **dict.fromkeys(["alispq", "hocq"], _THREE_PARTS),
    "smdp-q": Kind(recursive=True),
    "maxq": Kind(False, True, ("v", "c", "pseudo"), ("reward", "completion", "completion"), 2),
    "ehq": Kind(part_names=("qv", "qc"), part_tables=("qv", "qc")),
}


def named_settings(learner: str, settings: dict[str, Any]) -> list[str]:
    """Those that are not at their defaults of 0.1, so that the user must have named them."""

    def harmonic(c: int, start: float, floor: float, per: str) -> dict[str, Any]:
        return {"schedule": "Harmonic", "start": start, "floor": floor, "per": per, "c": c}

    epsilon = (
        harmonic(1000, 0.2, 0.0, "episode")
        if learner.endswith("sarsa") and learner in KINDS
        else harmonic(1000, 0.2, 0.1, "visit")
    )
    defaults: dict[str, Any] = {"alpha": harmonic(4, 1.0, 0.0, "reversal"), "epsilon": epsilon, "known": 10}
    defaults |= {"reference": "best", "all_states": True, "off_policy": True, "phase_in": 1000}
    defaults |= dict.fromkeys(["to_the_letter", "polling", "flatten"], False)
    return [name for name, value in settings.items() if value != defaults.get(name)]


def arranged(learner: str, settings: dict[str, Any], call_tree: CallTree) -> Task:
    if learner == "ehq" and settings["reference"] != "none":
        return _under_contract(call_tree, settings["to_the_letter"], 0)
    if learner == "scout" and settings["flatten"]:
        return Task(**{**fields_of(call_tree.root), "children": [*call_tree.root.children, *call_tree.actions]})
    return call_tree.root


def is_bidder(call_tree: CallTree, node: int) -> bool:
    return node != NONE and getattr(call_tree.nodes[node].task, "bidder", None) is not None


def _under_contract(call_tree: CallTree, to_the_letter: bool, node: int, **terms: Any) -> Task:
    calls = []
    for call, number in zip(call_tree.nodes[node].task.calls, call_tree.nodes[node].edges, strict=True):
        edge = call_tree.edges[number]
        if edge.child == NONE:
            calls.append(call)
            continue
        children, bidder = [edge.child], None
        if isinstance(call.child, Market):
            children = [call_tree.edges[inner].child for inner in call_tree.nodes[edge.child].edges]
            bidder = Bidder(call.child, number) if len(children) > 1 else None
        for child in children:
            views = [
                edge.completion_view,
                *(call_tree.edges[each].completion_view for each in call_tree.nodes[child].edges),
            ]
            sees_price = all(covers(view, call_tree.subtree_view(node)) for view in views)
            contract = SUBSIDISED if to_the_letter or call_tree.nodes[child].until is None or sees_price else ON_TRIAL
            if contract == ON_TRIAL:
                calls.append(
                    Call(Contractor(**fields_of(call_tree.nodes[child].task), bidder=bidder), call.when, call.sees)
                )
            offer = _under_contract(call_tree, to_the_letter, child, contract=contract, bidder=bidder)
            calls.append(Call(offer, call.when, call.sees))
    return Contractor(**{**fields_of(call_tree.nodes[node].task), "children": calls}, **terms)


def keys_of(learner: str, settings: dict[str, Any], call_tree: CallTree) -> dict[str, list[Key]]:
    """By index, in the order in which the fingerprint took them. A user's own learner is taken to be like `q`."""
    edges, everything = call_tree.edges, call_tree.readers.everything
    groups = [(call_tree.nodes[edge.node].task.name, edge.table) for edge in edges]
    rewards: list[Key] = [(edge.action, edge.reward_view) if edge.child == NONE else None for edge in edges]
    if learner == "scout":
        return {}
    if learner in ("hamq", "rmax", "intra-option-q"):
        return {"q": [(number, everything) for number in range(len(edges))]}
    if learner == "maxq":
        return {
            "reward": rewards,
            "completion": [(group, edge.completion_view) for group, edge in zip(groups, edges, strict=True)],
        }
    if learner in ("alispq", "hocq"):
        return {
            "qr": [key or (("call", n), call_tree.subtree_view(edges[n].child)) for n, key in enumerate(rewards)],
            "qc": [(number, edge.completion_view) for number, edge in enumerate(edges)],
            "qe": [(number, _with_callers(call_tree, number)) for number in range(len(edges))],
        }
    if learner == "ehq":
        return _ehq_keys(call_tree, settings["to_the_letter"])
    return {"q": [(group, edge.whole_view) for group, edge in zip(groups, edges, strict=True)]}


def _with_callers(call_tree: CallTree, edge: int) -> View:
    node, views = call_tree.edges[edge].node, [call_tree.edges[edge].completion_view]
    while node != NONE and call_tree.edges[edge].node != 0:
        views.append(call_tree.nodes[node].view)
        node = call_tree.nodes[node].parent
    return call_tree.readers.union(*views)


def _ehq_keys(call_tree: CallTree, to_the_letter: bool) -> dict[str, list[Key]]:
    keys: dict[str, list[Key]] = {"qv": [], "qc": [], "exits": [], "books": []}
    everything = call_tree.readers.everything
    for number, edge in enumerate(call_tree.edges):
        node = call_tree.nodes[edge.node]
        is_plain = contract_of(node.task) == PLAIN
        group = (
            node.task.name if to_the_letter or (edge.node != 0 and is_plain) else edge.node,
            number - node.edges.start,
        )
        contract = PLAIN if edge.child == NONE else contract_of(call_tree.nodes[edge.child].task)
        earnings = edge.reward_view if edge.child == NONE else call_tree.subtree_view(edge.child)
        pays = contract != PLAIN or not is_plain or is_bidder(call_tree, edge.child)
        unseen = tuple(each for each in everything if contract == ON_TRIAL and not covers(earnings, (each,)))
        keys["qv"].append((group, call_tree.readers.union(earnings, edge.completion_view if pays else ())))
        keys["qc"].append((group, edge.completion_view))
        keys["exits"].append(None if contract == PLAIN else (number, everything))
        keys["books"].append(None if contract == PLAIN else (number, unseen))
    return keys
