"""Samples from an earlier run. They shape the model until an action goes against them; none counts as a try."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, record
from hierarq.learners.core.counts import COUNTED, SEEN, Counts
from hierarq.learners.core.memory import Memory

SAVED_SAMPLE = record(source="i8", action="i8", next="i8", count="i8", reward="f8")  # states are rows of `saved_codes`


def with_saved_samples(memory: Memory, history: Counts) -> tuple[Counts, Array]:
    """A history to learn effects from, and the codes of its rows."""
    codes, action_stats = memory.layout.codes, memory.arrays["action_stats"]
    if "saved_samples" not in memory.arrays:
        return history, codes
    saved_samples, old_codes = memory.arrays["saved_samples"].copy(), memory.arrays["saved_codes"]
    stats = action_stats[saved_samples["action"]]
    saved_samples["reward"] = np.where(saved_samples["reward"] == stats["was"], stats["now"], saved_samples["reward"])
    saved_samples, totals = saved_samples[~stats["refuted"]], history.totals.copy()
    states, count = int(totals["states"]), int(totals["outcomes"])
    seen, more = np.zeros(states + len(old_codes), SEEN), np.zeros(len(saved_samples), COUNTED)
    seen["row"], more["count"], more["reward"] = np.arange(len(seen)), saved_samples["count"], saved_samples["reward"]
    more["pair"] = (states + saved_samples["source"]) * history.actions + saved_samples["action"]
    more["next"] = np.where(saved_samples["next"] == NONE, NONE, states + saved_samples["next"])
    totals["states"], totals["outcomes"] = len(seen), count + len(more)
    outcomes = np.concatenate([history.outcomes[: count + 1], more], dtype=COUNTED)
    both = np.concatenate([codes[history.seen["row"][:states]], old_codes])
    return history._replace(seen=seen, outcomes=outcomes, totals=totals), both
