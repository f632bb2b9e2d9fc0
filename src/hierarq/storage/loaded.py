"""A saved seed on its problem. It shows its values and acts with no learner, from the saved rows alone."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View
from hierarq.describe.variables import State
from hierarq.errors import SavedRunError
from hierarq.jit import Array
from hierarq.learners.core.notes import Columns
from hierarq.run.learned import CURVE_POINT, Appraisal, Learned
from hierarq.run.observations import Observations, empty_layout, listed
from hierarq.run.subject import Subject
from hierarq.run.trial import Trial
from hierarq.storage.lookup import Lookup
from hierarq.storage.recording import record
from hierarq.storage.saved_seed import Rows, SavedSeed, SavedTask
from hierarq.storage.saved_tasks import rebuilt
from hierarq.storage.state_table import Finder, StateTable
from hierarq.storage.unlisted import is_unlisted
from hierarq.tables.tree import Tree, build_tree

Revive = Callable[[SavedSeed], Trial | None]  # the learner, holding these tables, if it can still be had


class Loader:
    """Sets saved seeds on a problem, sharing between them what it can."""

    def __init__(self, subject: Subject, revive: Revive) -> None:
        self.subject, self.revive = subject, revive
        self._call_trees: dict[tuple[SavedTask, ...], CallTree] = {}
        self._trees: dict[tuple[SavedTask, ...], Tree] = {}

    def __call__(self, saved: SavedSeed) -> Learned:
        # A task graph that may yet grow, or states that have no saved choices, need the learner itself.
        if self.subject.controller or is_unlisted(saved.observations):
            if not (trial := self.revive(saved)):
                raise SavedRunError("this run's agents need its learner, as it was, and the same hierarchy.")
            return trial
        return (_OnTable if self.subject.exact else _OnEnvironment)(saved, self)

    def call_tree(self, tasks: tuple[SavedTask, ...]) -> CallTree:
        if tasks not in self._call_trees:
            self._call_trees[tasks] = self.subject.call_tree_for(rebuilt(tasks, self.subject.guarded))
        return self._call_trees[tasks]

    def tree(self, loaded: "Loaded") -> Tree:
        model, tasks = self.subject.model, loaded.saved.tasks
        if tasks not in self._trees:
            self._trees[tasks] = build_tree(loaded.call_tree, model.states, model.available, model.endings)
        return self._trees[tasks]

    @cached_property
    def keys(self) -> Array:
        """Of the domain's states."""
        everything = self.subject.given.readers.everything
        return StateTable.of(everything, self.subject.model.states).keys(tuple(range(len(everything))))


class Loaded(Learned):
    def __init__(self, saved: SavedSeed, loader: Loader) -> None:
        self.saved, self._loader, self.seed, self.traits = saved, loader, saved.seed, saved.traits
        self.call_tree = loader.call_tree(saved.tasks)
        self.curve = np.zeros(len(saved.curve["step"]), CURVE_POINT)
        for name in CURVE_POINT.names or ():
            self.curve[name] = saved.curve[name]

    def _saved_rows(self, states: Array) -> Array:
        """Each state's place in the saved seed. One that it never met comes after all of those."""
        return states

    def decided(self) -> SavedSeed:
        """The saved seed, with the choices of its learner written in if only that could tell them."""
        revived = None if self.saved.is_decided else self._loader.revive(self.saved)
        return record(revived) if revived else self.saved

    def view(self, node: int) -> View:
        return tuple(self._features[feature] for feature in self.saved.tasks[node].sees)

    def note(self, name: str) -> Columns | None:
        return self.saved.notes.get(name)

    def greedy(self, node: int, state: int) -> int:
        row = self._saved_rows(np.array([state]))[0]
        decided = self.saved.decisions.greedy
        return int(decided[row, node] if row < len(decided) else self.appraise(node, np.array([state])).greedy[0])

    def alike(self, edge: int, part: int, state: int, others: Array) -> Array:
        terms = self.saved.terms[edge]
        sees = terms.rows(terms.parts[part] or terms.visits).sees
        keys = StateTable.of(self._features, [self.states[each] for each in (state, *others)]).keys(sees)
        return keys[1:] == keys[0]

    def appraise(self, node: int, states: Array) -> Appraisal:
        rows, count = self._saved_rows(states), len(self.saved.choices[node])
        found = Appraisal(np.empty(len(rows), int), np.empty((len(rows), count, 3)), np.empty((len(rows), count), int))
        is_decided = rows < len(self.saved.decisions.greedy)
        for some, appraise in ((is_decided, self._appraise_met), (~is_decided, self._appraise_new)):
            if some.any():
                for whole, part in zip(found, appraise(node, states[some]), strict=True):
                    whole[some] = part
        return found

    def _appraise_met(self, node: int, states: Array) -> Appraisal:
        rows, decisions = self._saved_rows(states), self.saved.decisions
        is_open, greedy = decisions.is_open[rows], decisions.greedy[rows]
        return Lookup(self.saved, self.saved.states, rows, is_open, self.tree.mix[states], greedy).appraise(node)

    def _appraise_new(self, node: int, states: Array) -> Appraisal:
        if self._learner:
            return self._learner.appraise(node, states)
        if not self.saved.is_decided:
            raise SavedRunError("this run's agents need its learner; register it as it was, with hq.register_learner.")
        table = StateTable.of(self._features, [self.states[state] for state in states])
        allowed, mix = self.tree.allowed[states], self.tree.mix[states]
        return Lookup(self.saved, table, np.arange(len(states)), allowed, mix).appraise(node)

    @cached_property
    def _learner(self) -> Trial | None:
        """Wanted where values are worked out from the tables, as a plan is, and were saved only for the states met."""
        parts = (part for terms in self.saved.terms for part in terms.parts)
        if self.saved.is_decided and not any(isinstance(part, Rows) and len(part.states) for part in parts):
            return None
        return self._loader.revive(self.saved)

    @cached_property
    def _features(self) -> View:
        """The user's reader for each saved feature. Those that share a name are told apart by their values."""
        table, readers = self.saved.states, self._loader.subject.guarded.features()
        states = np.flatnonzero(self._saved_rows(np.arange(len(self.states))) < len(table))
        features = []
        for feature, name in enumerate(table.names):
            named = [reader for reader in readers if reader.name == name]
            if len(named) > 1:
                wanted, met = table.keys((feature,))[self._saved_rows(states)], [self.states[each] for each in states]
                named.sort(key=lambda reader: not np.array_equal(StateTable.of((reader,), met).keys((0,)), wanted))
            features.append(named[0])
        return tuple(features)


class _OnTable(Loaded):
    @property
    def tree(self) -> Tree:
        return self._tree

    @property
    def states(self) -> list[State]:
        return self._loader.subject.model.states

    def number(self, state: State, mask: bytes | None = None) -> int:
        return self._loader.subject.model.number(state)

    def note(self, name: str) -> Columns | None:
        if (columns := super().note(name)) is None:
            return None
        numbers = np.append(np.argsort(self._rows), NONE)
        return {key: numbers[column] if key.endswith("state") else column for key, column in columns.items()}

    def fork(self) -> Learned:
        return self

    def _saved_rows(self, states: Array) -> Array:
        return self._rows[states]

    @cached_property
    def _tree(self) -> Tree:
        return self._loader.tree(self)

    @cached_property
    def _rows(self) -> Array:
        return Finder(self.saved.states.keys(tuple(range(self.saved.variables))))(self._loader.keys)


class _OnEnvironment(Loaded):
    def __init__(self, saved: SavedSeed, loader: Loader) -> None:
        super().__init__(saved, loader)
        self._layout, self._seen = empty_layout(self.call_tree, {}), Observations(loader.subject.live)
        for key, mask in listed(loader.subject.live, saved.observations):
            self._seen.add(self._layout, key, mask)

    @property
    def tree(self) -> Tree:
        return self._layout.tree

    @property
    def states(self) -> list[State]:
        return self._layout.states

    def number(self, state: State, mask: bytes | None = None) -> int:
        key, mask = self._seen.read(state, mask)
        if (key, mask) not in self._seen.rows:
            learner = self._learner  # made before the new row, so that the two number it alike
            self._seen.add(self._layout, key, mask)
            if learner:
                learner.number(state, mask)
        return self._seen.rows[key, mask]

    def fork(self) -> Learned:
        twin = copy.copy(self)
        twin._layout, twin._seen = self._layout.copy(), self._seen.copy()
        if learner := vars(self).get("_learner"):
            twin._learner = learner.fork()
        return twin
