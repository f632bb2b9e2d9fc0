"""The settings that all temporal-difference learners share."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from hierarq.describe.call_tree import CallTree
from hierarq.errors import SettingError, is_number, whole_number
from hierarq.jit import Array
from hierarq.learners.core.control import AUTOMATIC_BOLTZMANN, BOLTZMANN, EPSILON_GREEDY, NEVER
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.schedules import Harmonic, Schedule, as_schedule
from hierarq.learners.core.search import LATE_SHARE, LATE_SHARE_ALONE

Rate = float | Schedule
OTHER_TASKS = "*"
AUTOMATIC = "auto"
_COOLING = Harmonic(30, start=1.0, per="visit")  # in units of the recent error
_PER_TASK = ("alpha", "epsilon", "temperature", "initial")


class TDLearner(Learner):
    """Each of the first four settings can be a dict from tasks' names to values, with "*" for the other tasks.

    alpha: the step size.
    epsilon: the chance of a uniformly random choice. The default is the class's `usual_epsilon`.
    temperature: if given, Boltzmann exploration replaces ε-greedy. "auto" follows the size of the task's
        recent errors, and falls in each state as that is visited.
    initial: what an untried choice is worth. Giving it turns off the search for what has been tried least.
    explore_for: the number of episodes after which it stops exploring, and goes on learning.
    """

    alpha: Rate | Mapping[str, Rate] = Harmonic(4, per="reversal")
    epsilon: Rate | Mapping[str, Rate] | None = None
    temperature: Rate | str | Mapping[str, Rate | str] | None = None
    initial: float | Mapping[str, float] | None = None
    explore_for: int | None = None

    usual_epsilon: ClassVar[Rate] = 0.1

    @property
    def late_search(self) -> float:
        """A user who has said how it is to explore gets only that, once it finds nothing new."""
        if self.epsilon is not None or self.temperature is not None:
            return 0.0
        return LATE_SHARE_ALONE if isinstance(self.usual_epsilon, Schedule) else LATE_SHARE

    @property
    def exploring_episodes(self) -> int:
        return NEVER if self.explore_for is None else int(self.explore_for)

    def configure(self, settings: Array, call_tree: CallTree) -> None:
        by_task = {task: self._settings_of(task) for task in call_tree.task_names}
        settings[:] = [by_task[node.task.name] for node in call_tree.nodes]

    @property
    def named_tasks(self) -> dict[str, str]:
        given = {setting: getattr(self, setting) for setting in _PER_TASK}
        by_task = {setting: value for setting, value in given.items() if isinstance(value, Mapping)}
        return {task: setting for setting, tasks in by_task.items() for task in tasks if task != OTHER_TASKS}

    def check(self, call_tree: CallTree) -> None:
        for task in [*call_tree.task_names, *self.named_tasks]:
            if (initial := self._of("initial", task)) is not None and not is_number(initial):
                raise SettingError(f"initial must be a finite number, or None, not {initial!r}.")
            if self._of("temperature", task) is not None and self._of("epsilon", task) is not None:
                raise SettingError(f"task {task!r} has both an epsilon and a temperature; give one of them.")
            self._settings_of(task)
        if self.explore_for is not None:
            whole_number("explore_for", self.explore_for)
        super().check(call_tree)

    def _of(self, setting: str, task: str) -> Any:
        value = getattr(self, setting)
        if isinstance(value, Mapping):
            return value.get(task, value.get(OTHER_TASKS, getattr(type(self), setting)))
        return value

    def _settings_of(self, task: str) -> tuple[Any, ...]:
        """As a TASK_SETTINGS record."""
        alpha = as_schedule("alpha", self._of("alpha", task), most=1.0)
        temperature, initial = self._of("temperature", task), self._of("initial", task)
        if temperature is None:
            epsilon = self._of("epsilon", task)
            rule, level = (
                EPSILON_GREEDY,
                as_schedule("epsilon", self.usual_epsilon if epsilon is None else epsilon, 1.0),
            )
        elif isinstance(temperature, str) and temperature == AUTOMATIC:
            rule, level = AUTOMATIC_BOLTZMANN, _COOLING
        else:
            rule, level = BOLTZMANN, as_schedule("temperature", temperature, most=math.inf)
        return alpha.as_record(), level.as_record(), rule, initial is None, initial or 0.0
