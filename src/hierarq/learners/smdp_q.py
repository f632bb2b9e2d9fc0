"""SMDP Q-learning (Bradtke and Duff, 1994; Sutton, Precup and Singh, 1999). When an option o ends after N steps:

    Q(s, o) ← R + γᴺ max Q(s′, ·)

A task with no fixed policy learns its own in the same way, for its rewards and its pseudo-reward.
"""

from hierarq.describe.call_tree import CallTree
from hierarq.learners.core.counterfactual import CounterfactualLearner
from hierarq.learners.core.declarations import table
from hierarq.learners.core.step import Step
from hierarq.tables.tree import pseudo_reward
from hierarq.tables.unlisted.rows import OWN_CHOICES


class SmdpQ(CounterfactualLearner):
    summary = "SMDP Q-learning: one update for each option that has run its course"
    aim = "recursive"
    reach = OWN_CHOICES

    q = table()

    def update(self, step: Step) -> None:
        if step.ended:
            onward = step.exit_discount * pseudo_reward(self.tree, step.node, step.exit_state)
        else:
            onward = step.discount * self.q.max(step.next_state, step.node)
        self.q.learn(step, step.reward + onward)

    def update_unfinished(self, step: Step) -> None:
        self.q.learn(step, step.reward + self.q.rest_of_call(step))

    def needs_greedy_calls(self, child: int) -> bool:
        return True

    def why_no_average(self, call_tree: CallTree) -> str | None:
        has_learning_option = any(node.task.policy is None for node in call_tree.nodes[1:])
        return "an option with no fixed policy may learn never to end" if has_learning_option else None
