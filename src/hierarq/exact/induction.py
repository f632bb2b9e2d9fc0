"""Backward induction: the values with n steps left, from those with n − 1, over one copy of the transitions.

    Vₙ(p) = max over its choices c of [ reward(c) + Σ weight(c, p′) V(p′) ],    V₀ = 0

After an action V is Vₙ₋₁. A call takes no step, so after one it is Vₙ, and children are valued first.
"""

from typing import NamedTuple

import numpy as np

from hierarq.exact.optimise import TOLERANCE
from hierarq.exact.process import Process, by_link, owners
from hierarq.jit import Array, hot_kernel, inline, uint64
from hierarq.jit.intrinsics import keep_loops_rolled
from hierarq.tables.walk import ANY


class Stage(NamedTuple):
    """One step. Arrays by point are twice as long: the points now, then the same points a step later."""

    process: Process
    children_first: Array  # points


def stage_of(process: Process, nodes: Array) -> Stage:
    """`nodes` has each point's. Only a call leads to a node with a higher number."""
    is_call = nodes[process.target] > by_link(process, nodes[owners(process)])
    target = np.where(is_call, process.target, process.target + len(nodes)).astype(np.int32)
    return Stage(process._replace(target=target), np.argsort(-nodes.astype(np.int64), kind="stable"))


def values_within(stage: Stage, edges: Array, steps: int) -> Array:
    """By point, if each keeps to its entry in `edges`, or where that is ANY does its best."""
    values = np.zeros(2 * len(edges))
    now, later = np.split(values, 2)
    for _ in range(steps):
        later[:] = now
        back_up(stage, edges.astype(np.int32), values)
        if np.array_equal(now, later):
            break
    return now


@hot_kernel
def back_up(stage: Stage, edges: Array, values: Array) -> None:
    """Fill in the values now, and put the first best edge in place of each ANY. With nothing to call it is -inf."""
    keep_loops_rolled()
    process = stage.process
    for point in stage.children_first:
        chosen, highest, only = ANY, -np.inf, edges[uint64(point)]
        first, last = uint64(process.first_choice[uint64(point)]), uint64(process.first_choice[uint64(point + 1)])
        for choice in range(first, last):
            edge, reward = process.edge[choice], process.reward[choice]
            if only != ANY and only != edge:
                continue
            total = reward + _expected(process, choice, values)
            is_better = (chosen == ANY) | (total - TOLERANCE * (abs(total) + abs(reward)) > highest)
            chosen, highest = edge if is_better else chosen, total if is_better else highest
        edges[uint64(point)], values[uint64(point)] = chosen, highest


@inline
def _expected(process: Process, choice: int, values: Array) -> float:
    total = 0.0
    for link in range(uint64(process.first_link[choice]), uint64(process.first_link[choice + uint64(1)])):
        total += process.weight[link] * values[uint64(process.target[link])]
    return total


@hot_kernel
def spread(stage: Stage, is_reached: Array) -> None:
    """Mark all that any policy can reach, within this step, from the points that are marked."""
    process = stage.process
    for point in stage.children_first[::-1]:
        if is_reached[point]:
            first, last = process.first_choice[point], process.first_choice[point + 1]
            for link in range(process.first_link[first], process.first_link[last]):
                is_reached[process.target[link]] = True
