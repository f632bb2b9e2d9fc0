"""Whether the programs remember something that matters, and that a live environment does not show.

If so, one action in one observation does different things in different situations. Each situation's mean is held
against that of them all. By Bernstein's inequality, n samples of variance σ², each within M of their mean, stray
from it by d with a chance of at most

    2 exp(−n d² / (2 σ² + 2 M d / 3)).
"""

import numpy as np

from hierarq.jit import Array
from hierarq.learners.core.notes import Columns
from hierarq.learners.core.pooling import Pools


def has_hidden_state(steps: Columns, situations: Array) -> bool:
    """`steps` are the counts by the world's states and actions, before they are pooled over these situations."""
    counts = steps["count"]
    if len(counts) == 0:
        return False
    pairs = Pools(counts, steps["state"], steps["action"])
    outcomes = Pools(counts, pairs.of_row, steps["next_state"])
    evidence = [_evidence_of_chances(pairs, outcomes, situations)]
    for name, errors in (("reward", "squared_errors"), ("duration", "duration_errors")):
        if name in steps:
            evidence.append(_evidence_of_means(outcomes, steps[name], steps[errors]))
    # So that the chance of any false alarm is about one in the number of steps.
    return bool(np.max(evidence) > np.log(len(counts) * len(evidence) * counts.sum()))


def _evidence_of_chances(pairs: Pools, outcomes: Pools, situations: Array) -> Array:
    own_pairs = Pools(pairs.counts, pairs.of_row, situations)
    own_outcomes = Pools(pairs.counts, outcomes.of_row, situations)  # two options may lead to one action
    chances = outcomes.totals[outcomes.of_row] / pairs.totals[pairs.of_row]
    own_tries = own_pairs.totals[own_pairs.of_row]
    own_chances = own_outcomes.totals[own_outcomes.of_row] / own_tries
    return _evidence(own_tries, own_chances - chances, chances * (1 - chances), 1.0)


def _evidence_of_means(outcomes: Pools, means: Array, squared_errors: Array) -> Array:
    strays = outcomes.deviations(means)
    variances = outcomes.squared_errors(means, squared_errors) / outcomes.totals
    farthest = outcomes.largest(np.abs(strays) + np.sqrt(squared_errors))
    return _evidence(outcomes.counts, strays, variances[outcomes.of_row], farthest[outcomes.of_row])


def _evidence(samples: Array, strays: Array, variances: Array, farthest: Array | float) -> Array:
    """The exponent of the bound."""
    spread = 2 * variances + 2 * farthest * np.abs(strays) / 3
    return np.divide(samples * strays**2, spread, out=np.zeros(len(samples)), where=spread > 0)
