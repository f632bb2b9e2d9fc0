"""Solving x = b + W x, where each row of W and its leak sum to 1 and all points reach each other.

Two methods take turns with a growing budget. Elimination is fast on chains and grids however
slowly they leak; iteration is fast where points mix quickly and elimination would fill in.
"""

from typing import NamedTuple

import numpy as np

from hierarq.jit import Array, int64, routine

ACCURACY = 1e-13
_MOST_WORK = 10**12
_MOST_FILL = 10**8
_BLOCK = 64
_LEAST_PIVOT = 1e-200  # a point that leaks less than this has a value beyond any use


class System(NamedTuple):
    """Links from a point to itself are left out: each row is scaled by the weight that moves on."""

    constant: Array
    leak: Array
    first: Array
    column: Array
    weight: Array


@routine
def solve_system(system: System) -> Array:
    """The solution, or NaN if neither method finishes within the most work allowed."""
    solution = np.zeros(len(system.leak))
    budget = 16 * (system.first[-1] + len(solution))
    while budget < _MOST_WORK:
        if _eliminate(system, solution, budget) or _iterate(system, solution, 12 * budget):
            return solution
        budget *= 4
    solution.fill(np.nan)
    return solution


@routine
def _eliminate(system: System, solution: Array, budget: int) -> bool:
    """Gaussian elimination whose pivots are sums (Grassmann, Taksar and Heyman), so none cancels."""
    size = len(solution)
    room = min(budget // 4, size * size // 2, _MOST_FILL) + size
    first, column, weight = np.zeros(size + 1, np.int32), np.empty(room, np.int32), np.empty(room)
    leaks, row = np.zeros(size), np.zeros(size)
    used = np.zeros(size // _BLOCK + 1, np.bool_)  # the blocks of `row` that may not be all zero
    for point in range(size):
        constant, leak, low, high = system.constant[point], system.leak[point], point, point
        for link in range(system.first[point], system.first[point + 1]):
            other = int64(system.column[link])
            row[other] += system.weight[link]
            used[other // _BLOCK], low, high = True, min(low, other), max(high, other)
        pivot, end, block = 0.0, int64(first[point]), low // _BLOCK
        budget -= (high - low) // _BLOCK
        while block <= high // _BLOCK:
            for other in range(block * _BLOCK, min(block * _BLOCK + _BLOCK, size) if used[block] else 0):
                share, row[other] = row[other], 0.0
                if share > 0 and other < point:
                    constant += share * solution[other]
                    leak += share * leaks[other]
                    for link in range(first[other], first[other + 1]):
                        row[column[link]] += share * weight[link]
                        used[column[link] // _BLOCK], high = True, max(high, column[link])
                    budget -= first[other + 1] - first[other]
                elif share > 0 and other > point:
                    if end == room:
                        return False
                    column[end], weight[end] = other, share
                    pivot, end = pivot + share, end + 1
            used[block], block = False, block + 1
        if budget < 0:
            return False
        pivot = max(pivot + leak, _LEAST_PIVOT)
        for link in range(first[point], end):
            weight[link] /= pivot
        solution[point], leaks[point], first[point + 1] = constant / pivot, leak / pivot, end
    for point in range(size - 1, -1, -1):
        for link in range(first[point], first[point + 1]):
            solution[point] += weight[link] * solution[column[link]]
    return True


@routine
def _iterate(system: System, solution: Array, budget: int) -> bool:
    """Gauss-Seidel sweeps that stop on a proven bound.

    If, at every point, a sweep's new reward is between `low` and `high` times its new leak, the
    same holds for all later sweeps. What is still to come is then between `low` and `high` times
    the probability that has not yet leaked.
    """
    size = len(solution)
    gained, leaked, left = np.zeros(size), np.zeros(size), np.ones(size)
    solution.fill(0.0)
    for sweep in range(budget // (system.first[-1] + size)):
        low, high, most_left, largest = np.inf, -np.inf, 0.0, 0.0
        for point in range(size):
            gain = system.constant[point] if sweep == 0 else 0.0
            leak = system.leak[point] if sweep == 0 else 0.0
            rest = 0.0
            for link in range(system.first[point], system.first[point + 1]):
                other, weight = system.column[link], system.weight[link]
                gain += weight * gained[other]
                leak += weight * leaked[other]
                rest += weight * left[other]
            gained[point], leaked[point], left[point] = gain, leak, rest
            solution[point] += gain
            most_left, largest = max(most_left, rest), max(largest, abs(solution[point]))
            if gain != 0 or leak != 0:
                low, high = min(low, gain / leak), max(high, gain / leak)
        if low > high or most_left < 1e-30:
            return True
        middle = (low + high) / 2
        if np.isfinite(middle) and most_left * (high - low) <= ACCURACY * (largest + most_left * abs(middle)):
            for point in range(size):
                solution[point] += left[point] * middle
            return True
    return False
