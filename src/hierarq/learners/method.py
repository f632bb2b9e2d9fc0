"""A learning method: its settings, the tables that it needs, and how to build its learner."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from hierarq.describe.outline import NONE, Outline, flat_root
from hierarq.describe.reading import View
from hierarq.describe.task import Task
from hierarq.errors import SettingError, is_number, unknown, whole_number
from hierarq.jit import Array
from hierarq.learners.memory import Memory
from hierarq.learners.protocol import CLOCK, FRAME, Control, Learner
from hierarq.learners.schedules import RULE, Harmonic, Schedule, as_schedule
from hierarq.learners.stack import FAINT_HOPE
from hierarq.tables.cells import Key, Keys
from hierarq.tables.streams import LEARNER, streams
from hierarq.tables.tree import ROOT

Rate = float | Schedule
OTHER_TASKS = "*"
_PER_TASK = ("alpha", "epsilon", "temperature", "initial")


@dataclass(frozen=True)
class Method(ABC):
    """Each of the first four settings can be a dict from tasks' names to values, with "*" for the other tasks.

    alpha: the step size.
    epsilon: the chance of a uniformly random choice.
    temperature: if given, Boltzmann exploration replaces ε-greedy.
    initial: what an untried choice is worth. The default is the highest reward seen so far.
    explore_for: the number of episodes after which it stops exploring, and goes on learning.
    """

    alpha: Rate | Mapping[str, Rate] = Harmonic(4, per="reversal")
    epsilon: Rate | Mapping[str, Rate] = Harmonic(1000, start=0.2, floor=0.1, per="visit")
    temperature: Rate | Mapping[str, Rate] | None = None
    initial: float | Mapping[str, float] | None = None
    explore_for: int | None = None

    summary: ClassVar[str]
    part_names: ClassVar[tuple[str, ...]] = ()  # of the terms that a value is split into
    flat: ClassVar[bool] = False  # whether it ignores a hierarchy
    bids: ClassVar[bool] = False  # whether a child bids its value for control

    def total(self, parts: Array) -> Array:
        """A value from its parts, which run along the last axis."""
        return parts.sum(axis=-1)

    def arrange(self, outline: Outline) -> Task:
        """The root that the learner runs on, given the user's."""
        return flat_root(outline.actions) if self.flat and outline.root.subtasks else outline.root

    @abstractmethod
    def tables(self, outline: Outline) -> dict[str, Keys]:
        """How each of its tables is indexed."""

    @abstractmethod
    def build(self, memory: Memory, control: Control) -> Learner:
        """The learner, on the arrays that `memory` holds or starts for it."""

    @property
    def polls(self) -> bool:
        """Whether its greedy policy goes back to the root after every action."""
        return False

    def view(self, outline: Outline, node: int) -> View:
        """What the node's values can depend on."""
        tables = [keys.per_edge for keys in self.tables(outline).values() if keys.where == "choice"]
        keys = [per_edge[edge] for per_edge in tables for edge in outline.nodes[node].edges]
        return outline.readers.union(*(key.view for key in keys if key))

    def control(self, memory: Memory) -> Control:
        outline = memory.layout.outline
        names = [node.task.name for node in outline.nodes]
        is_new = "frames" not in memory.arrays
        frames, hope = memory.array("frames", len(names), FRAME), memory.array("hope", len(names), np.float64)
        if is_new:
            frames["stream"], frames["discount"] = streams(memory.seed, LEARNER, len(names)), 1.0
            frames["boltzmann"] = [self.of("temperature", name) is not None for name in names]
            frames["optimistic"] = [self.of("initial", name) is None for name in names]
            hope[: len(outline.task_names)] = [self.of("initial", name) or 0 for name in outline.task_names]
            hope[ROOT] += FAINT_HOPE * frames["optimistic"][ROOT]
        clock = memory.array("clock", 1, CLOCK)
        clock["explores_until"] = 2**62 if self.explore_for is None else whole_number("explore_for", self.explore_for)
        return Control(clock, frames, *self._rules(names), hope)

    def of(self, setting: str, task: str) -> Any:
        value = getattr(self, setting)
        if isinstance(value, Mapping):
            return value.get(task, value.get(OTHER_TASKS, getattr(type(self), setting)))
        return value

    def check(self, outline: Outline) -> None:
        for setting in _PER_TASK:
            for task in getattr(self, setting) if isinstance(getattr(self, setting), Mapping) else ():
                if task not in (*outline.task_names, OTHER_TASKS):
                    raise SettingError(f"{setting}: {unknown('task', task, outline.task_names)}")
        for task in outline.task_names:
            if (initial := self.of("initial", task)) is not None and not is_number(initial):
                raise SettingError(f"initial must be a finite number, or None, not {initial!r}.")
            if self.of("temperature", task) is not None and self.of("epsilon", task) is not type(self).epsilon:
                raise SettingError(f"task {task!r} has both an epsilon and a temperature; give one of them.")
        for field in fields(self):
            if isinstance(field.default, bool) and not isinstance(value := getattr(self, field.name), bool):
                raise SettingError(f"{field.name} must be True or False, not {value!r}.")
        self._rules(outline.task_names)

    def _rules(self, tasks: list[str]) -> tuple[Array, Array]:
        def rule(setting: str, task: str, most: float = 1.0) -> tuple[Any, ...]:
            return as_schedule(setting, self.of(setting, task), most).rule()

        exploration = [
            rule("epsilon", task) if self.of("temperature", task) is None else rule("temperature", task, math.inf)
            for task in tasks
        ]
        return np.array([rule("alpha", task) for task in tasks], RULE), np.array(exploration, RULE)


def shared_keys(outline: Outline, views: list[View]) -> Keys:
    """One table per task, whoever calls it."""
    groups = [(outline.nodes[edge.node].task.name, edge.table) for edge in outline.edges]
    return Keys([Key(group, view) for group, view in zip(groups, views, strict=True)])


def stack_keys(views: list[View]) -> Keys:
    """One table per call stack."""
    return Keys([Key(edge, view) for edge, view in enumerate(views)])


def reward_keys(outline: Outline) -> Keys:
    """One table per primitive action, whoever calls it."""
    return Keys([Key(edge.action, edge.reward_view) if edge.child == NONE else None for edge in outline.edges])
