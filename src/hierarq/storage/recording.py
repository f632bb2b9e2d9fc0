"""What a trial has learned so far, as a saved seed."""

import functools
import weakref

import numpy as np

from hierarq.learners.core.counts import counts_of
from hierarq.learners.core.notes import Notes
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.storage.fingerprint import answers_on
from hierarq.storage.saved_seed import SavedSeed, SavedTask
from hierarq.storage.saved_tasks import places_in, saved_tasks
from hierarq.storage.sketch import Index, Sketch, Stored, undecided
from hierarq.storage.state_table import StateTable
from hierarq.storage.unlisted import ExampleIndex, answers_on_examples, table_of_examples
from hierarq.storage.world_steps import world_notes
from hierarq.tables.unlisted.layout import UnlistedLayout

_shared_sketches: weakref.WeakKeyDictionary[Setup, Sketch] = weakref.WeakKeyDictionary()
_call_trees: weakref.WeakKeyDictionary[Setup, tuple[SavedTask, ...]] = weakref.WeakKeyDictionary()


def sketch_of(trial: Trial, rows: range | None = None) -> Sketch:
    """Of all the trial's states, or of some of a live environment's."""
    setup = trial.setup
    if setup in _shared_sketches:
        return _shared_sketches[setup]
    layout, features = trial.layout, setup.call_tree.features()
    places, rows = places_in(features), range(len(layout.states)) if rows is None else rows
    own = {name: index for name, index in layout.indexes.items() if index.keys.where == "choice"}
    sees = {name: [key and places(key.view) for key in index.keys.per_edge] for name, index in own.items()}
    indexes: dict[str, Index]
    if isinstance(layout, UnlistedLayout):
        indexes = {name: ExampleIndex(layout.indexes[name], sees[name], rows) for name in own}
        states = table_of_examples(layout, features, rows)
    else:
        indexes = {name: Index(index.cell[rows.start : rows.stop], sees[name]) for name, index in own.items()}
        states = StateTable.of(features, layout.states[rows.start : rows.stop])
    if setup not in _call_trees:
        _call_trees[setup] = saved_tasks(setup.call_tree, setup.guarded, trial.view)
    sketch = Sketch(states, len(setup.call_tree.readers.variables), _call_trees[setup], indexes)
    return _shared_sketches.setdefault(setup, sketch) if setup.exact else sketch


def record(trial: Trial) -> SavedSeed:
    setup = trial.setup
    if trial.finished:
        trial = trial.fork()  # live, only a copy brings its policy up to date
    sketch, call_tree, observations = sketch_of(trial), trial.call_tree, trial.observations()
    if setup.is_unlisted:
        terms, decisions = undecided(sketch, _stored(trial))
        answers = answers_on_examples(setup, observations)
    else:
        appraise = functools.partial(trial.appraise, states=np.arange(len(trial.states)))
        terms, decisions = sketch.terms(_stored(trial), trial.learner.part_tables, appraise)
        answers = {} if setup.exact or setup.has_programs else answers_on(setup.given, trial.states)
    counts = {"step": np.array([trial.steps]), "episode": np.array([trial.clock["episode"]])}
    returns = {name: np.array([trial.world[name]]) for name in ("returns", "returns_per_step")}
    curve = trial.curve[: trial.marks["checkpoints"]]
    return SavedSeed(
        seed=trial.seed,
        finished=trial.finished,
        traits=trial.traits,
        variables=len(call_tree.readers.variables),
        actions=list(call_tree.actions.names),
        states=sketch.states,
        tasks=sketch.tasks,
        terms=terms,
        decisions=decisions,
        progress={**counts, **returns},
        curve={name: curve[name] for name in curve.dtype.names or ()},
        notes=trial.notes() | _world_notes(setup, trial),
        observations=observations,
        answers=answers,
    )


def _world_notes(setup: Setup, trial: Trial) -> Notes:
    if not setup.labelled or trial.learner.reuses != "samples":
        return {}
    states = [*trial.states, *(setup.model.endings if setup.exact else ())]
    return world_notes(counts_of(trial.memory), trial.call_tree, states, setup.labelled)


def _stored(trial: Trial) -> dict[str, Stored]:
    learner, stored = trial.learner, {}
    for name, table in learner.tables.items():
        counts = table.tallies["visits"], table.tallies["reversals"]
        start = learner.initial_values(name)
        stored[name] = Stored(learner.index_names[name], table.values, *counts, start + learner.offsets(name), start)
    return stored
