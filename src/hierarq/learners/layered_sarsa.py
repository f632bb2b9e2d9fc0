"""Bloch's hierarchical Soar agent: SARSA at each level. No value is split, and no task reads another's table.

Q(i, s, a) ← R + γᴺ Q(i, s′, a′),  or R + γᴺ (i's bonus) if i ends

R sums the rewards of the choice's N steps, as they are routed to task i.
"""

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.jit import Array, int64, record
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.schedules import Harmonic
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.core.table import ROUNDING
from hierarq.learners.sarsa import Sarsa

LEVEL = record(bonus="f8", first_route="u4", last_route="u4")
ROUTE = record(reward="f8", becomes="f8")
ROUTED_SUM = record(reward="f8", discount="f8")  # of a task's current call


class LayeredSarsa(Sarsa):
    summary = "Bloch's agent: SARSA at each level, on the rewards routed to it"
    flat = False
    usual_epsilon = Harmonic(1000, start=0.2, per="episode")

    def update(self, step: Step) -> None:
        if step.child == NONE:
            self.route_to_callers(step)
        onward = self.levels[step.node].bonus if step.ended else self.value_of_next_choice(step)
        self.q.learn(step, self.routed_reward(step) + step.discount * onward)

    def update_unfinished(self, step: Step) -> None:
        self.q.learn(step, self.routed_reward(step) + self.q.rest_of_call(step))

    def needs_greedy_calls(self, child: int) -> bool:
        """A searching child ignores rewards. A user who has said how it is to explore gets Bloch's own rule."""
        return self.search.late_share > 0

    def begin_call(self, call: NewCall) -> None:
        total = self.routed_sums[call.node]
        total.reward, total.discount = 0.0, 1.0

    def routed_reward(self, step: Step) -> float:
        return self.routed(step.node, step.reward) if step.child == NONE else self.routed_sums[step.node].reward

    def route_to_callers(self, step: Step) -> None:
        node = int64(self.tree.nodes[step.node].parent)
        while node != NONE:
            total = self.routed_sums[node]
            total.reward += total.discount * self.routed(node, step.reward)
            total.discount *= step.discount
            node = int64(self.tree.nodes[node].parent)

    def routed(self, node: int, reward: float) -> float:
        for place in range(self.levels[node].first_route, self.levels[node].last_route):
            route = self.routes[place]
            if abs(route.reward - reward) <= ROUNDING * abs(route.reward):
                return route.becomes
        return reward

    def why_no_average(self, call_tree: CallTree) -> str:
        return "it routes each reward by its amount, which a price on time would change"

    @compiled_field
    def levels(self) -> Array:
        tasks = [node.task for node in self.memory.layout.call_tree.nodes]
        ends = np.cumsum([len(task.routing) for task in tasks])
        return np.array(
            [(task.bonus, end - len(task.routing), end) for task, end in zip(tasks, ends, strict=True)], LEVEL
        )

    @compiled_field
    def routes(self) -> Array:
        return np.array(
            [route for node in self.memory.layout.call_tree.nodes for route in node.task.routing.items()], ROUTE
        )

    @compiled_field
    def routed_sums(self) -> Array:
        return self.memory.by_node("routed_sums", ROUTED_SUM)
