"""Flat R-max (Brafman and Tennenholtz, 2002): plan in a learned model, where what is not yet known is worth the most.

    Q(s, a) = Vmax, until (s, a) has been tried `known` times; then Σ P̂(s′ | s, a) [ r̂ + γ max Q(s′, ·) ]

The model goes on improving after that.
"""

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.errors import whole_number
from hierarq.jit import Array, int64
from hierarq.learners.core.counts import meet
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import by_stack_and_state
from hierarq.learners.core.notes import Notes
from hierarq.learners.core.step import Step
from hierarq.learners.core.sweeping import FEW_BACKUPS, MANY_BACKUPS, STATE_VALUE, SweepingLearner
from hierarq.tables.tree import ROOT


class Rmax(SweepingLearner):
    """known: the tries after which an action counts as known in a state. 1 is enough where nothing is random."""

    known: int = 10

    summary = "Flat R-max, which plans in a model that it learns"

    q = table(by_stack_and_state, takes_initial=False)

    def value(self, state: int, edge: int) -> float:
        is_unknown = self.q.cell(state, edge) and self.tally(state, edge).visits < self.known
        return self.sweep.vmax if is_unknown else self.q[state, edge]

    def update(self, step: Step) -> None:
        tries = self.add_to_model(step)
        if tries >= self.known:
            self.back_up(meet(self.counts, step.state))
        self.sweep_back(MANY_BACKUPS if tries == self.known else FEW_BACKUPS + self.known / tries)

    def back_up(self, seen: int) -> None:
        state, vmax = int64(self.counts.seen[seen].row), self.sweep.vmax
        for edge in self.edges(ROOT):
            cell, pair = self.q.cell(state, edge), self.pair(seen, edge)
            if cell and pair.tries >= self.known:
                self.q.values[cell] = self.expected_return(pair, self.v, vmax)
        self.set_value(self.v, seen, self.greedy(state, ROOT).value, vmax)

    @compiled_field
    def v(self) -> Array:
        return self.memory.array("v", len(self.counts.seen), STATE_VALUE)

    def check(self, call_tree: CallTree) -> None:
        whole_number("known", self.known)
        super().check(call_tree)

    def take_up(self, notes: Notes) -> None:
        super().take_up(notes)
        cells = self.q.cells[notes["seen"]["state"]]
        is_unknown = (cells > 0) & (self.q.tallies["visits"][cells] < self.known)
        self.restore_values("v", np.where(is_unknown, self.sweep["vmax"], self.q.values[cells]))
