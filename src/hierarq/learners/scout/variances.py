"""How much the model leaves to chance: the variance of each action's reward, and of its return."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, hot_kernel, int64, record
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.predictions import PredictedModel
from hierarq.tables.model import Transitions, discount_after, duration_of
from hierarq.tables.tree import ROOT, Tree, in_control

# Of a pair's reward: its variance, and the part of that which is left once the next state is known. Then the
# same part for its duration.
PAIR_SUMMARY = record(tries="f8", variance="f8", noise="f8", duration_noise="f8")


def pair_summaries(predicted: PredictedModel, history: Counts) -> Array:
    summaries = np.zeros(predicted.sizes["states"][0] * history.actions, PAIR_SUMMARY)
    _summarise(predicted, history, summaries)
    return summaries


@hot_kernel
def _summarise(predicted: PredictedModel, history: Counts, summaries: Array) -> None:
    for pair in range(len(summaries)):
        mean = 0.0
        for index in range(predicted.first[pair], predicted.first[pair + 1]):
            mean += predicted.probability[index] * predicted.outcomes[index].reward
        for index in range(predicted.first[pair], predicted.first[pair + 1]):
            summaries[pair].variance += predicted.probability[index] * (predicted.outcomes[index].reward - mean) ** 2
    for outcome in history.outcomes[1 : history.totals.outcomes + 1]:
        summary = summaries[outcome.pair]
        summary.tries = history.pairs[outcome.pair].tries
        summary.noise += outcome.squared_errors / summary.tries
        summary.variance += outcome.squared_errors / summary.tries
        summary.duration_noise += outcome.duration_errors / summary.tries


@hot_kernel
def add_return_variances(
    model: Transitions, tree: Tree, onward: Array, price: float, edges: Array, pairs: Array, variances: Array
) -> None:
    """Of r − ρ τ + γ V(s′) over each choice's outcomes. `onward` is V, by state and node, and `price` is ρ."""
    for choice in range(len(pairs)):
        if pairs[choice] == NONE:
            continue
        mean, weight = 0.0, 0.0
        for index in range(model.first[pairs[choice]], model.first[pairs[choice] + 1]):
            outcome, chance = model.outcomes[index], model.probability[index]
            gain, target = outcome.reward - price * duration_of(model, index), int64(outcome.next)
            if not outcome.terminated:
                node = in_control(tree, int64(tree.edges[edges[choice]].node), target, ROOT)
                gain += discount_after(model, index) * onward[target, node]
            error, weight = gain - mean, weight + chance
            mean += error * (chance / weight)
            variances[choice] += chance * abs(error * (gain - mean))
