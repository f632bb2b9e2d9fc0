"""A hierarchy as arrays: in each state, which choices are open and which tasks end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import Reader
from hierarq.describe.variables import State
from hierarq.errors import LimitError, ProblemError
from hierarq.jit import Array, hot_kernel, inline, int64, record, uint64

ROOT = 0
MAX_ENTRIES = 500_000_000  # states times choices, over all call stacks

NODE = record(
    first="u4",
    last="u4",
    parent="i4",
    via="i4",
    subtree_end="u4",
    height="u4",
    task="u4",
    pseudo="i4",
    fixed="?",
    stochastic_end="?",
)
EDGE = record(action="i4", child="i4", node="u4")


class Tree(NamedTuple):
    """A node is `fixed` if it has a policy, and has a `stochastic_end` if in some state its end is left to chance."""

    nodes: Array  # edges first..last-1; `pseudo` is its column below
    edges: Array  # either the action or the child is NONE
    allowed: Array  # [state, edge]
    ends: Array  # [state, node]: whether it may end on arriving there
    stays: Array  # [state, node]: where it may, the chance that it does not
    mix: Array  # [state, edge]: its chance under a fixed policy. No columns if no task has one
    pseudo_reward: Array  # [state or ending, column]


@inline
def edges_of(tree: Tree, node: int) -> range:
    task = tree.nodes[uint64(node)]
    return range(int64(task["first"]), int64(task["last"]))


@inline
def in_control(tree: Tree, node: int, state: int, top: int) -> int:
    """The node that chooses next if each that may end in `state` does, or NONE if even `top` has ended."""
    while tree.ends[state, node]:
        if node == top:
            return NONE
        node = tree.nodes[node]["parent"]
    return node


@inline
def staying(tree: Tree, node: int, state: int) -> float:
    """The chance that the node goes on after arriving in this state."""
    return tree.stays[state, node] if tree.ends[state, node] else 1.0


@inline
def pseudo_reward(tree: Tree, node: int, state: int) -> float:
    column = tree.nodes[node].pseudo
    return 0.0 if column == NONE else tree.pseudo_reward[state, column]


def with_free_choices(tree: Tree) -> Tree:
    """The same, but with each branch of a fixed policy as a choice of its own."""
    nodes = tree.nodes.copy()
    nodes["fixed"] = False
    return tree._replace(nodes=nodes)


def build_tree(call_tree: CallTree, states: Sequence[State], available: Array, endings: Sequence[State] = ()) -> Tree:
    if len(states) * len(call_tree.edges) > MAX_ENTRIES:
        raise LimitError(
            f"{len(states):,} states times {len(call_tree.edges):,} choices, counted over all call stacks, "
            f"is past the limit of {MAX_ENTRIES:,}. Use fewer tasks or states."
        )
    tasks = {name: number for number, name in enumerate(call_tree.task_names)}
    steered = [number for number, node in enumerate(call_tree.nodes) if node.pseudo_reward]
    nodes = [
        (
            *(node.edges.start, node.edges.stop, node.parent, node.via, node.subtree_end, node.height),
            tasks[node.task.name],
            *(
                steered.index(number) if node.pseudo_reward else NONE,
                node.task.policy is not None,
                False,
            ),
        )
        for number, node in enumerate(call_tree.nodes)
    ]
    edges = [(edge.action, edge.child, edge.node) for edge in call_tree.edges]
    tree = Tree(np.array(nodes, NODE), np.array(edges, EDGE), *StateRows(call_tree)(states, available, endings))
    tree.nodes["stochastic_end"] = tree.stays.any(axis=0)
    return tree


class StateRows:
    """Makes the rows of a tree's arrays that are indexed by state, for many states or for one."""

    def __init__(self, call_tree: CallTree) -> None:
        self.call_tree = call_tree
        places: dict[Reader | None, int] = {None: NONE}

        def place(predicate: Reader | None) -> int:
            return places.setdefault(predicate, len(places) - 1)

        self._untils = np.array([place(node.until) for node in call_tree.nodes])
        starts = [None if edge.child == NONE else call_tree.nodes[edge.child].starts for edge in call_tree.edges]
        pairs = zip(call_tree.edges, starts, strict=True)
        self._guards = np.array(
            [
                (edge.action, edge.child, place(edge.when), place(begins), place(edge.chance), edge.node)
                for edge, begins in pairs
            ]
        )
        self.predicates = [each for each in places if each]
        self._rivals = [(bidders[0], other) for bidders in call_tree.markets() for other in bidders[1:]]
        self._has_policy = any(edge.chance for edge in call_tree.edges)
        self._steered = [(node.until, node.pseudo_reward) for node in call_tree.nodes if node.pseudo_reward]

    def __call__(self, states: Sequence[State], available: Array, endings: Sequence[State] = ()) -> tuple[Array, ...]:
        holds = np.empty((len(self.predicates), len(states)))
        rows = self.call_tree.readers.rows(states) if self.predicates else []
        for place, predicate in enumerate(self.predicates):
            holds[place] = np.fromiter(predicate.of_rows(rows), float, len(states))
        (allowed, ends, stays, mix), state = self.from_answers(holds, available)
        if state != NONE:
            raise ProblemError(
                f"the root task {self.call_tree.root.name!r} ends in {states[state]!r}, where the episode goes on. "
                "Drop its `until`, or put it under a root that calls something there."
            )
        for one, other in self._rivals:
            first, second = self.call_tree.nodes[one], self.call_tree.nodes[other]
            differ = (
                (ends[:, one] != ends[:, other])
                | (stays[:, one] != stays[:, other])
                | (allowed[:, first.via] != allowed[:, second.via])
            )
            if differ.any():
                raise ProblemError(
                    f"the bidders {first.task.name!r} and {second.task.name!r} must begin and end alike, but differ "
                    f"in {states[differ.argmax()]!r}. Give them the same `until` and `starts`."
                )
        return allowed, ends, stays, mix, _pseudo_rewards(self._steered, [*states, *endings])

    def from_answers(self, holds: Array, available: Array) -> tuple[tuple[Array, ...], int]:
        """`allowed` to `mix` given [predicate, state], and a state in which the root ends too soon, or NONE."""
        count, edges, nodes = len(available), len(self._guards), len(self._untils)
        flags = np.empty((count, edges), bool), np.empty((count, nodes), bool)
        rows = (*flags, np.zeros((count, nodes)), np.zeros((count, edges * self._has_policy)))
        return rows, _fill(*rows, holds, available, self._guards, self._untils)


@hot_kernel
def _fill(
    allowed: Array, ends: Array, stays: Array, mix: Array, holds: Array, available: Array, guards: Array, untils: Array
) -> int:
    too_soon = NONE
    for state in range(len(allowed)):
        for node in range(len(untils)):
            ends[state, node] = untils[node] != NONE and holds[untils[node], state] > 0
            if ends[state, node] and holds[untils[node], state] < 1:
                stays[state, node] = 1 - holds[untils[node], state]
        for edge in range(len(guards)):
            action, child, when, starts = guards[edge, 0], guards[edge, 1], guards[edge, 2], guards[edge, 3]
            if child == NONE:
                can_begin = available[state, action]
            elif starts == NONE:
                can_begin = not ends[state, child] or stays[state, child] > 0
            else:
                can_begin = holds[starts, state] > 0
            allowed[state, edge] = can_begin and (when == NONE or holds[when, state] > 0)
        if mix.shape[1]:
            _follow_policies(allowed[state], mix[state], holds, state, guards)
        for action in range(available.shape[1] if ends[state, ROOT] else 0):
            if available[state, action]:
                too_soon, ends[state, ROOT] = state, False
    return too_soon


@inline
def _follow_policies(allowed: Array, mix: Array, holds: Array, state: int, guards: Array) -> None:
    """Open only what a fixed policy takes. One that wants a closed choice is left with none."""
    for edge in range(len(guards)):
        if guards[edge, 4] != NONE:
            mix[edge] = holds[guards[edge, 4], state]
    for edge in range(len(guards)):
        for other in range(len(guards) if mix[edge] > 0 and not allowed[edge] else 0):
            if guards[other, 5] == guards[edge, 5]:
                mix[other] = 0.0
    for edge in range(len(guards)):
        allowed[edge] &= guards[edge, 4] == NONE or mix[edge] > 0


def _pseudo_rewards(steered: list[tuple[Reader | None, Reader]], states: list[State]) -> Array:
    rewards = np.zeros((len(states), len(steered)))
    for column, (until, reward) in enumerate(steered):
        exits = np.flatnonzero(np.fromiter(until(states), bool)) if until else np.arange(len(states))
        for state, amount in zip(exits, reward(states[state] for state in exits), strict=True):
            if not isinstance(amount, int | float | np.number | np.bool) or not np.isfinite(amount):
                raise ProblemError(f"{reward.place} gave {amount!r} in {states[state]!r}; return a finite number.")
            rewards[state, column] = amount
    return rewards
