"""Turning arrays that are indexed by cell into rows that are indexed by what a task sees."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.run.learned import Appraisal
from hierarq.storage.saved_seed import Decisions, Rows, SavedTask, Term, Terms, choice_ranges
from hierarq.storage.state_table import Sees, StateTable


class Index:
    def __init__(self, cell: Array, sees: Sequence[Sees | None]) -> None:
        self.cell, self.sees = cell, sees  # [state, choice], with 0 for no cell; and by choice
        self._distinct: dict[int, tuple[Array, Array]] = {}

    def distinct(self, choice: int) -> tuple[Array, Array]:
        """The choice's cells, and a state for each."""
        if choice not in self._distinct:
            cells, states = np.unique(self.cell[:, choice], return_index=True)
            self._distinct[choice] = cells[cells > 0], states[cells > 0]
        return self._distinct[choice]


class Stored(NamedTuple):
    """A learner's table."""

    index_name: str
    values: Array  # by cell, as are the next two
    visits: Array
    reversals: Array
    initial: Array  # by task: what an untried choice is worth
    untried: Array | None = None  # by task: what `values` holds for one, if not 0

    def less_initial(self, cells: Array, task: int) -> Array:
        return self.values[cells] - (0.0 if self.untried is None else self.untried[task])


class Sketch:
    """What a learner's arrays stand for. On a table, all seeds share one."""

    def __init__(self, states: StateTable, variables: int, tasks: tuple[SavedTask, ...], indexes: Mapping[str, Index]):
        self.states, self.everything, self.tasks, self.indexes = states, tuple(range(variables)), tasks, indexes
        self.choices = choice_ranges(tasks)

    def tables(self, stored: Mapping[str, Stored]) -> list[dict[str, Rows]]:
        """By choice."""
        return [
            {
                name: self._rows(table, task, choice)
                for name, table in stored.items()
                if self._sees(table.index_name, choice) is not None
            }
            for task, choices in enumerate(self.choices)
            for choice in choices
        ]

    def terms(
        self, stored: Mapping[str, Stored], part_tables: Sequence[str], appraise: Callable[[int], Appraisal]
    ) -> tuple[list[Terms], Decisions]:
        """A part that is simply a table is named. Any other is written out, so that no learner is needed to read it."""
        tables, terms, size = self.tables(stored), [], len(self.states)
        decisions = Decisions(
            np.empty((size, len(self.tasks)), np.int32),
            np.empty((size, len(self.tasks)), bool),
            np.empty((size, len(tables)), bool),
        )
        for task, choices in enumerate(self.choices):
            found = appraise(task)
            has_ground = found.visits > 0 if stored else np.isfinite(found.parts[:, :, 0])
            decisions.greedy[:, task], decisions.informed[:, task] = found.greedy, has_ground.any(axis=1)
            decisions.is_open[:, choices] = is_open = ~np.isnan(found.parts[:, :, 0])
            for slot, choice in enumerate(choices):
                states = np.flatnonzero(is_open[:, slot])
                shown = _Shown(task, choice, states, found.parts[states, slot], found.visits[states, slot])
                parts = [self._part(stored, part_tables, shown, part) for part in range(shown.parts.shape[1])]
                terms.append(Terms(tables[choice], parts, self._visits(stored, part_tables, shown)))
        return terms, decisions

    def _sees(self, index: str, choice: int) -> Sees | None:
        return self.indexes[index].sees[choice] if index in self.indexes else None

    def _rows(self, table: Stored, task: int, choice: int) -> Rows:
        cells, states = self.indexes[table.index_name].distinct(choice)
        values = table.less_initial(cells, task)
        used = (values != 0) | (table.visits[cells] > 0)
        columns = values[used], table.visits[cells[used]], table.reversals[cells[used]]
        return Rows(self._sees(table.index_name, choice) or (), float(table.initial[task]), states[used], *columns)

    def _cells(self, table: Stored, shown: "_Shown") -> Array:
        return self.indexes[table.index_name].cell[shown.states, shown.choice]

    def _part(self, stored: Mapping[str, Stored], part_tables: Sequence[str], shown: "_Shown", part: int) -> Term:
        name, values = part_tables[part] if part < len(part_tables) else "", shown.parts[:, part]
        sees = self._sees(name, shown.choice)
        child = self.tasks[shown.task].choices[shown.choice - self.choices[shown.task].start].child
        lacks_table = sees is None and name in self.indexes and len(part_tables) > 1
        if lacks_table and child != NONE and not self.tasks[child].fixed:
            return None  # such a call is worth what its child's greedy choice is
        table = stored.get(name) if sees is not None else None
        is_exact = table and (table.untried is None or table.untried[shown.task] == 0)  # else its rows are rounded
        if (
            table
            and is_exact
            and np.array_equal(values, table.values[self._cells(table, shown)] + table.initial[shown.task])
        ):
            return name
        return self._written_out(shown, sees, values, np.zeros(len(values), int))

    def _visits(self, stored: Mapping[str, Stored], part_tables: Sequence[str], shown: "_Shown") -> str | Rows:
        for name in reversed(part_tables):
            has_table = name in stored and self._sees(name, shown.choice) is not None
            if has_table and np.array_equal(shown.visits, stored[name].visits[self._cells(stored[name], shown)]):
                return name
        return self._written_out(
            shown, self._sees(part_tables[-1], shown.choice), np.zeros(len(shown.states)), shown.visits
        )

    def _written_out(self, shown: "_Shown", hint: Sees | None, values: Array, visits: Array) -> Rows:
        """Under the hinted features, or the task's, if they are enough to tell these numbers apart."""
        sees = self.tasks[shown.task].sees if hint is None else hint
        firsts = np.zeros(0, int)
        if values.any() or visits.any():
            firsts, inverse = self._distinct(sees, shown.states)
            if not (
                np.array_equal(values, values[firsts][inverse]) and np.array_equal(visits, visits[firsts][inverse])
            ):
                sees, firsts = self.everything, self._distinct(self.everything, shown.states)[0]
        used = firsts[(values[firsts] != 0) | (visits[firsts] > 0)]
        return Rows(sees, 0.0, shown.states[used], values[used], visits[used], np.zeros(len(used), int))

    def _distinct(self, sees: Sees, states: Array) -> tuple[Array, Array]:
        return np.unique(self.states.keys(sees)[states], return_index=True, return_inverse=True)[1:]


class _Shown(NamedTuple):
    """What a learner says of one choice, in the states where it is open."""

    task: int
    choice: int
    states: Array
    parts: Array
    visits: Array


def undecided(sketch: Sketch, stored: Mapping[str, Stored]) -> tuple[list[Terms], Decisions]:
    """Only the tables, with nothing said about any state."""
    nothing = Rows((), 0.0, *np.zeros((4, 0), int))
    terms = [Terms(tables, [], nothing) for tables in sketch.tables(stored)]
    greedy = np.full((0, len(sketch.tasks)), NONE)
    return terms, Decisions(greedy, greedy > 0, np.zeros((0, len(terms)), bool))
