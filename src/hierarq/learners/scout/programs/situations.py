"""Following the world's model, under the programs, from the situations seen to all that can come of them."""

import math

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.programs.controller import Here
from hierarq.describe.programs.limits import MANY_MACHINE_STATES
from hierarq.jit import Array
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.constants import Constants
from hierarq.learners.scout.hashing import row_keys
from hierarq.learners.scout.imagination import Imagination, places_of
from hierarq.learners.scout.predictions import SHARED, TRIED, PredictedModel
from hierarq.learners.scout.programs.machine_table import IN_USE, QUESTION, MachineTable
from hierarq.learners.scout.programs.product import MOVES_ROW, PROGRESS, STATE, STOP, Product, expand_situations
from hierarq.learners.scout.room import empty_model, size_of, with_codes, with_room, with_states
from hierarq.learners.scout.sharing import Sharing
from hierarq.tables.cells import grown
from hierarq.tables.tree import Tree

# In a plan, besides those met. A wrong guess may make a program's memory grow without end.
MOST_NEW_STOPS = MANY_MACHINE_STATES // 2
_KEY = STOP + 1  # how many of its codes a situation is known by


class ImaginedSituations:
    """It serves a plan as an `Imagination` does. The situations seen come first, in the order of `history`."""

    has_durations = True  # those of instant steps are 0
    world_pairs: Array  # by pair. NONE for an instant step, or a move that is not open
    _world_actions: Array  # the same by [situation, action]

    def __init__(self, world: Imagination, history: Counts, constants: Constants) -> None:
        self.world, self.layout, self.goal, self.history = world, world.layout, world.goal, history
        self.seen = int(history.totals["states"])
        self._allowance = int(constants.imagined * math.sqrt(max(self.seen, len(world.samples.codes))))
        self._has_stop = np.zeros(0, bool)
        self.predicted = empty_model(MOVES_ROW + 1, history.actions)
        with IN_USE:
            if MachineTable not in self.layout.caches:
                self.layout.caches[MachineTable] = MachineTable(self.layout)
            self._table: MachineTable = self.layout.caches[MachineTable]
            self._add(self._origins(history.seen["row"][: self.seen], world.experience.world_states))
        self.foreseen = self.size
        self.is_closed = world.is_closed and not self.predicted.sizes["is_full"][0]

    @property
    def size(self) -> int:
        return size_of(self.predicted)

    def consider(self, rows: Array) -> None:
        """Add the layout's rows too, and what follows from them."""
        if not self.is_closed:
            return
        self.world.consider(rows)
        states = self.world.places(rows)
        with IN_USE:
            origins = self._origins(rows, states)
            new = origins[places_of(self.predicted.keys, self.predicted.places, origins, _KEY) == NONE]
            if len(new):
                self._allowance *= len(new)
                self._add(new)

    def tree(self) -> Tree:
        guards = self._table.guards[self.predicted.codes[: self.size, MOVES_ROW]]
        answers = np.ascontiguousarray(guards.T)
        return self.layout.tree_over(self.layout.rows.from_answers(answers, self.predicted.available[: self.size])[0])

    def by_features(self) -> PredictedModel:
        """With the codes that the layout gives these situations, by which its rows can be found."""
        own, size, layout = self.predicted, self.size, self.layout
        stops, stop_places = np.unique(own.codes[:size, STOP], return_inverse=True)
        memories = np.array([list(map(layout.coding.code, self._table.memory_of(stop))) for stop in stops.tolist()])
        codes = np.zeros((len(own.codes), layout.codes.shape[1]), np.int64)
        if size:
            codes[:size] = np.hstack([memories[stop_places], self.world.predicted.codes[own.codes[:size, STATE]]])
        return with_codes(own, codes, len(layout.call_tree.readers.variables))

    def for_search(self) -> tuple[PredictedModel, Sharing]:
        """From a pair that was tried in any situation, a search follows the outcomes that were seen."""
        knowledge = np.where(self.predicted.knowledge == TRIED, SHARED, self.predicted.knowledge).astype(np.uint8)
        return self.by_features()._replace(knowledge=knowledge, probability=self._chances_of_seen()), self._sharing()

    def _sharing(self) -> Sharing:
        pairs, world = self.world_pairs, self.world.predicted
        widths, world_widths = np.diff(self.predicted.first[: len(pairs) + 1]), np.diff(world.first)[pairs]
        is_whole = (widths == world_widths) & (self.predicted.knowledge[: len(pairs)] == world.knowledge[pairs])
        room = len(self.predicted.codes)
        return Sharing(np.where(is_whole, pairs, NONE), grown(self._world_actions, room)[:room])

    def _chances_of_seen(self) -> Array:
        own, history, chances = self.predicted, self.world.history, self.predicted.probability.copy()
        if self.world.experience.has_met_chance:
            pairs = np.repeat(self.world_pairs, np.diff(own.first[: len(self.world_pairs) + 1]))
            outcomes, counted = own.outcomes[: len(pairs)], history.outcomes[1 : history.totals["outcomes"] + 1]
            targets = np.where(outcomes["terminated"], NONE, own.codes[outcomes["next"], STATE])
            width = self.world.size + 1
            is_seen = np.isin(pairs * width + targets, counted["pair"].astype(np.int64) * width + counted["next"])
            chances[np.flatnonzero(np.isin(pairs, counted["pair"]) & ~is_seen)] = 0.0
        return chances

    def _origins(self, rows: Array, states: Array) -> Array:
        """The codes of these rows' situations. `states` are their states in the world's model, if it has them."""
        codes = np.zeros((len(states), MOVES_ROW + 1), np.int64)
        codes[:, STATE], codes[:, STOP] = states, self._table.stops_of_rows(self.layout)[rows]
        return codes[states != NONE]

    def _add(self, origins: Array) -> None:
        world, table = self.world.predicted, self._table
        widest = int(np.diff(world.first[: self.world.size * self.world.history.actions + 1]).max(initial=1))
        spare = widest * self.history.actions + self.history.spare
        self.predicted = with_states(self.predicted, origins, _KEY, spare, self._allowance)
        self._has_stop = grown(self._has_stop, len(table.stops))
        self._has_stop[origins[:, STOP]] = True
        progress = np.zeros(1, PROGRESS)[0]
        progress["stops_left"] = MOST_NEW_STOPS
        described = np.column_stack([world.codes[:, : self.world.variables], world.available])
        world_keys, scratch = row_keys(described[: self.world.size]), np.zeros(_KEY, np.int64)
        while self.predicted.sizes["expanded"][0] < self.size:
            self.predicted = with_room(self.predicted, self.size, _KEY, spare)
            self._has_stop = grown(self._has_stop, len(table.stops))
            questions = np.empty(self.size - self.predicted.sizes["expanded"][0] + spare, QUESTION)
            product = Product(
                self.predicted, world, world_keys, table.answers, questions, self._has_stop, progress, scratch
            )
            expand_situations(product, spare)
            if len(asked := questions[: progress["questions"]]):
                table.answer(asked, {state: self._here(state) for state in set(asked["state"].tolist())})
        self._find_world_pairs()

    def _find_world_pairs(self) -> None:
        codes = self.predicted.codes[: self.size]
        actions = np.maximum(self._table.answers.actions.take(codes[:, MOVES_ROW], axis=0), NONE)
        pairs = codes[:, STATE, None] * self.world.history.actions + actions
        self._world_actions, self.world_pairs = actions, np.where(actions == NONE, NONE, pairs).ravel()

    def _here(self, state: int) -> Here:
        world = self.world.predicted
        row = tuple(map(self.layout.coding.value, world.codes[state, : self.world.variables].tolist()))
        return Here(row, world.available[state].tolist())
