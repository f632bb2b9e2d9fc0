"""Refusing a loop that a policy could follow for ever with no time passing."""

import numpy as np

from hierarq.errors import ProblemError
from hierarq.tables.lasting import lasting
from hierarq.tables.model import Model


def refuse_timeless_loop(model: Model) -> None:
    """A horizon counts actions, so it ends any loop. One that chance is sure to break is no fault either."""
    transitions, actions = model.transitions, len(model.actions)
    if model.goal.horizon or transitions.duration.all():
        return
    first = transitions.first[:-1]
    pairs, outcomes = np.repeat(np.arange(len(first) - 1), np.diff(first)), transitions.outcomes[: first[-1]]
    may_pass_time = (transitions.duration[: first[-1]] > 0) | outcomes["terminated"]
    is_instant = (np.diff(first) > 0) & (np.bincount(pairs, may_pass_time, len(first) - 1) == 0)
    owner, by_target = np.arange(len(is_instant), dtype=np.int32) // actions, np.argsort(outcomes["next"])
    first_source = np.searchsorted(outcomes["next"][by_target], np.arange(len(model.states) + 1))
    timeless = lasting(is_instant, owner, first_source.astype(np.int32), pairs[by_target].astype(np.int32))
    if pair_of := {pair // actions: pair for pair in np.flatnonzero(timeless)[::-1].tolist()}:
        state, passed = min(pair_of), set()
        while state not in passed:
            passed.add(state)
            state = int(outcomes["next"][first[pair_of[state]]])
        raise ProblemError(
            f"a loop through {model.states[state]!r}, by the action {model.actions[pair_of[state] % actions]!r}, "
            "takes no time: every step on it has a duration of 0. Give one of them a duration above 0."
        )
