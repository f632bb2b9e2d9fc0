"""A saved seed as plain arrays and one JSON text, and back. docs/format.md describes them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hierarq.jit import Array
from hierarq.run.learned import Traits
from hierarq.storage.saved_seed import Decisions, Rows, SavedChoice, SavedSeed, SavedTask, Term, Terms
from hierarq.storage.state_table import StateTable

_ROW_COLUMNS = {"states": np.uint32, "values": np.float64, "visits": np.uint32, "reversals": np.uint32}


def to_arrays(saved: SavedSeed) -> dict[str, Array]:
    listed: list[Rows] = []

    def term(each: Term) -> Any:
        if not isinstance(each, Rows):
            return each
        listed.append(each)
        return {"sees": each.sees, "initial": each.initial, "rows": len(each.states)}

    def choice(call: SavedChoice, terms: Terms) -> dict[str, Any]:
        tables = {name: term(rows) for name, rows in terms.tables.items()}
        return {**call._asdict(), "tables": tables, "parts": list(map(term, terms.parts)), "visits": term(terms.visits)}

    tasks = [
        {**task._asdict(), "choices": list(map(choice, task.choices, saved.terms[own.start : own.stop]))}
        for task, own in zip(saved.tasks, saved.choices, strict=True)
    ]
    features = [
        {"name": name, "values": texts} for name, texts in zip(saved.states.names, saved.states.texts, strict=True)
    ]
    about = {name: getattr(saved, name) for name in ("seed", "finished", "variables", "actions", "answers")}
    about |= {"learner": saved.traits._asdict(), "features": features, "tasks": tasks}
    rows = {
        name: np.concatenate([getattr(each, name) for each in listed] or [[]]).astype(kind)
        for name, kind in _ROW_COLUMNS.items()
    }
    groups = {"rows": rows, "progress": saved.progress, "curve": saved.curve, "live": saved.observations}
    groups["decisions"] = {**saved.decisions._asdict(), "greedy": _narrowed(saved.decisions.greedy)}
    groups |= {f"notes.{name}": columns for name, columns in saved.notes.items()}
    return {
        "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
        "states": _narrowed(saved.states.codes),
        **{f"{group}.{name}": column for group, columns in groups.items() for name, column in columns.items()},
    }


def from_arrays(arrays: Mapping[str, Array]) -> SavedSeed:
    about, groups = json.loads(arrays["about"].tobytes()), dict[str, dict[str, Array]]()
    for key, column in arrays.items():
        group, _, name = key.rpartition(".")
        groups.setdefault(group, {})[name] = column
    used = 0

    def term(each: Any) -> Any:
        nonlocal used
        if not isinstance(each, dict):
            return each
        own, used = slice(used, used + each["rows"]), used + each["rows"]
        return Rows(tuple(each["sees"]), each["initial"], *(groups["rows"][name][own] for name in _ROW_COLUMNS))

    def terms(choice: dict[str, Any]) -> Terms:
        tables = {name: term(rows) for name, rows in choice["tables"].items()}
        return Terms(tables, list(map(term, choice["parts"])), term(choice["visits"]))

    features, learner, decisions = about["features"], about["learner"], groups["decisions"]
    return SavedSeed(
        seed=about["seed"],
        finished=about["finished"],
        traits=Traits(tuple(learner["part_names"]), learner["summed_parts"], learner["polls"], learner["bids"]),
        variables=about["variables"],
        actions=about["actions"],
        states=StateTable([each["name"] for each in features], [each["values"] for each in features], arrays["states"]),
        tasks=tuple(map(_task, about["tasks"])),
        terms=[terms(choice) for task in about["tasks"] for choice in task["choices"]],
        decisions=Decisions(decisions["greedy"].astype(np.int32), decisions["informed"], decisions["is_open"]),
        progress=groups["progress"],
        curve=groups["curve"],
        notes={name.removeprefix("notes."): columns for name, columns in groups.items() if name.startswith("notes.")},
        observations=groups.get("live", {}),
        answers=about["answers"],
    )


def _task(task: dict[str, Any]) -> SavedTask:
    choices = (
        SavedChoice(each["name"], each["child"], each["guard"] and tuple(each["guard"])) for each in task["choices"]
    )
    sees = tuple(task["sees"]), tuple(task["depends_on"])
    return SavedTask(task["name"], task["contract"], task["fixed"], *sees, tuple(choices))


def _narrowed(numbers: Array) -> Array:
    return numbers.astype(np.min_scalar_type(-1 - int(numbers.max(initial=0))))
