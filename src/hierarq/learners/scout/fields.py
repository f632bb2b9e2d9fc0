"""The arrays that scout's compiled methods see. Those of its present plan are named `plan_...` in its memory."""

from typing import Any, ClassVar

import numpy as np

from hierarq.jit import Array, Record, record
from hierarq.learners.core.counts import Counts, counts_of
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.table import TALLY
from hierarq.learners.scout.constants import Constants
from hierarq.learners.scout.doubt import OTHER_REASONS, TRACK_RECORD, Novelty
from hierarq.learners.scout.optimism import Surplus
from hierarq.learners.scout.predictions import PredictedModel
from hierarq.learners.scout.search import SEARCH_STATE, SearchGraph
from hierarq.learners.scout.sharing import Sharing

SCOUT_STATE = record(
    here="i8",  # the current state, in the plan's numbering
    placed="i8",  # how many of the states seen have such a number
    unforeseen_starts="i8",
    left_out="i8",  # how many of the first features are no part of the world's model
    planned_at="i8",  # a step, as are the next two
    surprised_at="i8",
    round_ends="i8",
    search_left="f8",  # the steps of this round that it may still spend searching
    work_left="f8",  # and the links that those searches may follow
    is_due="?",  # for a new plan
    has_met_chance="?",
    may_leave="?",  # its hierarchy, when flattening
    is_exhausted="?",  # whether no target can be reached from here
    has_been_exhausted="?",  # the same, from a start
)


class ScoutFields(Learner):
    defaults: ClassVar[Constants] = Constants()

    def kept(self, kind: Any) -> Any:
        """The NamedTuple of arrays that `keep` put in the memory."""
        return kind._make(self.memory.arrays[f"plan_{kind.__name__}_{name}"] for name in kind._fields)

    def keep(self, arrays: Any) -> None:
        self.memory.arrays |= {f"plan_{type(arrays).__name__}_{name}": each for name, each in arrays._asdict().items()}

    @compiled_field
    def constants(self) -> Constants:
        return self.defaults

    @compiled_field
    def history(self) -> Counts:
        return counts_of(self.memory)

    @compiled_field
    def status(self) -> Record:
        return self.memory.record("status", SCOUT_STATE, is_due=True)

    @compiled_field
    def records(self) -> Array:
        """[action, reason]"""
        shape = self.history.actions, self.codes.shape[1] + OTHER_REASONS
        return self.memory.arrays.setdefault("track_records", np.zeros(shape, TRACK_RECORD))

    @compiled_field
    def novelty(self) -> Novelty:
        return self.kept(Novelty)

    @compiled_field
    def surplus(self) -> Surplus:
        return self.kept(Surplus)

    @compiled_field
    def sharing(self) -> Sharing:
        return self.kept(Sharing)

    @compiled_field
    def graph(self) -> SearchGraph:
        arrays, state = self.memory.arrays, self.memory.record("search_state", SEARCH_STATE)
        tree = self.tree._replace(allowed=arrays["plan_allowed"], ends=arrays["plan_ends"])
        place = self.memory.array("plan_place", len(self.history.seen), np.int32)
        seen, starts, visits, queue = (arrays[f"plan_{name}"] for name in ("seen", "starts", "visits", "queue"))
        return SearchGraph(self.kept(PredictedModel), tree, place, seen, starts, visits, queue, state)

    @compiled_field
    def is_escape(self) -> Array:
        """By edge: whether it leaves the hierarchy."""
        return np.zeros(len(self.tree.edges), bool)

    @compiled_field
    def codes(self) -> Array:
        """[row, feature]"""
        return self.memory.layout.codes

    @compiled_field
    def variables(self) -> int:
        return len(self.memory.layout.call_tree.readers.variables)

    @compiled_field
    def world_actions(self) -> Array:
        """[row, action], under programs."""
        return self.memory.layout.world_actions

    @compiled_field
    def q(self) -> Array:
        """[row, edge]: the greedy policy's values, as last concluded."""
        return self.memory.arrays.setdefault("q", np.zeros((0, len(self.tree.edges))))

    @compiled_field
    def scratch(self) -> Record:
        return np.zeros(1, TALLY)[0]
