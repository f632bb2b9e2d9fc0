"""The part of an unlisted trial that keeps its tables: it serves requests, grows them, and copies and saves them."""

import copy
from typing import Any, Self

import numpy as np

from hierarq.describe.call_tree import NONE, same_nodes
from hierarq.describe.value_codes import VALUES
from hierarq.describe.variables import Row, State
from hierarq.jit import Array
from hierarq.learners.core.binding import fill_new_cells
from hierarq.learners.core.carrying import carried_over, lasting_records
from hierarq.learners.core.memory import Memory
from hierarq.run.plan import Plan
from hierarq.run.trial import RECORDS, Trial
from hierarq.run.unlisted.memory_limit import refuse_too_large
from hierarq.run.unlisted.source import EPISODE
from hierarq.tables.cells import grown
from hierarq.tables.unlisted.layout import UnlistedLayout
from hierarq.tables.unlisted.requests import ROOM
from hierarq.tables.unlisted.rows import add_examples
from hierarq.tables.unlisted.sample import SAMPLE_ARRAYS
from hierarq.tables.unlisted.stops import Stops

_LAYOUT = "layout "  # before the name of each of its arrays, in a snapshot
OWN_RECORDS = (*RECORDS, *SAMPLE_ARRAYS, "episode", "outcome", "passed", "reviews", "rounds")
_OF_THE_WORLD = ("examples", "traces", "traced")  # the layout's arrays that mean the same under any task graph


class GrowingTrial(Trial):
    is_done_learning = False

    def __init__(self, setup: Any, plan: Plan, seed: int) -> None:
        self.setup, self.live, self.slots = setup, setup.live, setup.slots
        stops = Stops(setup.controller.copy()) if setup.controller else None
        super().__init__(setup.learner, plan, self._new_layout(stops), seed, self.live.goal)

    @property
    def layout(self) -> UnlistedLayout:
        assert isinstance(self.memory.layout, UnlistedLayout)
        return self.memory.layout

    @property
    def noted_states(self) -> list[State]:
        return self.layout.states

    def bind(self) -> None:
        super().bind()
        self.episode = self.memory.record("episode", EPISODE)

    def fork(self) -> Self:
        """It learns nothing, and so shares the tables."""
        twin = copy.copy(self)
        twin.memory = self.memory.copy(shares_tables=True, without=SAMPLE_ARRAYS)
        twin.is_done_learning = True
        twin.bind()
        return twin

    def copy(self) -> Self:
        """One that can go on learning."""
        twin = copy.copy(self)
        twin.memory = self.memory.copy()
        twin.layout.add_keys_of_its_own()
        twin.bind()
        return twin

    def serve(self, request: int, row: Row | None) -> bool:
        """Returns whether the task graph has grown, so that the rows are gone."""
        layout = self.layout
        layout.serve(request, row)
        if layout.has_outgrown_its_tasks:
            self._grow()
            return True
        if request == ROOM:
            self._fit_tables()
            refuse_too_large(self.memory, layout, self.setup.max_memory / len(self.plan.seeds))
        return False

    def observations(self) -> dict[str, Array]:
        """The examples, and any journal of the programs."""
        examples, stops = self.layout.arrays["examples"][: len(self.layout.states)], self.layout.stops
        journal = np.array(stops.journal if stops else [], np.int64).reshape(-1, 2 + self.slots.stop)
        sampled = self.memory.arrays["sample_codes"].reshape(-1, self.slots.stop)
        values = np.concatenate([each[:, : self.slots.variables] for each in (examples, journal[:, 2:], sampled)])
        return {"examples": examples, "journal": journal, **self.slots.codes.arrays(values)}

    def meet(self, observations: dict[str, Array]) -> None:
        self._replay(observations)
        self.layout.arrays["examples"] = grown(observations["examples"].astype(np.int64), 1)
        self.layout.status["examples"] = len(observations["examples"])
        self._add_examples()

    def snapshot(self) -> dict[str, Array]:
        of_layout = {_LAYOUT + name: array for name, array in self.layout.arrays.items()}
        shown = self.observations()
        return {**self.memory.arrays, **of_layout, "journal": shown["journal"], VALUES: shown[VALUES]}

    def restore(self, arrays: dict[str, Array]) -> None:
        self._replay({name: arrays.pop(name) for name in ("journal", VALUES)})
        self.layout.arrays = {name: arrays.pop(_LAYOUT + name) for name in self.layout.arrays}
        self.layout.refresh()
        self.memory.arrays = arrays
        self.bind()

    def _new_layout(self, stops: Stops | None) -> UnlistedLayout:
        call_tree = self.setup.call_tree
        return UnlistedLayout(call_tree, self.setup.learner.unlisted_indexes(call_tree), self.slots, stops)

    def _fit_tables(self) -> None:
        if self.memory.fits_its_layout():
            fill_new_cells(self.learner)
        else:
            self.bind()

    def _replay(self, observations: dict[str, Array]) -> None:
        self.slots.codes.recall(observations)
        if stops := self.layout.stops:
            stops.replay(observations["journal"], self.slots)
            self._grow()

    def _add_examples(self) -> None:
        """Give cells to all that they show."""
        layout, done = self.layout, np.zeros(1, np.int64)
        layout.refresh()
        layout.aside(lambda: add_examples(layout.struct, done), may_add=True)
        self.bind()

    def _empty_tables_for(self, setup: Any) -> None:
        """A new memory, for as much of any programs as has been met. It has yet to be bound."""
        stops = self.layout.stops
        self.setup = setup.with_controller(stops.controller.copy()) if stops else setup
        self._unbound, self.call_tree = self.setup.learner, self.setup.call_tree
        self.memory = Memory(self._new_layout(stops), self.seed, self.live.goal)

    def _grow(self) -> None:
        """Carry all that has been learned over to a larger task graph."""
        old, old_layout = self.learner, self.layout
        self._empty_tables_for(self.setup)
        layout = self.layout
        layout.arrays |= {name: old_layout.arrays[name].copy() for name in _OF_THE_WORLD}
        layout.answers.slots[: self.slots.size] = old_layout.answers.slots[: self.slots.size]
        for name in ("examples", "may_add"):
            layout.status[name] = old_layout.status[name]
        self.memory.arrays = lasting_records(old.memory, OWN_RECORDS)
        self._add_examples()
        self.learner.take_up(carried_over(old, self.learner))
        self.bind()
        nodes = np.array([*same_nodes(old_layout.call_tree, self.call_tree), NONE])
        for name in ("episode", "sample_steps"):
            self.memory.arrays[name]["node"] = nodes[self.memory.arrays[name]["node"]]
