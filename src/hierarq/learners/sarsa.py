"""Flat SARSA (Rummery and Niranjan, 1994).

Q(s, a) ← r + γ Q(s′, a′),  where a′ is drawn from the exploring policy, and is then taken
"""

from typing import ClassVar

from hierarq.describe.call_tree import NONE
from hierarq.jit import Record, int64, record
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.schedules import Exponential
from hierarq.learners.core.step import Step
from hierarq.learners.core.temporal import Rate, TDLearner
from hierarq.tables.unlisted.rows import OWN_CHOICES

NEXT_CHOICE = record(step="i8", edge="i8")


class Sarsa(TDLearner):
    summary = "Flat SARSA"
    flat = True
    reach = OWN_CHOICES
    # It learns the value of its own exploring, so that has to die away. The search goes on.
    usual_epsilon: ClassVar[Rate] = Exponential(0.9999, start=0.2)

    q = table()

    def update(self, step: Step) -> None:
        onward = 0.0 if step.ended else self.value_of_next_choice(step)
        self.q.learn(step, step.reward + step.discount * onward)

    def value_of_next_choice(self, step: Step) -> float:
        """Q(s′, a′)"""
        edge = self.draw(step.next_state, step.node)
        self.next_choice.step, self.next_choice.edge = self.control.clock.step, edge
        return -float("inf") if edge == NONE else self.q[step.next_state, edge]

    def choose(self, state: int, node: int) -> int:
        now = self.control.clock.step
        is_drawn = self.next_choice.step == now and self.control.frames[node].began < now
        return int64(self.next_choice.edge) if is_drawn else self.draw(state, node)

    @compiled_field
    def next_choice(self) -> Record:
        return self.memory.record("next_choice", NEXT_CHOICE)
