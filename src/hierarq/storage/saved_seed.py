"""What one seed has learned, by meaning. Its numbers of states, tasks and choices refer only to its own lists."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.learners.core.notes import Columns, Notes
from hierarq.run.learned import Traits
from hierarq.storage.state_table import Finder, Sees, StateTable


class SavedChoice(NamedTuple):
    name: str
    child: int  # a task, or NONE for an action
    guard: tuple[str, int] | None  # the user's call whose `when` it has: its name, and which of that name


class SavedTask(NamedTuple):
    """A task under one call stack. Parents come first."""

    name: str
    contract: str
    fixed: bool  # whether it has a fixed policy
    sees: Sees  # all that its own values are indexed by
    depends_on: Sees  # the same for everything below it too
    choices: tuple[SavedChoice, ...]


@dataclass(frozen=True, eq=False)
class Rows:
    """One table of one choice. A row that is not listed is worth `initial`, and has had no visits."""

    sees: Sees
    initial: float
    states: Array  # for each row, a state that shows its values of `sees`
    values: Array  # less `initial`, so that no small difference is rounded away
    visits: Array
    reversals: Array  # of the sign of its error


Term = str | Rows | None  # the name of a table; rows worked out from the tables; or the child's own value


class Terms(NamedTuple):
    """How one choice is valued."""

    tables: dict[str, Rows]
    parts: list[Term]
    visits: str | Rows

    def rows(self, term: str | Rows) -> Rows:
        return self.tables[term] if isinstance(term, str) else term


class Decisions(NamedTuple):
    """For each state. Empty where only the learner can tell."""

    greedy: Array  # [state, task]: a choice, or NONE
    informed: Array  # [state, task]: whether the task has any ground for it
    is_open: Array  # [state, choice]


@dataclass(eq=False)
class SavedSeed:
    seed: int
    finished: bool
    traits: Traits
    variables: int  # how many of the features are
    actions: list[str]
    states: StateTable
    tasks: tuple[SavedTask, ...]
    terms: list[Terms]  # for each choice of each task in turn
    decisions: Decisions
    progress: Columns  # one row
    curve: Columns
    notes: Notes
    observations: dict[str, Array] = field(default_factory=dict)  # on a live environment, for each state
    answers: dict[str, str] = field(default_factory=dict)  # there: digests of what the user's functions gave

    @cached_property
    def choices(self) -> list[range]:
        """By task."""
        return choice_ranges(self.tasks)

    @cached_property
    def stacks(self) -> list[tuple[tuple[str, str, int], ...]]:
        return call_paths(self.tasks)

    @property
    def is_decided(self) -> bool:
        """Whether its greedy choices were saved."""
        return len(self.decisions.greedy) == len(self.states)

    def tasks_named(self, name: str) -> list[int]:
        return [number for number, task in enumerate(self.tasks) if task.name == name]

    def finder(self, rows: Rows) -> Finder:
        """For the keys of what these rows see."""
        if rows not in self._finders:
            self._finders[rows] = Finder(self.states.keys(rows.sees)[rows.states])
        return self._finders[rows]

    @cached_property
    def _finders(self) -> dict[Rows, Finder]:
        return {}


def choice_ranges(tasks: tuple[SavedTask, ...]) -> list[range]:
    ends = np.cumsum([len(task.choices) for task in tasks]).tolist()
    return [range(end - len(task.choices), end) for task, end in zip(tasks, ends, strict=True)]


def choice_labels(tasks: tuple[SavedTask, ...], task: int) -> list[tuple[str, str, int]]:
    """Each choice's name, its contract, and which of the choices with those it is."""
    kinds = [(each.name, "" if each.child == NONE else tasks[each.child].contract) for each in tasks[task].choices]
    return [(*kind, kinds[:place].count(kind)) for place, kind in enumerate(kinds)]


def call_paths(tasks: tuple[SavedTask, ...]) -> list[tuple[tuple[str, str, int], ...]]:
    """For each task, the labels of the calls that lead to it."""
    paths: list[tuple[tuple[str, str, int], ...]] = [()] * len(tasks)
    for number, task in enumerate(tasks):
        for choice, label in zip(task.choices, choice_labels(tasks, number), strict=True):
            if choice.child != NONE:
                paths[choice.child] = (*paths[number], label)
    return paths
