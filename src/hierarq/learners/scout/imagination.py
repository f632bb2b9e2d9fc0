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
from hierarq.learners.scout.blending import blend_with_own_counts
from hierarq.learners.scout.constants import Constants
from hierarq.learners.scout.effects import learn_effects
from hierarq.learners.scout.hashing import table_size
from hierarq.learners.scout.predictions import SIZES, Branches, PredictedModel, expand, locate, register
from hierarq.learners.scout.samples import samples_of
from hierarq.learners.scout.shrinkage import shrink_chances
from hierarq.tables.cells import grown
from hierarq.tables.model import OUTCOME
from hierarq.tables.tree import Tree

_MIXER = 0x5851F42D4C957F2D


class Imagination:
    """It depends on experience alone: of the layout it reads only the rows that have been seen."""

    def __init__(self, memory: Memory, history: Counts, constants: Constants) -> None:
        self.layout, self.history, self.goal = memory.layout, history, memory.goal
        self.variables = len(self.layout.call_tree.readers.variables)
        self.samples = samples_of(memory, history)
        self.effects = learn_effects(self.samples, self.variables, constants.prior)
        shrink_chances(self.effects.forest.labels)
        self._widths = np.maximum(constants.width * self.effects.most_outcomes, 1).astype(np.int64)
        self._derived = range(self.variables, self.layout.codes.shape[1])
        self.seen = int(history.totals["states"])
        self._allowance = int(constants.imagined * math.sqrt(len(self.samples.codes)))
        self.predicted = self._empty_model()
        self._add(self.samples.codes[: self.seen])
        self.predicted.available[: self.seen] = self.samples.available
        self._expand()
        blend_with_own_counts(self.predicted, history)
        self.foreseen = self.size  # the states that follow from those seen
        self.is_closed = not self.predicted.sizes["is_full"][0]

    @property
    def size(self) -> int:
        return int(self.predicted.sizes["states"][0])

    def places(self, codes: Array) -> Array:
        return places_of(self.predicted.keys, self.predicted.places, codes, self.variables)

    def consider(self, codes: Array) -> None:
        """Add these states too, and what follows from them. They change nothing about those that it had."""
        new = codes[self.places(codes) == NONE]
        if len(new) and self.is_closed:
            self._allowance *= len(new)
            self._add(new)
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
        allowed, ends, stays, mix = (np.concatenate(parts) for parts in zip(known, guessed, strict=True))
        nodes = self.layout.tree.nodes.copy()
        nodes["stochastic_end"] = stays.any(axis=0)
        return self.layout.tree._replace(nodes=nodes, allowed=allowed, ends=ends, stays=stays, mix=mix)

    def _empty_model(self) -> PredictedModel:
        return PredictedModel(
            sizes=np.zeros(1, SIZES),
            codes=self.layout.codes[:0],
            available=self.layout.available[:0],
            keys=np.zeros(0, np.int64),
            places=np.zeros(0, np.int32),
            first=np.zeros(1, np.uint32),
            outcomes=np.zeros(0, OUTCOME),
            probability=np.zeros(0),
            duration=np.zeros(0),
            knowledge=np.zeros(0, np.uint8),
        )

    def _add(self, codes: Array) -> None:
        first, last = self.size, self.size + len(codes)
        self._make_room(last)
        self.predicted.codes[first:last] = codes
        self.predicted.sizes["states"], self.predicted.sizes["most_states"] = last, last + self._allowance
        register(self.predicted, self.variables)

    def _make_room(self, states: int) -> None:
        """For twice as many states, and for one more state's outcomes."""
        old, actions, spare = self.predicted, self.history.actions, int(self._widths.sum()) + self.history.spare
        if states + spare >= len(old.codes):
            codes = grown(old.codes, 2 * (states + spare))
            slots = table_size(len(codes))
            self.predicted = old._replace(
                codes=codes,
                available=grown(old.available, len(codes)),
                keys=np.zeros(slots, np.int64),
                places=np.zeros(slots, np.int32),
                first=grown(old.first, len(codes) * actions + 1),
                knowledge=grown(old.knowledge, len(codes) * actions),
            )
            register(self.predicted, self.variables)
        room = max(int(old.sizes["outcomes"][0]) + spare, len(self.predicted.codes) * actions)
        self.predicted = self.predicted._replace(
            outcomes=grown(old.outcomes, room),
            probability=grown(old.probability, room),
            duration=grown(old.duration, room),
        )

    def _expand(self) -> None:
        """New states wait for their derived features only if some tree reads those."""
        sizes, described = self.predicted.sizes[0], self.size
        waits = self.effects.tested[:, :, self._derived].any()
        widest = int(self._widths.max())
        rows, chances = np.zeros((widest, self.effects.columns.reward + 1), np.int64), np.zeros(widest)
        while sizes["expanded"] < self.size:
            self._make_room(self.size)
            branches = Branches(rows, chances, np.zeros(len(self.predicted.codes) + 1, np.int64), self._widths)
            expand(self.predicted, self.effects, self.history, branches, described if waits else sizes["most_states"])
            if sizes["expanded"] == (described if waits else self.size):
                self._derive(slice(described, self.size))
                described = self.size

    def _derive(self, states: slice) -> None:
        reader, coding = _CodeReader(self, states), self.layout.coding
        for column in self._derived:
            self.predicted.codes[states, column] = reader(coding.features[column], coding.code)


def places_of(keys: Array, places: Array, codes: Array, variables: int) -> Array:
    found = np.empty(len(codes), np.int64)
    locate(keys, places, codes, variables, found)
    return found


class _CodeReader:
    """Runs the user's functions on imagined states, once for each distinct input. Failing there is no fault."""

    def __init__(self, imagination: Imagination, states: slice) -> None:
        self._codes = imagination.predicted.codes[states, : imagination.variables]
        self._value, self._variables = imagination.layout.coding.value, imagination.layout.call_tree.readers.variables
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
