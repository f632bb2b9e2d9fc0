"""Counterfactual experience (Toro Icarte et al., 2022): under a reward machine, one step teaches every stage.

The world's move does not depend on the stage. So the machine tells what the step would have paid in each of the
others, and where it would have led. A flat learner updates each stage (CRM), and a hierarchical one each of the
machine's subtasks (HRM).
"""

from collections import defaultdict

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, int64, rarely, uint64
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.free_loops import discount_of
from hierarq.learners.core.search import note_as_tried
from hierarq.learners.core.stack import next_chooser
from hierarq.learners.core.step import Feedback, Step, step_of_action
from hierarq.learners.core.temporal import TDLearner
from hierarq.tables.tree import ROOT


class CounterfactualLearner(TDLearner):
    """counterfactual: under a reward machine, learn from each step in every stage."""

    counterfactual: bool = True  # type: ignore[misc]

    def update_counterfactual(self, stage: int, state: int, action: int, feedback: Feedback) -> None:
        taken = self.control.frames[uint64(self.control.clock.node)]
        for place in range(self.takers.shape[2]):
            edge = int64(self.takers[uint64(stage), uint64(action), uint64(place)])
            is_real = state == taken.state and edge == taken.edge
            if edge != NONE and self.main.cell(state, edge) != 0 and not is_real:
                step = self.imagined_step(state, edge, feedback)
                if self.searches:
                    note_as_tried(self.search, self.tree, self.control, step)
                self.update(step)

    def imagined_step(self, state: int, edge: int, feedback: Feedback) -> Step:
        control, node = self.control, int64(ROOT if self.flat else self.tree.edges[uint64(edge)].node)
        reward, discount = feedback.reward, feedback.discount
        if rarely(control.is_average):
            reward -= control.gain.value * feedback.duration
        elif control.timing.is_plain_sum and self.searches:
            choice, arrival = self.search.searched[self.search.cells[state, edge]], feedback.state
            discount = discount_of(control.free_loops, choice, reward, NONE if feedback.terminated else arrival)
        next_node = NONE if feedback.terminated else next_chooser(self, node, feedback.state)
        priced = Feedback(reward, feedback.duration, discount, feedback.state, feedback.terminated, False)
        return step_of_action(node, state, edge, priced, next_node)

    @compiled_field
    def takers(self) -> Array:
        """[stage, action]: the edges that learn from it, and then NONE."""
        layout, found = self.memory.layout, defaultdict[tuple[int, int], list[int]](list)
        for number, edge in enumerate(layout.call_tree.edges if layout.stages else ()):
            own_stage = layout.call_tree.stage_of(edge.node)
            for stage in range(layout.stages):
                if edge.child == NONE and (self.flat or stage == own_stage):
                    found[stage, edge.action].append(number)
        most = max(map(len, found.values()), default=0)
        takers = np.full((layout.stages, len(layout.call_tree.actions), most), NONE, np.int32)
        for (stage, action), edges in found.items():
            takers[stage, action, : len(edges)] = edges
        return takers
