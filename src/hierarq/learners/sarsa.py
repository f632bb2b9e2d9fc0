"""SARSA, flat or with one learner per task as in Bloch's Soar agents.

Each task learns Q(s, a) ← R + γᴺ Q(s′, a′), where R sums the rewards routed to it over the N
steps that its choice took. There is no split of the value, and no task reads another's table.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hierarq.describe.outline import NONE, Outline
from hierarq.jit import Array, Record, inline, record
from hierarq.learners.choice import best, explore
from hierarq.learners.memory import Memory
from hierarq.learners.method import shared_keys
from hierarq.learners.protocol import Control
from hierarq.learners.schedules import Harmonic
from hierarq.learners.stack import descend, hope, is_over, unwind
from hierarq.learners.table import Table, learn, read
from hierarq.learners.temporal import Rate, Temporal
from hierarq.tables.cells import Keys
from hierarq.tables.tree import Tree

PENDING = record(cell="u4", reward="f8", discount="f8")  # a choice that waits for the next one
LEVEL = record(bonus="f8", first_route="u4", last_route="u4")
ROUTE = record(reward="f8", becomes="f8")


class SarsaLearner(NamedTuple):
    tree: Tree
    control: Control
    q: Table
    pending: Array  # by node
    levels: Array  # by node
    routes: Array

    def act(self, state: int) -> int:
        return descend(self, state)

    def begin(self, node: int, state: int, best_value: float) -> None:
        frame, pending = self.control.frames[node], self.pending[node]
        if frame.began < self.control.clock[0].step:
            _back_up(self, node, self.value(frame.edge, state) + hope(self, node))
        pending.cell, pending.reward, pending.discount = self.q.cell[state, frame.edge], 0.0, 1.0

    def observe(self, reward: float, discount: float, state: int, terminated: bool) -> None:
        node = self.control.clock[0].node
        while node != NONE:
            pending = self.pending[node]
            pending.reward += pending.discount * _routed(self, node, reward)
            pending.discount *= discount
            node = self.tree.nodes[node].parent
        unwind(self, reward, discount, state, terminated)

    def complete(self, node: int, earned: float, discount: float, state: int, terminated: bool) -> None:
        if is_over(self, node, state, terminated):
            _back_up(self, node, 0.0 if terminated else self.levels[node].bonus)

    def interrupt(self, state: int) -> None:
        node = self.control.clock[0].node
        edge, highest = self.greedy(node, state)
        if edge != NONE:
            edge = explore(self, node, state, edge, highest)
        while edge != NONE:
            if self.q.cell[state, edge]:
                _back_up(self, node, self.value(edge, state) + hope(self, node))
            edge, node = self.tree.nodes[node].via, self.tree.nodes[node].parent

    def greedy(self, node: int, state: int) -> tuple[int, float]:
        return best(self, node, state)

    def value(self, edge: int, state: int) -> float:
        return read(self.q, edge, state)

    def tally(self, edge: int, state: int) -> Record:
        return self.q.tallies[self.q.cell[state, edge]]

    def parts(self, edge: int, state: int) -> tuple[float, float, float]:
        return self.value(edge, state) + hope(self, self.tree.edges[edge].node), 0.0, 0.0


@inline
def _back_up(agent: SarsaLearner, node: int, onward: float) -> None:
    pending = agent.pending[node]
    learn(agent.q, pending.cell, pending.reward + pending.discount * onward - hope(agent, node), agent.control, node)


@inline
def _routed(agent: SarsaLearner, node: int, reward: float) -> float:
    for route in range(agent.levels[node].first_route, agent.levels[node].last_route):
        if abs(agent.routes[route].reward - reward) <= 1e-12 * abs(agent.routes[route].reward) + 1e-99:
            return agent.routes[route].becomes
    return reward


@dataclass(frozen=True)
class LayeredSarsa(Temporal):
    # SARSA learns the value of its own exploring, so that has to die away.
    epsilon: Rate | Mapping[str, Rate] = Harmonic(1000, start=0.2, per="episode")

    summary = "Bloch's agent: SARSA at each level, on the rewards routed to it"

    def tables(self, outline: Outline) -> dict[str, Keys]:
        return {"q": shared_keys(outline, [edge.whole_view for edge in outline.edges])}

    def build(self, memory: Memory, control: Control) -> SarsaLearner:
        levels, routes = [], list[tuple[float, float]]()
        for node in memory.layout.outline.nodes:
            levels.append((node.task.bonus, len(routes), len(routes) + len(node.task.routing)))
            routes += node.task.routing.items()
        pending = memory.array("pending", len(levels), PENDING)
        tables = memory.table("q"), pending, np.array(levels, LEVEL), np.array(routes, ROUTE)
        return SarsaLearner(memory.layout.tree, control, *tables)


@dataclass(frozen=True)
class Sarsa(LayeredSarsa):
    summary = "Flat SARSA"
    flat = True
