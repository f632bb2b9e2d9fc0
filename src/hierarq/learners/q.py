"""Flat Q-learning (Watkins, 1989).

Q(s, a) ← r + γ max Q(s′, ·)
"""

from hierarq.learners.core.counterfactual import CounterfactualLearner
from hierarq.learners.core.declarations import table
from hierarq.learners.core.step import Step
from hierarq.tables.unlisted.rows import OWN_CHOICES


class Q(CounterfactualLearner):
    summary = "Flat Q-learning"
    flat = True
    reach = OWN_CHOICES

    q = table()

    def update(self, step: Step) -> None:
        self.q.learn(step, step.reward + step.discount * self.q.max(step.next_state))
