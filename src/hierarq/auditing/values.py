"""The exact value of every choice, which the audit's checks compare."""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.exact.gain import priced
from hierarq.exact.optimum import Optimum
from hierarq.exact.process import owners
from hierarq.exact.worth import point_values, q_values, worth_of
from hierarq.jit import Array
from hierarq.tables.walk import ANY, Picks, Walk

TOLERANCE = 1e-9  # relative to the largest value


class Choices(NamedTuple):
    """One task's choices in the states where it has control. Arrays are [state, choice], and NaN where closed."""

    states: Array
    q: Array  # what the task maximises
    picked: Array  # [state]: what the optimum takes
    earned: Array  # during the choice
    outer: Array  # `q` without pseudo-rewards
    # In an estimated domain, by state:
    noise: Array | None = None  # how far a value may be out
    shortfall_noise: Array | None = None  # the same for how far it falls short of the best
    is_unknown: Array | None = None  # whether its values rest on what was never tried

    @property
    def known(self) -> "Choices":
        if self.is_unknown is None:
            return self
        return Choices._make(None if array is None else array[~self.is_unknown] for array in self)

    @property
    def is_open(self) -> Array:
        return ~np.isnan(self.q)

    @property
    def margin(self) -> Array:
        """By state: how far its values may be out."""
        return self._with_rounding(self.noise)

    @property
    def best(self) -> Array:
        least = np.fmax.reduce(self.q, axis=1) - self._with_rounding(self.shortfall_noise)
        return self.q >= least[:, None]

    @property
    def rounding(self) -> float:
        return TOLERANCE * float(np.abs(self.q[np.isfinite(self.q)]).max(initial=0))

    def _with_rounding(self, noise: Array | None) -> Array:
        return np.full(len(self.states), self.rounding) if noise is None else self.rounding + noise


def hierarchical_choices(optimum: Optimum) -> list[Choices]:
    """For each node, with values that run to the episode's end."""
    compiled = optimum.compiled
    q, found = optimum.q_table(compiled.tree), []
    for number, node in enumerate(compiled.call_tree.nodes):
        states = np.flatnonzero(compiled.reachable[:, number])
        own = q[states, node.edges.start : node.edges.stop]
        found.append(Choices(states, own, optimum.picks.edges[states, number] - node.edges.start, own, own))
    return found


def recursive_choices(optimum: Optimum) -> dict[str, Choices]:
    """For each task, with values that run to its own end."""
    compiled, call_tree = optimum.compiled, optimum.call_tree
    found, earns = {}, dict[str, Array]()
    for top in call_tree.children_first():
        node = call_tree.nodes[top]
        states = np.flatnonzero(compiled.reachable[:, call_tree.nodes_of(node.task.name)].any(axis=1))
        picks = Picks(optimum.picks.edges.copy())
        picks.edges[:, top] = ANY
        walk = compiled.walk(states, picks, top)
        earned, outer, values = _own_values(optimum, walk, len(states), steered=False)
        inner = _own_values(optimum, walk, len(states), steered=True)[1] if node.pseudo_reward else outer
        for slot, edge in enumerate(node.edges):
            if call_tree.edges[edge].child != NONE and not node.task.policy:
                earned[:, slot] += earns[call_tree.edges[edge].name][states]
        earns[node.task.name] = np.full(len(compiled.model.states), np.nan)
        earns[node.task.name][states] = values
        found[node.task.name] = Choices(
            states, inner, optimum.picks.edges[states, top] - node.edges.start, earned, outer
        )
    return found


def _own_values(optimum: Optimum, walk: Walk, count: int, steered: bool) -> tuple[Array, Array, Array]:
    """For the walk's first points: each choice's reward and value, and the point's value."""
    process, edges = optimum.compiled.process(walk, steered), optimum.call_tree.nodes[walk.top].edges
    process, owner = priced(process, optimum.price) if optimum.price else process, owners(process)
    policy = np.flatnonzero(process.edge == optimum.picks.edges[walk.states[owner], walk.nodes[owner]])
    worth = worth_of(process, policy)
    rewards, q = np.full((2, count, len(edges)), np.nan)
    own = slice(process.first_choice[count])
    where = owner[own], process.edge[own] - edges.start
    rewards[where], q[where] = process.reward[own], q_values(process, worth)[own]
    return rewards, q, point_values(worth)[:count]
