"""The record of what each row and cell stood for, which 0.1 wrote once a seed had finished."""

import json
from collections.abc import Mapping

from hierarq.describe.call_tree import NONE
from hierarq.describe.task import CONTRACTS
from hierarq.jit import Array
from hierarq.storage.saved_seed import SavedChoice, SavedTask
from hierarq.storage.sketch import Index, Sketch
from hierarq.storage.state_table import Sees, StateTable


def read_layout(layout: Mapping[str, Array]) -> tuple[Sketch, list[str]]:
    """And the actions. It says nothing of guards or fixed policies."""
    about = json.loads(layout["about"].tobytes())
    names, nodes = list(about["texts"]), about["nodes"]

    def sees(view: list[str]) -> Sees:
        return tuple(map(names.index, view))

    tasks: list[SavedTask] = []

    def add_task() -> int:
        """The next node, and after it all below it."""
        number, (stack, contract, view, edges) = len(tasks), nodes[len(tasks)]
        tasks.append(SavedTask(stack[-1], CONTRACTS[contract], False, sees(view), sees(view), ()))
        calls = [about["edges"][edge] for edge in edges]
        choices = [SavedChoice(name, NONE if terms == NONE else add_task(), None) for name, terms in calls]
        tasks[number] = tasks[number]._replace(choices=tuple(choices))
        return number

    add_task()
    indexes = {
        name: Index(layout[f"cells_{name}"], [None if view is None else sees(view) for view in views])
        for name, views in about["views"].items()
    }
    states = StateTable(names, list(about["texts"].values()), layout["codes"])
    return Sketch(states, len(about["variables"]), tuple(tasks), indexes), about["actions"]
