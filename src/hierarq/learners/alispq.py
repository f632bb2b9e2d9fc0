"""ALispQ (Andre and Russell, 2002), which stores all three parts of Q = Qr + Qc + Qe. See `three_parts`.

Qe(i, s, a) ← γᴺ Qe(i, s′, a*),  or if i ends, γᴺ max Q(the task that chooses next, s′, ·)
"""

from hierarq.learners.core.step import Step
from hierarq.learners.three_parts import ThreeParts


class Alispq(ThreeParts):
    summary = "ALispQ; reaches the hierarchical optimum by learning what follows each task"
    values_are_local = True

    def external(self, state: int, edge: int) -> float:
        return self.qe[state, edge]

    def learn_external(self, step: Step, target: float, error: float, next_edge: int) -> None:
        self.qe.learn_part(step, target, error)
