"""Finding the situations that a hierarchy with programs in it can lead to, on a domain's tables."""

from array import array
from collections import defaultdict, deque
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.programs.controller import Controller, Here, Resumption
from hierarq.describe.programs.frames import MachineState
from hierarq.describe.programs.limits import MANY_MACHINE_STATES, MAX_GROWTHS, refuse_instant_loop
from hierarq.describe.variables import Row
from hierarq.errors import LimitError
from hierarq.jit import Array
from hierarq.tables.model import Model


class Moves(NamedTuple):
    """A column each."""

    sources: Array  # a situation
    choices: Array  # a place in the search's `choices`
    actions: Array  # the world's, or NONE for an instant step
    first_targets: Array  # a place in the search's `targets`
    sequels: Array  # a number, which with the world's next state decides the next situation


class SituationSearch:
    def __init__(self, world: Model, controller: Controller, most_situations: int) -> None:
        self.world, self.controller, self.most_situations = world, controller, most_situations
        rows = world.variables.rows(world.states)
        self._heres = list(map(Here, rows, world.available.tolist()))
        self._first = world.transitions.first.tolist()
        outcomes = world.transitions.outcomes
        self._next = np.where(outcomes["terminated"], NONE, outcomes["next"].astype(np.int64)).tolist()
        self.numbers: dict[MachineState, dict[int, int]] = {}  # by stop, and then by the world's state
        self.found: list[tuple[int, MachineState]] = []
        self._sequels: dict[Resumption | MachineState, int] = {}
        self._arrivals = defaultdict[int, dict[int, int]](lambda: {NONE: NONE})  # by sequel, and then by state
        # A machine state that is new goes first, so that a memory which grows without end soon meets its limit.
        self._novel, self._usual = deque[int](), deque[int]()
        self._dives_left = 3 * MAX_GROWTHS
        self.choices: dict[Any, int] = {}
        self._moves = array("q")
        self._targets = array("q")  # by outcome: a situation, or NONE where the episode ends
        self.beginnings = np.full(len(world.states), NONE)

    def explore(self, states: list[int]) -> None:
        """Find all that can follow from starting the root in these states."""
        self.beginnings[states] = [self._number(state, self.controller.start(self._heres[state])) for state in states]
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
        for move in controller.moves(stop, self._heres[state]):
            choice, action, after = move
            column = self.choices.setdefault(choice, len(self.choices))
            sequel = self._sequels.setdefault(after if action == NONE else move.resumption(stop), len(self._sequels))
            self._moves.extend((number, column, action, len(self._targets), sequel))
            if action == NONE:
                self._targets.append(self._number(state, after))
                continue
            arrivals, pair = self._arrivals[sequel], state * actions + action
            for target in self._next[self._first[pair] : self._first[pair + 1]]:
                if target not in arrivals:
                    arrivals[target] = self._number(target, controller.stop_after(stop, after, self._heres[target]))
                self._targets.append(arrivals[target])

    @property
    def moves(self) -> Moves:
        return Moves(*np.array(self._moves).reshape(-1, len(Moves._fields)).T)

    @property
    def targets(self) -> Array:
        return np.array(self._targets)

    def _refuse_instant_loop(self) -> None:
        def meaning(number: int) -> tuple[MachineState, Row]:
            state, stop = self.found[number]
            return stop, self._heres[state].row

        moves = self.moves
        is_instant = moves.actions == NONE
        sources, targets = moves.sources[is_instant], self.targets[moves.first_targets[is_instant]]
        refuse_instant_loop(zip(sources.tolist(), targets.tolist(), strict=True), meaning, self.world.variables)
