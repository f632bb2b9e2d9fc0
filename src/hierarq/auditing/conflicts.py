"""Proofs that a view is unsafe: states that it confuses, and that no table over it can serve at once."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hierarq.auditing.values import Choices
from hierarq.describe.reading import Reader, View
from hierarq.describe.variables import State
from hierarq.jit import Array
from hierarq.tables.cells import ViewNumbers


class Conflict(NamedTuple):
    rows: tuple[int, ...]  # of a `Choices`
    slots: tuple[int, ...]  # the choices at stake
    classes: int  # how many classes of confused states have such a conflict


class Classes:
    """Numbers the classes of states that a view confuses."""

    def __init__(self, states: Sequence[State]) -> None:
        self._states = states
        self._codes: dict[Reader, Array] = {}
        self._classes: dict[View, Array] = {(): np.zeros(len(states), np.int64)}

    def __call__(self, view: View) -> Array:
        if view not in self._classes:
            if view[-1] not in self._codes:
                self._codes[view[-1]] = np.array(ViewNumbers(view[-1:])(self._states))
            codes = self._codes[view[-1]]
            self._classes[view] = np.unique(self(view[:-1]) * (codes.max() + 1) + codes, return_inverse=True)[1]
        return self._classes[view]


def is_constant(values: Array, classes: Array, margin: Array | float) -> bool:
    """Whether each class has one value, where it has any: one that is within the margin of each of its states'."""
    lowest_top = np.full(classes.max(initial=0) + 1, np.inf)
    np.fmin.at(lowest_top, classes, values + margin)
    return not (values - margin > lowest_top[classes]).any()


def ranking_conflict(choices: Choices, classes: Array) -> Conflict | None:
    """A table ranks the choices once for each class. Find a class that every ranking fails.

    A choice that is best wherever it is open can be ranked first, which settles those states. If some
    states are never settled, each choice that is open in one of them is wrong in one of them.
    """
    is_open, best, left = choices.is_open, choices.best, np.arange(len(classes))
    while len(left):
        wrong = np.zeros((classes.max() + 1, best.shape[1]), bool)
        rows, slots = np.nonzero(is_open[left] & ~best[left])
        wrong[classes[left[rows]], slots] = True
        settled = (is_open[left] & ~wrong[classes[left]]).any(axis=1)
        if not settled.any():
            witness = _witness(left, classes, best, is_open & ~best)
            slots = np.flatnonzero(best[list(witness)].any(axis=0))
            return Conflict(witness, tuple(slots.tolist()), len(np.unique(classes[left])))
        left = left[~settled]
    return None


def _witness(left: Array, classes: Array, best: Array, wrong: Array) -> tuple[int, ...]:
    """Two states in each of which all the other's best choices are wrong; or, with ties, more."""
    patterns = np.column_stack([classes[left], np.packbits(best[left], axis=1), np.packbits(wrong[left], axis=1)])
    distinct = left[np.unique(patterns, axis=0, return_index=True)[1]]
    groups = np.split(distinct, np.flatnonzero(np.diff(classes[distinct])) + 1)
    for group in (group[:1000] for group in groups):
        objects = ~(best[group] @ ~wrong[group].T)
        for one, other in np.argwhere(objects & objects.T)[:1]:
            return tuple(sorted((int(group[one]), int(group[other]))))
    return tuple(min(groups, key=len).tolist())


def offset_conflicts(choices: Choices, classes_of: Callable[[int, int], Array], earned: Array) -> Iterator[Conflict]:
    """Two completion terms differ by one amount in each class. Find a class where no amount will do.

    One state needs a over b and another b over a, although a earns no more against b in the first.
    """
    best, is_open = choices.best, choices.is_open
    sole = best & (best.sum(axis=1, keepdims=True) == 1)
    for a, b in itertools.combinations(np.flatnonzero(sole.any(axis=0)).tolist(), 2):
        with np.errstate(invalid="ignore"):
            classes, lead = classes_of(a, b), earned[:, a] - earned[:, b]
        for_a, for_b = (np.flatnonzero(sole[:, x] & is_open[:, y] & np.isfinite(lead)) for x, y in ((a, b), (b, a)))
        most = np.full(classes.max(initial=0) + 1, -np.inf)
        np.maximum.at(most, classes[for_b], lead[for_b])
        if len(failing := for_a[lead[for_a] <= most[classes[for_a]] + choices.rounding]):
            rivals = for_b[classes[for_b] == classes[failing[0]]]
            yield Conflict((int(failing[0]), int(rivals[lead[rivals].argmax()])), (a, b), len(set(classes[failing])))
