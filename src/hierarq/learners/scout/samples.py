"""What the model is learned from: each distinct outcome of this run, and any that an earlier run handed on."""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, record
from hierarq.learners.core.memory import Memory
from hierarq.learners.scout.experience import Experience, memories_of

# `next` is NONE at an episode's end.
SAMPLE = record(state="i8", action="i8", next="i8", count="i8", reward="f8", duration="f8")


class Samples(NamedTuple):
    outcomes: Array
    codes: Array  # [state, feature], with the variables first
    available: Array  # [state, action], for this run's states, which come first


def samples_of(memory: Memory, experience: Experience) -> Samples:
    history = experience.history
    counted = history.outcomes[1 : history.totals["outcomes"] + 1]
    outcomes = np.empty(len(counted), SAMPLE)
    outcomes["state"], outcomes["action"] = np.divmod(counted["pair"], history.actions)
    for name in ("next", "count", "reward", "duration"):
        outcomes[name] = counted[name]
    own = Samples(outcomes, experience.codes, experience.available)
    if "inherited" not in memory.arrays or experience.left_out != memories_of(memory.layout):
        return own
    return _with_inherited(own, memory.arrays["inherited"], memory.arrays["inherited_codes"])


def _with_inherited(own: Samples, inherited: Array, inherited_codes: Array) -> Samples:
    """An action's old samples stand until it does something that they rule out. A reward that changed is replaced."""
    codes, old, new = np.concatenate([own.codes, inherited_codes]), inherited.copy(), own.outcomes
    old["state"] += len(own.codes)
    old["next"] += len(own.codes) * (old["next"] != NONE)
    states = np.append(np.unique(codes, axis=0, return_inverse=True)[1], len(codes))  # the last is the episode's end
    actions = own.available.shape[1]
    old_pairs, new_pairs = (states[each["state"]] * actions + each["action"] for each in (old, new))
    old_outcomes = old_pairs * len(states) + states[old["next"]]
    new_outcomes = new_pairs * len(states) + states[new["next"]]

    _, in_old, in_new = np.intersect1d(old_outcomes, new_outcomes, return_indices=True)
    changed = old["reward"][in_old] != new["reward"][in_new]
    changes = zip(old[in_old[changed]], new[in_new[changed]], strict=True)
    for (action, was), now in {(was["action"], was["reward"]): now["reward"] for was, now in changes}.items():
        old["reward"][(inherited["action"] == action) & (inherited["reward"] == was)] = now

    pairs, kinds = np.unique(old_pairs, return_counts=True)
    random_actions = pairs[kinds > 1] % actions
    is_unforeseen = np.isin(new_pairs, old_pairs) & ~np.isin(new_outcomes, old_outcomes)
    refuted = np.setdiff1d(new["action"][is_unforeseen], random_actions)
    standing = old[~np.isin(old["action"], refuted)]
    return own._replace(outcomes=np.concatenate([new, standing], dtype=SAMPLE), codes=codes)
