"""Keeping the states of the last plan in step with those that scout meets."""

from hierarq.describe.call_tree import NONE
from hierarq.jit import int64, rarely
from hierarq.learners.core.control import NEEDS_REBUILD
from hierarq.learners.core.counts import meet
from hierarq.learners.scout.fields import ScoutFields
from hierarq.learners.scout.predictions import place_of
from hierarq.learners.scout.search import forget_searches


class ScoutPlaces(ScoutFields):
    def locate(self, row: int) -> int:
        """The row's state in the plan."""
        seen = meet(self.history, row)
        if rarely(seen >= self.status.placed):
            self.place_new(row, seen)
        return int64(self.graph.place[seen])

    def place_new(self, row: int, seen: int) -> None:
        """A state that is met for the first time is found among those imagined, or added."""
        graph, status, predicted = self.graph, self.status, self.graph.predicted
        sizes = predicted.sizes[0]
        state = place_of(predicted.keys, predicted.places, self.codes[row], self.variables)
        is_foreseen = state != NONE and graph.seen[state] == 0
        if not is_foreseen:
            state, sizes.states = sizes.states, sizes.states + 1
        for feature in range(self.codes.shape[1]):
            predicted.codes[state, feature] = self.codes[row, feature]
        for action in range(self.sharing.actions.shape[1]):
            self.sharing.actions[state, action] = self.world_actions[row, action]
        for edge in range(len(self.tree.edges)):
            is_open = self.tree.allowed[row, edge] and (status.may_leave or not self.is_escape[edge])
            is_foreseen &= graph.tree.allowed[state, edge] == is_open
            graph.tree.allowed[state, edge] = is_open
        for node in range(len(self.tree.nodes)):
            graph.tree.ends[state, node] = self.tree.ends[row, node]
        graph.place[seen], graph.seen[state], status.placed = state, seen + 1, seen + 1
        if not is_foreseen:
            status.surprised_at = self.control.clock.step + 1
            self.note_new_link()
        if sizes.states + self.history.spare > len(graph.seen):
            self.ask_for_plan()

    def ask_for_plan(self) -> None:
        self.status.is_due, self.control.clock.pause_at = True, NEEDS_REBUILD

    def note_new_link(self) -> None:
        self.status.is_exhausted = False
        forget_searches(self.graph)
