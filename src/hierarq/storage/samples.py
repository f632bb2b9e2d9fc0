"""An earlier run's counts, for a model-based learner to start from."""

import ast
import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reward_machines.product import Labelled
from hierarq.describe.text import text_of
from hierarq.describe.variables import Row, State
from hierarq.learners.core.notes import Columns
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.world_steps import STATES, STEPS, with_machine


def samples_for(
    saved: SavedSeed, tasks: list[str], call_tree: CallTree, known: Sequence[State]
) -> tuple[Columns, list[Any]]:
    """The counts of the actions that these tasks take in both runs, and the rows of the states that they number."""
    counts, seen = saved.notes["counts"], saved.notes["seen"]["state"]
    variables, old_variables = call_tree.readers.variables, saved.states.names[: saved.variables]
    states: list[Any] = [None] * len(seen)
    if set(variables) == set(old_variables):
        shown = saved.states.shown(tuple(map(old_variables.index, variables)))
        states = _rows([shown[row] for row in seen], call_tree.readers.rows(known))
    taken = {
        edge.name for edge in call_tree.edges if edge.action != NONE and call_tree.nodes[edge.node].task.name in tasks
    }
    taken &= {choice.name for task in saved.tasks if task.name in tasks for choice in task.choices}
    actions = np.array([call_tree.actions.place(name) if name in taken else NONE for name in saved.actions])
    places = np.full(len(saved.states) + 1, NONE)  # the last is for the episode's end
    places[seen] = np.arange(len(seen))
    samples = {**counts, "state": places[counts["state"]], "next_state": places[counts["next_state"]]}
    samples["action"] = actions[counts["action"]]
    is_known = np.array([state is not None for state in states] + [True])
    kept = (samples["action"] != NONE) & is_known[samples["state"]] & is_known[samples["next_state"]]
    filler = next((state for state in states if state is not None), None)
    return {name: column[kept] for name, column in samples.items()}, [each or filler for each in states if kept.any()]


def has_same_world(saved: SavedSeed, call_tree: CallTree) -> bool:
    """Whether it ran under a reward machine, and kept what the world did, in these variables."""
    return STEPS in saved.notes and tuple(saved.states.names[: saved.variables]) == call_tree.readers.variables


def samples_under(
    labelled: Labelled, saved: SavedSeed, call_tree: CallTree, known: Sequence[State]
) -> tuple[Columns, list[Any]]:
    """The same for a run in the same world, whatever its machine was."""
    places = [call_tree.actions.place(name) for name in saved.actions]
    actions = np.array([NONE if place is None else place for place in places])
    steps = {**saved.notes[STEPS], "action": actions[saved.notes[STEPS]["action"]]}
    worlds = _rows(saved.notes[STATES]["values"].tolist(), call_tree.readers.rows(known))
    return with_machine(steps, worlds, labelled)


def _rows(shown: Sequence[Sequence[str]], known: Sequence[Row]) -> list[Any]:
    """From their values' texts. None where a value is neither a literal nor one that the known states have."""
    values = {text_of(value): value for value in {value for state in known for value in state}}
    for text in {text for texts in shown for text in texts}:
        with contextlib.suppress(ValueError, SyntaxError):
            values[text] = ast.literal_eval(text)
    return [tuple(map(values.get, texts)) if values.keys() >= set(texts) else None for texts in shown]
