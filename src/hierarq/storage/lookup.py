"""Reading a saved seed's rows: each choice's parts and visits, and the greedy choice."""

from dataclasses import dataclass

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.run.learned import Appraisal
from hierarq.storage.saved_seed import Rows, SavedSeed
from hierarq.storage.state_table import StateTable


@dataclass(frozen=True)
class Lookup:
    """The saved values in some states."""

    saved: SavedSeed
    table: StateTable
    rows: Array  # of that table
    is_open: Array  # [state, choice]
    mix: Array  # as in a `Tree`
    decided: Array | None = None  # [state, task], if the greedy choices were saved

    def appraise(self, task: int) -> Appraisal:
        choices, (values, initial) = self.saved.choices[task], self._parts(task)
        counts = [self.saved.terms[choice].rows(self.saved.terms[choice].visits) for choice in choices]
        visits = np.stack([self._column(rows, rows.visits) for rows in counts], axis=1)
        is_open = self.is_open[:, choices]
        parts = np.where(is_open[:, :, None], values + initial, np.nan)
        return Appraisal(self._greedy(task, values), parts, visits * is_open)

    def _column(self, rows: Rows, column: Array) -> Array:
        places = self.saved.finder(rows)(self.table.keys(rows.sees)[self.rows])
        return np.where(places == NONE, 0, column[places] if len(column) else 0)

    def _parts(self, task: int) -> tuple[Array, Array]:
        """[state, choice, part], less the initial values, and those by [choice, part]."""
        choices = self.saved.choices[task]
        values, initial = np.zeros((len(self.rows), len(choices), 3)), np.zeros((len(choices), 3))
        for slot, (choice, call) in enumerate(zip(choices, self.saved.tasks[task].choices, strict=True)):
            terms = self.saved.terms[choice]
            for part, term in enumerate(terms.parts):
                if term is None:
                    values[:, slot, part] = self._value(call.child)
                else:
                    rows = terms.rows(term)
                    values[:, slot, part], initial[slot, part] = self._column(rows, rows.values), rows.initial
        return values, initial

    def _greedy(self, task: int, values: Array) -> Array:
        if self.decided is not None:
            return self.decided[:, task]
        choices = self.saved.choices[task]
        ranks = self.mix[:, choices] if self.saved.tasks[task].fixed else values.sum(axis=2)
        ranks = np.where(self.is_open[:, choices], ranks, -np.inf)
        return np.where(ranks.max(axis=1) > -np.inf, choices.start + ranks.argmax(axis=1), NONE)

    def _value(self, task: int) -> Array:
        """That of its greedy choice."""
        (values, initial), total = self._parts(task), self.saved.traits.total
        greedy = self._greedy(task, values)
        slots = np.maximum(greedy - self.saved.choices[task].start, 0)
        return np.where(greedy == NONE, -np.inf, total(values[np.arange(len(slots)), slots]) + total(initial[0]))
