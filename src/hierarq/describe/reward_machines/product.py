"""A reward machine on a `Domain`: each state gains a stage, and each reward the machine's."""

import dataclasses
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.reading import Reader
from hierarq.describe.reward_machines.automaton import STAGE, Automaton, Labels, MachineEdge, Stage
from hierarq.describe.variables import Row, State, Variables
from hierarq.errors import ProblemError


class Labelled:
    """A machine with the function that labels a world's states."""

    def __init__(self, machine: Automaton, variables: Variables, labels: Callable[..., Any]) -> None:
        if not callable(labels):
            raise ProblemError(f"labels must be a function of state variables that gives a set, not {labels!r}.")
        if STAGE in variables:
            raise ProblemError(f"a reward machine adds the variable {STAGE!r}, which the world already has. Rename it.")
        self.machine, self.variables = machine, variables
        self.reader = Reader(labels, variables, "labels", machine.labels_in)

    def labels_of(self, row: Row) -> Labels:
        return self.reader.of_rows([row])[0]

    def edge_taken(self, stage: Stage, row: Row) -> MachineEdge:
        """On arriving where the world's variables have these values."""
        return self.machine.edge_taken(stage, self.labels_of(row))


class MachineStep:
    """In every stage it lists the world's outcomes in the world's order, so that they can be paired."""

    def __init__(self, world: Domain, labelled: Labelled) -> None:
        self.world, self.labelled, self._variables = world, labelled, labelled.variables
        self.kind: Any = namedtuple("State", [*self._variables, STAGE], rename=True)  # type: ignore[misc]
        self.coverage, self.time_limit = world.coverage, getattr(world.step, "time_limit", None)

    def __call__(self, state: State, action: Any) -> list[Outcome]:
        *row, stage = state
        outcomes = self.world.step(self._world_state(row), action)
        possible = [outcome for outcome in outcomes if outcome[0] != 0]
        if any(len(outcome) not in (4, 5) for outcome in possible):
            return possible  # for the usual error
        return [self._with_machine(self.kind._make(state), stage, *outcome) for outcome in possible]

    def state(self, world_state: State, stage: Stage) -> State:
        if misfit := self._variables.misfit(world_state):
            raise TypeError(f"the next state {world_state!r} {misfit}")
        return self.kind(*self._variables.row(world_state), stage)

    def _with_machine(
        self, state: State, stage: Stage, chance: float, after: State, reward: float, terminated: Any, *duration: float
    ) -> Outcome:
        arrival = state if after is None and terminated else self.state(after, stage)
        edge = self.labelled.edge_taken(stage, arrival[:-1])
        ends = terminated or edge.target in self.labelled.machine.final
        return chance, arrival._replace(stage=edge.target), reward + edge.reward, ends, *duration

    def _world_state(self, row: list[Any]) -> State:
        example = next(iter(self.world.starts))
        return self._variables.state_like(example, row)


def domain_with(world: Domain, labelled: Labelled) -> Domain:
    step = MachineStep(world, labelled)
    starts = {step.state(state, labelled.machine.first): chance for state, chance in world.starts.items()}
    return dataclasses.replace(world, starts=starts, step=step, variables=None)  # type: ignore[arg-type]
