"""The policy that a task follows while it learns: ε-greedy, or Boltzmann's distribution."""

import math
from typing import Protocol

from hierarq.jit import Record, inline, int64, out_of_line, rarely, uint64
from hierarq.jit.intrinsics import keep_out_of_line
from hierarq.learners.core.choice import Greedy, Valued
from hierarq.learners.core.control import AUTOMATIC_BOLTZMANN, BOLTZMANN, EPSILON_GREEDY, NO_EXPLORATION
from hierarq.learners.core.schedules import is_shared_by_cells, rate
from hierarq.tables.streams import quick_uniform

_COOLING_EPISODES = 2000  # in which an automatic temperature halves


class Chooser(Valued, Protocol):
    def tally(self, state: int, edge: int) -> Record: ...


@inline
def explore(learner: Chooser, state: int, node: int, greedy: Greedy) -> int:
    """An edge drawn from the node's policy, given the greedy one."""
    control = learner.control
    chance, frame = quick_uniform(control.clock), control.frames[uint64(node)]
    if not rarely(chance >= frame.surely_greedy):
        return greedy.edge
    edge = _draw(learner, state, node, greedy, 1 - chance)
    if edge != greedy.edge:
        frame.greedy_from = control.clock.step + 1
    return edge


@inline
def _draw(learner: Chooser, state: int, node: int, greedy: Greedy, chance: float) -> int:
    control = learner.control
    frame, settings, tally = (
        control.frames[uint64(node)],
        control.settings[uint64(node)],
        learner.tally(state, greedy.edge),
    )
    level = rate(settings.exploration, control.clock, tally)
    if settings.rule == EPSILON_GREEDY:
        if settings.searches:  # a rate never rises, so most later choices can skip all this
            frame.surely_greedy = 1 - (
                level if is_shared_by_cells(settings.exploration) else settings.exploration.start
            )
        if chance <= level and frame.mode != NO_EXPLORATION:
            return _any_open(learner, state, node)
        # With no search to lead it, always taking the first of the untried choices would make a poor explorer.
        if settings.searches or (tally.visits > 0 and greedy.value != settings.initial):
            return greedy.edge
        level = 0.0
    elif settings.rule == AUTOMATIC_BOLTZMANN:
        level *= frame.mean_error / (1 + control.clock.episode / _COOLING_EPISODES)
    elif settings.rule != BOLTZMANN:
        return greedy.edge
    return _boltzmann(learner, state, node, 0.0 if frame.mode == NO_EXPLORATION else level)


@inline
def _any_open(learner: Chooser, state: int, node: int) -> int:
    task = learner.tree.nodes[uint64(node)]
    first, count = int64(task.first), int64(task.last) - int64(task.first)
    while True:
        edge = first + int64(quick_uniform(learner.control.clock) * count)
        if learner.tree.allowed[uint64(state), uint64(edge)]:
            return edge


@out_of_line
def _boltzmann(learner: Chooser, state: int, node: int, temperature: float) -> int:
    """Draw with weights exp((Q − max Q) / temperature), which cannot overflow, by rejection. At 0 it breaks ties."""
    keep_out_of_line()
    highest = learner.greedy(state, node).value
    while True:
        edge = _any_open(learner, state, node)
        shortfall = highest - learner.value(state, edge)
        if not shortfall > 0 or quick_uniform(learner.control.clock) < math.exp(-shortfall / temperature):
            return edge
