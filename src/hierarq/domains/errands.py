"""Reward machines for tasks that visit labelled places in some order."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from hierarq.describe.reward_machines.machine import RewardMachine
from hierarq.errors import SettingError

Errand = Sequence[tuple[str, ...]]  # each label, followed by those that must be visited before it


def in_order(*labels: str) -> Errand:
    return [(label, *labels[:place]) for place, label in enumerate(labels)]


def machine_for(errand: Errand, avoiding: str | None = None) -> RewardMachine:
    """A stage stands for a set of places visited. The last visit pays 1; the place to avoid ends the episode with 0."""
    visited, edges = [frozenset[str]()], list[tuple[int, str, int, float]]()
    for stage, done in enumerate(visited):
        for label, *earlier in errand:
            if label not in done and done.issuperset(earlier):
                after = done | {label}
                visited += [after] * (after not in visited)
                edges.append((stage, label, visited.index(after), float(len(after) == len(errand))))
    finished, failed = len(visited) - 1, len(visited)
    if avoiding is None:
        return RewardMachine(0, edges, final=[finished])
    failures = [(stage, avoiding, failed, 0.0) for stage in range(finished)]
    return RewardMachine(0, failures + edges, final=[finished, failed])


def chosen_machine(task: Any, errands: Sequence[Errand], avoiding: str | None = None) -> RewardMachine:
    """`task` is an errand's number, a machine, or a machine's file."""
    if isinstance(task, RewardMachine):
        return task
    if isinstance(task, str | PathLike):
        return RewardMachine.read(task)
    if isinstance(task, bool) or task not in range(1, len(errands) + 1):
        raise SettingError(f"task must be a number from 1 to {len(errands)}, or a reward machine's file, not {task!r}.")
    return machine_for(errands[int(task) - 1], avoiding)
