"""The keywords `reuse`, `reuse_tasks` and `freeze` of `train`."""

import fnmatch
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from hierarq.errors import SettingError, unknown
from hierarq.run.freezing import Frozen, frozen_choices
from hierarq.run.legacy import Legacy
from hierarq.run.result import Result
from hierarq.run.reuse import Reuse
from hierarq.run.store import Store

Names = str | Iterable[str] | None


class Earlier(NamedTuple):
    learner: str
    legacies: dict[int, Legacy]


def earlier_run(reuse: Any) -> Earlier:
    if isinstance(reuse, Result):
        return Earlier(reuse.learner, reuse.legacies())
    if not isinstance(reuse, str | Path):
        raise SettingError(f"reuse must be a result of train, or a saved run's folder, not {reuse!r}.")
    store = Store.open(reuse)
    return Earlier(store.manifest["learner"], store.legacies())


def inherit(
    earlier: Earlier, learner: str, tasks: list[str], wanted: Names, freeze: Names | bool
) -> tuple[Reuse | None, Frozen]:
    """What to start from, and the choices of the best seed for the tasks to freeze."""
    best = max(earlier.legacies.values(), key=lambda legacy: legacy.arrays["curve"]["value"][-1])
    if not (shared := [task for task in tasks if best.nodes_of(task)]):
        raise SettingError(f"reuse: the old run has no task named like any of {tasks[:20]}.")
    reused = shared if wanted is None else _picked("reuse_tasks", wanted, shared)
    held = [task for task in reused if task != tasks[0]] if freeze is True else _picked("freeze", freeze or (), shared)
    if learner != earlier.learner or learner == "rmax":
        if not held:
            raise SettingError(
                f"reuse: {learner!r} cannot start from the tables of {earlier.learner!r}. Freeze the tasks to reuse, "
                "which works between any two learners, or use one learner other than rmax for both runs."
            )
        return None, frozen_choices(best, held)
    return Reuse(earlier.legacies, reused), frozen_choices(best, held)


def _picked(keyword: str, patterns: Any, tasks: list[str]) -> list[str]:
    found = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = [task for task in tasks if task == pattern or fnmatch.fnmatchcase(task, str(pattern))]
        if not matches:
            raise SettingError(f"{keyword}: among those that both runs have, {unknown('task', pattern, tasks)}")
        found.update(dict.fromkeys(matches))
    return list(found)
