"""Freezing a task: guards that leave it only the choice that it made before. Its values are still learned."""

import functools
from typing import Any

from hierarq.describe.call_tree import CallTree
from hierarq.describe.reading import Reader, reading
from hierarq.describe.task import Call, Market, Task, fields_of
from hierarq.describe.text import text_of
from hierarq.errors import SettingError

Frozen = dict[str, dict[str, Any]]  # by task: the names of what it "sees", and its "choices" by their values


def freeze(call_tree: CallTree, frozen: Frozen, may_grow: bool = False) -> Task:
    """The same hierarchy, with these tasks held to their choices wherever they had one.

    may_grow: whether parts of its programs have yet to be met, so that a task may come to see more.
    """

    @functools.cache
    def rebuilt(name: str) -> Task:
        number = call_tree.nodes_of(name)[0]
        task, calls = call_tree.nodes[number].task, []
        for call, edge in zip(task.calls, call_tree.nodes[number].edges, strict=True):
            is_held = name in frozen and not task.policy  # a fixed policy has no choice to be held to
            when = _guard(call_tree, number, edge, frozen[name], may_grow) if is_held else call.when
            calls.append(
                Call(rebuilt(call.name) if isinstance(call.child, Task) else call.child, when, call.sees, call.shares)
            )
        if isinstance(task, Market):
            return Market(name, [rebuilt(each.name) for each in task.subtasks], task.rule)
        return Task(**{**fields_of(task), "children": calls})

    return rebuilt(call_tree.root.name)


def _guard(call_tree: CallTree, node: int, edge: int, frozen: dict[str, Any], may_grow: bool) -> Any:
    view, name = call_tree.subtree_view(node), call_tree.edges[edge].name
    names, saw = [reader.name for reader in view], set(frozen["sees"])
    if set(names) != saw and not (may_grow and saw.issuperset(names)):
        task = call_tree.nodes[node].task.name
        raise SettingError(f"task {task!r} cannot be frozen: it sees {names}, and saw {frozen['sees']}.")
    lacking = [reader for reader in call_tree.readers.everything if reader.name in saw.difference(names)]
    readers: list[Reader] = sorted([*view, *lacking], key=lambda reader: frozen["sees"].index(reader.name))
    unmet = [place for place, name in enumerate(frozen["sees"]) if all(reader.name != name for reader in readers)]
    when, variables = call_tree.edges[edge].when, call_tree.readers.variables
    reads = [each for each in variables if any(each in reader.reads for reader in [*readers, *filter(None, [when])])]
    children = {call_tree.edges[each].name for each in call_tree.nodes[node].edges}

    def guard(*values: Any) -> bool:
        rows = [tuple(dict(zip(reads, values, strict=True)).get(variable) for variable in variables)]
        texts = [text_of(reader.of_rows(rows)[0]) for reader in readers]
        for place in unmet:  # they belong to a program that is not running
            texts.insert(place, text_of(None))
        chosen = frozen["choices"].get(repr(tuple(texts)))
        return (chosen == name or chosen not in children) and (when is None or when.of_rows(rows)[0])

    return reading(reads, guard)
