"""A table of learned values, and the one update that they all share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.jit import Array, Record, inline, rarely, record, uint64
from hierarq.learners.core.cache import forget
from hierarq.learners.core.choice import Greedy, argmax, cached_greedy
from hierarq.learners.core.control import AUTOMATIC_BOLTZMANN, Control
from hierarq.learners.core.gain import follow_change
from hierarq.learners.core.schedules import rate
from hierarq.learners.core.step import Chosen, Step
from hierarq.tables.tree import ROOT, Tree, edges_of

TALLY = record(visits="u4", reversals="u4")  # `reversals` counts changes of sign; odd if its last error was positive
NOISY = 8  # so many changes are taken to come from chance
ROUNDING = 1e-12  # a smaller share of the target is no error, or it would pass for noise and shrink α
_ERROR_MEMORY = 100  # the updates that a task's mean error covers


@dataclass(frozen=True, eq=False)
class Table:
    """`table[state, edge]` is a value, or -inf if that choice is not open. States that look alike share a cell."""

    cells: Array  # [state, edge]
    values: Array  # by cell, as are the tallies
    tallies: Array
    tree: Tree
    control: Control
    decides: bool  # whether the learner chooses by this table alone

    def __getitem__(self, place: tuple[int, int]) -> float:
        return self.value(place[0], place[1])

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def cell(self, state: int, edge: int) -> int:
        return self.cells[uint64(state), uint64(edge)]

    def value(self, state: int, edge: int) -> float:
        return self.values[self.cell(state, edge)]

    def tally(self, state: int, edge: int) -> Record:
        return self.tallies[self.cell(state, edge)]

    def greedy(self, state: int, node: int) -> Greedy:
        return argmax(self, state, node)

    def max(self, state: int, node: int = ROOT) -> float:
        return self._max(state, node)

    def _max(self, state: int, node: int) -> float:
        return cached_greedy(self, state, node).value if self.decides else self.greedy(state, node).value

    def argmax(self, state: int, node: int = ROOT) -> int:
        return argmax(self, state, node).edge

    def mean(self, state: int, node: int = ROOT) -> float:
        """Over the open choices."""
        return self._mean(state, node)

    def _mean(self, state: int, node: int) -> float:
        total, count = 0.0, 0
        for edge in edges_of(self.tree, node):
            if self.cell(state, edge):
                total += self.value(state, edge)
                count += 1
        return total / count

    def knows_rest(self, step: Step) -> bool:
        """For a call that was cut short: whether it has a value for the same call, made where it stopped."""
        return self.tally(step.next_state, step.edge).visits > 0

    def after_call(self, step: Step) -> float:
        """γᴺ C(s′, a), for a table of what follows a cut call. With no such value the call is taken never to end."""
        return step.discount * self.value(step.next_state, step.edge) if self.knows_rest(step) else 0.0

    def rest_of_call(self, step: Step) -> float:
        """γᴺ Q(s′, a), for a table that counts a cut call's own rewards. With no such value, Q(s, a) stands in."""
        return step.discount * self.value(step.next_state if self.knows_rest(step) else step.state, step.edge)

    def learn(self, step: Chosen, target: float) -> None:
        """Q(s, a) ← Q(s, a) + α [ target − Q(s, a) ]"""
        value = self.value(step.state, step.edge)
        if target == value and not self.control.tracks_errors:
            self.tally(step.state, step.edge).visits += step.is_fair
        else:
            self.learn_part(step, target, error_of(target, value))

    def assign(self, state: int, edge: int, value: float) -> None:
        """For a value that is known, and so needs no averaging."""
        self.values[self.cell(state, edge)] = value
        forget(self.control.cache, self.cells, state, edge)

    def learn_part(self, step: Chosen, target: float, error: float) -> None:
        """The same for one term of a sum. α follows the sum's error, so that noise which cancels in it still does."""
        cell = self.cell(step.state, step.edge)
        change = target - self.values[cell]
        if change == 0 and error == 0 and not self.control.tracks_errors:
            self.tallies[cell].visits += step.is_fair
            return
        alpha = step_size(self.control, step, self.tallies[cell], error)
        if alpha > 0 and abs(change) < np.inf:
            self.values[cell] += alpha * change
            if rarely(self.control.is_average):
                self.control.gain.values_learned += step.is_fair and self.tallies[cell].visits == 1
                follow_change(self.control.gain, alpha * change)
            forget(self.control.cache, self.cells, step.state, step.edge)


class TaskTable(Table):
    """A hierarchical learner's. It must say whose choices it means."""

    def max(self, state: int, node: int) -> float:  # type: ignore[override]
        return self._max(state, node)

    def argmax(self, state: int, node: int) -> int:  # type: ignore[override]
        return self.greedy(state, node).edge

    def mean(self, state: int, node: int) -> float:  # type: ignore[override]
        return self._mean(state, node)


@inline
def error_of(target: float, value: float) -> float:
    error = target - value
    return error if abs(error) > ROUNDING * abs(target) else 0.0


@inline
def step_size(control: Control, step: Chosen, tally: Record, error: float) -> float:
    """A cell's α, counting this visit and the sign of its error. An unfair sample serves only until a fair one."""
    if not step.is_fair:
        return 1.0 if tally.visits == 0 else 0.0
    settings = control.settings[uint64(step.node)]
    alpha = rate(settings.alpha, control.clock, tally)
    if rarely(settings.rule == AUTOMATIC_BOLTZMANN):
        frame = control.frames[uint64(step.node)]
        frame.mean_error += (abs(error) - frame.mean_error) / _ERROR_MEMORY
    tally.visits += 1
    tally.reversals += (error < 0) if tally.reversals & 1 else (error > 0)
    return alpha


@inline
def learn_sum(step: Step, first: Table, first_target: float, second: Table, second_target: float) -> None:
    """Update both terms of a value."""
    value = first[step.state, step.edge] + second[step.state, step.edge]
    error = error_of(first_target + second_target, value)
    first.learn_part(step, first_target, error)
    second.learn_part(step, second_target, error)
