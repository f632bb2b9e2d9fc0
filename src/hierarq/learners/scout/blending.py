"""Where the pairs that share their chances turn out to differ, each leans on its own counts.

Their true chances are taken to be Dirichlet around the pooled ones, with a correlation ρ for each action. A pair with
n tries and k outcomes then expects Pearson's χ² to be (k − 1)(1 + (n − 1) ρ), which gives ρ. The pooled
chances are worth about 1 / ρ samples beside its own.
"""

import numpy as np

from hierarq.jit import Array, inline, kernel
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.predictions import PredictedModel, target_of


@kernel
def blend_with_own_counts(predicted: PredictedModel, history: Counts) -> None:
    pairs, counts = history.totals.states * history.actions, np.zeros(len(predicted.codes) + 1)
    excess, freedom = np.zeros(history.actions), np.zeros(history.actions)
    for pair in range(pairs):
        tries, first, last = float(history.pairs[pair].tries), predicted.first[pair], predicted.first[pair + 1]
        if tries < 2 or last - first < 2:
            continue
        _count_by_target(predicted, history, pair, counts)
        chi_squared = 0.0
        for index in range(first, last):
            share, chance = counts[target_of(predicted, index) + 1] / tries, predicted.probability[index]
            chi_squared += tries * (share - chance) ** 2 / chance
        if chi_squared > 0:  # otherwise these are its own counts already
            excess[pair % history.actions] += chi_squared - (last - first - 1)
            freedom[pair % history.actions] += (last - first - 1) * (tries - 1)

    for pair in range(pairs):
        tries, action = float(history.pairs[pair].tries), pair % history.actions
        if tries and excess[action] > 0:
            _count_by_target(predicted, history, pair, counts)
            _blend(predicted, pair, counts, freedom[action] / excess[action])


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
def _blend(predicted: PredictedModel, pair: int, counts: Array, pooled_samples: float) -> None:
    first, last, total = predicted.first[pair], predicted.first[pair + 1], 0.0
    for index in range(first, last):
        predicted.probability[index] *= pooled_samples
        predicted.probability[index] += counts[target_of(predicted, index) + 1]
        total += predicted.probability[index]
    for index in range(first, last):
        predicted.probability[index] /= total
