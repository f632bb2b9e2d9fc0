"""Following the model from the states seen to all that it says can come of them, with the hierarchy in each."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.reading import Reader, as_chance
from hierarq.jit import Array
from hierarq.learners.core.counts import Counts
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.pooling import first_of_each
from hierarq.learners.scout.blending import blend_with_own_counts
from hierarq.learners.scout.constants import Constants
from hierarq.learners.scout.effects import learn_effects
from hierarq.learners.scout.experience import experience_of
from hierarq.learners.scout.hashing import row_keys
from hierarq.learners.scout.predictions import Branches, PredictedModel, expand, locate
from hierarq.learners.scout.room import empty_model, size_of, with_room, with_states
from hierarq.learners.scout.samples import samples_of
from hierarq.learners.scout.sharing import Sharing
from hierarq.learners.scout.shrinkage import shrink_chances
from hierarq.learners.scout.trees import Belief
from hierarq.tables.tree import Tree

_MIXER = 0x5851F42D4C957F2D


class Imagination:
    """Of the world alone. It depends only on experience: of the layout it reads only the rows that have been seen."""

    def __init__(self, memory: Memory, history: Counts, constants: Constants) -> None:
        self.layout, self.goal, self.experience = memory.layout, memory.goal, experience_of(memory.layout, history)
        self.features = self.layout.coding.features[self.experience.left_out :]
        self.variables = len(self.layout.call_tree.readers.variables) - self.experience.left_out
        self.history, self.samples = self.experience.history, samples_of(memory, self.experience)
        self.effects = learn_effects(self.samples, self.variables, Belief(constants.prior, is_sparse=False))
        self.has_durations = self.effects.duration_root != NONE
        shrink_chances(self.effects.forest.labels)
        self._widths = np.maximum(constants.width * self.effects.most_outcomes, 1).astype(np.int64)
        self._spare = int(self._widths.sum()) + self.history.spare
        self._derived = range(self.variables, self.samples.codes.shape[1])
        self.seen = len(self.experience.codes)
        self._allowance = int(constants.imagined * math.sqrt(len(self.samples.codes)))
        self.predicted = empty_model(self.samples.codes.shape[1], self.history.actions)
        self._add(self.experience.codes)
        self.predicted.available[: self.seen] = self.experience.available
        self._expand()
        blend_with_own_counts(self.predicted, self.history)
        self.foreseen = self.size  # the states that follow from those seen
        self.is_closed = not self.predicted.sizes["is_full"][0]

    @property
    def size(self) -> int:
        return size_of(self.predicted)

    def places(self, rows: Array) -> Array:
        """Of the layout's rows."""
        return places_of(self.predicted.keys, self.predicted.places, self._codes_of(rows), self.variables)

    def consider(self, rows: Array) -> None:
        """Add their states too, and what follows from those. They change nothing about the ones that it had."""
        new = self._codes_of(rows[self.places(rows) == NONE])
        if len(new) and self.is_closed:
            self._allowance *= len(new)
            self._add(new[first_of_each(row_keys(new))[0]])
            self._expand()

    def tree(self) -> Tree:
        """The hierarchy over its states. The user's predicates are asked about each that is only imagined."""
        rows, imagined = self.layout.rows, slice(self.seen, self.size)
        reader = _CodeReader(self, imagined)
        answers = np.array([reader(predicate, as_chance) for predicate in rows.predicates], float)
        answers = answers.reshape(len(rows.predicates), self.size - self.seen)
        guessed, _ = rows.from_answers(answers, self.predicted.available[imagined])
        seen_rows = self.history.seen["row"][: self.seen]
        known = (array[seen_rows] for array in self.layout.tree[2:6])
        return self.layout.tree_over([np.concatenate(parts) for parts in zip(known, guessed, strict=True)])

    # A plan is over these states or, under programs, over `ImaginedSituations`. For those the next four do more.

    @property
    def world(self) -> "Imagination":
        return self

    @property
    def world_pairs(self) -> Array:
        return np.arange(self.size * self.history.actions)

    def by_features(self) -> PredictedModel:
        return self.predicted

    def for_search(self) -> tuple[PredictedModel, Sharing]:
        return self.predicted, Sharing(np.zeros(0, np.int64), np.zeros((0, 0), np.int32))

    def _codes_of(self, rows: Array) -> Array:
        return np.ascontiguousarray(self.layout.codes[rows, self.experience.left_out :])

    def _add(self, codes: Array) -> None:
        self.predicted = with_states(self.predicted, codes, self.variables, self._spare, self._allowance)

    def _expand(self) -> None:
        """New states wait for their derived features only if some tree reads those."""
        sizes, described = self.predicted.sizes[0], self.size
        waits = self.effects.tested[:, :, self._derived].any()
        widest = int(self._widths.max())
        rows, chances = np.zeros((widest, self.effects.columns.reward + 1), np.int64), np.zeros(widest)
        while sizes["expanded"] < self.size:
            self.predicted = with_room(self.predicted, self.size, self.variables, self._spare)
            branches = Branches(rows, chances, np.zeros(len(self.predicted.codes) + 1, np.int64), self._widths)
            expand(self.predicted, self.effects, self.history, branches, described if waits else sizes["most_states"])
            if sizes["expanded"] == (described if waits else self.size):
                self._derive(slice(described, self.size))
                described = self.size

    def _derive(self, states: slice) -> None:
        reader, coding = _CodeReader(self, states), self.layout.coding
        for column in self._derived:
            self.predicted.codes[states, column] = reader(self.features[column], coding.code)


def places_of(keys: Array, places: Array, codes: Array, variables: int) -> Array:
    found = np.empty(len(codes), np.int64)
    locate(keys, places, codes, variables, found)
    return found


class _CodeReader:
    """Runs the user's functions on imagined states, once for each distinct input. Failing there is no fault."""

    def __init__(self, imagination: Imagination, states: slice) -> None:
        self._value, self._variables = imagination.layout.coding.value, imagination.layout.call_tree.readers.variables
        columns = [
            imagination.features.index(each)
            for each in imagination.layout.call_tree.readers.everything[: imagination.variables]
        ]
        self._codes = imagination.predicted.codes[states, columns]
        self._groups: dict[tuple[str, ...], tuple[list[Any], Array]] = {}

    def __call__(self, function: Reader, convert: Callable[[Any], Any]) -> Array:
        if not len(self._codes):
            return np.zeros(0)
        if (reads := tuple(function.reads)) not in self._groups:
            inputs = np.zeros(len(self._codes), np.int64)
            for name in reads:
                inputs = (inputs + self._codes[:, self._variables.index(name)]) * _MIXER
            _, firsts, inverse = np.unique(inputs, return_index=True, return_inverse=True)
            self._groups[reads] = [tuple(map(self._value, row)) for row in self._codes[firsts].tolist()], inverse
        examples, inverse = self._groups[reads]
        return np.array(list(map(convert, function.leniently(examples))))[inverse]
