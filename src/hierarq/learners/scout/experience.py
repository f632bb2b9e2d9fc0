"""What scout has seen of the world. Under programs, a step counts the same whichever situation it was taken in."""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.learners.core.counts import Counts, count_notes, counts_from
from hierarq.learners.core.pooling import first_of_each, pooled
from hierarq.learners.scout.hashing import row_keys
from hierarq.tables.layout import Layout


class Experience(NamedTuple):
    history: Counts
    codes: Array  # [state, feature], with the variables first
    available: Array  # [state, action]
    world_states: Array  # by state of the learner's own history

    @property
    def has_met_chance(self) -> bool:
        outcomes = self.history.outcomes[1 : self.history.totals["outcomes"] + 1]
        is_noisy = outcomes["squared_errors"].any() or outcomes["duration_errors"].any()
        return bool(len(outcomes) > np.count_nonzero(self.history.pairs["tries"]) or is_noisy)


def memories_of(layout: Layout) -> int:
    """How many of the layout's first features are the programs' memories. The rest are the world's."""
    return len(layout.call_tree.readers.variables.memory)


def experience_of(layout: Layout, history: Counts) -> Experience:
    rows = history.seen["row"][: history.totals["states"]]
    if not layout.controller:
        return Experience(history, layout.codes[rows], layout.available[rows], np.arange(len(rows)))
    codes, available = layout.codes[rows, memories_of(layout) :], layout.world_available[rows]
    firsts, world_states = first_of_each(row_keys(np.column_stack([codes, available])))
    world_of_row = np.full(len(layout.states) + 1, NONE)  # the last is for an episode's end
    world_of_row[rows] = world_states

    counts = count_notes(history)["counts"]
    counts["action"] = layout.world_actions[counts["state"], counts["action"]]
    counts["state"], counts["next_state"] = world_of_row[counts["state"]], world_of_row[counts["next_state"]]
    steps = {name: column[counts["action"] != NONE] for name, column in counts.items()}
    gamma = float(history.totals["gamma"])
    world = counts_from(pooled(steps, gamma), len(firsts), available.shape[1], gamma)
    return Experience(world, codes[firsts], available[firsts], world_states)
