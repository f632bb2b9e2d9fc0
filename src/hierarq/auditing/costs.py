"""Where a hierarchy loses reward: what it forbids, the exits that its tasks get wrong, and its dead ends."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hierarq.auditing.values import TOLERANCE, Choices, hierarchical_choices
from hierarq.describe.call_tree import NONE, Edge
from hierarq.describe.variables import State
from hierarq.exact.chain import STOP
from hierarq.exact.compiled import Compiled, can_end
from hierarq.exact.exits import exit_values, exits_of
from hierarq.exact.graphs import Graph
from hierarq.exact.optimum import Optimum
from hierarq.jit import Array
from hierarq.tables.situations import SituationModel
from hierarq.tables.tree import ROOT


class Forbidden(NamedTuple):
    task: str
    stack: list[str]
    state: State
    action: Any  # the best one, which no choice of that task leads to
    loss: float  # from there on


class Exit(NamedTuple):
    task: str
    stack: list[str]
    state: State
    worth: float  # the return that follows it, or its bias. As a pseudo-reward, this closes the gap exactly
    subsidy: float  # the same, measured from the best exit
    recursive: bool  # whether that optimum ever leaves by it
    hierarchical: bool


class Endless(NamedTuple):
    task: str
    state: State  # one where it is called
    states: int  # how many such there are
    never: bool  # if not, it can end from there, but no policy is sure to


def forbidden(optimal: Optimum, hierarchical: Optimum) -> Forbidden | None:
    """The first place, on the way of a best policy, where the task in control cannot take a best action."""
    compiled, call_tree = hierarchical.compiled, hierarchical.call_tree
    model, flat = compiled.model, hierarchical_choices(optimal)[ROOT]
    own_states = model.world_states if isinstance(model, SituationModel) else np.arange(len(model.states))
    good, can_be_best = _best_choices(compiled, flat.best)
    with np.errstate(invalid="ignore"):
        loss = optimal.earnings[own_states] - hierarchical.earnings
    walk = compiled.walk(model.starts, allowed=good)
    states, nodes = walk.states[: walk.size[0]], walk.nodes[: walk.size[0]]
    for place in np.flatnonzero(~can_be_best[states, nodes] & (loss[states, nodes] > flat.rounding))[:1]:
        state, node = states[place], nodes[place]
        task, action = call_tree.nodes[node].task.name, call_tree.actions[flat.picked[own_states[state]]]
        return Forbidden(task, call_tree.stack(node), model.states[state], action, float(loss[state, node]))
    return None


def _best_choices(compiled: Compiled, is_best: Array) -> tuple[Array, Array]:
    """[state, edge] and [state, node]: whether it can lead to an action that is best, given those for the world."""
    model, call_tree, tree = compiled.model, compiled.call_tree, compiled.tree
    if isinstance(model, SituationModel):
        is_best = np.take_along_axis(is_best[model.world_states], model.world_actions, 1) & (
            model.world_actions != NONE
        )
    good, can_be_best = np.zeros_like(tree.allowed), np.zeros_like(tree.ends)
    while True:  # once, unless there are instant steps
        known = np.count_nonzero(good)
        for node in reversed(range(len(call_tree.nodes))):
            for number in call_tree.nodes[node].edges:
                edge = call_tree.edges[number]
                if edge.child != NONE:
                    leads = can_be_best[:, edge.child]
                else:
                    leads = is_best[:, edge.action] | _after_instant(compiled, edge, can_be_best)
                good[:, number] = tree.allowed[:, number] & leads
                can_be_best[:, node] |= good[:, number]
        if np.count_nonzero(good) == known or not isinstance(model, SituationModel):
            return good, can_be_best


def _after_instant(compiled: Compiled, edge: Edge, holds: Array) -> Array:
    """By state: whether the edge is an instant step there, to a state and node at which this holds."""
    found = np.zeros(len(holds), bool)
    if isinstance(model := compiled.model, SituationModel):
        states = np.flatnonzero(model.instants[:, edge.action] != NONE)
        node, targets = edge.node, model.instants[states, edge.action]
        while len(states):
            ends = compiled.tree.ends[targets, node]
            found[states[~ends]] = holds[targets[~ends], node]
            node, states, targets = compiled.call_tree.nodes[node].parent, states[ends], targets[ends]
    return found


def exits(hierarchical: Optimum, recursive: Optimum, choices: list[Choices]) -> Iterator[Exit]:
    """The exits of each task in which, or below which, the recursive optimum loses by its choice."""
    compiled, call_tree = hierarchical.compiled, hierarchical.call_tree
    visited = compiled.walk(compiled.model.starts, recursive.picks).number > 0
    errs = []
    for node, own in enumerate(choices):
        slots = recursive.picks.edges[own.states, node] - call_tree.nodes[node].edges.start
        errs.append((visited[own.states, node] & ~own.best[np.arange(len(slots)), slots]).any())
    for node in range(1, len(call_tree.nodes)):
        if any(errs[node : call_tree.nodes[node].subtree_end]):
            states, worth, subsidies = exit_values(hierarchical, node)
            used = [np.isin(states, exits_of(each, node, taken=True)) for each in (recursive, hierarchical)]
            rows = zip(*(column.tolist() for column in (worth, subsidies, *used)), strict=True)
            task, stack = call_tree.nodes[node].task.name, call_tree.stack(node)
            for state, row in zip(states, rows, strict=True):
                yield Exit(task, stack, compiled.model.states[state], *row)


def dead_ends(compiled: Compiled) -> list[State]:
    """States from which the episode cannot end, in a domain where it can."""
    can = compiled.episode_can_end
    return [compiled.model.states[state] for state in np.flatnonzero(~can & can.any())]


def endless(compiled: Compiled) -> Iterator[Endless]:
    for name in compiled.call_tree.task_names:
        node = compiled.call_tree.nodes[top := compiled.call_tree.nodes_of(name)[0]]
        if node.until or compiled.episode_can_end.any():
            walk = compiled.walk(calls := compiled.model.starts if top == ROOT else compiled.calls(name), top=top)
            process = compiled.process(walk)
            never = ~can_end(process)[: len(calls)]
            unsure = (Graph(process).surely_towards(process.ending) == STOP)[: len(calls)]
            if len(found := calls[never if never.any() else unsure]):
                yield Endless(name, compiled.model.states[found[0]], len(found), bool(never.any()))


def shortfall(better: float, worse: float) -> float:
    gap = 0.0 if better == worse else better - worse
    return gap if gap > TOLERANCE * abs(better) else 0.0
