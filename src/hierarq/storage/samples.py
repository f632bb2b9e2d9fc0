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
from hierarq.jit import Array
from hierarq.learners.core.notes import Columns
from hierarq.learners.core.pooling import pooled
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.world_steps import STATES, STEPS, with_machine

_UNREADABLE = -2  # in place of a state


def samples_for(
    saved: SavedSeed, tasks: list[str], call_tree: CallTree, known: Sequence[State]
) -> tuple[Columns, list[Any]]:
    """The counts of the world's actions that these tasks took, and the rows of the world's states that they number."""
    counts, numbers = saved.notes["counts"], dict[Row, int]()
    seen, places = saved.notes["seen"]["state"], np.full(len(saved.states) + 1, _UNREADABLE)
    places[seen] = [
        _UNREADABLE if row is None else numbers.setdefault(row, len(numbers))
        for row in _worlds(saved, seen, call_tree, known)
    ]
    places[NONE] = NONE  # the episode's end

    taken = {choice.name for task in saved.tasks if task.name in tasks for choice in task.choices}
    was_taken = np.array([name in taken for name in saved.actions])[counts["action"]]
    samples = {**counts, "state": places[counts["state"]], "next_state": places[counts["next_state"]]}
    samples["action"] = _places_of_actions(saved, call_tree)[counts.get("world_action", counts["action"])]
    is_readable = (samples["state"] != _UNREADABLE) & (samples["next_state"] != _UNREADABLE)
    kept = was_taken & is_readable & (samples["action"] != NONE)
    gamma = float(saved.notes["discount"]["gamma"][0])
    return pooled({name: column[kept] for name, column in samples.items()}, gamma), list(numbers) if kept.any() else []


def old_world_variables(saved: SavedSeed) -> list[str]:
    memories = saved.notes["programs"]["memories"][0] if "programs" in saved.notes else 0
    return list(saved.states.names[: saved.variables - memories])


def _worlds(saved: SavedSeed, rows: Array, call_tree: CallTree, known: Sequence[State]) -> list[Row | None]:
    variables, old_variables = call_tree.readers.variables.world, old_world_variables(saved)
    if set(variables) != set(old_variables):
        return [None] * len(rows)
    shown = saved.states.shown(tuple(map(old_variables.index, variables)))
    return rows_from_texts([shown[row] for row in rows], call_tree.readers.rows(known))


def _places_of_actions(saved: SavedSeed, call_tree: CallTree) -> Array:
    """By old action, and then for NONE: its place now, or NONE."""
    places = [call_tree.actions.place(name) for name in saved.actions]
    return np.array([NONE if place is None else place for place in [*places, None]])


def has_same_world(saved: SavedSeed, call_tree: CallTree) -> bool:
    """Whether it ran under a reward machine, and kept what the world did, in these variables."""
    return STEPS in saved.notes and tuple(saved.states.names[: saved.variables]) == call_tree.readers.variables


def samples_under(
    labelled: Labelled, saved: SavedSeed, call_tree: CallTree, known: Sequence[State]
) -> tuple[Columns, list[Any]]:
    """The same for a run in the same world, whatever its machine was."""
    steps = {**saved.notes[STEPS], "action": _places_of_actions(saved, call_tree)[saved.notes[STEPS]["action"]]}
    worlds = rows_from_texts(saved.notes[STATES]["values"].tolist(), call_tree.readers.rows(known))
    return with_machine(steps, worlds, labelled)


def rows_from_texts(shown: Sequence[Sequence[str]], known: Sequence[Row]) -> list[Any]:
    """From their values' texts. None where a value is neither a literal nor one that the known states have."""
    values = {text_of(value): value for value in {value for state in known for value in state}}
    for text in {text for texts in shown for text in texts}:
        with contextlib.suppress(ValueError, SyntaxError):
            values[text] = ast.literal_eval(text)
    return [tuple(map(values.get, texts)) if values.keys() >= set(texts) else None for texts in shown]
