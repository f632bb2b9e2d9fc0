"""A domain under a hierarchy with programs in it: the tables of all the situations that can arise."""

import copy
import functools
from array import array
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, checked_root, has_programs
from hierarq.describe.domain import Domain
from hierarq.describe.programs.controller import Controller, Here
from hierarq.describe.programs.frames import MachineState
from hierarq.describe.programs.hierarchy import Hierarchy, hierarchy_of
from hierarq.describe.programs.limits import MANY_MACHINE_STATES, MAX_GROWTHS, refuse_instant_loop
from hierarq.describe.programs.situation import Situation
from hierarq.describe.task import Task
from hierarq.describe.variables import State
from hierarq.errors import HierarqError, LimitError, ProblemError
from hierarq.jit import Array
from hierarq.tables.explore import model_of
from hierarq.tables.model import OUTCOME, Model, Transitions, pack

_MOST_GROWTH = 20  # of the tables, for the sake of states in which no episode starts


@dataclass(eq=False, kw_only=True)
class SituationModel(Model):
    """Its states are situations, and its actions the world's and then the options."""

    world: Model
    controller: Controller
    world_states: Array  # by situation
    world_actions: Array  # [situation, action]: the one that it takes, or NONE
    instants: Array  # [situation, action]: where it leads if it is an instant step, or NONE
    beginnings: Array  # by the world's state: the situation in which the root starts there, or NONE

    def first(self, state: State) -> int:
        if (number := self.beginnings[self.world.number(state)]) == NONE:
            raise ProblemError(f"no episode starts in {state!r}, and there the programs go wrong or pass a limit.")
        return int(number)

    def after(self, row: int, choice: Any, state: State) -> int:
        last, number = self.states[row].stop, self.world.number(state)
        moves = self.controller.moves(last, self._here(self.world_states[row]))
        after = next(move.after for move in moves if move.choice == choice)
        stop = self.controller.stop_after(last, after, self._here(number))
        if stop.fault:
            raise ProblemError(stop.fault)
        return self.number(Situation(self.world.states[number], stop))

    def world_action(self, row: int, choice: Any) -> Any:
        return self.world.actions[self.world_actions[row, self.actions.place(choice)]]

    def _here(self, number: int) -> Here:
        return Here(self.world.variables.row(self.world.states[number]), self.world.available[number])

    @functools.cached_property
    def draws(self) -> Transitions:
        """Without the durations, if only instant steps have any. A loop knows those, and draws faster without."""
        own = self.transitions
        if len(self.world.transitions.duration):
            return own
        return pack(own.first, own.outcomes, own.probability, own.duration[:0], own.actions, self.goal)

    @property
    def possible_starts(self) -> list[State]:
        return [self.states[number] for number in self.beginnings.tolist() if number != NONE]

    def starting_in(self, situations: list[State]) -> "SituationModel":
        twin, starts = copy.copy(self), np.array([self.numbers[each] for each in situations])
        vars(twin).update(starts=starts, start_probabilities=np.full(len(starts), 1 / len(starts)))
        return twin


def model_and_root(domain: Domain, root: Any) -> tuple[Model, Task]:
    """The tables and the task graph that solvers and learners work on."""
    world = model_of(domain)
    if not has_programs(root):
        return world, checked_root(root, domain.actions)
    search = _from_starts(world, root, domain.max_states)
    try:  # so that an agent can be set down in other states too
        search.most_situations = min(domain.max_states, _MOST_GROWTH * (len(search.found) + len(world.states)))
        search.explore(np.flatnonzero(search.beginnings == NONE).tolist())
    except HierarqError:
        search = _from_starts(world, root, domain.max_states)
    hierarchy = hierarchy_of(search.controller)
    return search.model(hierarchy), hierarchy.root


def _from_starts(world: Model, root: Any, most_situations: int) -> "_Search":
    search = _Search(world, Controller(root, world.variables, world.actions), most_situations)
    search.explore(world.starts.tolist())
    return search


class _Search:
    def __init__(self, world: Model, controller: Controller, most_situations: int) -> None:
        self.world, self.controller, self.most_situations = world, controller, most_situations
        rows = world.variables.rows(world.states)
        self.heres = list(map(Here, rows, world.available.tolist()))
        self._first = world.transitions.first.tolist()
        outcomes = world.transitions.outcomes
        self._next = np.where(outcomes["terminated"], NONE, outcomes["next"].astype(np.int64)).tolist()
        self.numbers: dict[MachineState, dict[int, int]] = {}  # by stop, and then by the world's state
        self.found: list[tuple[int, MachineState]] = []
        self._arrivals: dict[tuple[Any, ...], dict[int, int]] = {}
        # A machine state that is new goes first, so that a memory which grows without end soon meets its limit.
        self._novel, self._usual = deque[int](), deque[int]()
        self._dives_left = 3 * MAX_GROWTHS
        self.choices: dict[Any, int] = {}
        self.moves = array("q")  # four numbers each: the situation, the choice, the world's action, its first target
        self.targets = array("q")  # by outcome: a situation, or NONE where the episode ends
        self.beginnings = np.full(len(world.states), NONE)

    def explore(self, states: list[int]) -> None:
        """Find all that can follow from starting the root in these states."""
        self.beginnings[states] = [self._number(state, self.controller.start(self.heres[state])) for state in states]
        while self._novel or self._usual:
            if self._novel and self._dives_left and len(self.numbers) > MANY_MACHINE_STATES:
                self._dives_left -= 1  # where it branches as it grows, only the newest leads to a limit soon
                self._expand(self._novel.pop())
            else:
                self._expand((self._novel or self._usual).popleft())
        self._refuse_instant_loop()

    def _number(self, state: int, stop: MachineState) -> int:
        numbers = self.numbers.setdefault(stop, {})
        if (number := numbers.get(state)) is None:
            number = numbers[state] = len(self.found)
            self.found.append((state, stop))
            (self._novel if len(numbers) == 1 else self._usual).append(number)
            if number == self.most_situations:
                raise LimitError(
                    f"the states, times the programs' {len(self.numbers):,} machine states, are past the limit of "
                    f"max_states={self.most_situations:,}. The latest is `{stop}`. Keep less in the programs' "
                    "variables, or raise Domain(max_states=...)."
                )
        return number

    def _expand(self, number: int) -> None:
        (state, stop), controller, actions = self.found[number], self.controller, len(self.world.actions)
        for choice, action, after in controller.moves(stop, self.heres[state]):
            self.moves.extend((number, self.choices.setdefault(choice, len(self.choices)), action, len(self.targets)))
            if action == NONE:
                self.targets.append(self._number(state, after))
                continue
            arrivals, pair = self._arrivals.setdefault((stop.path, after), {NONE: NONE}), state * actions + action
            for target in self._next[self._first[pair] : self._first[pair + 1]]:
                if target not in arrivals:
                    arrivals[target] = self._number(target, controller.stop_after(stop, after, self.heres[target]))
                self.targets.append(arrivals[target])

    def _refuse_instant_loop(self) -> None:
        sources, _, actions, firsts = np.array(self.moves).reshape(-1, 4).T
        steps = zip(
            sources[actions == NONE].tolist(), np.array(self.targets)[firsts[actions == NONE]].tolist(), strict=True
        )

        def place(number: int) -> tuple[MachineState, Any]:
            state, stop = self.found[number]
            return stop, self.heres[state].row

        refuse_instant_loop(steps, place, self.world.variables)

    def model(self, hierarchy: Hierarchy) -> SituationModel:
        world, count, width = self.world, len(self.found), len(hierarchy.actions)
        world_states = np.array([state for state, _ in self.found])
        sources, choices, actions, first_targets = np.asarray(self.moves).reshape(-1, 4).T
        columns = np.array([hierarchy.actions.index(choice) for choice in self.choices], np.int64)[choices]
        order = np.argsort(sources * width + columns)
        sizes = np.diff(first_targets, append=len(self.targets))
        sources, columns, actions, first_targets, sizes = (
            each[order] for each in (sources, columns, actions, first_targets, sizes)
        )

        # Each outcome is a copy of one of the world's, and then come the starts.
        within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        pairs, own = world_states[sources] * len(world.actions) + actions, world.transitions
        starts = np.arange(own.first[-2], own.first[-1])
        is_instant = np.append(np.repeat(actions == NONE, sizes), np.zeros(len(starts), bool))
        copied = np.where(is_instant, 0, np.append(np.repeat(own.first[pairs], sizes) + within, starts))
        targets = np.asarray(self.targets)[np.repeat(first_targets, sizes) + within]
        targets = np.append(targets, self.beginnings[world.starts])
        outcomes = np.zeros(len(targets), OUTCOME)
        outcomes["reward"], outcomes["terminated"] = (
            np.where(is_instant, 0, own.outcomes["reward"][copied]),
            targets == NONE,
        )
        endings = own.outcomes["next"][copied].astype(np.int64) - len(world.states) + count
        outcomes["next"] = np.where(targets == NONE, endings, targets)
        chances = np.where(is_instant, 1.0, own.probability[copied])
        durations = np.where(is_instant, 0.0, own.duration[copied] if len(own.duration) else 1.0)

        counts, world_actions, instants = (np.full((count, width), fill, np.int32) for fill in (0, NONE, NONE))
        counts[sources, columns], world_actions[sources, columns] = sizes, actions
        instants[sources, columns] = np.where(actions == NONE, np.asarray(self.targets)[first_targets], NONE)
        first = np.concatenate([[0], np.cumsum(counts, dtype=np.int64), [len(outcomes)]])
        transitions = pack(
            first, outcomes, chances, durations[: len(durations) * (durations != 1).any()], width, world.goal
        )
        situations: list[State] = [Situation(world.states[state], stop) for state, stop in self.found]
        return SituationModel(
            situations,
            [Situation(ending, self.controller.machine.idle) for ending in world.endings],
            {situation: number for number, situation in enumerate(situations)},
            hierarchy.variables,
            hierarchy.actions,
            transitions,
            world.goal,
            world=world,
            controller=self.controller,
            world_states=world_states,
            world_actions=world_actions,
            instants=instants,
            beginnings=self.beginnings,
        )
