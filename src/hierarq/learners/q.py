"""Flat Q-learning (Watkins): Q(s, a) ← r + γ max Q(s′, ·)."""

from dataclasses import dataclass
from typing import NamedTuple

from hierarq.describe.outline import NONE, Outline
from hierarq.jit import Record, int64
from hierarq.learners.choice import best, explore, foresee, recall
from hierarq.learners.memory import Memory
from hierarq.learners.method import shared_keys
from hierarq.learners.protocol import Control
from hierarq.learners.table import Table, learn, moves_on, read
from hierarq.learners.temporal import Temporal
from hierarq.tables.cells import Keys
from hierarq.tables.tree import ROOT, Tree


class QLearner(NamedTuple):
    tree: Tree
    control: Control
    q: Table

    def act(self, state: int) -> int:
        greedy, highest = recall(self, ROOT, state)
        if greedy == NONE:
            return NONE
        frame = self.control.frames[ROOT]
        frame.state, frame.edge = state, explore(self, ROOT, state, greedy, highest)
        return int64(self.tree.edges[frame.edge].action)

    def observe(self, reward: float, discount: float, state: int, terminated: bool) -> None:
        frame, hope = self.control.frames[ROOT], self.control.hope[ROOT]
        cell, onward = self.q.cell[frame.state, frame.edge], 0.0
        if not terminated:
            greedy, highest = self.greedy(ROOT, state)
            onward = highest + hope
            if moves_on(self.q, frame, state):
                foresee(self, greedy, highest)
        learn(self.q, cell, reward + discount * onward - hope, self.control, ROOT)

    def interrupt(self, state: int) -> None:
        pass

    def greedy(self, node: int, state: int) -> tuple[int, float]:
        return best(self, node, state)

    def value(self, edge: int, state: int) -> float:
        return read(self.q, edge, state)

    def tally(self, edge: int, state: int) -> Record:
        return self.q.tallies[self.q.cell[state, edge]]

    def parts(self, edge: int, state: int) -> tuple[float, float, float]:
        return self.value(edge, state) + self.control.hope[ROOT], 0.0, 0.0


@dataclass(frozen=True)
class Q(Temporal):
    summary = "Flat Q-learning"
    flat = True

    def tables(self, outline: Outline) -> dict[str, Keys]:
        return {"q": shared_keys(outline, [edge.whole_view for edge in outline.edges])}

    def build(self, memory: Memory, control: Control) -> QLearner:
        return QLearner(memory.layout.tree, control, memory.table("q"))
