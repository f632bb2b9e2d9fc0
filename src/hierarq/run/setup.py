"""What all the seeds of a run share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from hierarq.describe.outline import Outline
from hierarq.describe.task import Task
from hierarq.learners.method import Method
from hierarq.run.freezing import Frozen, freeze
from hierarq.run.plan import Plan, default_steps
from hierarq.run.reuse import Reuse
from hierarq.run.trial import Trial


def arrange(outline: Outline, method: Method, frozen: Frozen | None) -> Task:
    """The root that the learner runs on, given the user's."""
    if frozen:
        outline = Outline(freeze(outline, frozen), outline.readers.variables, outline.actions)
    return method.arrange(outline)


class Setup(ABC):
    method: Method
    outline: Outline  # as the learner has arranged it
    exact: bool  # whether values are exact or sampled
    states = 0  # if known
    most_threads = 2**62
    reuse: Reuse | None = None
    frozen: Frozen | None = None

    @abstractmethod
    def trial(self, plan: Plan, seed: int) -> Trial: ...

    @abstractmethod
    def identity(self) -> Iterator[Any]:
        """Arrays and plain values that tell this problem from any other."""

    @property
    def usual_steps(self) -> int:
        return default_steps(0)

    @property
    def optimum(self) -> float:
        return math.nan

    @property
    def largest_reward(self) -> float:
        return 0.0
