"""Scout's model as a simulator, for states that are too many to plan over one by one.

A start is drawn as one more action, from a state of zeros. Besides the variables, a tree can test what the hierarchy's
predicates and features say, and which task is acting: the model is only ever used under that hierarchy. For the
same reason it has only the variables that the hierarchy reads. The others count as chance, as they do to the tasks.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.compiled_simulator import DURATION, REWARD, TERMINATED
from hierarq.jit import Array, Record, inline, int64, record, uint64
from hierarq.jit.bits import scrambled
from hierarq.learners.scout.constants import Constants
from hierarq.learners.scout.effects import ENDED, Effects, changed, has_value, learn_effects
from hierarq.learners.scout.samples import SAMPLE, Samples
from hierarq.learners.scout.trees import Belief, labels_for
from hierarq.tables.codes import NAMED
from hierarq.tables.streams import uniform
from hierarq.tables.unlisted.requests import DONE, UNFORESEEN
from hierarq.tables.unlisted.rows import Rows
from hierarq.tables.unlisted.sample import SampledSteps


@dataclass(frozen=True)
class LearnedWorld:
    effects: Effects
    read: Array  # by variable of its own: the slot
    example: Array  # the slots of some state. Those that are not read stay so
    questions: Array  # those that the features after the variables answer. The last feature is the acting node
    is_tested: Array  # [action, one of those]
    tasks: Array  # by node: what stands for it in that feature
    named: Array  # in order, the codes that are too large for the trees. Each stands as NAMED plus its place
    row: Array
    chance: Record

    @classmethod
    def of(cls, steps: SampledSteps, read: Array, questions: Array, tasks: Array, actions: int) -> "LearnedWorld":
        count, variables = len(steps.before), len(read)
        codes = np.concatenate([steps.before[:, read], steps.after[:, read]])
        is_named = (codes >= NAMED // 2) | (codes <= -NAMED // 2)
        named, places = np.unique(codes[is_named], return_inverse=True)
        codes[is_named] = NAMED + places
        features = np.column_stack([steps.answers, tasks[steps.node]])
        codes = np.column_stack([codes, np.concatenate([features, features])])
        outcomes = np.ones(count, SAMPLE)
        outcomes["state"], outcomes["action"] = np.arange(count), steps.action
        outcomes["next"] = np.where(steps.terminated, NONE, count + np.arange(count))
        outcomes["reward"], outcomes["duration"] = steps.reward, steps.duration
        samples = Samples(outcomes, codes, np.ones((1, actions + 1), bool))
        effects = learn_effects(samples, variables, Belief(Constants().prior, is_sparse=True))
        is_tested = np.ascontiguousarray(effects.tested[:, :, variables : variables + len(questions)].any(axis=1))
        row, chance = np.zeros(effects.columns.reward + 1, np.int64), np.zeros(1, record(stream="u8"))[0]
        return cls(effects, read, steps.before[0], questions, is_tested, tasks, named, row, chance)

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def start(self, rows: Rows, outcome: Array, seed: int) -> int:
        self.chance.stream = scrambled(uint64(seed))
        for feature in range(self.effects.columns.action):
            self.row[feature] = 0
        for slot in range(len(self.example)):
            rows.answers.slots[slot] = self.example[slot]
        return self.draw(rows.answers.slots, outcome, len(self.is_tested) - 1)

    def step(self, rows: Rows, outcome: Array, action: int, node: int) -> int:
        columns, slots = self.effects.columns, rows.answers.slots
        variables = columns.next_values - columns.changes
        for variable in range(variables):
            code = slots[self.read[variable]]
            self.row[variable] = code if abs(code) < NAMED // 2 else NAMED + _place_among(self.named, code)
        for place in range(len(self.questions)):
            if self.is_tested[action, place]:
                self.row[variables + place] = rows.answers.answer(self.questions[place])
        self.row[columns.action - 1] = self.tasks[node]
        return self.draw(slots, outcome, action) if rows.status.request == DONE else rows.status.request

    def draw(self, slots: Array, outcome: Array, action: int) -> int:
        """Down the action's chain of trees, from the features in the row."""
        effects, row, columns = self.effects, self.row, self.effects.columns
        variables, row[columns.action] = columns.next_values - columns.changes, action
        if not self.draw_label(effects.roots[action, ENDED], columns.ended):
            return UNFORESEEN
        for variable in range(variables):
            row[columns.changes + variable], row[columns.next_values + variable] = 0, 0
            if not row[columns.ended]:
                if not self.draw_label(effects.roots[action, ENDED + 1 + variable], columns.changes + variable):
                    return UNFORESEEN
                value = row[columns.next_values + variable] = changed(row[variable], row[columns.changes + variable])
                if value != row[variable] and not has_value(effects, variable, value):
                    return UNFORESEEN
        if not self.draw_label(effects.roots[action, -1], columns.reward):
            return UNFORESEEN
        outcome[REWARD], outcome[DURATION] = np.int64(row[columns.reward]).view(np.float64), 1.0
        if effects.duration_root != NONE and self.draw_label(effects.duration_root, columns.reward):
            outcome[DURATION] = np.int64(row[columns.reward]).view(np.float64)
        outcome[TERMINATED] = row[columns.ended]
        for variable in range(0 if row[columns.ended] else variables):
            value = row[columns.next_values + variable]
            slots[self.read[variable]] = self.named[value - NAMED] if value >= NAMED else value
        return DONE

    def draw_label(self, root: int, column: int) -> bool:
        """Into that column. False if the tree has none."""
        labels, _ = labels_for(self.effects.forest, root, self.row)
        left = uniform(self.chance) if len(labels) > 1 else 0.0
        for entry in labels:
            self.row[column], left = entry.label, left - entry.chance
            if left < 0:
                break
        return len(labels) > 0


@inline
def _place_among(ordered: Array, value: int) -> int:
    low, high = int64(0), int64(len(ordered) - 1)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low
