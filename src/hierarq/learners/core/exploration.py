"""The policy that a task follows while it learns: ε-greedy, or Boltzmann's distribution."""

import math
from typing import Protocol

from hierarq.jit import Record, inline, int64, out_of_line, rarely, uint64
from hierarq.jit.intrinsics import keep_out_of_line
from hierarq.learners.core.choice import Greedy, Valued
from hierarq.learners.core.control import AUTOMATIC_BOLTZMANN, EPSILON_GREEDY, FIXED_POLICY, NO_EXPLORATION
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
    control, tally = learner.control, learner.tally(state, greedy.edge)
    frame, settings = control.frames[uint64(node)], control.settings[uint64(node)]
    if settings.rule == FIXED_POLICY:
        return greedy.edge
    level, explores = rate(settings.exploration, control.clock, tally), frame.mode != NO_EXPLORATION
    if settings.rule == EPSILON_GREEDY:
        if settings.searches:  # a rate never rises, so most later choices can skip all this
            frame.surely_greedy = 1 - (
                level if is_shared_by_cells(settings.exploration) else settings.exploration.start
            )
        if explores and chance <= level:
            return _any_open(learner, state, node)
    elif explores:
        if settings.rule == AUTOMATIC_BOLTZMANN:
            level *= frame.mean_error / (1 + control.clock.episode / _COOLING_EPISODES)
        return _boltzmann(learner, state, node, level)
    # With no search to lead it, always taking the first of the untried choices would make a poor explorer.
    is_untried = tally.visits == 0 or greedy.value == settings.initial
    return _boltzmann(learner, state, node, 0.0) if is_untried and not settings.searches else greedy.edge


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
