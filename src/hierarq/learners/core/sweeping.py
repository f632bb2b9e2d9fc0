"""A flat learner that counts outcomes, and keeps its values current by sweeping back from each change."""

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.errors import SettingError, is_number
from hierarq.jit import Array, Record, int64, record
from hierarq.learners.core.counts import (
    Counts,
    count,
    count_notes,
    counts_of,
    differs,
    meet,
    outcome_of,
    restore_counts,
)
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.notes import Notes
from hierarq.learners.core.step import Step

STATE_VALUE = record(value="f8", is_set="?")
QUEUED = record(behind="u4", is_waiting="?")  # stale states wait in a list. Links are one more than a state's number
SWEEP = record(head="u4", tail="u4", vmax="f8", credit="f8", has_met_chance="?")  # `credit`: the backups left to it
FEW_BACKUPS, MANY_BACKUPS = 0.2, 5000  # for any step, and for one that changes the model much
_ACCURACY = 1e-6


class SweepingLearner(Learner):
    """initial: Vmax. Without it, Vmax is the highest reward seen, for ever if it can recur, and it also searches."""

    initial: float | None = None

    flat = True
    reuses = None

    def back_up(self, seen: int) -> None:
        """Work out the values in a state again."""

    def add_to_model(self, step: Step) -> int:
        """Returns how often the action has now been tried in that state."""
        source = meet(self.counts, step.state)
        target = NONE if step.ended else meet(self.counts, step.next_state)
        pair = source * self.counts.actions + self.tree.edges[step.edge].action
        outcome = outcome_of(self.counts, pair, target, self.control)
        is_first_try = self.counts.pairs[pair].tries == 0
        self.sweep.has_met_chance |= not is_first_try and (outcome.count == 0 or differs(outcome, step, self.control))
        count(self.counts, outcome, step, self.control)
        self.tally(step.state, step.edge).visits += 1
        if self.searches:
            self.raise_vmax(step.reward / (1 - step.discount) if step.discount < 1 else step.reward)
        return self.counts.pairs[pair].tries

    def raise_vmax(self, value: float) -> None:
        if value > self.sweep.vmax:
            self.sweep.vmax = value
            for seen in range(self.counts.totals.states):
                self.enqueue(seen)

    def pair(self, seen: int, edge: int) -> Record:
        return self.counts.pairs[seen * self.counts.actions + self.tree.edges[edge].action]

    def expected_return(self, pair: Record, values: Array, unset: float) -> float:
        """Σ P̂(s′ | s, a) [ r̂ + γ V(s′) ]"""
        total, place = 0.0, pair.outcomes
        while place:
            outcome, onward = self.counts.outcomes[place], 0.0
            if outcome.next != NONE:
                onward = values[outcome.next].value if values[outcome.next].is_set else unset
            total += outcome.count * (outcome.reward + outcome.discount * onward)
            place = outcome.sibling
        return total / pair.tries

    def set_value(self, values: Array, seen: int, value: float, unset: float) -> None:
        """If that is a change, the states that lead here are stale."""
        old = values[seen].value if values[seen].is_set else unset
        if abs(value - old) > _ACCURACY * abs(value):
            values[seen].value, values[seen].is_set = value, True
            place = self.counts.seen[seen].sources
            while place:
                self.enqueue(self.counts.outcomes[place].pair // self.counts.actions)
                place = self.counts.outcomes[place].other_source

    def sweep_back(self, credit: float) -> None:
        sweep = self.sweep
        sweep.credit += credit
        while sweep.head and sweep.credit > 0:
            stale = int64(sweep.head) - 1
            sweep.head, self.queue[stale].is_waiting = self.queue[stale].behind, False
            sweep.credit -= 1
            self.back_up(stale)
        sweep.credit = min(sweep.credit, MANY_BACKUPS)

    def enqueue(self, seen: int) -> None:
        sweep, queued = self.sweep, self.queue[seen]
        if not queued.is_waiting:
            queued.is_waiting, queued.behind = True, 0
            if sweep.head:
                self.queue[sweep.tail - 1].behind = seen + 1
            else:
                sweep.head = seen + 1
            sweep.tail = seen + 1

    @compiled_field
    def counts(self) -> Counts:
        return counts_of(self.memory)

    @compiled_field
    def queue(self) -> Array:
        """By state seen."""
        return self.memory.array("queue", len(self.counts.seen), QUEUED)

    @compiled_field
    def sweep(self) -> Record:
        return self.memory.record("sweep", SWEEP, vmax=self.initial or 0.0)

    def check(self, call_tree: CallTree) -> None:
        if self.initial is not None and not is_number(self.initial):
            raise SettingError(f"initial must be a finite number, or None, not {self.initial!r}.")

    def why_no_average(self, call_tree: CallTree) -> str:
        return "it needs a highest value, Vmax, and with no end and no discount there is none"

    def configure(self, settings: Array, call_tree: CallTree) -> None:
        settings["searches"], settings["initial"] = self.initial is None, self.initial or 0.0

    def has_met_chance(self) -> bool:
        return bool(self.sweep["has_met_chance"])

    def notes(self) -> Notes:
        return {**count_notes(self.counts), "optimism": {"vmax": np.array([self.sweep["vmax"]])}}

    def take_up(self, notes: Notes) -> None:
        restore_counts(self.memory, notes)
        self.sweep["vmax"] = notes["optimism"]["vmax"][0]

    def restore_values(self, name: str, by_edge: Array) -> None:
        """For `take_up`: each state's value is the best in its row."""
        values = self.memory.array(name, len(self.memory.arrays["seen"]), STATE_VALUE)[: len(by_edge)]
        values["value"], values["is_set"] = by_edge.max(axis=1), True
