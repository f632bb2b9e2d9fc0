"""A domain under a hierarchy with programs in it: the tables of all the situations that can arise."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, checked_root, has_programs
from hierarq.describe.domain import Domain
from hierarq.describe.programs.controller import Controller, Here
from hierarq.describe.programs.hierarchy import Hierarchy, hierarchy_of
from hierarq.describe.programs.situation import Situation
from hierarq.describe.task import Task
from hierarq.describe.variables import State
from hierarq.errors import HierarqError, ProblemError
from hierarq.garbage import fewer_collections
from hierarq.jit import Array
from hierarq.tables.explore import model_of
from hierarq.tables.model import OUTCOME, Model, Transitions, pack
from hierarq.tables.situation_search import SituationSearch
from hierarq.tables.successors import Successors, successors_of

_MOST_GROWTH = 20  # of the tables, for the sake of states in which no episode starts


@dataclass(eq=False, kw_only=True)
class SituationModel(Model):
    """Its states are situations, and its actions the world's and then the options."""

    world: Model
    controller: Controller
    world_states: Array  # by situation
    world_actions: Array  # [situation, action]: the one that it takes, or NONE
    instants: Array  # [situation, action]: where it leads if it is an instant step, or NONE
    sequels: Array  # [situation, action]: a number, which with the world's next state decides the next situation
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

    def successors(self) -> Successors:
        return successors_of(self.transitions, self.world_states, self.world_actions, self.sequels, self.beginnings)

    @property
    def possible_starts(self) -> list[State]:
        return [self.states[number] for number in self.beginnings.tolist() if number != NONE]

    def starting_in(self, situations: list[State]) -> "SituationModel":
        twin, starts = copy.copy(self), np.array([self.numbers[each] for each in situations])
        vars(twin).update(starts=starts, start_probabilities=np.full(len(starts), 1 / len(starts)))
        return twin


@fewer_collections()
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
    return _model_from(search, hierarchy), hierarchy.root


def _from_starts(world: Model, root: Any, most_situations: int) -> SituationSearch:
    search = SituationSearch(world, Controller(root, world.variables, world.actions), most_situations)
    search.explore(world.starts.tolist())
    return search


def _model_from(search: SituationSearch, hierarchy: Hierarchy) -> SituationModel:
    world, moves, shape = search.world, search.moves, (len(search.found), len(hierarchy.actions))
    columns = np.array([hierarchy.actions.place(choice) for choice in search.choices], np.int64)[moves.choices]

    def by_pair(values: Array, default: int) -> Array:
        table = np.full(shape, default, np.int64)
        table[moves.sources, columns] = values
        return table

    situations: list[State] = [Situation(world.states[state], stop) for state, stop in search.found]
    world_states, world_actions = np.array([state for state, _ in search.found]), by_pair(moves.actions, NONE)
    sizes = by_pair(np.diff(moves.first_targets, append=len(search.targets)), 0)
    instants = by_pair(np.where(moves.actions == NONE, search.targets[moves.first_targets], NONE), NONE)
    world_pairs = np.where(world_actions == NONE, NONE, world_states[:, None] * len(world.actions) + world_actions)
    return SituationModel(
        situations,
        [Situation(ending, search.controller.machine.idle) for ending in world.endings],
        {situation: number for number, situation in enumerate(situations)},
        hierarchy.variables,
        hierarchy.actions,
        _transitions(search, sizes, world_pairs, by_pair(moves.first_targets, 0)),
        world.goal,
        world=world,
        controller=search.controller,
        world_states=world_states,
        world_actions=world_actions.astype(np.int32),
        instants=instants.astype(np.int32),
        sequels=by_pair(moves.sequels, 0).astype(np.uint32),
        beginnings=search.beginnings,
    )


def _transitions(search: SituationSearch, sizes: Array, world_pairs: Array, first_targets: Array) -> Transitions:
    """Each outcome is an instant step, or a copy of one of the world's. The arrays are [situation, action]."""
    world, own, counts = search.world, search.world.transitions, sizes.ravel()
    first = np.concatenate([[0], np.cumsum(counts), [counts.sum() + len(world.starts)]])
    within = np.arange(counts.sum()) - np.repeat(first[:-2], counts)
    pairs = np.repeat(world_pairs, counts)
    originals = np.append(np.where(pairs == NONE, NONE, own.first[pairs] + within), np.arange(*own.first[-2:]))
    targets = np.append(search.targets[np.repeat(first_targets, counts) + within], search.beginnings[world.starts])
    is_instant, ends = originals == NONE, targets == NONE

    outcomes = np.zeros(len(targets), OUTCOME)
    endings = own.outcomes["next"][originals].astype(np.int64) - len(world.states) + len(search.found)
    outcomes["next"], outcomes["terminated"] = np.where(ends, endings, targets), ends
    outcomes["reward"] = np.where(is_instant, 0.0, own.outcomes["reward"][originals])
    chances = np.where(is_instant, 1.0, own.probability[originals])
    durations = np.where(is_instant, 0.0, own.duration[originals] if len(own.duration) else 1.0)
    return pack(
        first, outcomes, chances, durations if (durations != 1).any() else durations[:0], sizes.shape[1], world.goal
    )
