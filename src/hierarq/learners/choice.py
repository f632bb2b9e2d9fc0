"""Choosing among a node's edges: greedily, ε-greedily, or by Boltzmann's distribution."""

import math

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.jit import inline, int64
from hierarq.learners.protocol import Learner
from hierarq.learners.schedules import rate
from hierarq.lowering import rarely
from hierarq.tables.streams import uniform

_LOWEST = np.finfo(np.float64).min  # only a closed choice is worth less
_COOLING_EPISODES = 2000
_NEGLIGIBLE = 40.0  # exp(-40) is below the smallest random number


@inline
def best(agent: Learner, node: int, state: int) -> tuple[int, float]:
    """The open edge of highest value, and that value. A tie goes to the one listed first."""
    chosen, highest = int64(NONE), -np.inf
    for edge in range(agent.tree.nodes[node].first, agent.tree.nodes[node].last):
        value = agent.value(edge, state)
        if value > highest:
            chosen, highest = int64(edge), value
    return chosen, highest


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
