"""Samples from an earlier run. They shape the model until an action goes against them; none counts as a try."""

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.jit import Array, record
from hierarq.learners.history import RESULT, SEEN, History
from hierarq.learners.memory import Memory

LESSON = record(source="i8", action="i8", next="i8", count="i8", reward="f8")  # states are rows of `lesson_codes`


def with_lessons(memory: Memory, history: History) -> tuple[History, Array]:
    """A history to learn effects from, and the codes of its rows."""
    codes, habits = memory.layout.codes, memory.arrays["habits"]
    if "lessons" not in memory.arrays:
        return history, codes
    lessons, old_codes = memory.arrays["lessons"].copy(), memory.arrays["lesson_codes"]
    habit = habits[lessons["action"]]
    lessons["reward"] = np.where(lessons["reward"] == habit["was"], habit["now"], lessons["reward"])
    lessons, totals = lessons[~habit["refuted"]], history.totals.copy()
    states, count = int(totals["states"][0]), int(totals["outcomes"][0])
    seen, more = np.zeros(states + len(old_codes), SEEN), np.zeros(len(lessons), RESULT)
    seen["row"], more["count"], more["reward"] = np.arange(len(seen)), lessons["count"], lessons["reward"]
    more["pair"] = (states + lessons["source"]) * history.actions + lessons["action"]
    more["next"] = np.where(lessons["next"] == NONE, NONE, states + lessons["next"])
    totals["states"], totals["outcomes"] = len(seen), count + len(more)
    outcomes = np.concatenate([history.outcomes[: count + 1], more], dtype=RESULT)
    both = np.concatenate([codes[history.seen["row"][:states]], old_codes])
    return history._replace(seen=seen, outcomes=outcomes, totals=totals), both
