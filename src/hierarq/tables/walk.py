"""Visiting the (call stack, state) pairs that a policy, or any policy, can reach."""

from typing import NamedTuple, Protocol

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, compiled_methods, hot_kernel, inline, int64
from hierarq.tables.model import Transitions
from hierarq.tables.tree import ROOT, Tree, staying

ANY = -1  # in place of an edge: every choice that is open


@compiled_methods
class Chooser(Protocol):
    def greedy(self, state: int, node: int) -> tuple[int, float]:
        """The edge that the policy takes, and its value if it has one."""


class Picks(NamedTuple):
    """A policy written out: an edge, or ANY, for each [state, node]."""

    edges: Array

    def greedy(self, state: int, node: int) -> tuple[int, float]:
        return self.edges[state, node], 0.0


class Walk(NamedTuple):
    """The pairs visited, in order. The arrays have room for every pair, and are used again."""

    number: Array  # [state, node]: one more than the pair's place, or 0 if it was not visited
    states: Array
    nodes: Array
    edges: Array  # what the policy takes there
    size: Array  # one entry: how many were visited
    top: int  # the walk stays in this node's subtree
    polling: bool  # whether the root takes control back after every action
    branching: int  # the most nodes that can be next after one outcome


def new_walk(tree: Tree, top: int = ROOT, polling: bool = False) -> Walk:
    states, nodes, edges = (np.empty(tree.ends.size, np.int32) for _ in range(3))
    branching = 1 + int(np.count_nonzero(tree.nodes["stochastic_end"]))
    return Walk(
        np.zeros(tree.ends.shape, np.int32), states, nodes, edges, np.zeros(1, np.int64), top, polling, branching
    )


def walk_over(tree: Tree, is_wanted: Array, top: int = ROOT) -> Walk:
    """Just these [state, node], in that order, with every choice open."""
    walk, (states, nodes) = new_walk(tree, top), np.nonzero(is_wanted)
    walk.number[states, nodes], walk.size[0] = np.arange(1, len(states) + 1), len(states)
    walk.states[: len(states)], walk.nodes[: len(states)], walk.edges[:] = states, nodes, ANY
    return walk


def free_picks(tree: Tree) -> Picks:
    return Picks(np.full(tree.ends.shape, ANY, np.int32))


@inline
def edge_range(tree: Tree, node: int, edge: int) -> tuple[int, int]:
    if edge == ANY or tree.nodes[node].fixed:
        return int64(tree.nodes[node].first), int64(tree.nodes[node].last)
    return int64(edge), int64(edge + 1)


@inline
def first_asked(tree: Tree, node: int, state: int, polling: bool) -> int:
    """The first node that may go on after `node` has acted. Under polling it is the root, if that has a choice."""
    if polling:
        for edge in range(tree.nodes[ROOT]["last"]):
            if tree.allowed[state, edge]:
                return ROOT
    return node


@inline
def _visit(walk: Walk, node: int, state: int) -> None:
    if walk.number[state, node] == 0:
        place = walk.size[0]
        walk.states[place], walk.nodes[place] = state, node
        walk.size[0] = walk.number[state, node] = place + 1


@inline
def follow(chooser: Chooser, transitions: Transitions, tree: Tree, starts: Array, walk: Walk) -> None:
    """Fill `walk` with all that `chooser` can reach once `walk.top` has control in one of `starts`."""
    for place in range(walk.size[0]):
        walk.number[walk.states[place], walk.nodes[place]] = 0
    walk.size[0] = 0
    for start in range(len(starts)):
        _visit(walk, walk.top, starts[start])
    place = 0
    while place < walk.size[0]:
        state, node = int64(walk.states[place]), int64(walk.nodes[place])
        walk.edges[place] = ANY if tree.nodes[node].fixed else chooser.greedy(state, node)[0]
        first, last = edge_range(tree, node, walk.edges[place])
        for edge in range(first, last):
            if not tree.allowed[state, edge]:
                continue
            if tree.edges[edge].child != NONE:
                _visit(walk, int64(tree.edges[edge].child), state)
                continue
            row = state * transitions.actions + tree.edges[edge].action
            for index in range(transitions.first[row], transitions.first[row + 1]):
                if not transitions.outcomes[index].terminated:
                    target = int64(transitions.outcomes[index].next)
                    after = first_asked(tree, node, target, walk.polling)
                    while after != NONE:
                        if staying(tree, after, target) > 0:
                            _visit(walk, after, target)
                        goes_up = tree.ends[target, after] and after != walk.top
                        after = int64(tree.nodes[after].parent if goes_up else NONE)
        place += 1


@hot_kernel
def _follow_picks(picks: Picks, transitions: Transitions, tree: Tree, starts: Array, walk: Walk) -> None:
    follow(picks, transitions, tree, starts, walk)


def walk_from(
    starts: Array,
    transitions: Transitions,
    tree: Tree,
    picks: Picks | None = None,
    top: int = ROOT,
    polling: bool = False,
) -> Walk:
    walk = new_walk(tree, top, polling)
    _follow_picks(picks or free_picks(tree), transitions, tree, starts, walk)
    return walk
