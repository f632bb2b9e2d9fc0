"""How 0.1 numbered a problem's states and cells, and the arrays that its fingerprint covered."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.domain import Domain
from hierarq.describe.reading import Reader, View
from hierarq.describe.variables import State
from hierarq.jit import Array
from hierarq.storage.format1.learners import Key


class Search(NamedTuple):
    """Breadth first from the starts. A row for each state and action, and one last row for the starts."""

    states: list[State]
    endings: list[State]
    first: Array
    probability: Array
    reward: Array
    target: Array
    terminated: Array


class Hierarchy(NamedTuple):
    allowed: Array  # [state, edge]
    ends: Array  # [state, node]
    stays: Array
    mix: Array  # [state, edge], or no columns


def search(domain: Domain) -> Search:
    states, endings = list(domain.starts), dict[State, int]()
    numbers, first, found = {state: number for number, state in enumerate(states)}, [0], []
    for state in states:
        for action in domain.actions:
            for chance, target, reward, terminated in (each for each in domain.step(state, action) if each[0] != 0):
                if terminated:
                    number = ~endings.setdefault(state if target is None else target, len(endings))
                elif (number := numbers.setdefault(target, len(states))) == len(states):
                    states.append(target)
                found.append((chance, reward, number))
            first.append(len(found))
    chances, rewards, targets = np.array(found, float).T
    rows, starts = np.repeat(np.arange(len(first) - 1), np.diff(first)), len(domain.starts)
    return Search(
        states,
        list(endings),
        np.array([*first, len(found) + starts], np.uint32),
        np.append(chances / np.bincount(rows, chances)[rows], list(domain.starts.values())),
        np.append(rewards, np.zeros(starts)),
        np.append(np.where(targets < 0, len(states) - 1 - targets, targets), np.arange(starts)).astype(np.uint32),
        np.append(targets < 0, np.zeros(starts, bool)),
    )


def hierarchy(call_tree: CallTree, states: Sequence[State], available: Array) -> Hierarchy:
    def answers(reader: Reader | None, default: float) -> Array:
        return np.fromiter(reader(states), float, len(states)) if reader else np.full(len(states), default)

    until = np.stack([answers(node.until, 0.0) for node in call_tree.nodes], axis=1)
    ends, stays = until > 0, np.where((until > 0) & (until < 1), 1 - until, 0.0)
    allowed = np.empty((len(states), len(call_tree.edges)), bool)
    for number, edge in enumerate(call_tree.edges):
        if edge.child == NONE:
            can_begin = available[:, edge.action]
        elif starts := call_tree.nodes[edge.child].starts:
            can_begin = answers(starts, 0.0) > 0
        else:
            can_begin = until[:, edge.child] < 1
        allowed[:, number] = can_begin & (answers(edge.when, 1.0) > 0)
    mix = np.zeros((len(states), len(call_tree.edges) * any(edge.chance for edge in call_tree.edges)))
    for own in (node.edges for node in call_tree.nodes if node.task.policy):
        chances = np.stack([answers(call_tree.edges[edge].chance, 0.0) for edge in own], axis=1)
        mix[:, own] = chances * ~((chances > 0) & ~allowed[:, own]).any(axis=1, keepdims=True)
        allowed[:, own] &= mix[:, own] > 0
    ends[:, 0] &= ~available.any(axis=1)
    return Hierarchy(allowed, ends, stays, mix)


def pseudo_rewards(call_tree: CallTree, states: Sequence[State]) -> Array:
    steered = [(node.until, node.pseudo_reward) for node in call_tree.nodes if node.pseudo_reward]
    rewards = np.zeros((len(states), len(steered)))
    for column, (until, reward) in enumerate(steered):
        exits = np.flatnonzero(until(states)) if until else np.arange(len(states))
        rewards[exits, column] = reward(states[state] for state in exits.tolist())
    return rewards


def running(call_tree: CallTree, found: Search, tree: Hierarchy) -> Array:
    """[state, node]: where a node can have control, if the root may begin in any state."""
    actions, steps = len(call_tree.actions), found.first[-2]
    pairs = np.repeat(np.arange(len(found.first) - 2), np.diff(found.first[:-1]))[~found.terminated[:steps]]
    targets = found.target[:steps][~found.terminated[:steps]]
    reached, new = np.zeros_like(tree.ends), np.zeros_like(tree.ends)
    new[:, 0] = True
    while new.any():
        reached |= new
        following = np.zeros_like(reached)
        for node in np.flatnonzero(new.any(axis=0)).tolist():
            taken = np.zeros((len(reached), actions), bool)
            for number in call_tree.nodes[node].edges:
                edge, chosen = call_tree.edges[number], new[:, node] & tree.allowed[:, number]
                (taken[:, edge.action] if edge.child == NONE else following[:, edge.child])[chosen] = True
            arrivals = targets[taken.ravel()[pairs]]
            while node != NONE:
                following[arrivals[~tree.ends[arrivals, node] | (tree.stays[arrivals, node] > 0)], node] = True
                arrivals, node = arrivals[tree.ends[arrivals, node]], call_tree.nodes[node].parent
        new = following & ~reached
    return reached


def cells(keys: list[Key], states: Sequence[State], needed: Array) -> Array:
    """[state, edge]: numbered from 1 as they are first needed, state by state."""
    groups = {key: number for number, key in enumerate(dict.fromkeys(filter(None, keys)))}
    classes = {view: _classes(view, states) for _, view in groups}
    entry = np.full(needed.shape, NONE, np.int64)
    for edge, key in enumerate(keys):
        if key:
            entry[needed[:, edge], edge] = classes[key[1]][needed[:, edge]] * len(groups) + groups[key]
    _, firsts, inverse = np.unique(entry[entry != NONE], return_index=True, return_inverse=True)
    cell = np.zeros(needed.shape, np.uint32)
    cell[entry != NONE] = 1 + np.argsort(np.argsort(firsts))[inverse]
    return cell


def _classes(view: View, states: Sequence[State]) -> Array:
    numbers: dict[Any, int] = {}
    shown = zip(*(reader(states) for reader in view), strict=True) if view else [()] * len(states)
    return np.array([numbers.setdefault(values, len(numbers)) for values in shown], np.int64)
