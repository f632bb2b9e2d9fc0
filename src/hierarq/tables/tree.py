"""A hierarchy as arrays: in each state, which choices are open and which tasks end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hierarq.describe.domain import State
from hierarq.describe.outline import NONE, Outline
from hierarq.describe.reading import Reader
from hierarq.errors import LimitError, ProblemError
from hierarq.jit import Array, inline, record

ROOT = 0
MAX_ENTRIES = 500_000_000  # states times choices, over all call stacks

NODE = record(first="u4", last="u4", parent="i4", via="i4", subtree_end="u4", task="u4", pseudo="i4", open_ended="?")
EDGE = record(action="i4", child="i4", node="u4")


class Tree(NamedTuple):
    nodes: Array  # edges first..last-1; `pseudo` is its column below; `open_ended` if it has no `until`
    edges: Array  # either the action or the child is NONE
    allowed: Array  # [state, edge]
    ends: Array  # [state, node]
    pseudo_reward: Array  # [state or ending, column]


@inline
def in_control(tree: Tree, node: int, state: int, top: int) -> int:
    """The node that chooses next once `node` has stepped to `state`, or NONE if even `top` has ended."""
    while tree.ends[state, node]:
        if node == top:
            return NONE
        node = tree.nodes[node]["parent"]
    return node


@inline
def pseudo_reward(tree: Tree, node: int, state: int) -> float:
    column = tree.nodes[node].pseudo
    return 0.0 if column == NONE else tree.pseudo_reward[state, column]


def build_tree(outline: Outline, states: Sequence[State], available: Array, endings: Sequence[State] = ()) -> Tree:
    if len(states) * len(outline.edges) > MAX_ENTRIES:
        raise LimitError(
            f"{len(states):,} states times {len(outline.edges):,} choices, counted over all call stacks, "
            f"is past the limit of {MAX_ENTRIES:,}. Use fewer tasks or states."
        )
    tasks = {name: number for number, name in enumerate(outline.task_names)}
    steered = [number for number, node in enumerate(outline.nodes) if node.pseudo_reward]
    nodes = [
        (
            *(node.edges.start, node.edges.stop, node.parent, node.via, node.subtree_end, tasks[node.task.name]),
            *(steered.index(number) if node.pseudo_reward else NONE, node.until is None),
        )
        for number, node in enumerate(outline.nodes)
    ]
    edges = [(edge.action, edge.child, edge.node) for edge in outline.edges]
    return Tree(np.array(nodes, NODE), np.array(edges, EDGE), *state_rows(outline, states, available, endings))


def state_rows(
    outline: Outline, states: Sequence[State], available: Array, endings: Sequence[State] = ()
) -> tuple[Array, Array, Array]:
    """The rows of a tree's `allowed`, `ends` and `pseudo_reward` for these states."""
    answers: dict[Reader, Array] = {}

    def holds(predicate: Reader) -> Array:
        if predicate not in answers:
            answers[predicate] = np.fromiter(predicate(states), bool, len(states))
        return answers[predicate]

    ends = np.zeros((len(states), len(outline.nodes)), bool)
    allowed = available.take([edge.action for edge in outline.edges], axis=1)
    for number, node in enumerate(outline.nodes):
        if node.until:
            ends[:, number] = holds(node.until)
        if number != ROOT:
            allowed[:, node.via] = holds(node.starts) if node.starts else ~ends[:, number]
    for number, edge in enumerate(outline.edges):
        if edge.when:
            allowed[:, number] &= holds(edge.when)
    if outline.nodes[ROOT].until:
        for state in np.flatnonzero(ends[:, ROOT] & available.any(axis=1))[:1]:
            raise ProblemError(
                f"the root task {outline.root.name!r} ends in {states[state]!r}, where the episode goes on. "
                "Drop its `until`, or put it under a root that calls something there."
            )
    return allowed, ends, _pseudo_rewards(outline, [*states, *endings])


def _pseudo_rewards(outline: Outline, states: list[State]) -> Array:
    steered = [(node.until, node.pseudo_reward) for node in outline.nodes if node.pseudo_reward]
    rewards = np.zeros((len(states), len(steered)))
    for column, (until, reward) in enumerate(steered):
        exits = np.flatnonzero(np.fromiter(until(states), bool)) if until else np.arange(len(states))
        for state, amount in zip(exits, reward(states[state] for state in exits), strict=True):
            if not isinstance(amount, int | float | np.number | np.bool) or not np.isfinite(amount):
                raise ProblemError(f"{reward.place} gave {amount!r} in {states[state]!r}; return a finite number.")
            rewards[state, column] = amount
    return rewards
