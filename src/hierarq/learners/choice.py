"""Choosing among a node's edges: greedily, ε-greedily, or by Boltzmann's distribution."""

import math

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.jit import inline, int64
from hierarq.learners.protocol import Learner
from hierarq.learners.schedules import rate
from hierarq.lowering import rarely
from hierarq.tables.streams import scrambled, uniform, unit

_LOWEST = np.finfo(np.float64).min  # only a closed choice is worth less
_COOLING_EPISODES = 2000
_NEGLIGIBLE = 40.0  # exp(-40) is below the smallest random number


@inline
def best(agent: Learner, node: int, state: int) -> tuple[int, float]:
    """The open edge of highest value, and that value. A tie goes to the one listed first."""
    if rarely(agent.tree.nodes[node].fixed):
        return _by_policy(agent, node, state)
    chosen, highest = int64(NONE), -np.inf
    for edge in range(agent.tree.nodes[node].first, agent.tree.nodes[node].last):
        value = agent.value(edge, state)
        if value > highest:
            chosen, highest = int64(edge), value
    return chosen, highest


@inline
def toss(agent: Learner, node: int, which: int) -> float:
    """A random number for what the hierarchy leaves to chance. It is the same whenever it is asked for in one step."""
    clock = agent.control.clock[0]
    return unit(scrambled(clock.salt + scrambled(np.uint64(clock.step)) + np.uint64(2 * node + which)))


@inline
def _by_policy(agent: Learner, node: int, state: int) -> tuple[int, float]:
    """The edge that a fixed policy draws at this step, and the policy's expected value."""
    chosen, expected, left = int64(NONE), 0.0, toss(agent, node, 0)
    for edge in range(agent.tree.nodes[node].first, agent.tree.nodes[node].last):
        if agent.tree.mix[state, edge] > 0:
            chosen = int64(edge) if left >= 0 else chosen
            left -= agent.tree.mix[state, edge]
            expected += agent.tree.mix[state, edge] * agent.value(edge, state)
    return chosen, -np.inf if chosen == NONE else expected


@inline
def foresee(agent: Learner, edge: int, highest: float) -> None:
    """Keep the answer of `greedy` for the node that chooses next, to save a second search."""
    clock = agent.control.clock[0]
    clock.foreseen, clock.foreseen_value = edge + 1, highest


@inline
def recall(agent: Learner, node: int, state: int) -> tuple[int, float]:
    """What was foreseen, or else `greedy`."""
    clock = agent.control.clock[0]
    if clock.foreseen == 0:
        return agent.greedy(node, state)
    edge, clock.foreseen = int64(clock.foreseen) - 1, 0
    return edge, clock.foreseen_value


@inline
def explore(agent: Learner, node: int, state: int, greedy: int, highest: float) -> int:
    """The edge to take while learning, given the greedy one."""
    if rarely(agent.tree.nodes[node].fixed):
        return greedy
    frame, tally = agent.control.frames[node], agent.tally(greedy, state)
    level = rate(agent.control.exploration[node], agent.control.clock[0], tally)
    if rarely(frame.boltzmann) and not frame.hushed:
        if frame.automatic:
            level *= frame.surprise / (1 + agent.control.clock[0].episode / _COOLING_EPISODES)
        return _boltzmann(agent, node, state, highest, level)
    if rarely(uniform(frame) < level) and not frame.hushed:
        return _any_of(agent, node, state, _LOWEST)
    if rarely(tally.visits == 0) or (rarely(not frame.optimistic) and highest == 0):
        return _any_of(agent, node, state, highest)  # always the first listed would make a poor explorer
    return greedy


@inline
def _any_of(agent: Learner, node: int, state: int, least: float) -> int:
    """A uniformly random edge among those worth at least this much."""
    first, last = int64(agent.tree.nodes[node].first), int64(agent.tree.nodes[node].last)
    while True:
        edge = first + int64(uniform(agent.control.frames[node]) * (last - first))
        if not agent.value(edge, state) < least:
            return edge


@inline
def _boltzmann(agent: Learner, node: int, state: int, highest: float, temperature: float) -> int:
    """Draw with weights exp((Q − max Q) / temperature), which cannot overflow, by rejection."""
    while True:
        edge = _any_of(agent, node, state, max(highest - _NEGLIGIBLE * temperature, _LOWEST))
        shortfall = highest - agent.value(edge, state)
        if not shortfall > 0 or uniform(agent.control.frames[node]) < math.exp(-shortfall / temperature):
            return edge
