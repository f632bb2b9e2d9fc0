"""Training programs on a live environment, where their task graph is found as the run goes."""

from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, same_nodes
from hierarq.describe.live import Key, Mask
from hierarq.describe.variables import State
from hierarq.jit import Array
from hierarq.learners.core.binding import fill_new_cells
from hierarq.learners.core.carrying import carried_over, lasting_records
from hierarq.learners.core.memory import Memory
from hierarq.run.live import LiveSetup, LiveTrial
from hierarq.run.plan import Plan
from hierarq.run.situations import LiveSituations
from hierarq.run.trial import RECORDS
from hierarq.tables.layout import Layout


class ProgramSetup(LiveSetup):
    """For the parts of the programs that its controller has met. Each seed goes on to setups of its own."""

    def trial(self, plan: Plan, seed: int) -> "ProgramTrial":
        return ProgramTrial(self, plan, seed)

    def empty_layout(self) -> Layout:
        layout = super().empty_layout()
        layout.controller, layout.world_available = self.controller, np.zeros((0, len(self.live.actions)), bool)
        layout.instants, layout.world_actions = np.zeros((2, 0, len(self.call_tree.actions)), np.int32)
        return layout


class ProgramTrial(LiveTrial):
    seen: LiveSituations

    def _no_observations(self) -> LiveSituations:
        assert self.setup.controller
        return LiveSituations(self.live, self.setup.controller.copy())

    def bind(self) -> None:
        """Growing and forking both bind, and after either the numbers that it remembers may mean something else."""
        if self.memory.layout is not vars(self).get("_numbered_for"):
            self._numbered_for = self.memory.layout
            self._next_rows: dict[tuple[int, int, Key, Mask], int] = {}  # so that most steps skip the programs
        super().bind()

    def meet(self, observations: dict[str, Array]) -> None:
        try:
            self.seen.meet(observations)
        finally:
            self._lay_out_new_rows()

    def number(self, state: State, mask: Mask = None) -> int:
        """The row in which the root starts."""
        return self._concluded(self._first_row(*self.seen.read(state, mask)))

    def after(self, row: int, choice: Any, state: State, mask: Mask = None) -> int:
        found = self.seen.after(row, choice, *self.seen.read(state, mask))
        self._lay_out_new_rows()
        return self._concluded(found)

    @property
    def instants(self) -> Array:
        return self.layout.instants

    def world_action(self, row: int, choice: Any) -> int:
        return self.seen.moves[row][choice].action

    def _concluded(self, row: int) -> int:
        self.conclude()
        return row

    def _world_action(self, row: int, action: int) -> int:
        return self.memory.layout.world_actions.item(row, action)

    def _first_row(self, key: Key, mask: Mask) -> int:
        row = self.seen.first(key, mask)
        self._lay_out_new_rows()
        return row

    def _next_row(self, row: int, action: int, key: Key, mask: Mask) -> int:
        if (found := self._next_rows.get(step := (row, action, key, mask))) is None:
            found = self._next_rows[step] = self.seen.after(row, self.call_tree.actions[action], key, mask)
            self._lay_out_new_rows()
        return found

    def _ending_row(self, key: Key) -> int:
        row = self.seen.ending(key)
        self._lay_out_new_rows()
        return row

    def _lay_out_new_rows(self) -> None:
        if len(self.seen.controller.met) > len(self.setup.controller.met):
            return self._grow()
        if not (rows := range(len(self.layout.states), len(self.seen.situations))):
            return
        if self._add_rows(self.layout, rows):
            self.bind()
        fill_new_cells(self.learner, rows.start)
        if self._reuse:
            self._reuse.fill(self, rows)

    def _add_rows(self, layout: Layout, rows: range) -> bool:
        """Returns whether the layout's arrays have moved."""
        actions, has_moved = layout.call_tree.actions, False
        for row in rows:
            available, instants, world_actions = [False] * len(actions), [NONE] * len(actions), [NONE] * len(actions)
            for choice, move in self.seen.moves[row].items():
                place = actions.place(choice)
                assert place is not None
                available[place], world_actions[place] = True, move.action
                instants[place] = self.seen.instant_target(row, move)
            has_moved |= layout.add(self.seen.situations[row], np.array(available))
            layout.instants[row], layout.world_actions[row] = instants, world_actions
            layout.world_available[row] = self.seen.available(row)
        return has_moved

    def _grow(self) -> None:
        """Carry all that has been learned over to a larger task graph."""
        old, old_call_tree = self.learner, self.call_tree
        self.setup = self.setup.with_controller(self.seen.controller.copy())
        self._unbound, self.call_tree, layout = self.setup.learner, self.setup.call_tree, self.setup.empty_layout()
        self._add_rows(layout, range(len(self.seen.situations)))
        self.memory = Memory(layout, self.seed, self.live.goal)
        self.memory.arrays = lasting_records(old.memory, RECORDS)
        self.bind()
        self.learner.take_up(carried_over(old, self.learner))
        self.bind()
        if self._reuse:
            self._reuse.begin(self)
        if self._last_chooser != NONE:
            self._last_chooser = same_nodes(old_call_tree, self.call_tree)[self._last_chooser]
