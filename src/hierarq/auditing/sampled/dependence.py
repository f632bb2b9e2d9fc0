"""Whether the targets that share a cell depend on a variable which the cell's view hides. It is a permutation test."""

from typing import NamedTuple

import numpy as np

from hierarq.jit import Array

_SHUFFLES = 20
_BEYOND_CHANCE = 8  # standard deviations, since many variables are tried
_ROUNDING = 1e-9


class Dependence(NamedTuple):
    variable: str
    explained: float  # the sum of squares, less what chance would give


def numbered(*columns: Array) -> Array:
    """A number for each distinct row."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values = np.unique(column, return_inverse=True)[1]
        numbers = np.unique(numbers * (values.max(initial=0) + 1) + values, return_inverse=True)[1]
    return numbers


def strongest(cells: Array, targets: Array, hidden: dict[str, Array]) -> Dependence | None:
    """None if no variable explains more than chance would."""
    errors = targets - (np.bincount(cells, targets) / np.maximum(np.bincount(cells), 1))[cells]
    if np.abs(errors).max(initial=0) <= _ROUNDING * np.abs(targets).max(initial=0):
        return None
    draw, by_cell = np.random.default_rng(0), np.argsort(cells, kind="stable")
    cells, errors = cells[by_cell], errors[by_cell]
    shuffled = [errors[np.argsort(cells + draw.random(len(cells)))] for _ in range(_SHUFFLES)]
    found = []
    for name, values in hidden.items():
        groups = numbered(cells, values[by_cell])
        sizes = np.bincount(groups)
        own, *by_chance = ((np.bincount(groups, each) ** 2 / sizes).sum() for each in (errors, *shuffled))
        if own - np.mean(by_chance) > _BEYOND_CHANCE * np.std(by_chance) + _ROUNDING * (errors @ errors):
            found.append(Dependence(name, float(own - np.mean(by_chance))))
    return max(found, key=lambda each: each.explained, default=None)
