"""The best policy within the hierarchy, if the learned model is right."""

import enum
import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.exact.chain import Values
from hierarq.exact.optimise import choice_values, optimise
from hierarq.exact.process import Process, discounted, owners, process_of
from hierarq.jit import Array
from hierarq.learners.core.control import Control
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.imagination import Imagination
from hierarq.learners.scout.long_run import GainPlan, plan_for_gain
from hierarq.learners.scout.predictions import GUESSED
from hierarq.learners.scout.programs.situations import ImaginedSituations
from hierarq.learners.scout.variances import add_return_variances, pair_summaries
from hierarq.tables.model import Transitions
from hierarq.tables.tree import ROOT, Tree
from hierarq.tables.walk import Walk, walk_from, walk_over

LOWEST = -sys.float_info.max
Imagined = Imagination | ImaginedSituations


class Reach(enum.Enum):
    """The points that a plan covers."""

    FROM_STARTS = enum.auto()  # those that the root can lead to from the starts seen
    FROM_ANY_STATE = enum.auto()
    EVERYWHERE = enum.auto()  # each task in each state


class ModelPlan(NamedTuple):
    """A point is a node in a state. `process` has their choices, and is one step of `gamma`."""

    tree: Tree
    walk: Walk
    process: Process
    values: Values  # by point
    policy: Array  # by point: a choice
    q: Array  # by choice
    pairs: Array  # by choice: the world's pair, or NONE for a call or an instant step
    variances: Array  # by choice: of its return
    summaries: Array  # by the world's pair
    starts: Array  # points
    gamma: float
    worst: float  # what it takes the unknown to be worth
    long_run: GainPlan | None  # under average reward

    def by_edge(self) -> Array:
        """[state, edge]: the values, with the policy's own choice strictly first. LOWEST where there is none."""
        owner, edge = owners(self.process), self.process.edge
        chosen = np.maximum(self.q[self.policy], np.nextafter(LOWEST, 0))
        ranks = np.minimum(np.maximum(self.q, LOWEST), np.nextafter(chosen, -np.inf)[owner])
        ranks[self.policy] = chosen
        found, real = np.full(self.tree.allowed.shape, LOWEST), edge != NONE
        found[self.walk.states[owner[real]], edge[real]] = ranks[real]
        for node in self.tree.nodes[self.tree.nodes["fixed"]]:  # its one value stands for each choice
            own = found[:, node["first"] : node["last"]]
            own[:] = own.max(axis=1, keepdims=True)
        return found


def plan_in_model(
    imagination: Imagined, tree: Tree, caution: float, within_limit: float, reach: Reach, control: Control
) -> ModelPlan:
    """For the points within reach.

    within_limit: the discount that stands for a time limit, where some steps cost nothing.
    """
    predicted, history, size = imagination.predicted, imagination.world.history, imagination.size
    gamma, worst = (1.0, 0.0) if control.is_average else (_discount(history, within_limit), _worst_value(history))
    summaries = pair_summaries(imagination.world.predicted, history)
    transitions = _transitions(imagination, gamma)
    starts = np.flatnonzero(imagination.history.seen["is_start"])
    origins = starts if reach is Reach.FROM_STARTS else np.arange(size)
    walk = _every_point(tree) if reach is Reach.EVERYWHERE else walk_from(origins, transitions, tree)
    process = _without_stuck_points(process_of(transitions, tree, walk, False), worst)

    states = walk.states[owners(process)].astype(np.int64)
    world_pairs = np.append(imagination.world_pairs, NONE)
    tries = summaries["tries"][world_pairs[:-1]].reshape(size, imagination.history.actions)
    own_pairs = _pairs(tree, states, process.edge, tries)
    pairs = world_pairs[own_pairs]
    knowledge = np.where(own_pairs == NONE, NONE, predicted.knowledge[own_pairs].astype(int))
    process.reward[(knowledge != NONE) & (knowledge < GUESSED)] = worst
    has_prize = history.outcomes["reward"].max() > 0 and not control.is_average
    process = _with_caution(process, knowledge == GUESSED, caution, has_prize)
    start_points, long_run, price = walk.number[starts, ROOT] - 1, None, 0.0
    if control.is_average and len(pairs):  # before its first step it knows no state
        long_run = plan_for_gain(process, own_pairs != NONE, control)
        policy, price = long_run.policy, long_run.gain_from(start_points)
        process, values, worst = long_run.as_total(start_points, float(control.gain["time"]))
    else:
        if gamma == 1:  # so that no loop among states that it was only asked about can change the plan elsewhere
            process.reward[(states >= imagination.foreseen) & (process.ending == 0) & (process.reward > 0)] = 0.0
        process, values, policy = _first_bounded(_versions(process, summaries, pairs, history))

    q, floored = choice_values(process, values.value), np.maximum(values.value, worst)
    worth_of_time = price - math.log(gamma or 1.0) * floored[owners(process)]
    variances = (summaries["noise"][pairs] + summaries["duration_noise"][pairs] * worth_of_time**2) * (pairs != NONE)
    onward = floored[np.maximum(walk.number, 1) - 1]
    add_return_variances(transitions, tree, onward, price, process.edge, own_pairs, variances)
    by_choice = q, pairs, variances
    return ModelPlan(tree, walk, process, values, policy, *by_choice, summaries, start_points, gamma, worst, long_run)


def _first_bounded(versions: Iterator[Process]) -> tuple[Process, Values, Array]:
    for process in versions:
        values, policy = optimise(process)
        if values.paying < 0:
            break
    return process, values, policy


def _pairs(tree: Tree, states: Array, edges: Array, tries: Array) -> Array:
    """By choice. A fixed policy is one choice, and the least tried of its actions stands for it."""
    nodes, actions = (np.append(tree.edges[name], NONE)[edges] for name in ("node", "action"))
    for node in np.flatnonzero(tree.nodes["fixed"]):
        choices = np.flatnonzero(nodes == node)
        own = np.flatnonzero((tree.edges["node"] == node) & (tree.edges["action"] != NONE))
        if len(own):
            is_open = tree.allowed[states[choices]][:, own]
            counts = np.where(is_open, tries[states[choices]][:, tree.edges["action"][own]], np.inf)
            actions[choices] = np.where(is_open.any(axis=1), tree.edges["action"][own[counts.argmin(axis=1)]], NONE)
    return np.where(actions == NONE, NONE, states * tries.shape[1] + actions)


def _discount(history: Counts, within_limit: float) -> float:
    outcomes, gamma = history.outcomes[1 : history.totals["outcomes"] + 1], float(history.totals["gamma"])
    has_free_steps = ((outcomes["reward"] >= 0) & (outcomes["next"] != NONE)).any()
    return within_limit if gamma == 1 and has_free_steps else gamma


def _worst_value(history: Counts) -> float:
    """The worst reward, for as long as the run has lasted: below that of any way that it knows."""
    durations, steps = history.outcomes["duration"], 1 + int(history.pairs["tries"].sum())
    gamma = float(history.totals["gamma"] ** durations[durations > 0].min(initial=1))  # of its quickest step
    return float(history.outcomes["reward"].min()) * (steps if gamma == 1 else 1 / (1 - gamma))


def _transitions(imagination: Imagined, gamma: float) -> Transitions:
    predicted, unused = imagination.predicted, np.zeros(0)
    draws = predicted.first, predicted.outcomes, predicted.outcomes, predicted.probability, unused, predicted.first
    durations = predicted.duration if imagination.has_durations else unused
    timing = gamma, imagination.goal.is_average, durations, gamma**durations
    return Transitions(*draws, imagination.history.actions, *timing)


def _every_point(tree: Tree) -> Walk:
    return walk_over(tree, ~tree.ends | (tree.stays > 0) | tree.allowed[:, tree.nodes["via"]])


def _without_stuck_points(process: Process, reward: float) -> Process:
    """An imagined state may leave a task nothing to call. Such a point gets a choice that ends badly."""
    counts = np.diff(process.first_choice)
    if counts.all():
        return process
    at = process.first_choice[:-1][counts == 0]
    first_choice = np.append(0, np.cumsum(np.maximum(counts, 1))).astype(np.int32)
    fills = zip(process[1:6], (NONE, reward, 1.0, 1.0, process.first_link[at]), strict=True)
    by_choice = [np.insert(array, at, fill) for array, fill in fills]
    durations = np.insert(process.duration, at, 0.0) if len(process.duration) else process.duration
    return Process._make([first_choice, *by_choice, process.target, process.weight, durations])


def _with_caution(process: Process, is_guess: Array, caution: float, has_prize: bool) -> Process:
    """A guess loses a little of its reward or, if it has none and there is something to win, of what follows."""
    is_free = is_guess & (process.reward == 0) & has_prize
    process = process._replace(reward=process.reward - caution * is_guess * np.abs(process.reward))
    return discounted(process, min(caution, 1.0) * is_free) if is_free.any() else process


def _versions(process: Process, summaries: Array, pairs: Array, history: Counts) -> Iterator[Process]:
    """With no discount, a loop may seem to pay for ever. Each version is tried if that happens in the one before.

    The second takes each reward at its lower confidence bound. If a loop pays even so, it is real, and the last
    version expects the run to go on for as long again.
    """
    yield process
    steps, own = 1 + int(history.pairs["tries"].sum()), summaries[pairs]
    error = np.sqrt(2 * math.log(steps) * own["variance"] / np.maximum(own["tries"], 1))
    bound = np.where((own["tries"] > 0) | (process.ending > 0), process.reward - error, np.minimum(process.reward, 0))
    yield process._replace(reward=np.where(pairs == NONE, process.reward, bound))
    yield discounted(process, np.full(len(pairs), 1 / steps))
