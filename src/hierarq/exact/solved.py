"""An optimal policy as users meet it. It also answers for states that its own starts do not lead to."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.programs.frames import shown_choice
from hierarq.describe.variables import State, Timed
from hierarq.errors import HierarqError, ProblemError, is_hashable
from hierarq.exact.policy import Policy
from hierarq.jit import Array
from hierarq.sheets import columns, frame, objects
from hierarq.tables.model import Model, out_of_reach
from hierarq.tables.tree import ROOT
from hierarq.tables.walk import ANY

if TYPE_CHECKING:
    import pandas as pd


class Solved(Policy):
    """`value` is what it earns from the start distribution."""

    model: Model
    value: float
    solve_from: "Callable[[list[State]], Solved] | None" = None  # the same optimum, from other starts

    def __init__(self, model: Model, call_tree: CallTree) -> None:
        self.model, self.call_tree, self.horizon = model, call_tree, model.goal.horizon

    @abstractmethod
    def table(self) -> "pd.DataFrame":
        """For each reachable call stack and state: the choice, and the return to the episode's end."""

    @abstractmethod
    def _pick(self, node: int, state: int) -> int:
        """An edge, or ANY where it has none."""

    @abstractmethod
    def _covers(self, state: State, node: int) -> bool:
        """Whether it has been solved for this node in this state."""

    def _edge(self, node: int, state: int) -> int:
        if (edge := self._pick(node, state)) == ANY:
            place = f"{self.call_tree.nodes[node].task.name!r} in {self.model.states[state]!r}"
            raise ProblemError(f"no episode gives control to task {place}; call reset() as each one starts.")
        return edge

    def _answering(self, given: State, node: int) -> Policy | None:
        try:
            state = self.model.state(given.state if isinstance(given, Timed) else given)
            if self._covers(given, node) or node != ROOT:
                return self
        except (LookupError, TypeError):
            raise out_of_reach(given) from None
        if not self.solve_from or state not in self._other_starts:
            return None if self._has_ended(state) else self
        if self._from_everywhere and self._from_everywhere._covers(given, node):
            return self._from_everywhere
        return self.solve_from([state])

    def _has_ended(self, state: State) -> bool:
        return is_hashable(state) and state in self._endings

    @cached_property
    def _endings(self) -> set[State]:
        listed = self.model.source.every_state() if self.model.source else []
        return {*self.model.endings, *listed} - self._other_starts.keys()

    @cached_property
    def _other_starts(self) -> dict[State, None]:
        model = self.model
        if not (source := model.source):
            return dict.fromkeys(model.possible_starts)
        return {state: None for state in source.every_state() if any(source(state, each) for each in model.actions)}

    @cached_property
    def _from_everywhere(self) -> "Solved | None":
        """None if some state spoils that, as one does where a loop pays or the root has nothing to call."""
        assert self.solve_from
        try:
            return self.solve_from(list(self._other_starts))
        except HierarqError:
            return None

    def _table(
        self, states: Array, nodes: Array, edges: Array, when: Mapping[str, Any], figures: Mapping[str, Any]
    ) -> "pd.DataFrame":
        call_tree, model = self.call_tree, self.model
        stacks = np.array([" > ".join(call_tree.stack(node)) for node in range(len(call_tree.nodes))])
        choices = objects([shown_choice(edge.choice) for edge in call_tree.edges])[edges].tolist()
        where = columns(model.variables, list(model.variables.rows(model.states[state] for state in states)))
        return frame({**where, **when}, {"stack": stacks[nodes], "choice": choices, **figures})

    def __repr__(self) -> str:
        return f"Optimum(value={self.value:.10g})"
