"""What a run has learned, in a form that another problem can use: by names and values, never by state number."""

import ast
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.describe.reading import View
from hierarq.jit import Array
from hierarq.learners.contracts import contract_of
from hierarq.run.agent import Agent
from hierarq.run.trial import Trial
from hierarq.tables.layout import Layout


def text_of(value: Any) -> str:
    """A value as text that is the same in every process."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, frozenset):
        return f"frozenset({sorted(map(text_of, value))})"
    return f"({''.join(text_of(each) + ', ' for each in value)})" if isinstance(value, tuple) else repr(value)


def names_of(view: View) -> list[str]:
    return [reader.name for reader in view]


def layout_record(layout: Layout) -> dict[str, Array]:
    """What each row and cell of a layout stands for."""
    outline, rows = layout.outline, len(layout.states)
    keys = {name: index.keys.per_edge for name, index in layout.indexes.items() if index.keys.where == "choice"}
    views = [outline.readers.everything, *(key.view for each in keys.values() for key in each if key)]
    views += [outline.subtree_view(node) for node in range(len(outline.nodes))]
    texts, codes = {}, []
    for reader in {reader.name: reader for view in views for reader in view}.values():
        numbers: dict[Any, int] = {}
        codes.append([numbers.setdefault(value, len(numbers)) for value in reader(layout.states)])
        texts[reader.name] = list(map(text_of, numbers))
    about = {
        "variables": outline.readers.variables,
        "actions": outline.actions,
        "texts": texts,
        "nodes": [
            (outline.stack(n), contract_of(node.task), names_of(outline.subtree_view(n)), list(node.edges))
            for n, node in enumerate(outline.nodes)
        ],
        "edges": [
            (edge.name, NONE if edge.child == NONE else contract_of(outline.nodes[edge.child].task))
            for edge in outline.edges
        ],
        "views": {name: [key and names_of(key.view) for key in each] for name, each in keys.items()},
    }
    cells = {f"cells_{name}": layout.indexes[name].cell[:rows] for name in keys}
    return {"about": np.frombuffer(json.dumps(about).encode(), np.uint8), "codes": np.array(codes, np.int32), **cells}


def choice_record(trial: Trial) -> Array:
    """[state, node]: the greedy edge, where the task has some ground for it; else NONE."""
    agent, rows = Agent(trial), np.arange(len(trial.layout.states))
    choices = np.full((len(rows), len(agent.outline.nodes)), NONE, np.int32)
    for node in range(choices.shape[1]):
        found = agent.appraise(node, rows)
        is_known = found.visits.any(axis=1) if trial.layout.indexes else np.isfinite(found.parts[:, :, 0]).any(axis=1)
        choices[is_known, node] = found.greedy[is_known]
    return choices


class Legacy:
    """One seed's arrays, with the record of their layout."""

    def __init__(self, layout: Mapping[str, Array], arrays: Mapping[str, Array]) -> None:
        self.layout, self.arrays = layout, arrays

    @cached_property
    def about(self) -> dict[str, Any]:
        return json.loads(self.layout["about"].tobytes())

    def nodes_of(self, task: str) -> list[int]:
        return [number for number, (stack, *_) in enumerate(self.about["nodes"]) if stack[-1] == task]

    def shown(self, names: list[str]) -> list[tuple[str, ...]]:
        """For each row, the texts of these features' values."""
        texts, codes = self.about["texts"], self.layout["codes"]
        columns = [np.array(texts[name], object)[codes[list(texts).index(name)]] for name in names]
        return list(zip(*columns, strict=True)) if names else [()] * codes.shape[1]

    def states(self, known: Iterable[Any]) -> list[tuple[Any, ...] | None]:
        """Each row's variables, or None where a value is neither a literal nor one of those known."""
        values = {text_of(value): value for value in known}
        for text in (text for name in self.about["variables"] for text in self.about["texts"][name]):
            try:
                values[text] = ast.literal_eval(text)
            except (ValueError, SyntaxError):
                continue
        rows = self.shown(self.about["variables"])
        return [tuple(values[text] for text in row) if all(text in values for text in row) else None for row in rows]
