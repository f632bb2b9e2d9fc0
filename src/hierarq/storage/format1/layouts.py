"""What each row and cell of a run of 0.1 stood for, worked out again from its problem."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.reading import View
from hierarq.describe.variables import State
from hierarq.jit import Array
from hierarq.run.observations import listed
from hierarq.run.subject import Subject
from hierarq.storage.format1 import numbering
from hierarq.storage.format1.learners import arranged, keys_of
from hierarq.storage.saved_tasks import places_in, saved_tasks
from hierarq.storage.sketch import Index, Sketch
from hierarq.storage.state_table import StateTable

Views = Mapping[str, list[View | None]]  # by index and edge


class Layout(NamedTuple):
    call_tree: CallTree
    states: list[State]
    tree: numbering.Hierarchy
    cells: dict[str, Array]
    sketch: Sketch


def checksum_of(*parts: Any) -> str:
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            summary.update(part.tobytes())
        else:
            summary.update(json.dumps(part, default=np.generic.item, sort_keys=True).encode())
    return summary.hexdigest()


class Layouts:
    """In each method, `recorded` is what the run itself says of the cells of a user's own learner."""

    def __init__(self, learner: str, settings: dict[str, Any], subject: Subject, recorded: Sketch | None) -> None:
        self.learner, self.subject = learner, subject
        self.call_tree = subject.call_tree_for(arranged(learner, settings, subject.guarded))
        self._keys = keys_of(learner, settings, self.call_tree)
        self.shared: Layout | None = None  # on a table
        parts = self._table_parts(recorded) if subject.exact else _environment_parts(subject.live.env)
        self.fingerprint = checksum_of(*_call_tree_parts(self.call_tree), subject.problem.gamma, *parts)

    def of_observations(self, observations: Mapping[str, Array], recorded: Sketch | None) -> Layout:
        live, rows = self.subject.live, list(listed(self.subject.live, observations))
        states = [live.state(key) for key, _ in rows]
        available = np.array([live.available(mask) for _, mask in rows], bool).reshape(len(rows), len(live.actions))
        tree = numbering.hierarchy(self.call_tree, states, available)
        return self._layout(states, tree, tree.allowed, recorded)

    def _table_parts(self, recorded: Sketch | None) -> list[Array]:
        found, call_tree = numbering.search(self.subject.problem), self.call_tree
        available = (np.diff(found.first[:-1]) > 0).reshape(len(found.states), -1)
        tree = numbering.hierarchy(call_tree, found.states, available)
        running = numbering.running(call_tree, found, tree)[:, [edge.node for edge in call_tree.edges]]
        self.shared = self._layout(found.states, tree, tree.allowed & running, recorded)
        pseudo_rewards = numbering.pseudo_rewards(call_tree, [*found.states, *found.endings])
        outcomes = found.reward, found.target, found.terminated
        return [found.first, found.probability, *tree, pseudo_rewards, *outcomes, *self.shared.cells.values()]

    def _layout(self, states: list[State], tree: numbering.Hierarchy, usable: Array, recorded: Sketch | None) -> Layout:
        call_tree, features = self.call_tree, self.call_tree.features()
        cells, views = _as_recorded(recorded, features) if recorded else self._cells(states, tree, usable)
        places = places_in(features)
        sees = {name: [None if view is None else places(view) for view in views[name]] for name in views}
        indexes = {name: Index(cells[name], sees[name]) for name in sees}
        tasks = saved_tasks(call_tree, self.subject.guarded, lambda node: self._view(views, node))
        sketch = Sketch(StateTable.of(features, states), len(call_tree.readers.variables), tasks, indexes)
        return Layout(call_tree, states, tree, cells, sketch)

    def _cells(self, states: list[State], tree: numbering.Hierarchy, usable: Array) -> tuple[dict[str, Array], Views]:
        exits = tree.ends[:, [edge.child for edge in self.call_tree.edges]]
        not_tables = {"exits": exits, "books": np.ones_like(usable)}  # EHQ's, and where each had cells
        cells = {name: numbering.cells(keys, states, not_tables.get(name, usable)) for name, keys in self._keys.items()}
        tables = [name for name in self._keys if name not in not_tables]
        return cells, {name: [key[1] if key else None for key in self._keys[name]] for name in tables}

    def _view(self, views: Views, node: int) -> View:
        """What the node's table showed."""
        if self.learner == "maxq":
            return self.call_tree.subtree_view(node)
        if self.learner == "scout":
            return self.call_tree.readers.everything
        edges = self.call_tree.nodes[node].edges
        return self.call_tree.readers.union(*(each[edge] or () for each in views.values() for edge in edges))


def _as_recorded(recorded: Sketch, features: View) -> tuple[dict[str, Array], Views]:
    by_name = {reader.name: reader for reader in features}

    def view(sees: Any) -> View | None:
        return sees and tuple(by_name[name] for name in recorded.states.names_of(sees))

    indexes = recorded.indexes
    return {name: indexes[name].cell for name in indexes}, {
        name: list(map(view, indexes[name].sees)) for name in indexes
    }


def _call_tree_parts(call_tree: CallTree) -> list[Any]:
    return [
        call_tree.readers.variables,
        call_tree.actions,
        [(edge.node, edge.name) for edge in call_tree.edges],
        [(node.task.bonus, list(node.task.routing.items())) for node in call_tree.nodes],
        [[reader.name for reader in edge.completion_view] for edge in call_tree.edges],
    ]


def _environment_parts(env: Any) -> list[Any]:
    options = env.spec.kwargs if getattr(env, "spec", None) else {}
    texts = {key: repr(value) for key, value in options.items() if key != "render_mode"}
    stable = sorted((key, text) for key, text in texts.items() if " at 0x" not in text)
    return [repr(env.observation_space), repr(env.action_space), str(env).partition(" at 0x")[0], stable]
