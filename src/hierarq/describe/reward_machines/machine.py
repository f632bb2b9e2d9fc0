"""`RewardMachine`, as users meet it."""

import os
from collections.abc import Callable
from typing import Any, Self

from hierarq.describe.domain import Domain
from hierarq.describe.reward_machines.automaton import Automaton
from hierarq.describe.reward_machines.product import Labelled, MachineStep, domain_with
from hierarq.describe.reward_machines.subtasks import root_of
from hierarq.describe.reward_machines.text_file import read_machine
from hierarq.describe.task import Task
from hierarq.errors import ProblemError, checked_path


class RewardMachine(Automaton):
    """After each step it reads the new state's labels, and takes the first edge that matches. With none, it stays.

    first: the stage in which an episode begins. A stage is any hashable value.
    edges: each is (from, formula, to, reward). A formula joins labels with `&`, `|`, `!` and brackets.
    final: the stages that end an episode.
    """

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """From the usual text file, where a step that matches no edge ends the episode."""
        parts = read_machine(checked_path("a reward machine's file", path))
        try:
            return cls(*parts)
        except ProblemError as error:
            raise ProblemError(f"{path}: {error}") from None

    def on(self, world: Any, labels: Callable[..., Any]) -> tuple[Any, Task]:
        """The problem of following the machine in this world, and a root with a subtask for each useful edge.

        world: a `Domain` or a `Simulator`; or a Gymnasium environment, a function that makes one, or a `Live`.
        labels: a function of the world's variables that gives the set of labels which hold there.
        """
        problem: Any
        if isinstance(world, Domain):
            labelled = Labelled(self, world.variables.stationary, labels)
            problem = domain_with(world, labelled)
        else:
            from hierarq.describe.reward_machines.live import Live, MachineLive  # which imports Gymnasium

            world = world if isinstance(world, Live) else Live(world)
            labelled = Labelled(self, world.variables.stationary, labels)
            problem = MachineLive(world, labelled)
        return problem, root_of(labelled, world.actions, world.variables)

    def __repr__(self) -> str:
        return f"RewardMachine({self.first!r}, {list(map(tuple, self.edges))}, final={list(self.final)})"


def labelled_machine_of(problem: Any) -> Labelled | None:
    """The machine that a problem was made from, if any."""
    if isinstance(problem, Domain):
        return problem.step.labelled if isinstance(problem.step, MachineStep) else None
    return getattr(problem, "labelled", None)
