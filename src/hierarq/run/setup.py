"""What all the seeds of a run share."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

from hierarq.describe.call_tree import CallTree
from hierarq.describe.reward_machines.machine import labelled_machine_of
from hierarq.describe.task import Root
from hierarq.errors import SettingError, unknown
from hierarq.learners.core.learner import Learner
from hierarq.run.freezing import Frozen
from hierarq.run.plan import Plan
from hierarq.run.subject import Subject
from hierarq.run.trial import Trial

MAX_MEMORY = 4e9


class HeadStart(Protocol):
    """What an earlier run gives to a new seed."""

    def begin(self, trial: Trial) -> None: ...

    def fill(self, trial: Trial, rows: range) -> None: ...


def unknown_task(learner: Learner, tasks: list[str]) -> str | None:
    """What to say if a setting names a task that is not among these."""
    named = learner.named_tasks.items()
    return next((f"{setting}: {unknown('task', task, tasks)}" for task, setting in named if task not in tasks), None)


class Setup(Subject, ABC):
    call_tree: CallTree  # as the learner has arranged it
    states = 0  # if known
    is_unlisted = False  # whether its trials keep only what their tasks see, and no list of states
    is_compiled = False  # whether a step needs no Python
    most_threads = 2**62
    max_memory: float = MAX_MEMORY  # in bytes, for the tables of all its seeds, if it is unlisted
    reuse: HeadStart | None = None

    def __init__(self, problem: Any, root: Root, learner: Learner, frozen: Frozen | None) -> None:
        super().__init__(problem, root, learner.flat, learner.aim, frozen)
        if frozen and not self.frozen:
            raise SettingError("freeze needs a learner that follows the hierarchy; a flat one ignores it.")
        self.learner = learner
        # A reward machine, if the learner is told of each step in all its stages.
        self.labelled = labelled_machine_of(problem) if learner.counterfactual and not self.has_programs else None
        if self.has_programs and (learner.polls or learner.aim == "optimal"):
            raise SettingError("a program cannot be interrupted, so it cannot go with polling or flatten.")
        if not self.controller and (fault := unknown_task(learner, self.given.task_names)):
            raise SettingError(fault)
        learner.check(self.given)
        learner.check_objective(problem.goal, self.given)

    @property
    def stages(self) -> int:
        return len(self.labelled.machine.open_stages) if self.labelled else 0

    @abstractmethod
    def trial(self, plan: Plan, seed: int) -> Trial: ...
