"""Finding the few columns that an effect depends on.

A set of columns splits the samples into contexts. Its score is the log likelihood of the effects when each
context draws its own distribution from a Dirichlet process around the overall one, less a price per column.
"""

import math
from typing import NamedTuple

import numpy as np

from hierarq.jit import Array, routine
from hierarq.learners.scout.hashing import claim, mark, table_size

_PRICE = 1.0
_CERTAIN, _RANDOM = 0.01, 1.0  # concentrations: a context has one effect, or may have several
_MOST_TO_THIN = 16  # with more columns than this, they are only added
_LOOK_AHEAD = 3


class _Samples(NamedTuple):
    effect: Array  # hashed
    weight: Array
    share: Array  # of that effect overall
    keys: Array  # scratch space, as are the next two
    totals: Array
    places: Array


@routine
def choose_parents(marks: Array, columns: Array, effect: Array, weight: Array, noisy: bool) -> tuple[Array, float]:
    """The best set found, most telling first, and its score. `marks` is [column, sample]."""
    count, size = len(effect), table_size(2 * len(effect))
    samples = _Samples(
        np.empty(count, np.int64),
        weight,
        np.ones(count),
        np.zeros(size, np.int64),
        np.zeros(size),
        np.empty(2 * count, np.int64),
    )
    total, highest = 0.0, 0.0
    for row in range(count):
        samples.effect[row] = mark(-2, effect[row])
        samples.places[row] = claim(samples.keys, samples.effect[row])
        samples.totals[samples.places[row]] += weight[row]
        total += weight[row]
    for row in range(count):
        samples.share[row] = samples.totals[samples.places[row]] / total
        highest += weight[row] * math.log(samples.share[row])
    samples.keys.fill(0)
    samples.totals.fill(0)
    best = np.zeros(len(columns), np.bool_)
    if highest < 0:
        concentration = _RANDOM if noisy else _CERTAIN
        for thinning in range(1 + (len(columns) <= _MOST_TO_THIN)):
            highest = _climb(samples, marks, columns, thinning == 1, concentration, best, highest)
        if noisy and len(columns) <= _MOST_TO_THIN:
            highest = _add_a_pair(samples, marks, columns, best, highest)
    return _in_order(samples, marks, columns, best), highest


@routine
def _climb(
    samples: _Samples, marks: Array, columns: Array, thinning: bool, concentration: float, best: Array, highest: float
) -> float:
    """Add columns to none, or drop them from all, taking the best change each time. Improves `best`."""
    chosen, context, sign = np.zeros(len(columns), np.bool_), np.zeros(marks.shape[1], np.int64), 1 - 2 * thinning
    size, reached, setbacks = 0, -np.inf, 0
    for place in range(len(columns) * thinning):
        _flip(chosen, context, place, marks[columns[place]], 1)
        size += 1
    for _ in range(len(columns)):
        place, score = _best_change(
            samples, marks, columns, chosen, np.ones(len(columns), np.bool_), context, sign, concentration
        )
        if size == len(columns):
            whole = _score(samples, context, context, 0, concentration) - _PRICE * size
            if whole > highest:
                highest = whole
                best.fill(True)
        _flip(chosen, context, place, marks[columns[place]], sign)
        size += sign
        score -= _PRICE * size
        setbacks, reached = (0, score) if score > reached else (setbacks + 1, reached)
        if score > highest + 1e-9 and size:
            highest = score
            for place in range(len(best)):
                best[place] = chosen[place]
        if setbacks >= (1 if thinning else _LOOK_AHEAD - 1):
            break
    return highest


@routine
def _add_a_pair(samples: _Samples, marks: Array, columns: Array, best: Array, highest: float) -> float:
    """Two columns can tell together what neither does alone. Improves `best`."""
    chosen, context, size = np.zeros(len(columns), np.bool_), np.zeros(marks.shape[1], np.int64), 2
    for place in range(len(columns)):
        if best[place]:
            _flip(chosen, context, place, marks[columns[place]], 1)
            size += 1
    free, one, other = np.ones(len(columns), np.bool_), -1, -1
    for place in range(len(columns)):
        free[place] = False
        if not chosen[place]:
            _flip(chosen, context, place, marks[columns[place]], 1)
            second, score = _best_change(samples, marks, columns, chosen, free, context, 1, _RANDOM)
            _flip(chosen, context, place, marks[columns[place]], -1)
            if score - _PRICE * size > highest:
                highest, one, other = score - _PRICE * size, place, second
    if one >= 0:
        best[one] = best[other] = True
    return highest


@routine
def _in_order(samples: _Samples, marks: Array, columns: Array, wanted: Array) -> Array:
    """So that a context never seen can fall back on its first columns."""
    chosen, context, size = np.zeros(len(columns), np.bool_), np.zeros(marks.shape[1], np.int64), 0
    for place in range(len(wanted)):
        size += wanted[place]
    ordered = np.empty(size, np.int64)
    for rank in range(size):
        place, _ = _best_change(samples, marks, columns, chosen, wanted, context, 1, _RANDOM)
        _flip(chosen, context, place, marks[columns[place]], 1)
        ordered[rank] = columns[place]
    return ordered


@routine
def _flip(chosen: Array, context: Array, place: int, column: Array, sign: int) -> None:
    chosen[place] = sign > 0
    for row in range(len(context)):
        context[row] += sign * column[row]


@routine
def _best_change(
    samples: _Samples,
    marks: Array,
    columns: Array,
    chosen: Array,
    free: Array,
    context: Array,
    sign: int,
    concentration: float,
) -> tuple[int, float]:
    found, highest = 0, -np.inf
    for place in range(len(columns)):
        if free[place] and chosen[place] == (sign < 0):
            score = _score(samples, context, marks[columns[place]], sign, concentration)
            if score > highest + 1e-9:
                found, highest = place, score
    return found, highest


@routine
def _score(samples: _Samples, context: Array, column: Array, sign: int, concentration: float) -> float:
    keys, totals, places, score = samples.keys, samples.totals, samples.places, 0.0
    for row in range(len(context)):
        key = context[row] + sign * column[row]
        places[2 * row], places[2 * row + 1] = claim(keys, key), claim(keys, key + samples.effect[row])
        totals[places[2 * row]] += samples.weight[row]
        totals[places[2 * row + 1]] += samples.weight[row]
    for entry in range(len(places)):
        total = totals[places[entry]]
        if total > 0:
            prior = concentration * (samples.share[entry // 2] if entry & 1 else 1.0)
            rising = math.log(prior) if total == 1 else math.lgamma(prior + total) - math.lgamma(prior)
            score += rising if entry & 1 else -rising
            keys[places[entry]], totals[places[entry]] = 0, 0.0
    return score
