"""MBIE-EB (Strehl and Littman, 2008): plan in a learned model, with a bonus for what has seldom been tried.

    Q̃(s, a) = Σ P̂(s′ | s, a) [ r̂ + γ max Q̃(s′, ·) ] + β / √n(s, a),    or Vmax if that is less or n is 0

It acts on Q̃. Its greedy policy is that of Q, which has no bonus and takes only actions that have been tried.
"""

import math
import sys

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.errors import SettingError, is_number
from hierarq.jit import Array, Record, int64, record
from hierarq.learners.core.counts import meet
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import by_stack_and_state
from hierarq.learners.core.notes import Notes
from hierarq.learners.core.step import Step
from hierarq.learners.core.sweeping import FEW_BACKUPS, STATE_VALUE, SweepingLearner
from hierarq.tables.tree import ROOT

BONUS = record(beta="f8", is_given="?")
_UNTRIED = -sys.float_info.max  # open, but the last choice
_BACKUPS_ON_FIRST_TRY = 500  # later tries change the bonus less, and get fewer


class Mbie(SweepingLearner):
    """beta: the bonus of an action that has been tried once. Without it, the mean size of the rewards so far."""

    beta: float | None = None

    summary = "Flat MBIE-EB, which plans in a model that it learns, with a bonus for what it has seldom tried"

    q = table(by_stack_and_state, takes_initial=False)
    optimistic_q = table(by_stack_and_state, takes_initial=False)

    def update(self, step: Step) -> None:
        tries = self.add_to_model(step)
        if not self.bonus.is_given:
            self.bonus.beta += (abs(step.reward) - self.bonus.beta) / (self.control.clock.step + 1)
        self.back_up(meet(self.counts, step.state))
        self.sweep_back(FEW_BACKUPS + _BACKUPS_ON_FIRST_TRY / tries**2)

    def back_up(self, seen: int) -> None:
        state, vmax = int64(self.counts.seen[seen].row), self.sweep.vmax
        best, optimistic_best = _UNTRIED, _UNTRIED
        for edge in self.edges(ROOT):
            cell, pair = self.q.cell(state, edge), self.pair(seen, edge)
            if pair.tries:
                bonus = self.bonus.beta / math.sqrt(pair.tries)
                self.optimistic_q.values[cell] = min(self.expected_return(pair, self.optimistic_v, vmax) + bonus, vmax)
                self.q.values[cell] = self.expected_return(pair, self.v, 0.0)
                best = max(best, self.q.values[cell])
            optimistic_best = max(optimistic_best, self.optimistic_value(state, edge))
        self.set_value(self.optimistic_v, seen, optimistic_best, vmax)
        self.set_value(self.v, seen, best if best > _UNTRIED else 0.0, 0.0)

    def is_untried(self, state: int, edge: int) -> bool:
        return self.q.cell(state, edge) != 0 and self.tally(state, edge).visits == 0

    def optimistic_value(self, state: int, edge: int) -> float:
        return self.sweep.vmax if self.is_untried(state, edge) else self.optimistic_q[state, edge]

    def choose(self, state: int, node: int) -> int:
        """A tie goes to the action that has been tried least, and then to chance."""
        chosen, highest, fewest = self.greedy(state, node).edge, -np.inf, 0.0
        for edge in self.edges(node):
            value = self.optimistic_value(state, edge)
            if value >= highest:
                tries = self.tally(state, edge).visits + self.random()
                if value > highest or tries < fewest:
                    chosen, highest, fewest = edge, value, tries
        return chosen

    def value(self, state: int, edge: int) -> float:
        return _UNTRIED if self.is_untried(state, edge) else self.q[state, edge]

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        return -np.inf if self.is_untried(state, edge) else self.q[state, edge], 0.0, 0.0

    @compiled_field
    def v(self) -> Array:
        return self.memory.array("v", len(self.counts.seen), STATE_VALUE)

    @compiled_field
    def optimistic_v(self) -> Array:
        return self.memory.array("optimistic_v", len(self.counts.seen), STATE_VALUE)

    @compiled_field
    def bonus(self) -> Record:
        return self.memory.record("bonus", BONUS, beta=self.beta or 0.0, is_given=self.beta is not None)

    def check(self, call_tree: CallTree) -> None:
        if self.beta is not None and not (is_number(self.beta) and self.beta >= 0):
            raise SettingError(f"beta must be a number from 0 up, or None, not {self.beta!r}.")
        super().check(call_tree)

    def notes(self) -> Notes:
        return {**super().notes(), "bonus": {"beta": np.array([self.bonus["beta"]])}}

    def take_up(self, notes: Notes) -> None:
        super().take_up(notes)
        self.bonus["beta"], cells = notes["bonus"]["beta"][0], self.q.cells[notes["seen"]["state"]]
        is_tried = self.q.tallies["visits"][cells] > 0
        values = np.where(is_tried, self.q.values[cells], -np.inf)
        self.restore_values("v", np.where(is_tried.any(axis=1, keepdims=True), values, 0.0))
        is_untried = ~is_tried & (cells > 0)
        self.restore_values("optimistic_v", np.where(is_untried, self.sweep["vmax"], self.optimistic_q.values[cells]))
