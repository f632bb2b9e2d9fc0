"""What tells a problem from any other, as digests under labels that a message can quote.

None depends on the order in which states, actions, outcomes or children are listed.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.objective import Objective
from hierarq.describe.reading import Reader
from hierarq.describe.task import Market
from hierarq.describe.variables import Row, State
from hierarq.jit import Array
from hierarq.storage.state_table import StateTable, coded, hashes
from hierarq.tables.model import Model

Digests = dict[str, str]


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def shape_of(call_tree: CallTree, goal: Objective) -> Digests:
    """All but what the states and the user's functions say."""
    found = {
        "the discount": digest(goal.gamma),
        **({"the horizon": digest(goal.horizon)} if goal.horizon else {}),
        **({"the objective": digest(goal.name)} if goal.is_average else {}),
        "the variables": digest(call_tree.readers.variables),
        "the actions": digest(sorted(call_tree.actions.names)),
        "the tasks": digest(call_tree.root.name, sorted(call_tree.task_names)),
    }
    for name in call_tree.task_names:
        node = call_tree.nodes[call_tree.nodes_of(name)[0]]
        task, edges = node.task, [call_tree.edges[edge] for edge in node.edges]
        views = [[_names(view) for view in (edge.completion_view, edge.reward_view)] for edge in edges]
        calls = [(call.name, edge.action < 0, call.shares or "") for call, edge in zip(task.calls, edges, strict=True)]
        routing = sorted((float(reward), float(becomes)) for reward, becomes in task.routing.items())
        found[f"the children of task {name!r}"] = digest(sorted(calls), isinstance(task, Market) and task.rule)
        found[f"the `sees` of task {name!r}"] = digest(_names(node.view), sorted(zip(calls, views, strict=True)))
        found[f"the bonus or routing of task {name!r}"] = digest(float(task.bonus), routing)
    return found


def table_digest(model: Model, call_tree: CallTree) -> Digests:
    keys = _state_keys(call_tree, [*model.states, *model.endings])
    transitions, actions = model.transitions, hashes(model.actions.names)
    rows = np.repeat(np.arange(len(transitions.first) - 1), np.diff(transitions.first))
    outcomes, chances = transitions.outcomes, transitions.probability.astype(np.float32)  # so rounding has no say
    results = _combined(
        keys[outcomes["next"]],
        outcomes["terminated"],
        (outcomes["reward"] + 0.0).view(np.uint64),
        chances.view(np.uint32),
    )
    steps, (states, columns) = transitions.first[-2], np.divmod(rows[: transitions.first[-2]], len(actions))
    by_step = _combined(keys[states], actions[columns], results[:steps])
    found = {"the starts": _total(results[steps:]), "the transitions or rewards": _total(by_step)}
    if len(transitions.duration):
        found["the durations"] = _total(_combined(by_step, (transitions.duration[:steps] + 0.0).view(np.uint64)))
    return found


def answers_on(call_tree: CallTree, states: Sequence[State], endings: Sequence[State] = ()) -> Digests:
    """What each of the user's functions gives in these states."""
    keys, found = _state_keys(call_tree, [*states, *endings]), {}
    totals: dict[Reader, Array] = {}
    everywhere = call_tree.readers.rows([*states, *endings])

    def answered(reader: Reader, rows: Any, shown: Sequence[Row]) -> Array:
        texts, codes = coded(reader.leniently(shown))
        return _combined(keys[rows], hashes(texts)[codes]).sum(keepdims=True)

    for label, readers in functions_of(call_tree):
        for reader in readers:
            if reader not in totals:
                totals[reader] = answered(reader, slice(len(states)), everywhere[: len(states)])
        found[label] = _total(np.concatenate([totals[reader] for reader in readers]))
    for node in call_tree.nodes:
        if node.pseudo_reward is None:
            continue
        exits = np.flatnonzero(node.until.leniently(everywhere)) if node.until else np.arange(len(everywhere))
        paid = answered(node.pseudo_reward, exits, [everywhere[row] for row in exits])
        found[f"the `pseudo_reward` of task {node.task.name!r}"] = _total(paid)
    return {"the states": _total(_combined(keys)), **found}


def functions_of(call_tree: CallTree) -> Iterator[tuple[str, list[Reader]]]:
    """Those that are asked in every state, under labels."""
    for name in call_tree.task_names:
        node = call_tree.nodes[call_tree.nodes_of(name)[0]]
        edges = [call_tree.edges[edge] for edge in node.edges]
        views = [node.view, *(view for edge in edges for view in (edge.completion_view, edge.reward_view))]
        labelled: dict[str, list[Reader | None]] = {f"the `until` of task {name!r}": [node.until]}
        labelled[f"the `starts` of task {name!r}"] = [node.starts]
        labelled[f"a function in the `sees` of task {name!r}"] = [
            each for view in views for each in view if each.derived
        ]
        for edge in edges:
            labelled.setdefault(f"the `when` of task {name!r}, calling {edge.name!r}", []).append(edge.when)
            labelled.setdefault(f"the `policy` of task {name!r}, for {edge.name!r}", []).append(edge.chance)
        for label, readers in labelled.items():
            if given := [reader for reader in readers if reader]:
                yield label, given


def first_difference(saved: Digests, now: Digests) -> str | None:
    return next((label for label in {**now, **saved} if saved.get(label) != now.get(label)), None)


def _names(view: Sequence[Reader]) -> list[str]:
    return sorted(reader.name for reader in view)


def _state_keys(call_tree: CallTree, states: Sequence[State]) -> Array:
    everything = call_tree.readers.everything
    return StateTable.of(everything, states).keys(tuple(range(len(everything))))


def _combined(*columns: Array) -> Array:
    """A hash of each row. These constants, SplitMix64's, are part of the saved format."""
    bits = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        bits += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> np.uint64(31)
    return bits


def _total(rows: Array) -> str:
    return f"{int(rows.sum(dtype=np.uint64)):016x}"
