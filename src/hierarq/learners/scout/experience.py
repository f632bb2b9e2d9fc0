"""What scout has seen of the world. Under programs, a step counts the same whichever situation it was taken in."""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.learners.core.counts import Counts, count_notes, counts_from
from hierarq.learners.core.notes import Columns
from hierarq.learners.core.pooling import first_of_each, pooled
from hierarq.learners.scout.hashing import row_keys
from hierarq.learners.scout.programs.hidden_state import has_hidden_state
from hierarq.tables.layout import Layout


class Experience(NamedTuple):
    history: Counts
    codes: Array  # [state, feature], with the variables first
    available: Array  # [state, action]
    world_states: Array  # by state of the learner's own history
    left_out: int  # how many of the layout's first features are not among its codes

    @property
    def has_met_chance(self) -> bool:
        outcomes = self.history.outcomes[1 : self.history.totals["outcomes"] + 1]
        is_noisy = outcomes["squared_errors"].any() or outcomes["duration_errors"].any()
        return bool(len(outcomes) > np.count_nonzero(self.history.pairs["tries"]) or is_noisy)


def memories_of(layout: Layout) -> int:
    """How many of the layout's first features are the programs' memories. The rest are the world's."""
    return len(layout.call_tree.readers.variables.memory)


def may_hide_state(layout: Layout) -> bool:
    """A domain's state is all that matters. An environment's observation may not be."""
    return layout.is_live and layout.controller is not None


def experience_of(layout: Layout, history: Counts) -> Experience:
    """If the programs turn out to remember what the world hides, they count as a part of it."""
    rows, memories = history.seen["row"][: history.totals["states"]], memories_of(layout)
    if memories:
        codes, available = layout.codes[rows, memories:], layout.world_available[rows]
        firsts, world_states = first_of_each(row_keys(np.column_stack([codes, available])))
        steps, situations = _world_steps(layout, history, world_states)
        if not (may_hide_state(layout) and has_hidden_state(steps, situations)):
            gamma = float(history.totals["gamma"])
            world = counts_from(pooled(steps, gamma), len(firsts), available.shape[1], gamma)
            return Experience(world, codes[firsts], available[firsts], world_states, memories)
    return Experience(history, layout.codes[rows], layout.available[rows], np.arange(len(rows)), 0)


def _world_steps(layout: Layout, history: Counts, world_states: Array) -> tuple[Columns, Array]:
    """The counts, less the instant steps, by the world's states and actions; and the row of each."""
    world_of_row = np.full(len(layout.states) + 1, NONE)  # the last is for an episode's end
    world_of_row[history.seen["row"][: len(world_states)]] = world_states
    counts = count_notes(history)["counts"]
    rows = counts["state"]
    counts["action"] = layout.world_actions[rows, counts["action"]]
    counts["state"], counts["next_state"] = world_of_row[rows], world_of_row[counts["next_state"]]
    is_action = counts["action"] != NONE
    return {name: column[is_action] for name, column in counts.items()}, rows[is_action]
