"""Summaries over seeds. A value can be -inf, so the median and its order statistics come first."""

import math

import numpy as np

from hierarq.jit import Array


def median_interval(values: Array) -> tuple[Array, Array, Array]:
    """Along the first axis: the median and its distribution-free 95% interval. Under 6 values, their range."""
    ordered, count = np.sort(values, axis=0), len(values)
    outside, ways, tail = 0, 1, 1  # tail / 2**count: the chance that at most `outside` values lie below the median
    while 40 * (tail := tail + (ways := ways * (count - outside) // (outside + 1))) <= 2**count:
        outside += 1
    return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2, ordered[outside], ordered[count - 1 - outside]


def steps_to_reach(values: Array, steps: Array, optimum: float, largest_reward: float) -> Array:
    """For each seed, the first checkpoint's step from which it stays near the optimum; inf if there is none."""
    margin = max(0.01 * abs(optimum), 0.001 * largest_reward) if math.isfinite(optimum) else 0.0
    return steps_to_stay((values >= optimum - margin) & (values <= optimum + margin), steps)


def steps_to_stay(near: Array, steps: Array) -> Array:
    stays = np.logical_and.accumulate(near[:, ::-1], axis=1)[:, ::-1]
    return np.where(stays, steps, np.inf).min(axis=1)
