"""What a policy earns in the model before a time limit."""

import numpy as np

from hierarq.exact.process import Process
from hierarq.jit import Array, kernel
from hierarq.learners.scout.planning import ModelPlan


def return_within(plan: ModelPlan, policy: Array, steps: int) -> float:
    """Summed over the starts, in this plan's process."""
    heights = plan.tree.nodes["height"][plan.walk.nodes[: len(policy)]]
    values = _values_within(plan.process, policy, heights, np.argsort(heights, kind="stable"), steps)
    return float(values[plan.starts].sum())


@kernel
def _values_within(process: Process, policy: Array, heights: Array, lowest_first: Array, steps: int) -> Array:
    """By backward induction. A link to a lower task is a call, which takes no time."""
    values, later = np.zeros(len(policy)), np.zeros(len(policy))
    for _ in range(steps):
        values, later, has_changed = later, values, False
        for point in lowest_first:
            choice = policy[point]
            total = process.reward[choice]
            for link in range(process.first_link[choice], process.first_link[choice + 1]):
                target = process.target[link]
                total += process.weight[link] * (values[target] if heights[target] < heights[point] else later[target])
            values[point] = total
            has_changed |= total != later[point]
        if not has_changed:
            break
    return values
