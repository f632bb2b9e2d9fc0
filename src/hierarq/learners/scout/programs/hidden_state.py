"""Whether the programs remember something that matters, and that a live environment does not show.

If so, one action in one observation does different things in different situations. Each situation's mean is held
against that of them all. By Bernstein's inequality, n samples of variance σ², each within M of their mean, stray
from it by d with a chance of at most

    2 exp(−n d² / (2 σ² + 2 M d / 3)).
"""

import numpy as np

from hierarq.jit import Array
from hierarq.learners.core.notes import Columns
from hierarq.learners.core.pooling import groups_of


def has_hidden_state(steps: Columns, situations: Array) -> bool:
    """`steps` are the counts by the world's states and actions, before they are pooled over these situations."""
    counts, world_pairs = steps["count"], groups_of(steps["state"], steps["action"])[1]
    if len(counts) == 0:
        return False
    own_pairs, outcomes = groups_of(world_pairs, situations)[1], groups_of(world_pairs, steps["next_state"])[1]
    own_tries = np.bincount(own_pairs, counts)[own_pairs]
    chances = np.bincount(outcomes, counts)[outcomes] / np.bincount(world_pairs, counts)[world_pairs]
    own_outcomes = groups_of(own_pairs, outcomes)[1]
    own_chances = np.bincount(own_outcomes, counts)[own_outcomes] / own_tries
    evidence = [_evidence(own_tries, own_chances - chances, chances * (1 - chances), 1.0)]
    for name, errors in (("reward", "squared_errors"), ("duration", "duration_errors")):
        if name in steps:
            evidence.append(_evidence_of_means(counts, steps[name], steps[errors], outcomes))
    # So that the chance of any false alarm is about one in the number of steps.
    return bool(np.max(evidence) > np.log(len(counts) * len(evidence) * counts.sum()))


def _evidence_of_means(counts: Array, means: Array, squared_errors: Array, outcomes: Array) -> Array:
    totals = np.bincount(outcomes, counts)
    lowest = np.full(len(totals), np.inf)
    np.minimum.at(lowest, outcomes, means)
    excess = means - lowest[outcomes]  # so that equal means stray by exactly 0
    strays = excess - (np.bincount(outcomes, counts * excess) / totals)[outcomes]
    variances = np.bincount(outcomes, squared_errors + counts * strays**2) / totals
    farthest = np.zeros(len(totals))
    np.maximum.at(farthest, outcomes, np.abs(strays) + np.sqrt(squared_errors))
    return _evidence(counts, strays, variances[outcomes], farthest[outcomes])


def _evidence(samples: Array, strays: Array, variances: Array, farthest: Array | float) -> Array:
    """The exponent of the bound."""
    spread = 2 * variances + 2 * farthest * np.abs(strays) / 3
    return np.divide(samples * strays**2, spread, out=np.zeros(len(samples)), where=spread > 0)
