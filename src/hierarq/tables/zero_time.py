"""Refusing a loop that a policy could follow for ever with no time passing."""

from collections import Counter, defaultdict

import numpy as np

from hierarq.errors import ProblemError
from hierarq.tables.model import Model


def refuse_timeless_loop(model: Model) -> None:
    """A horizon counts actions, so it ends any loop. One that chance is sure to break is no fault either."""
    transitions, actions = model.transitions, len(model.actions)
    if model.goal.horizon or transitions.duration.all():
        return
    first = transitions.first[:-1]
    pairs, outcomes = np.repeat(np.arange(len(first) - 1), np.diff(first)), transitions.outcomes[: first[-1]]
    may_pass_time = (transitions.duration[: first[-1]] > 0) | outcomes["terminated"]
    is_instant = ~np.isin(pairs, pairs[may_pass_time])
    onward = defaultdict(list)
    for pair, target in zip(pairs[is_instant].tolist(), outcomes["next"][is_instant].tolist(), strict=True):
        onward[pair].append(target)
    if lasting := {pair // actions: pair for pair in sorted(_lasting(onward, actions), reverse=True)}:
        state, passed = min(lasting), set()
        while state not in passed:
            passed.add(state)
            state = onward[lasting[state]][0]
        raise ProblemError(
            f"a loop through {model.states[state]!r}, by the action {model.actions[lasting[state] % actions]!r}, "
            "takes no time: every step on it has a duration of 0. Give one of them a duration above 0."
        )


def _lasting(onward: dict[int, list[int]], actions: int) -> set[int]:
    """The most of these pairs that lead only to states which have one of them."""
    kept, counts, sources = set(onward), Counter(pair // actions for pair in onward), defaultdict(list)
    for pair, targets in onward.items():
        for target in targets:
            sources[target].append(pair)
    emptied = [state for state in sources if not counts[state]]
    for state in emptied:
        for pair in kept.intersection(sources[state]):
            kept.remove(pair)
            counts[pair // actions] -= 1
            if not counts[pair // actions]:
                emptied.append(pair // actions)
    return kept
