"""The three optima under a horizon."""

from collections import deque
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarq.describe.variables import STEPS_LEFT, State, Timed
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimise import choice_values
from hierarq.exact.optimum import Optimum, values_of_picks
from hierarq.exact.process import owners
from hierarq.exact.solved import Solved
from hierarq.exact.stages import Stages
from hierarq.jit import Array
from hierarq.tables.model import Model
from hierarq.tables.tree import ROOT, Tree
from hierarq.tables.walk import ANY, Picks

if TYPE_CHECKING:
    import pandas as pd


class HorizonOptimum(Solved):
    """It keeps a choice for each number of steps left. Values other than the starts' are worked out when asked for."""

    def __init__(self, stages: Stages, picks: Array) -> None:
        """It does its best wherever `picks` has ANY."""
        super().__init__(stages.model, stages.call_tree)
        self.stages, self.picks, self._now = stages, picks, stages.horizon
        [first_values] = deque(stages.induct(picks), maxlen=1)
        self.value = float(self.model.start_probabilities @ first_values[self.model.starts, ROOT])
        self._q_by_steps_left: dict[int, Array] = {}

    @cached_property
    def values(self) -> Array:
        """[steps left, state, node]"""
        found = np.zeros(self.picks.shape)
        for steps_left, values in enumerate(self.stages.induct(self.picks), 1):
            found[steps_left] = values
        return found

    def table(self) -> "pd.DataFrame":
        steps_taken, nodes, states = np.nonzero(self.stages.reachable[::-1].transpose(0, 2, 1))
        points = self.stages.horizon - steps_taken, states, nodes
        return self._table(states, nodes, self.picks[points], {STEPS_LEFT: points[0]}, {"value": self.values[points]})

    def unrolled(self, model: Model) -> Optimum:
        """The same policy, on the model that has a state for each number of steps left."""
        states = [self.model.numbers[timed.state] for timed in model.states]
        picks = Picks(self.picks[[timed.steps_left for timed in model.states], states].astype(np.int32))
        compiled = Compiled(model, self.call_tree.root)
        return Optimum(compiled, picks, *values_of_picks(compiled, picks))

    @property
    def tree(self) -> Tree:
        """That of the state last given to `_number`, as are the next two."""
        return self.stages.trees[self._now]

    def _pick(self, node: int, state: int) -> int:
        return int(self.picks[self._now, state, node])

    def _q(self, node: int, state: int) -> Array:
        if (steps_left := self._now) not in self._q_by_steps_left:
            process = self.stages.stage(steps_left, is_free=True).process
            now_and_later = np.append(self.values[steps_left], self.values[steps_left - 1])
            q = np.full(self.tree.allowed.shape, np.nan)
            q[owners(process) // len(self.call_tree.nodes), process.edge] = choice_values(process, now_and_later)
            self._q_by_steps_left = {steps_left: q}
        return self._q_by_steps_left[steps_left][state, self.call_tree.nodes[node].edges]

    def _number(self, state: State) -> int:
        state, self._now = self._timed(state)
        return self.model.number(state)

    def _covers(self, state: State, node: int) -> bool:
        state, steps_left = self._timed(state)
        if (number := self.model.numbers.get(self.model.state(state))) is None:
            return False
        depths = self.model.depths
        return depths is None or depths[number] + steps_left <= self.stages.horizon

    def _timed(self, state: Any) -> Timed:
        return state if isinstance(state, Timed) else Timed(state, self.stages.horizon)


def hierarchical_within_horizon(stages: Stages) -> HorizonOptimum:
    return HorizonOptimum(stages, stages.free_picks())


def recursive_within_horizon(stages: Stages) -> HorizonOptimum:
    call_tree, picks = stages.call_tree, stages.free_picks()
    for top in call_tree.children_first():
        deque(stages.induct(picks, top, steered=True), maxlen=0)
        own = picks[:, :, top]
        for node in call_tree.nodes_of(call_tree.nodes[top].task.name)[1:]:
            shift = call_tree.nodes[node].edges[0] - call_tree.nodes[top].edges[0]
            picks[:, :, node] = np.where(own == ANY, ANY, own + shift)
    return HorizonOptimum(stages, picks)
