"""Flat R-max (Brafman and Tennenholtz, 2002): plan in a learned model, where what is not yet known is worth the most.

    Q(s, a) = Vmax, until (s, a) has been tried `known` times; then Σ P̂(s′ | s, a) [ r̂ + γ max Q(s′, ·) ]

The model goes on improving after that, and values are kept current by sweeping back from each change.
"""

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.errors import SettingError, is_number, whole_number
from hierarq.jit import Array, Record, int64, record
from hierarq.learners.core.counts import Counts, count, count_notes, counts_of, meet, outcome_of, restore_counts
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import by_stack_and_state
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.notes import Notes
from hierarq.learners.core.step import Step
from hierarq.tables.tree import ROOT, edges_of

# Stale states wait in a queue that is linked through them. Links are one more than a state's number.
PLANNED = record(value="f8", has_value="?", behind="u4", waiting="?")
# `credit`: the backups that it may still make.
SWEEP = record(head="u4", tail="u4", vmax="f8", credit="f8", has_met_chance="?")
_BACKUPS_PER_STEP, _BACKUPS_ON_KNOWING = 0.2, 5000
_ACCURACY = 1e-6


class Rmax(Learner):
    """known: the tries after which an action counts as known in a state. 1 is enough where nothing is random.
    initial: Vmax. Without it, Vmax is the highest reward seen, for ever if it can recur, and it also searches.
    """

    known: int = 10
    initial: float | None = None

    summary = "Flat R-max, which plans in a model that it learns"
    flat = True
    reuses = None

    q = table(by_stack_and_state, takes_initial=False)

    def value(self, state: int, edge: int) -> float:
        is_unknown = self.q.cell(state, edge) and self.tally(state, edge).visits < self.known
        return self.sweep.vmax if is_unknown else self.q[state, edge]

    def update(self, step: Step) -> None:
        source = meet(self.counts, step.state)
        pair = source * self.counts.actions + self.tree.edges[step.edge].action
        outcome = outcome_of(
            self.counts, pair, NONE if step.ended else meet(self.counts, step.next_state), self.control
        )
        is_first_try = self.counts.pairs[pair].tries == 0
        self.sweep.has_met_chance |= not is_first_try and (outcome.count == 0 or outcome.reward != step.reward)
        count(self.counts, outcome, step.reward, step.discount)
        self.tally(step.state, step.edge).visits += 1
        if self.searches:
            self.raise_vmax(step.reward / (1 - step.discount) if step.discount < 1 else step.reward)
        tries = self.counts.pairs[pair].tries
        if tries >= self.known:
            self.back_up(source)
        self.sweep_back(_BACKUPS_ON_KNOWING if tries == self.known else _BACKUPS_PER_STEP + self.known / tries)

    def raise_vmax(self, value: float) -> None:
        if value > self.sweep.vmax:
            self.sweep.vmax = value
            for seen in range(self.counts.totals.states):
                self.enqueue(seen)

    def back_up(self, seen: int) -> None:
        counts, state = self.counts, int64(self.counts.seen[seen].row)
        for edge in edges_of(self.tree, ROOT):
            pair = counts.pairs[seen * counts.actions + self.tree.edges[edge].action]
            if self.q.cell(state, edge) and pair.tries >= self.known:
                self.q.values[self.q.cell(state, edge)] = self.expected_return(pair)
        value, planned = self.greedy(state, ROOT).value, self.planned[seen]
        if abs(value - self.state_value(seen)) > _ACCURACY * abs(value):
            planned.value, planned.has_value = value, True
            place = counts.seen[seen].sources
            while place:
                self.enqueue(counts.outcomes[place].pair // counts.actions)
                place = counts.outcomes[place].other_source

    def expected_return(self, pair: Record) -> float:
        total, place = 0.0, pair.outcomes
        while place:
            outcome = self.counts.outcomes[place]
            onward = 0.0 if outcome.next == NONE else self.state_value(outcome.next)
            total += outcome.count * (outcome.reward + outcome.discount * onward)
            place = outcome.sibling
        return total / pair.tries

    def state_value(self, seen: int) -> float:
        return self.planned[seen].value if self.planned[seen].has_value else self.sweep.vmax

    def sweep_back(self, credit: float) -> None:
        sweep = self.sweep
        sweep.credit += credit
        while sweep.head and sweep.credit > 0:
            stale = int64(sweep.head) - 1
            sweep.head, self.planned[stale].waiting = self.planned[stale].behind, False
            sweep.credit -= 1
            self.back_up(stale)
        sweep.credit = min(sweep.credit, _BACKUPS_ON_KNOWING)

    def enqueue(self, seen: int) -> None:
        sweep, planned = self.sweep, self.planned[seen]
        if not planned.waiting:
            planned.waiting, planned.behind = True, 0
            if sweep.head:
                self.planned[sweep.tail - 1].behind = seen + 1
            else:
                sweep.head = seen + 1
            sweep.tail = seen + 1

    @compiled_field
    def counts(self) -> Counts:
        return counts_of(self.memory)

    @compiled_field
    def planned(self) -> Array:
        """By state seen."""
        return self.memory.array("planned", len(self.counts.seen), PLANNED)

    @compiled_field
    def sweep(self) -> Record:
        return self.memory.record("sweep", SWEEP, vmax=self.initial or 0.0)

    def check(self, call_tree: CallTree) -> None:
        whole_number("known", self.known)
        if self.initial is not None and not is_number(self.initial):
            raise SettingError(f"initial must be a finite number, or None, not {self.initial!r}.")

    def configure(self, settings: Array, call_tree: CallTree) -> None:
        settings["searches"], settings["initial"] = self.initial is None, self.initial or 0.0

    def has_met_chance(self) -> bool:
        return bool(self.sweep["has_met_chance"])

    def notes(self) -> Notes:
        return {**count_notes(self.counts), "optimism": {"vmax": np.array([self.sweep["vmax"]])}}

    def take_up(self, notes: Notes) -> None:
        counts, rows = restore_counts(self.memory, notes), notes["seen"]["state"]
        self.sweep["vmax"], cells = notes["optimism"]["vmax"][0], self.q.cells[rows]
        is_unknown = (cells > 0) & (self.q.tallies["visits"][cells] < self.known)
        planned = self.memory.array("planned", len(counts.seen), PLANNED)[: len(rows)]
        planned["value"] = np.where(is_unknown, self.sweep["vmax"], self.q.values[cells]).max(axis=1)
        planned["has_value"] = True
