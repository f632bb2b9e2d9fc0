"""Summaries over seeds. A value can be -inf, so the median and its order statistics come first."""

import math

import numpy as np
from scipy import special

from hierarq.jit import Array


def median_interval(values: Array) -> tuple[Array, Array, Array]:
    """Along the first axis: the median and its distribution-free 95% interval. Under 6 values there is none: NaN."""
    ordered, count = np.sort(values, axis=0), len(values)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    # The chance that the median lies below each value in turn.
    outside = np.count_nonzero(special.bdtr(np.arange(count), count, 0.5) <= 0.025) - 1
    if outside < 0:  # even their range would miss it too often
        return median, np.full_like(median, np.nan), np.full_like(median, np.nan)
    return median, ordered[outside], ordered[count - 1 - outside]


def margin_of(optimum: float, absolute_return: float) -> float:
    """How near counts as reached. `absolute_return` is the optimal policy's expected sum of absolute rewards."""
    return max(0.01 * abs(optimum), 0.001 * absolute_return) if math.isfinite(optimum) else 0.0


def steps_to_reach(values: Array, steps: Array, optimum: float, absolute_return: float) -> Array:
    """For each seed, the first checkpoint's step from which it stays near the optimum; inf if there is none."""
    margin = margin_of(optimum, absolute_return)
    return steps_to_stay((values >= optimum - margin) & (values <= optimum + margin), steps)


def steps_to_stay(near: Array, steps: Array) -> Array:
    stays = np.logical_and.accumulate(near[:, ::-1], axis=1)[:, ::-1]
    return np.where(stays, steps, np.inf).min(axis=1)
