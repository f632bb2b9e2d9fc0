"""A hierarchy as arrays: in each state, which choices are open and which tasks end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree, Edge
from hierarq.describe.reading import Reader
from hierarq.describe.variables import State
from hierarq.errors import LimitError, ProblemError
from hierarq.jit import Array, Record, hot_kernel, inline, int64, record, uint64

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
GUARD = record(action="i4", when="i4", starts="i4", until="i4", chance="i4")  # an edge's predicates, or NONE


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
    rows = StateRows(call_tree)
    tree = Tree(rows.nodes.copy(), rows.edges, *rows(states, available, endings))
    tree.nodes["stochastic_end"] = tree.stays.any(axis=0)
    return tree


def _nodes_of(call_tree: CallTree) -> Array:
    tasks = {name: number for number, name in enumerate(call_tree.task_names)}
    steered = [number for number, node in enumerate(call_tree.nodes) if node.pseudo_reward]
    nodes = [
        (
            *(node.edges.start, node.edges.stop, node.parent, node.via, node.subtree_end, node.height),
            tasks[node.task.name],
            *(steered.index(number) if node.pseudo_reward else NONE, node.task.policy is not None, False),
        )
        for number, node in enumerate(call_tree.nodes)
    ]
    return np.array(nodes, NODE)


class StateRows:
    """Makes the rows of a tree's arrays that are indexed by state, for many states or for one."""

    def __init__(self, call_tree: CallTree) -> None:
        self.call_tree = call_tree
        places: dict[Reader | None, int] = {None: NONE}

        def place(predicate: Reader | None) -> int:
            return places.setdefault(predicate, len(places) - 1)

        def guard(edge: Edge) -> tuple[int, ...]:
            child = None if edge.child == NONE else call_tree.nodes[edge.child]
            starts, until = (child.starts, child.until) if child else (None, None)
            return edge.action, *map(place, (edge.when, starts, until, edge.chance))

        self.nodes = _nodes_of(call_tree)
        self.edges = np.array([(edge.action, edge.child, edge.node) for edge in call_tree.edges], EDGE)
        self.untils = np.array([place(node.until) for node in call_tree.nodes])
        self.guards = np.array(list(map(guard, call_tree.edges)), GUARD)
        self.predicates = [each for each in places if each]
        self.rivals = [(bidders[0], other) for bidders in call_tree.markets() for other in bidders[1:]]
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
        for one, other in self.rivals:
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
        count, edges, nodes = len(available), len(self.guards), len(self.untils)
        flags = np.empty((count, edges), bool), np.empty((count, nodes), bool)
        rows = (*flags, np.zeros((count, nodes)), np.zeros((count, edges * self._has_policy)))
        tree = Tree(self.nodes, self.edges, *rows, np.zeros((0, 0)))
        return rows, _fill(tree, holds, available, self.guards, self.untils)


@hot_kernel
def _fill(tree: Tree, holds: Array, available: Array, guards: Array, untils: Array) -> int:
    too_soon = NONE
    for state in range(len(available)):
        answers, allowed = holds[:, state], tree.allowed[state]
        for node in range(len(untils)):
            chance = chance_of_ending(answers, untils[node])
            tree.ends[state, node] = chance > 0
            if 0 < chance < 1:
                tree.stays[state, node] = 1 - chance
        for edge in range(len(guards)):
            is_available = guards[edge].action == NONE or available[state, guards[edge].action]
            allowed[edge] = is_available and is_open(answers, guards[edge])
        for node in range(len(untils) if tree.mix.shape[1] else 0):
            if tree.nodes[node].fixed:
                follow_policy(allowed, tree.mix[state], answers, guards, edges_of(tree, node))
        for action in range(available.shape[1] if tree.ends[state, ROOT] else 0):
            if available[state, action]:
                too_soon, tree.ends[state, ROOT] = state, False
    return too_soon


# In the next three, `answers[predicate]` is what that gives in one state.


@inline
def chance_of_ending(answers: Any, until: int) -> float:
    return 0.0 if until == NONE else answers[until]


@inline
def is_open(answers: Any, guard: Record) -> bool:
    """As far as the hierarchy goes. An action must be available too."""
    if guard.when != NONE and not answers[guard.when] > 0:
        return False
    if guard.starts != NONE:
        return answers[guard.starts] > 0
    return chance_of_ending(answers, guard.until) < 1


@inline
def follow_policy(allowed: Array, mix: Array, answers: Any, guards: Array, edges: range) -> None:
    """Open only what a fixed policy takes. One that wants a closed choice is left with none."""
    is_possible = True
    for edge in edges:
        mix[edge] = answers[guards[edge].chance]
        is_possible &= allowed[edge] or mix[edge] == 0
    for edge in edges:
        mix[edge] *= is_possible
        allowed[edge] = mix[edge] > 0


def _pseudo_rewards(steered: list[tuple[Reader | None, Reader]], states: list[State]) -> Array:
    rewards = np.zeros((len(states), len(steered)))
    for column, (until, reward) in enumerate(steered):
        exits = np.flatnonzero(np.fromiter(until(states), bool)) if until else np.arange(len(states))
        for state, amount in zip(exits, reward(states[state] for state in exits), strict=True):
            rewards[state, column] = checked_pseudo_reward(reward, amount, states[state])
    return rewards


def checked_pseudo_reward(function: Reader, amount: Any, state: State) -> float:
    if not isinstance(amount, int | float | np.number | np.bool) or not np.isfinite(amount):
        raise ProblemError(f"{function.place} gave {amount!r} in {state!r}; return a finite number.")
    return float(amount)
