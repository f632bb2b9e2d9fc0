"""Where the pairs that share their chances turn out to differ, each leans on its own counts.

All may differ a little. Their true chances are taken to be Dirichlet around the pooled ones, with a correlation ρ for
each action. A pair with n tries and k outcomes then expects Pearson's χ² to be (k − 1)(1 + (n − 1) ρ), which gives ρ.
The pooled chances are worth about 1 / ρ samples beside its own.

Or one may differ a lot. Each action is expected to have one such exception, with any chances at all.
"""

import math

import numpy as np

from hierarq.jit import Array, inline, kernel
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.predictions import PredictedModel, target_of


@kernel
def blend_with_own_counts(predicted: PredictedModel, history: Counts) -> None:
    pairs, counts = history.totals.states * history.actions, np.zeros(len(predicted.codes) + 1)
    excess, freedom, exceptions = np.zeros(history.actions), np.zeros(history.actions), np.zeros(pairs)
    for pair in range(pairs):
        tries, kinds = float(history.pairs[pair].tries), predicted.first[pair + 1] - predicted.first[pair]
        if tries < 2 or kinds < 2:
            continue
        _count_by_target(predicted, history, pair, counts)
        chi_squared, log_odds = _misfit(predicted, pair, counts)
        if chi_squared > 0:  # otherwise these are its own counts already
            excess[pair % history.actions] += chi_squared - (kinds - 1)
            freedom[pair % history.actions] += (kinds - 1) * (tries - 1)
            exceptions[pair] = 1 / (1 + history.totals.states * math.exp(-log_odds))

    for pair in range(pairs):
        tries, action = float(history.pairs[pair].tries), pair % history.actions
        if tries and predicted.first[pair + 1] - predicted.first[pair] > 1:
            usual_weight = tries / (tries + freedom[action] / excess[action]) if excess[action] > 0 else 0.0
            weight = (1 - exceptions[pair]) * usual_weight + exceptions[pair] * tries / (tries + 1)
            _count_by_target(predicted, history, pair, counts)
            _blend(predicted, pair, counts, weight / tries, 1 - weight)


@inline
def _count_by_target(predicted: PredictedModel, history: Counts, pair: int, counts: Array) -> None:
    """`counts` is by one more than a state."""
    for index in range(predicted.first[pair], predicted.first[pair + 1]):
        counts[target_of(predicted, index) + 1] = 0
    place = history.pairs[pair].outcomes
    while place:
        own = history.outcomes[place]
        counts[own.next + 1], place = own.count, own.sibling


@inline
def _misfit(predicted: PredictedModel, pair: int, counts: Array) -> tuple[float, float]:
    """χ², and the log of how much likelier the counts are under a uniform prior than under the pooled chances."""
    first, last, tries = predicted.first[pair], predicted.first[pair + 1], 0.0
    for index in range(first, last):
        tries += counts[target_of(predicted, index) + 1]
    kinds, chi_squared = float(last - first), 0.0
    log_odds = math.lgamma(kinds) - math.lgamma(tries + kinds)
    for index in range(first, last):
        count, chance = counts[target_of(predicted, index) + 1], predicted.probability[index]
        chi_squared += tries * (count / tries - chance) ** 2 / chance if tries else 0.0
        log_odds += math.lgamma(count + 1) - count * math.log(chance) if count else 0.0
    return chi_squared, log_odds


@inline
def _blend(predicted: PredictedModel, pair: int, counts: Array, count_weight: float, pooled_weight: float) -> None:
    first, last, total = predicted.first[pair], predicted.first[pair + 1], 0.0
    for index in range(first, last):
        predicted.probability[index] *= pooled_weight
        predicted.probability[index] += count_weight * counts[target_of(predicted, index) + 1]
        total += predicted.probability[index]
    for index in range(first, last):
        predicted.probability[index] /= total
