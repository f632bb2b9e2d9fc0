"""Going on from what a saved seed had learned, where no checkpoint of this code can be used."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.learners.core.notes import renumbered
from hierarq.run.plan import Plan
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.storage.matching import choice_pairs, found, matches
from hierarq.storage.recording import sketch_of
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.state_table import Finder


def trial_from(saved: SavedSeed, setup: Setup, plan: Plan) -> Trial:
    trial = setup.trial(plan, saved.seed)
    trial.meet(saved.observations)
    sketch, learner, names = sketch_of(trial), trial.learner, trial.call_tree.task_names
    pairs = list({pair.choice: pair for pair in reversed(choice_pairs(sketch.tasks, saved, names))}.values())
    for match in matches(sketch, learner.index_names, saved, pairs, is_same_run=True):
        table, (cells, rows) = learner.tables[match.table], found(match)
        untried = match.cells[table.tallies["visits"][match.cells] == 0]  # another choice may have filled a shared cell
        table.values[untried] = match.old.initial
        table.values[cells] = match.old.initial + match.old.values[rows]
        table.tallies["visits"][cells] = match.old.visits[rows]
        table.tallies["reversals"][cells] = match.old.reversals[rows]

    numbers = {"task": np.full(len(saved.tasks), NONE), "choice": np.full(len(saved.terms), NONE)}
    for pair in pairs:
        numbers["task"][pair.old_task], numbers["choice"][pair.old_choice] = pair.task, pair.choice
    numbers["action"] = np.array([trial.call_tree.actions.place(name) for name in saved.actions])
    numbers["state"] = np.arange(len(saved.states))  # a live environment's have just been met in the same order
    if setup.exact:
        numbers["state"] = Finder(sketch.states.keys(sketch.everything))(saved.states.keys(sketch.everything))
    notes = {name: renumbered(columns, numbers) for name, columns in saved.notes.items()}
    trial.go_on_from(saved.progress, saved.curve, notes)
    return trial
