"""Where calls end, and what each exit is worth to the callers: EHQ's subsidies at equilibrium."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.exact.optimum import Optimum
from hierarq.jit import Array


def exit_values(optimum: Optimum, node: int) -> tuple[Array, Array, Array]:
    """The states in which some policy ends this node's call, the return that follows each, and its subsidy.

    A subsidy is measured from the best exit. Under average reward the return is the bias, and no subsidy makes up
    for a lower gain.
    """
    exits = exits_of(optimum, node)
    worth, earned = (_after(optimum, node, exits, values) for values in (optimum.values, optimum.earnings))
    is_best = np.isclose(earned, earned.max(initial=-np.inf), rtol=1e-9, atol=1e-9 * optimum.absolute_return)
    counted = np.where(is_best, worth, -np.inf) if optimum.model.goal.is_average else worth
    with np.errstate(invalid="ignore"):
        return exits, worth, counted - counted.max(initial=-np.inf)


def exits_of(optimum: Optimum, node: int, taken: bool = False) -> Array:
    """With `taken`, only those that this optimum takes."""
    compiled, tree = optimum.compiled, optimum.tree
    reached = compiled.walk(compiled.model.starts, optimum.picks).number > 0 if taken else compiled.reachable
    transitions, below = compiled.model.transitions, np.zeros(len(compiled.model.states), bool)
    counts = np.diff(transitions.first[:-1])
    outcomes = transitions.outcomes[: transitions.first[-2]]
    # Children first: `arrives[n]` marks the states in which control comes back to n, if only to end it.
    arrives: dict[int, Array] = {}
    for inner in range(compiled.call_tree.nodes[node].subtree_end - 1, node - 1, -1):
        tried, arrives[inner] = np.zeros(compiled.model.available.shape, bool), below.copy()
        for number in compiled.call_tree.nodes[inner].edges:
            edge = compiled.call_tree.edges[number]
            if edge.child == NONE:
                chosen = (
                    optimum.picks.edges[:, inner] == number
                    if taken and not tree.nodes["fixed"][inner]
                    else tree.allowed[:, number]
                )
                tried[:, edge.action] |= reached[:, inner] & chosen
            else:
                arrives[inner] |= arrives.pop(edge.child) & tree.ends[:, edge.child]
        arrives[inner][outcomes["next"][np.repeat(tried.ravel(), counts) & ~outcomes["terminated"]]] = True
    return np.flatnonzero(arrives[node] & tree.ends[:, node])


def _after(optimum: Optimum, node: int, exits: Array, values: Array) -> Array:
    """Of values by state and node, that of whichever caller goes on from each exit."""
    compiled, tree = optimum.compiled, optimum.tree
    worth, share = np.zeros(len(exits)), np.ones(len(exits))
    while (node := compiled.call_tree.nodes[node].parent) != NONE:
        stays = np.where(tree.ends[exits, node], tree.stays[exits, node], 1.0)
        goes_on = share * stays > 0
        worth[goes_on] += (share * stays)[goes_on] * values[exits[goes_on], node]
        share *= 1 - stays
    return worth
