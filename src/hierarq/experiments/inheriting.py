"""The keywords `reuse`, `reuse_tasks` and `freeze` of `train`."""

import fnmatch
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.task import Root
from hierarq.errors import SavedRunError, SettingError, unknown
from hierarq.learners.core.learner import Learner
from hierarq.results.result import Result
from hierarq.run.freezing import Frozen
from hierarq.run.subject import Subject
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.store import Store
from hierarq.storage.unlisted import is_unlisted

Names = str | Iterable[str] | None


class Earlier(NamedTuple):
    learner: str
    seeds: dict[int, SavedSeed]


def earlier_run(reuse: Any, problem: Any, root: Root) -> Earlier:
    if isinstance(reuse, Result):
        return Earlier(reuse.learner, {saved.seed: saved for saved in reuse.saved_seeds()})
    if not isinstance(reuse, str | os.PathLike):
        raise SettingError(f"reuse must be a result of train, or a saved run's folder, not {reuse!r}.")
    store = Store.open(Path(reuse))
    if store.old and not store.old.is_readable_alone():  # but the problem in hand may be its own
        store.old.difference(Subject(problem, root, store.call["flat"], store.call["aim"], store.call["frozen"]))
    if not store.seeds:
        raise SavedRunError(f"{reuse} holds no seed yet, so there is nothing to reuse.")
    return Earlier(store.call["learner"], store.seeds)


def task_names(subject: Subject, earlier: Earlier) -> list[str]:
    """Live, a program may yet be found to call any task that the earlier run had."""
    old = [task.name for saved in earlier.seeds.values() for task in saved.tasks] if subject.controller else []
    return list(dict.fromkeys([*subject.given.task_names, *old]))


def inherit(
    earlier: Earlier, name: str, learner: Learner, tasks: list[str], wanted: Names, freeze: Names | bool
) -> tuple[list[str], Frozen]:
    """The tasks that start from the old tables, and the choices of the best seed for the tasks to freeze."""
    best = max(earlier.seeds.values(), key=lambda saved: (saved.finished, *saved.curve["value"][-1:]))
    if not (shared := [task for task in tasks if best.tasks_named(task)]):
        raise SettingError(f"reuse: the old run has no task named like any of {tasks[:20]}.")
    reused = shared if wanted is None else _picked("reuse_tasks", wanted, shared)
    held = [task for task in reused if task != tasks[0]] if freeze is True else _picked("freeze", freeze or (), shared)
    if name != earlier.learner or not learner.reuses:
        if not held:
            raise SettingError(
                f"reuse: {name!r} cannot start from the tables of {earlier.learner!r}. Freeze the tasks to reuse, "
                "which works between any two learners, or use the same learner for both runs, if it can reuse tables."
            )
        reused = []
    return reused, {task: _frozen(best, task) for task in held}


def _frozen(saved: SavedSeed, name: str) -> dict[str, Any]:
    """Where the task chose differently for different callers, or in states that it confuses, its commonest choice."""
    if is_unlisted(saved.observations):
        raise SettingError("freeze needs a run whose states were listed. Reuse its tasks without freezing them.")
    if not saved.is_decided:
        raise SavedRunError(
            "freeze: the old run did not save its choices; load it with hq.load, and reuse that result."
        )
    tasks, votes = saved.tasks_named(name), defaultdict[str, Counter[str]](Counter)
    sees, names = saved.tasks[tasks[0]].depends_on, [choice.name for task in saved.tasks for choice in task.choices]
    shown = saved.states.shown(sees)
    for state, place in zip(*np.nonzero(saved.decisions.informed[:, tasks]), strict=True):
        votes[repr(shown[state])][names[saved.decisions.greedy[state, tasks[place]]]] += 1
    choices = {key: counts.most_common(1)[0][0] for key, counts in votes.items()}
    return {"sees": saved.states.names_of(sees), "choices": choices}


def _picked(keyword: str, patterns: Any, tasks: list[str]) -> list[str]:
    found = {}
    for pattern in patterns if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]:
        matches = [task for task in tasks if task == pattern or fnmatch.fnmatchcase(task, str(pattern))]
        if not matches:
            raise SettingError(f"{keyword}: among those that both runs have, {unknown('task', pattern, tasks)}")
        found.update(dict.fromkeys(matches))
    return list(found)
