"""The call of `train` that a run came from, as plain data, and whether another call is the same."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hierarq.describe.text import text_of
from hierarq.learners.core import schedules
from hierarq.learners.core.learner import Learner
from hierarq.run.plan import Plan
from hierarq.run.setup import Setup

Call = dict[str, Any]
_SCHEDULES = {kind.__name__: kind for kind in (schedules.Schedule, schedules.Harmonic, schedules.Exponential)}


def call_of(name: str, learner: Learner, setup: Setup, plan: Plan, given: Iterable[str], reuse: str | None) -> Call:
    """given: the settings and keywords that the user named. reuse: a digest of what was reused."""
    settings = {field.name: getattr(learner, field.name) for field in dataclasses.fields(learner)}
    call = {"learner": name, "flat": setup.flat, "aim": setup.aim, "settings": settings, "given": sorted(given)}
    call |= {"reuse": reuse, "frozen": setup.frozen, **dataclasses.asdict(plan)}
    call |= {"unlisted": True} if setup.is_unlisted else {}
    return json.loads(json.dumps(call, default=_encode))


def plan_of(call: Call) -> Plan:
    lists = tuple(call["checkpoints"]), tuple(call["seeds"])
    return Plan(call["unit"], *lists, call["time_limit"], call["evaluation_episodes"], call.get("until_settled", False))


def settings_of(call: Call) -> dict[str, Any]:
    return _decode(call["settings"])


def changed_argument(saved: Call, now: Call) -> str | None:
    """What differs between two calls of one learner. A default that neither named may change with an upgrade."""
    named = {*saved["given"], *now["given"]}
    for name in sorted(named & {*saved["settings"], *now["settings"]}):
        if saved["settings"].get(name) != now["settings"].get(name):
            return f"settings ({name})"
    budgets = [(call["unit"], call["checkpoints"][-1], call.get("until_settled", False)) for call in (saved, now)]
    if named & {"steps", "episodes"} and budgets[0] != budgets[1]:
        return "steps or episodes"
    if saved.get("unlisted") != now.get("unlisted"):
        return "way of keeping states"
    for key in ("checkpoints", "seeds", "time_limit", "evaluation_episodes", "frozen"):
        if saved[key] != now[key] and (key != "checkpoints" or key in named):
            return "freeze" if key == "frozen" else key
    is_same_reuse = saved["reuse"] == now["reuse"] or (saved["reuse"] is True and now["reuse"])
    return None if is_same_reuse else "reuse"


def _encode(value: Any) -> Any:
    if isinstance(value, schedules.Schedule):
        return {"schedule": type(value).__name__, **dataclasses.asdict(value)}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else text_of(value)


def _decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if isinstance(kind := value.get("schedule"), str):
        return _SCHEDULES[kind](**{key: each for key, each in value.items() if key != "schedule"})
    return {key: _decode(each) for key, each in value.items()}
