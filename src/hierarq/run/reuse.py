"""Starting tasks from what tasks of the same name learned in another run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.jit import Array
from hierarq.learners.contracts import PLAIN, contract_of
from hierarq.run.legacy import Legacy, names_of, text_of
from hierarq.run.lessons import lessons_from
from hierarq.run.trial import Trial


class Reuse:
    """Gives each new seed the tables of the old seed of that number, or else of one in turn."""

    def __init__(self, legacies: dict[int, Legacy], tasks: list[str]) -> None:
        self.legacies, self.tasks = legacies, tasks
        self._cells: dict[Any, dict[tuple[str, ...], int]] = {}
        self._matches: dict[Any, Any] = {}

    def __reduce__(self) -> Any:
        return Reuse, (self.legacies, self.tasks)  # the caches go by identity, which another process does not share

    def legacy(self, seed: int) -> Legacy:
        return self.legacies.get(seed) or list(self.legacies.values())[seed % len(self.legacies)]

    def begin(self, trial: Trial) -> None:
        legacy, outline, arrays = self.legacy(trial.seed), trial.layout.outline, trial.memory.arrays
        if not trial.layout.indexes:
            arrays["lessons"], arrays["lesson_codes"] = lessons_from(legacy, self.tasks, trial.layout)
            arrays["mind"]["due"] = True
            trial.bind()
            return
        old_tasks = list(dict.fromkeys(stack[-1] for stack, *_ in legacy.about["nodes"]))
        for number, node in enumerate(outline.nodes):
            if node.task.name in self.tasks and arrays["frames"]["optimistic"][number]:
                arrays["hope"][outline.task_names.index(node.task.name)] = legacy.arrays["hope"][
                    old_tasks.index(node.task.name)
                ]
        self.fill(trial, range(len(trial.layout.states)))

    def fill(self, trial: Trial, rows: range) -> None:
        """Copy into the cells of these rows that have not been used yet."""
        legacy, arrays = self.legacy(trial.seed), trial.memory.arrays
        for index, old_node, new, old in self._matched(trial, legacy, rows):
            tables = [index, "inner"] if index == "completion" else [index]
            for table in (table for table in tables if f"{table}_values" in arrays):
                source = table if f"{table}_values" in legacy.arrays else index
                fresh = arrays[f"{table}_tallies"]["visits"][new] == 0
                visits = legacy.arrays[f"{source}_tallies"]["visits"][old]
                copied = fresh & (visits > 0)
                arrays[f"{table}_values"][new[copied]] = legacy.arrays[f"{source}_values"][old[copied]] + _unlearning(
                    legacy, old_node, table
                )
                # As if visited once: step sizes and exploration start again, in case the skill is now wrong.
                arrays[f"{table}_tallies"]["visits"][new[copied]] = 1

    def report(self, trial: Trial) -> list[dict[str, Any]]:
        """For each task: how many of its values, or for `scout` of its old samples, were carried over."""
        legacy, layout, rows = self.legacy(trial.seed), trial.layout, []
        matched = {
            (index, cell)
            for index, _, new, _ in self._matched(trial, legacy, range(len(layout.states)))
            for cell in new.tolist()
        }
        for task in layout.outline.task_names:
            edges = [edge for node in layout.outline.nodes_of(task) for edge in layout.outline.nodes[node].edges]
            tables = {name: each.cell[:, edges] for name, each in layout.indexes.items() if each.keys.where == "choice"}
            own = {(name, cell) for name, cells in tables.items() for cell in np.setdiff1d(cells, [0]).tolist()}
            found = len(own & matched) * (task in self.tasks)
            if not layout.indexes and task in self.tasks:
                actions = [layout.outline.edges[edge].action for edge in edges]
                found = int(np.isin(trial.memory.arrays["lessons"]["action"], actions).sum())
            rows.append(
                {
                    "task": task,
                    "matched": found,
                    "unmatched": max(len(own) - found, 0),
                    "why": self._why(trial, task, found, len(own)),
                }
            )
        gone = dict.fromkeys(
            stack[-1] for stack, *_ in legacy.about["nodes"] if stack[-1] not in layout.outline.task_names
        )
        return rows + [{"task": task, "matched": 0, "unmatched": 0, "why": "only the old run has it"} for task in gone]

    def _why(self, trial: Trial, task: str, found: int, size: int) -> str:
        legacy, outline = self.legacy(trial.seed), trial.layout.outline
        if task not in self.tasks:
            return "not asked for" if legacy.nodes_of(task) else "the old run has no task of this name"
        node, (*_, old_view, old_edges) = outline.nodes_of(task)[0], legacy.about["nodes"][legacy.nodes_of(task)[0]]
        view = names_of(outline.subtree_view(node))
        if not trial.layout.indexes:
            view, old_view = list(outline.readers.variables), legacy.about["variables"]
        if set(view) != set(old_view) and (found < size or not found):
            return f"it sees {view}, and saw {old_view}"
        if not trial.layout.indexes and not found:
            return "it took no actions itself, or their states hold values that are not Python literals"
        old_children = [legacy.about["edges"][edge][0] for edge in old_edges]
        new_children = [call.name for call in outline.nodes[node].task.calls if call.name not in old_children]
        return f"new children {new_children}" if new_children else "values that it had not seen" * (found < size)

    def _matched(self, trial: Trial, legacy: Legacy, rows: range) -> list[tuple[str, int, Array, Array]]:
        key = id(legacy.layout), id(trial.layout)
        if len(rows) < 2 or key not in self._matches:  # one row at a time is a live environment's
            found = list(self._match(trial, legacy, rows))
            return found if len(rows) < 2 else self._matches.setdefault(key, found)
        return self._matches[key]

    def _match(self, trial: Trial, legacy: Legacy, rows: range) -> Iterator[tuple[str, int, Array, Array]]:
        """For each table and edge: the old node, and the new and old cells that show the same values."""
        layout, about = trial.layout, legacy.about
        for old_node, edge, old_edge in self._edge_pairs(trial, legacy):
            for index, old_views in about["views"].items():
                key = layout.indexes[index].keys.per_edge[edge]
                if not key or old_views[old_edge] is None or set(names_of(key.view)) != set(old_views[old_edge]):
                    continue
                if (id(legacy.layout), index, old_edge) not in self._cells:
                    cells, firsts = np.unique(legacy.layout[f"cells_{index}"][:, old_edge], return_index=True)
                    shown = legacy.shown(names_of(key.view))
                    self._cells[id(legacy.layout), index, old_edge] = {
                        shown[row]: cell for cell, row in zip(cells, firsts, strict=True) if cell
                    }
                known = self._cells[id(legacy.layout), index, old_edge]
                new, firsts = np.unique(layout.indexes[index].cell[rows.start : rows.stop, edge], return_index=True)
                states = [layout.states[rows.start + row] for row in firsts]
                columns = [map(text_of, reader(states)) for reader in key.view]
                old = np.array(
                    [known.get(each, 0) for each in (zip(*columns, strict=True) if columns else [()] * len(new))], int
                )
                yield index, old_node, new[(new > 0) & (old > 0)], old[(new > 0) & (old > 0)]

    def _edge_pairs(self, trial: Trial, legacy: Legacy) -> Iterator[tuple[int, int, int]]:
        """Each new edge with the old one of the same task and child; if it can, under the same callers and contract."""
        outline, about = trial.layout.outline, legacy.about
        for number, node in enumerate(outline.nodes):
            if node.task.name not in self.tasks:
                continue
            contract, stack = contract_of(node.task), outline.stack(number)
            kin = [
                old for old in legacy.nodes_of(node.task.name) if contract != PLAIN or about["nodes"][old][1] == PLAIN
            ]
            for old_node in sorted(
                kin, key=lambda old: (about["nodes"][old][1] != contract, about["nodes"][old][0] != stack)
            ):
                for edge in node.edges:
                    child = outline.edges[edge].child
                    label = [
                        outline.edges[edge].name,
                        NONE if child == NONE else contract_of(outline.nodes[child].task),
                    ]
                    for old_edge in [each for each in about["nodes"][old_node][3] if about["edges"][each] == label][:1]:
                        yield old_node, edge, old_edge


def _unlearning(legacy: Legacy, node: int, table: str) -> float:
    """An EHQ child that had a choice of exits is made hopeful of each again, so that it looks for the new prices."""
    if table != "qc" or "deals" not in legacy.arrays or not legacy.arrays["deals"]["had_choice"][node]:
        return 0.0
    return -float(legacy.arrays["deals"]["lowest"][node])
