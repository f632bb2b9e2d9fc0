"""Pairing a learner's tasks, choices and cells with a saved seed's, by their names and the values that they see."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.task import CONTRACTS, PLAIN
from hierarq.jit import Array
from hierarq.storage.saved_seed import Rows, SavedSeed, SavedTask, call_paths, choice_labels, choice_ranges
from hierarq.storage.sketch import Sketch


class Pair(NamedTuple):
    task: int
    old_task: int
    choice: int
    old_choice: int


class Match(NamedTuple):
    table: str
    pair: Pair
    old: Rows
    cells: Array  # all those of the choice
    keys: Array  # of what each of them sees
    rows: Array  # of `old`, or NONE


def choice_pairs(tasks: tuple[SavedTask, ...], saved: SavedSeed, names: Collection[str]) -> list[Pair]:
    """Each choice of the named tasks with each like it; first under the same contract and callers."""
    pairs, paths, choices = [], call_paths(tasks), choice_ranges(tasks)
    for number, task in enumerate(tasks):
        kin = saved.tasks_named(task.name) if task.name in names else []
        if task.contract == CONTRACTS[PLAIN]:  # subsidies would lead it astray
            kin = [old for old in kin if saved.tasks[old].contract == task.contract]
        kin.sort(key=lambda old: (saved.tasks[old].contract != task.contract, saved.stacks[old] != paths[number]))
        for old in kin:
            old_choices = dict(zip(choice_labels(saved.tasks, old), saved.choices[old], strict=True))
            for label, choice in zip(choice_labels(tasks, number), choices[number], strict=True):
                if label in old_choices:
                    pairs.append(Pair(number, old, choice, old_choices[label]))
    return pairs


def matches(
    sketch: Sketch, tables: dict[str, str], saved: SavedSeed, pairs: list[Pair], is_same_run: bool = False
) -> Iterator[Match]:
    """`tables` gives each table's index. One that the saved seed lacks starts from the table of its index's name.

    is_same_run: if so, another release may have indexed a table by more or less, and what both see is matched.
    """
    for pair in pairs:
        old_tables = saved.terms[pair.old_choice].tables
        for table, index in tables.items():
            old, sees = old_tables.get(table) or old_tables.get(index), sketch.indexes[index].sees[pair.choice]
            if not old or sees is None:
                continue
            old_names = saved.states.names_of(old.sees)
            if is_same_run:
                sees = tuple(feature for feature in sees if sketch.states.names[feature] in old_names)
                old = _narrowed(old, saved, sketch.states.names_of(sees))
            if sorted(sketch.states.names_of(sees)) == sorted(saved.states.names_of(old.sees)):
                cells, states = sketch.indexes[index].distinct(pair.choice)
                keys = sketch.states.keys(sees)[states]
                yield Match(table, pair, old, cells, keys, saved.finder(old)(keys))


def _narrowed(old: Rows, saved: SavedSeed, names: list[str]) -> Rows:
    """By these features alone. Of the rows that then look alike, the most visited comes first, and so is found."""
    sees = tuple(feature for feature in old.sees if saved.states.names[feature] in names)
    if sees == old.sees:
        return old
    order = np.argsort(-old.visits.astype(int), kind="stable")
    return Rows(sees, old.initial, old.states[order], old.values[order], old.visits[order], old.reversals[order])


def found(match: Match) -> tuple[Array, Array]:
    """The cells that have a saved row, and those rows."""
    return match.cells[match.rows != NONE], match.rows[match.rows != NONE]
