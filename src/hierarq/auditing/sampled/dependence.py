"""Whether the targets that share a cell depend on variables which the cell's view hides. It is a permutation test."""

from itertools import combinations

import numpy as np

from hierarq.jit import Array

Names = tuple[str, ...]

_SHUFFLES = 20
_BEYOND_CHANCE = 8  # standard deviations, since many variables are tried
_ROUNDING = 1e-9
_MOST_SCREENED = 20_000  # samples, for each pair of variables


def numbered(*columns: Array) -> Array:
    """A number for each distinct row."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values = np.unique(column, return_inverse=True)[1]
        numbers = np.unique(numbers * (values.max(initial=0) + 1) + values, return_inverse=True)[1]
    return numbers


def strongest(cells: Array, targets: Array, hidden: dict[str, Array]) -> Names:
    """The variable that explains most beyond chance; or else two that do so only together; or else none."""
    errors = targets - (np.bincount(cells, targets) / np.maximum(np.bincount(cells), 1))[cells]
    if np.abs(errors).max(initial=0) <= _ROUNDING * np.abs(targets).max(initial=0):
        return ()
    draw, by_cell = np.random.default_rng(0), np.argsort(cells, kind="stable")
    cells, errors = cells[by_cell], errors[by_cell]
    hidden = {name: values[by_cell] for name, values in hidden.items()}
    shuffled = [errors[np.argsort(cells + draw.random(len(cells)))] for _ in range(_SHUFFLES)]

    def beyond_chance(names: Names) -> float:
        """0 unless it is clear."""
        groups = numbered(cells, *(hidden[name] for name in names))
        own, *by_chance = (_explained(groups, each) for each in (errors, *shuffled))
        excess = own - float(np.mean(by_chance))
        return excess * (excess > _BEYOND_CHANCE * float(np.std(by_chance)) + _ROUNDING * float(errors @ errors))

    explained = {(name,): beyond_chance((name,)) for name in hidden}
    if any(explained.values()):
        return max(explained, key=explained.__getitem__)
    pair = _likeliest_pair(cells, errors, hidden)
    return pair if pair and beyond_chance(pair) else ()


def _explained(groups: Array, errors: Array) -> float:
    """The sum of squares."""
    return float((np.bincount(groups, errors) ** 2 / np.bincount(groups)).sum())


def _likeliest_pair(cells: Array, errors: Array, hidden: dict[str, Array]) -> Names:
    """Pairs are too many to shuffle each, so they are ranked by a normal approximation, on some of the samples."""
    some = slice(None, None, 1 + len(cells) // _MOST_SCREENED)
    variances = (np.bincount(cells, errors**2) / np.maximum(np.bincount(cells) - 1, 1))[cells[some]]
    cells, errors, hidden = cells[some], errors[some], {name: numbered(each[some]) for name, each in hidden.items()}
    in_cell = {name: numbered(cells, values) for name, values in hidden.items()}

    def score(pair: Names) -> float:
        keys = in_cell[pair[0]] * len(cells) + hidden[pair[1]]
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        by_chance = variances[firsts]
        return (_explained(groups, errors) - by_chance.sum()) / (np.linalg.norm(by_chance) or 1.0)

    return max(combinations(hidden, 2), key=score, default=())
