"""A state together with a machine state. Each program's frame is one more variable."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hierarq.describe.programs.frames import Frame, MachineState, Path
from hierarq.describe.reach import reachable
from hierarq.describe.variables import Row, State, Variables, identifiers
from hierarq.errors import ProblemError


class Situation(NamedTuple):
    state: State
    stop: MachineState

    def __repr__(self) -> str:
        return f"{self.state!r}, where {self.stop!r}" if self.stop.frames else repr(self.state)


class TaskNames:
    """The names of the tasks that programs become. A recursive one has a task for each depth: "count", "count 2"."""

    def __init__(self, paths: Iterable[Path]) -> None:
        callees = defaultdict[str | None, set[str | None]](set)
        for path in paths:
            for caller, callee in zip(path, path[1:], strict=False):
                callees[caller].add(callee)
        callees.pop(None, None)
        self._recursive = {name for name in list(callees) if name in reachable(callees[name], callees.__getitem__)}

    def __call__(self, path: Path) -> list[str]:
        names, depth = [], 0
        for name in path:
            depth = 0 if name is None else depth + (name in self._recursive)
            if name is not None:
                names.append(f"{name} {depth}" if name in self._recursive and depth > 1 else name)
        return names


class SituationVariables(Variables):
    """The world's, which are its `kind`, and then each program's `Frame`, which is None unless that is running."""

    task_names: TaskNames

    @property
    def world(self) -> Variables:
        return self.kind

    def rows(self, states: Iterable[State]) -> Iterable[Row]:
        situations = list(states)
        rows = self.world.rows([each.state for each in situations])
        return [(*row, *self.frames_of(each.stop)) for row, each in zip(rows, situations, strict=True)]

    def frames_of(self, stop: MachineState) -> tuple[Frame | None, ...]:
        if stop not in self._known:
            frames = dict(zip(self.task_names(stop.path), stop.frames, strict=True))
            self._known[stop] = tuple(map(frames.get, self.memory))
        return self._known[stop]

    @functools.cached_property
    def _known(self) -> dict[MachineState, tuple[Frame | None, ...]]:
        return {}


def situation_variables(world: Variables, task_names: TaskNames, tasks: list[str]) -> SituationVariables:
    memory = dict(zip(tasks, identifiers([f"{task}_memory" for task in tasks]), strict=True))
    for name in set(memory.values()) & set(world):
        raise ProblemError(f"a program's memory is the variable {name!r}, which the state already has. Rename one.")
    variables = SituationVariables([*world, *memory.values()], world)
    variables.task_names, variables.memory = task_names, memory
    return variables
