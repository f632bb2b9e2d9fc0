"""Choosing among a node's edges: greedily, ε-greedily, or by Boltzmann's distribution."""

import math

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.jit import Record, inline
from hierarq.learners.protocol import Learner
from hierarq.learners.schedules import rate
from hierarq.tables.streams import uniform


@inline
def best(agent: Learner, node: int, state: int) -> tuple[int, float]:
    """The open edge of highest value, and that value. A tie goes to the one listed first."""
    chosen, highest = np.int64(NONE), -np.inf
    for edge in range(agent.tree.nodes[node].first, agent.tree.nodes[node].last):
        value = agent.value(edge, state)
        if value > highest:
            chosen, highest = np.int64(edge), value
    return chosen, highest


@inline
def explore(agent: Learner, node: int, state: int, greedy: int, highest: float) -> int:
    """The edge to take while learning, given the greedy one."""
    frame, rule, clock = agent.control.frames[node], agent.control.exploration[node], agent.control.clock[0]
    chance = uniform(frame)
    if chance >= rule.start and highest != 0 and not frame.boltzmann:
        return greedy
    level = rate(rule, clock, agent.tally(greedy, state))
    if frame.boltzmann:
        temperature = level
    elif chance < level:
        temperature = np.inf
    elif highest == 0:
        temperature = 0.0  # among untried choices, the first listed would make a poor explorer
    else:
        return greedy
    return _sample(agent, node, state, highest, temperature, frame)


@inline
def _sample(agent: Learner, node: int, state: int, highest: float, temperature: float, frame: Record) -> int:
    """Draw with weights exp((Q − max Q) / temperature), which cannot overflow."""
    chosen, total, chance = np.int64(NONE), 0.0, uniform(frame)
    for edge in range(agent.tree.nodes[node].first, agent.tree.nodes[node].last):
        shortfall = highest - agent.value(edge, state)
        if shortfall == 0 or (temperature == np.inf and shortfall < np.inf):
            weight = 1.0
        elif shortfall < 40 * temperature:
            weight = math.exp(-shortfall / temperature)
        else:
            continue
        # One pass and one random number: what is left of `chance` after each test is uniform again.
        total += weight
        share = weight / total
        if chance < share or chosen == NONE:
            chosen, chance = np.int64(edge), chance / share
        else:
            chance = (chance - share) / (1 - share)
    return chosen
