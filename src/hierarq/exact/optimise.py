"""The optimal policy of a process, by policy iteration that is also right at γ = 1.

Without a discount, Bellman's equation has many solutions, and a greedy policy may walk into a wall
forever. Both faults are avoided by starting from a policy that rests for nothing wherever it can
and otherwise surely ends, and by changing a choice only for a strictly better one. Values then
only rise, each belongs to a real policy, and a new endless loop can only be one that pays.

Tie rule: among equally good choices, the one listed first. Where that would never end, the equally
good choice most likely to get nearer an end.
"""

import numpy as np

from hierarq.errors import LimitError
from hierarq.exact.chain import STOP, Values, chain_values
from hierarq.exact.graphs import Graph
from hierarq.exact.linear import ACCURACY
from hierarq.exact.process import Process
from hierarq.jit import Array, hot_kernel, inline

TOLERANCE = 20 * ACCURACY  # a smaller difference, relative to the terms summed, is a tie
MOST_ROUNDS = 10_000
_SWEEPS_PER_ROUND, _POLICY_SWEEPS = 20, 4


def optimise(process: Process) -> tuple[Values, Array]:
    """The optimal values and a policy that earns them, unless `.paying` names a loop that pays."""
    graph = Graph(process)
    resting = graph.lasting(process.reward == 0)
    policy = graph.surely_towards(np.where(resting, 2.0, process.leak))
    doomed = policy == STOP
    if doomed.any() and (rewards := np.where(doomed[graph.owner], process.reward, -np.inf)).max() > 0:
        # Where all policies risk -inf none beats another, so look for a paying loop there separately.
        values = improve_until_stable(process._replace(reward=rewards), np.full(graph.size, STOP, np.int32))
        if values.paying >= 0:
            return values, policy
    policy[doomed] = process.first_choice[:-1][doomed]
    values = improve_until_stable(process, policy)
    if values.paying >= 0:
        return values, policy
    tidy = _break_ties(graph, values, policy)
    earned = values if np.array_equal(tidy, policy) else chain_values(process, tidy)
    return (earned, tidy) if keeps_value(earned, values) else (values, policy)


def keeps_value(earned: Values, values: Values) -> bool:
    """Choices that tie to within rounding can still add up to a loss over a very long episode."""
    return earned.paying < 0 and bool((earned.value >= values.value - 1e-9 * values.scale).all())


def choice_values(process: Process, value: Array) -> Array:
    found = np.empty(len(process.edge))
    _value_choices(process, value, found)
    return found


def best_choices(process: Process, values: Values) -> Array:
    """Whether each choice is as good as its point's value."""
    best = np.empty(len(process.edge), bool)
    _mark_best(process, values.value, values.scale, best)
    return best


def first_of(process: Process, is_candidate: Array) -> Array:
    """The policy that takes the first of these choices at each point."""
    candidates = np.flatnonzero(is_candidate).astype(np.int32)
    return candidates[np.searchsorted(candidates, process.first_choice[:-1])]


def improve_until_stable(process: Process, policy: Array) -> Values:
    """Improves `policy` in place."""
    for _ in range(MOST_ROUNDS):
        values = chain_values(process, policy)
        if values.paying >= 0 or not improve(process, values.value.copy(), values.scale.copy(), policy):
            return values
    raise LimitError(f"policy iteration did not settle in {MOST_ROUNDS:,} rounds; lower gamma.")


def _break_ties(graph: Graph, values: Values, optimal: Array) -> Array:
    process = graph.process
    best = best_choices(process, values)
    best[optimal] = True
    first = first_of(process, best)
    is_first = np.zeros(len(best), bool)
    is_first[first] = True
    first_ends = graph.towards(process.ending, is_first) != STOP
    if first_ends.all():
        return first
    rescue = graph.towards(process.ending, np.where(first_ends[graph.owner], is_first, best))
    discounted = (process.leak > process.ending).any()
    return np.where(rescue != STOP, rescue, first if discounted else optimal)


@inline
def _back_up(process: Process, choice: int, value: Array, scale: Array) -> tuple[float, float]:
    total, magnitude = process.reward[choice], abs(process.reward[choice])
    for link in range(process.first_link[choice], process.first_link[choice + 1]):
        total += process.weight[link] * value[process.target[link]]
        magnitude += process.weight[link] * scale[process.target[link]]
    return total, magnitude


@hot_kernel
def improve(process: Process, value: Array, scale: Array, policy: Array) -> bool:
    """Sweep in place, in both directions, so that news crosses a long chain in one round.

    Between sweeps over all choices come cheaper ones over the policy's own. Values only rise in either.
    """
    size = len(policy)
    for sweep in range(_SWEEPS_PER_ROUND):
        changed = False
        for place in range(size):
            point = place if sweep % 2 else size - 1 - place
            for choice in range(process.first_choice[point], process.first_choice[point + 1]):
                total, magnitude = _back_up(process, choice, value, scale)
                if total > value[point] + TOLERANCE * max(magnitude, scale[point], 1e-280):
                    changed |= policy[point] != choice
                    value[point], scale[point], policy[point] = total, magnitude, choice
        if not changed:
            return sweep > 0
        for turn in range(_POLICY_SWEEPS):
            for place in range(size):
                point = place if (turn + sweep) % 2 == 0 else size - 1 - place
                if policy[point] != STOP:
                    total, magnitude = _back_up(process, policy[point], value, scale)
                    if total > value[point]:
                        value[point], scale[point] = total, magnitude
    return True


@hot_kernel
def _value_choices(process: Process, value: Array, found: Array) -> None:
    for choice in range(len(found)):
        found[choice] = _back_up(process, choice, value, value)[0]


@hot_kernel
def _mark_best(process: Process, value: Array, scale: Array, best: Array) -> None:
    for point in range(len(value)):
        for choice in range(process.first_choice[point], process.first_choice[point + 1]):
            total, magnitude = _back_up(process, choice, value, scale)
            best[choice] = total >= value[point] - TOLERANCE * max(magnitude, scale[point])
