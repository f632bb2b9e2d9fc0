"""Optimism about what has been tried: each action may be better than it seems, by a bound of Bernstein's form.

    bonus(s, a) = z σ / √n  +  z² R / (n + 1)

σ is the standard deviation of the action's return, and n its tries. The second term is for outcomes that have not been
seen yet, and R is how much better one could be. An action's gap is how far it falls short of the best choice. Each task
takes the choice with the most surplus over the plan, which it keeps current by a backup as it chooses:

    surplus(s, a) = bonus(s, a) − gap(s, a) + (1 − 1 / horizon) Σ γ P(s′ | s, a) max surplus(s′, ·)

An episode's end leads to the next start.
"""

import math
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.exact.optimise import best_choices
from hierarq.exact.process import by_link, owners
from hierarq.jit import Array, hot_kernel, inline, int64, record
from hierarq.learners.scout.constants import Constants
from hierarq.learners.scout.planning import ModelPlan

# `known` and `unseen` are the bonus's two numerators. `restart` is the discounted chance that the episode ends.
CHOICE = record(surplus="f8", gap="f8", known="f8", unseen="f8", restart="f8", pair="i8", edge="i4", first_link="i4")
LINK = record(weight="f8", target="i8")
POINT = record(surplus="f8", first_choice="i4", is_lost="?")  # lost: the plan knows of no good way on from it


class Surplus(NamedTuple):
    number: Array  # [state, node]: one more than the point, or 0
    points: Array  # one more closes the last one's choices, and holds the starts' mean surplus
    choices: Array  # likewise for the links
    links: Array
    tries: Array  # by pair


def quota_of(tries: Array, constants: Constants) -> float:
    """The tries that each pair is due. It grows without end, but more slowly than they do."""
    mean_tries = tries.sum() / max(np.count_nonzero(tries), 1)
    return float(mean_tries ** (1 - constants.decay))


def new_surplus(plan: ModelPlan, constants: Constants) -> Surplus:
    process, tries = plan.process, plan.summaries["tries"].copy()
    z_squared = constants.optimism * quota_of(tries, constants)
    q, value = np.maximum(plan.q, plan.worst), np.maximum(plan.values.value, plan.worst)
    kept = np.where(plan.pairs == NONE, 1.0, 1 - 1 / constants.horizon)

    choices, links = np.zeros(len(q) + 1, CHOICE), np.zeros(len(process.target), LINK)
    choices["first_link"], own = process.first_link, choices[:-1]
    own["gap"], own["pair"], own["edge"] = np.maximum(value[owners(process)] - q, 0), plan.pairs, process.edge
    own["known"] = np.sqrt(z_squared * plan.variances)
    own["unseen"] = z_squared * _ranges(plan, q, own["gap"], constants.horizon)
    own["restart"] = kept * plan.gamma * process.ending
    links["weight"], links["target"] = process.weight * by_link(process, kept), process.target
    points = np.zeros(len(value) + 1, POINT)
    points["first_choice"], points["is_lost"][:-1] = process.first_choice, value <= plan.worst
    surplus = Surplus(plan.walk.number, points, choices, links, tries)
    _sweep(surplus, plan.starts, math.ceil(2 * constants.horizon))
    return surplus


def _ranges(plan: ModelPlan, q: Array, gaps: Array, horizon: float) -> Array:
    """R, by choice: enough to beat the best choice there by a usual gap, and to gain on the best choice anywhere."""
    is_worse = (plan.pairs != NONE) & (q > plan.worst) & ~best_choices(plan.process, plan.values)
    usual_gap = np.median(gaps[is_worse]) if is_worse.any() else np.abs(plan.process.reward).max(initial=0) or 1.0
    return gaps + usual_gap + (q.max(initial=plan.worst) - q) / horizon


@hot_kernel
def _sweep(surplus: Surplus, starts: Array, sweeps: int) -> None:
    points = surplus.points
    for _ in range(sweeps):
        for point in range(len(points) - 2, -1, -1):
            highest = -np.inf
            for choice in range(points[point].first_choice, points[point + 1].first_choice):
                highest = max(highest, _back_up(surplus, choice))
            points[point].surplus = highest
        points[-1].surplus = 0.0
        for start in starts:
            points[-1].surplus += points[start].surplus / len(starts)


@inline
def _back_up(surplus: Surplus, number: int) -> float:
    choice = surplus.choices[number]
    total = choice.restart * surplus.points[-1].surplus - choice.gap
    if choice.pair != NONE:
        tries = surplus.tries[choice.pair]
        total += choice.known / math.sqrt(max(tries, 1.0)) + choice.unseen / (tries + 1)
    for link in surplus.links[choice.first_link : surplus.choices[number + 1].first_link]:
        total += link.weight * surplus.points[link.target].surplus
    choice.surplus = total
    return total


@inline
def point_at(surplus: Surplus, state: int, node: int) -> int:
    """NONE if the plan does not have it."""
    return int64(surplus.number[state, node]) - 1 if state < len(surplus.number) else int64(NONE)


@inline
def optimistic_edge(surplus: Surplus, point: int, allowed: Array) -> int:
    """NONE if none of the plan's choices is allowed. Only a choice that is in the lead is backed up."""
    first, last = surplus.points[point].first_choice, surplus.points[point + 1].first_choice
    while True:
        best, highest, second = int64(NONE), -np.inf, -np.inf
        for number in range(first, last):
            value = surplus.choices[number].surplus
            best = int64(number) if value > highest else best
            highest, second = max(highest, value), max(second, min(highest, value))
        if best == NONE:
            return best
        edge = int64(surplus.choices[best].edge)
        if edge == NONE or not allowed[edge]:
            surplus.choices[best].surplus = -np.inf
        elif _back_up(surplus, best) >= second:
            surplus.points[point].surplus = surplus.choices[best].surplus
            return edge
