"""Starting tasks from what tasks of the same name learned in another run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.errors import ProblemError, SettingError
from hierarq.learners.core.notes import Columns
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.storage.fingerprint import digest
from hierarq.storage.matching import Match, Pair, choice_pairs, found, matches
from hierarq.storage.recording import sketch_of
from hierarq.storage.samples import has_same_world, old_world_variables, samples_for, samples_under
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.state_table import Finder
from hierarq.storage.unlisted import examples_from
from hierarq.tables.unlisted.layout import UnlistedLayout


class Reuse:
    """Gives each new seed the tables of the old seed of that number, or else of one in turn."""

    def __init__(self, old: dict[int, SavedSeed], tasks: list[str], setup: Setup) -> None:
        self.old, self.tasks, self.setup = old, tasks, setup
        self._pairs: dict[tuple[int, CallTree], list[Pair]] = {}

    @property
    def digest(self) -> str:
        """An old seed is known by what it had earned in training."""
        progress = [{name: each.tolist() for name, each in saved.progress.items()} for saved in self.old.values()]
        return digest(self.tasks, list(self.old), progress)

    def begin(self, trial: Trial) -> None:
        if isinstance(trial.layout, UnlistedLayout):
            with contextlib.suppress(ProblemError):  # the programs may have changed
                trial.meet(examples_from(self._source(trial), trial.layout))
        if trial.learner.reuses == "samples":
            if self.setup.controller and "origins" in (observations := self._source(trial).observations):
                with contextlib.suppress(ProblemError):  # so that the task graph has what the old run found
                    trial.meet(observations)
            trial.learner.take_samples(*self._samples(trial))
            trial.bind()
        else:
            self.fill(trial, range(len(trial.layout.states)))

    def fill(self, trial: Trial, rows: range) -> None:
        """Copy into the cells of these rows that have not been used yet."""
        for match in self._matches(trial, rows) if trial.learner.tables else ():
            table, (cells, old_rows) = trial.learner.tables[match.table], found(match)
            copied = (table.tallies["visits"][cells] == 0) & (match.old.visits[old_rows] > 0)
            table.values[cells[copied]] = match.old.initial + match.old.values[old_rows[copied]]
            # As if visited once: step sizes and exploration start again, in case the skill is now wrong.
            table.tallies["visits"][cells[copied]] = 1

    def report(self, trial: Trial) -> list[dict[str, Any]]:
        """For each task: how many of its values, or of its old samples, were carried over."""
        saved, call_tree, rows = self._source(trial), trial.call_tree, []
        counts = self._sample_counts if trial.learner.reuses == "samples" else self._cell_counts
        for task, (matched, size) in zip(call_tree.task_names, counts(trial), strict=True):
            why = self._why(trial, task, matched, size)
            rows.append({"task": task, "matched": matched, "unmatched": max(size - matched, 0), "why": why})
        gone = dict.fromkeys(task.name for task in saved.tasks if task.name not in call_tree.task_names)
        return rows + [{"task": task, "matched": 0, "unmatched": 0, "why": "only the old run has it"} for task in gone]

    def _source(self, trial: Trial) -> SavedSeed:
        return self.old.get(trial.seed) or list(self.old.values())[trial.seed % len(self.old)]

    def _shares_world(self, trial: Trial) -> bool:
        return bool(self.setup.labelled) and has_same_world(self._source(trial), trial.call_tree)

    def _samples(self, trial: Trial) -> tuple[Columns, list[Any]]:
        if "counts" not in self._source(trial).notes:
            raise SettingError("reuse: the old run had too many states to count, so it has no samples to hand on.")
        if self.setup.labelled and self._shares_world(trial):
            return samples_under(self.setup.labelled, self._source(trial), trial.call_tree, trial.states)
        return samples_for(self._source(trial), self.tasks, trial.call_tree, trial.states)

    def _matches(self, trial: Trial, rows: range) -> Iterator[Match]:
        saved, sketch = self._source(trial), sketch_of(trial, rows)
        if (key := (saved.seed, trial.call_tree)) not in self._pairs:
            self._pairs[key] = choice_pairs(sketch.tasks, saved, self.tasks)
        return matches(sketch, trial.learner.index_names, saved, self._pairs[key])

    def _edges(self, trial: Trial, task: str) -> list[int]:
        return [edge for node in trial.call_tree.nodes_of(task) for edge in trial.call_tree.nodes[node].edges]

    def _cell_counts(self, trial: Trial) -> Iterator[tuple[int, int]]:
        saved, tables, matched = self._source(trial), trial.learner.index_names, set()
        for match in self._matches(trial, range(len(trial.layout.states))):
            was_open = np.flatnonzero(saved.decisions.is_open[:, match.pair.old_choice])
            had_cell = (Finder(saved.states.keys(match.old.sees)[was_open])(match.keys) != NONE) | (match.rows != NONE)
            matched |= {(tables[match.table], cell) for cell in match.cells[had_cell].tolist()}
        for task in trial.call_tree.task_names:
            cells = {tables[name]: trial.learner.cells_of(name, self._edges(trial, task)) for name in tables}
            own = {(index, cell) for index in cells for cell in cells[index].tolist()}
            yield len(own & matched) * (task in self.tasks), len(own)

    def _sample_counts(self, trial: Trial) -> Iterator[tuple[int, int]]:
        samples, _ = self._samples(trial)
        for task in trial.call_tree.task_names:
            actions = [trial.call_tree.edges[edge].action for edge in self._edges(trial, task)]
            if trial.layout.controller:
                own = [action for action in actions if action != NONE]
                actions = np.unique(trial.layout.world_actions[: len(trial.states), own]).tolist()
            yield int(np.isin(samples["action"], actions).sum()) * (task in self.tasks or self._shares_world(trial)), 0

    def _why(self, trial: Trial, task: str, matched: int, size: int) -> str:
        saved, call_tree, by_samples = self._source(trial), trial.call_tree, trial.learner.reuses == "samples"
        if self._shares_world(trial):
            return ""
        if task not in self.tasks:
            return "not asked for" if saved.tasks_named(task) else "the old run has no task of this name"
        node, old = call_tree.nodes_of(task)[0], saved.tasks[saved.tasks_named(task)[0]]
        if by_samples:
            view, old_view = list(call_tree.readers.variables.world), old_world_variables(saved)
        else:
            view = [reader.name for reader in call_tree.subtree_view(node)]
            old_view = saved.states.names_of(old.depends_on)
        if set(view) != set(old_view) and (matched < size or not matched):
            return f"it sees {view}, and saw {old_view}"
        if by_samples and not matched:
            return "it took no actions itself, or their states hold values that are not Python literals"
        old_children = [choice.name for choice in old.choices]
        children = [call_tree.edges[edge].name for edge in call_tree.nodes[node].edges]
        new_children = [name for name in children if name not in old_children]
        return f"new children {new_children}" if new_children else "values that it had not seen" * (matched < size)
