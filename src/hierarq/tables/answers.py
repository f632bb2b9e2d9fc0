"""Checking what a domain's `step` gives: its form, and that it gives the same when asked again."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from hierarq.describe.domain import Outcome, Step
from hierarq.describe.source_table import SourceTable
from hierarq.describe.variables import State
from hierarq.errors import HierarqError, ProblemError

# Every pair of a state and an action is asked again, in a small domain many times; in a large one, a sample is.
_FEWEST_CALLS, _MOST_ROUNDS = 2000, 50
_ALL_PAIRS_UP_TO, _SHARE_BEYOND = 50_000, 0.05


def repeatable(step: Any) -> Any:
    """Mark a step function of our own, which need not be asked twice."""
    step.is_repeatable = True
    return step


def outcomes_of(step: Step, state: State, action: Any) -> list[Any]:
    """What `step` returns or yields, as a list."""
    answer: Any = None
    try:
        answer = step(state, action)
        return answer if type(answer) is list else list(answer)
    except HierarqError:
        raise
    except Exception as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise ProblemError(f"step({state!r}, {action!r}) raised {type(error).__name__}: {error}") from error
        raise malformed(state, action, answer, error) from error


def malformed(state: State, action: Any, outcomes: Any, error: Exception) -> ProblemError:
    return ProblemError(
        f"step({state!r}, {action!r}) gave {outcomes!r:.200} ({error}). It must return a list of (probability, "
        "next state, reward, terminated), with hashable states and perhaps a duration, or [] where the action is "
        "not available."
    )


def check_repeats(step: Step, pairs: int, first_answer: Callable[[int], tuple[State, Any, list[Outcome]]]) -> None:
    """Refuse a `step` that draws an outcome at random, or has a memory. `first_answer` gives what it said of a pair."""
    if isinstance(step, SourceTable) or hasattr(step, "is_repeatable") or not pairs:
        return
    count = min(pairs, max(_ALL_PAIRS_UP_TO, int(_SHARE_BEYOND * pairs)))
    rounds = min(math.ceil(_FEWEST_CALLS / count), _MOST_ROUNDS)
    for pair in np.sort(np.random.default_rng(0).choice(pairs, count, replace=False)).tolist():
        state, action, before = first_answer(pair)
        for _ in range(rounds):
            again = outcomes_of(step, state, action)
            if again != before and not _same_distribution(state, before, again):
                raise ProblemError(
                    f"step({state!r}, {action!r}) gave {before!r:.200}, and then {again!r:.200}. It must give the "
                    "same answer each time: list every outcome with its probability, and draw none at random."
                )


def _same_distribution(state: State, one: list[Any], other: list[Any]) -> bool:
    difference = defaultdict[Any, float](float)
    try:
        for sign, outcomes in ((1, one), (-1, other)):
            for chance, target, reward, terminated, *duration in outcomes:
                after = state if target is None and terminated else target
                difference[after, float(reward), bool(terminated), *(duration or [1])] += sign * float(chance)
    except (TypeError, ValueError):
        return False
    return all(abs(chance) < 1e-12 for chance in difference.values())
