"""A discrete decision problem, given by its starts and a step function."""

import copy
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.describe.actions import Actions, checked_actions
from hierarq.describe.objective import TOTAL, Objective
from hierarq.describe.text import text_of
from hierarq.describe.variables import State, Variables, is_named_tuple, variables_of, with_steps_left
from hierarq.errors import ProblemError, is_hashable, whole_number

Outcome = tuple[Any, ...]  # probability, next state, reward, terminated, and perhaps a duration
Step = Callable[[State, Any], Iterable[Outcome]]

MAX_STATES = 2_000_000
OWN_LIMIT = "env"  # as a horizon: the time limit of the environment
_TYPED_ERROR, _MOST_ERROR = 1e-6, 1e-4  # of one probability typed to six places, and of a whole distribution


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Domain:
    """A decision process over the states that can be reached from `starts`. States and actions are any hashable values.

    starts: a list of equally likely start states, or a dict from each to its probability.
    actions: the primitive actions.
    step: (state, action) -> [(probability, next state, reward, terminated), ...], or [] where the action is not
        available. An outcome's duration is 1, or a fifth element. It can also yield them. It must give the same
        answer each time.
    gamma: the discount per unit of time, from 0 to 1.
    max_states: the number of states past which the problem is refused as endless.
    variables: names for the parts of a plain tuple. A NamedTuple or a frozen dataclass has its own, and any other
        state is the one variable `state`.
    horizon: the number of actions after which an episode ends. It adds the variable `steps_left`.
    objective: "total", or "average" for the long-run reward per unit of time.
    """

    starts: Mapping[State, float]
    actions: Actions
    step: Step
    gamma: float
    max_states: int
    variables: Variables  # all that a predicate can read
    horizon: int | None
    objective: str

    def __init__(
        self,
        starts: Mapping[State, float] | Iterable[State],
        actions: Iterable[Any],
        step: Step,
        gamma: float = 1.0,
        max_states: int = MAX_STATES,
        *,
        variables: Sequence[str] | None = None,
        horizon: int | None = None,
        objective: str = TOTAL,
    ) -> None:
        if not callable(step):
            raise ProblemError(f"step must be a function of a state and an action, not {step!r}.")
        chances = checked_starts(starts)
        own = variables_of(next(iter(chances)), variables)
        for state in chances:
            if misfit := own.misfit(state):
                raise ProblemError(f"starts: {state!r} {misfit}; all states must be of one kind.")
        vars(self).update(
            starts=chances,
            actions=checked_actions(actions),
            step=step,
            max_states=whole_number("max_states", max_states),
        )
        self._aim_at(Objective(gamma, horizon, objective), own)

    def _aim_at(self, goal: Objective, variables: Variables) -> None:
        timed = with_steps_left(variables) if goal.horizon else variables
        vars(self).update(gamma=goal.gamma, horizon=goal.horizon, objective=goal.name, variables=timed)

    @property
    def goal(self) -> Objective:
        return Objective(self.gamma, self.horizon, self.objective)

    @property
    def coverage(self) -> Any:
        """If it was counted from samples: how much of it rests on few samples. Otherwise None."""
        return getattr(self.step, "coverage", None)

    def with_goal(self, goal: Objective) -> "Domain":
        twin = copy.copy(self)
        twin._aim_at(goal, self.variables.stationary)
        return twin

    def __repr__(self) -> str:
        own = f"Domain(variables={self.variables}, actions={self.actions}, {self.goal})"
        return f"{own}\n{self.coverage}" if self.coverage else own


def with_objective(problem: Any, gamma: Any = None, horizon: Any = None, objective: Any = None) -> Any:
    """A domain or a live environment with whichever of these is given, in place of its own."""
    if isinstance(horizon, str):
        horizon = _own_time_limit(problem, horizon)
    goal = problem.goal.changed(gamma, horizon, objective)
    return problem if goal == problem.goal else problem.with_goal(goal)


def _own_time_limit(problem: Any, word: str) -> int:
    if word != OWN_LIMIT:
        raise ProblemError(f"horizon must be a number of steps, or {OWN_LIMIT!r} for a time limit, not {word!r}.")
    if not (limit := getattr(problem.step if isinstance(problem, Domain) else problem, "time_limit", None)):
        raise ProblemError(f"horizon={word!r} asks for an environment's time limit, but this problem has none.")
    return int(limit)


def sums_to_one(total: Any, count: Any) -> Any:
    """Whether so many probabilities add up, allowing for rounding each to six places."""
    return abs(total - 1) <= np.minimum(count * _TYPED_ERROR, _MOST_ERROR) + 1e-12


def is_flag(value: Any) -> bool:
    """Whether it can only mean true or false."""
    if isinstance(value, np.ndarray):
        return value.size == 1 and value.item() in (0, 1)
    return value is None or (isinstance(value, numbers.Real | np.bool) and value in (0, 1))


def is_terminated_flag(reward: Any, terminated: Any) -> bool:
    """False too where the reward is the one that looks like a flag, so that the two seem to have changed places."""
    is_swapped = isinstance(reward, bool | np.bool) and not isinstance(terminated, bool | np.bool | None)
    return is_flag(terminated) and not is_swapped


def checked_distribution(chances: Mapping[Any, Any], place: str) -> dict[Any, float]:
    """The entries that can happen, scaled to sum to exactly 1."""
    for key, chance in chances.items():
        if not isinstance(chance, numbers.Real) or not 0 <= float(chance) < math.inf:
            raise ProblemError(f"{place}: {key!r} has probability {chance!r}; use a number from 0 to 1.")
    total = math.fsum(chances.values())
    if not sums_to_one(total, len(chances)):
        raise ProblemError(f"{place}: the probabilities sum to {total:.9g}; they must sum to 1.")
    return {key: float(chance) / total for key, chance in chances.items() if chance > 0}


def checked_starts(starts: Any) -> dict[State, float]:
    if isinstance(starts, Mapping):
        listed = list(starts)
    elif isinstance(starts, set):
        listed = sorted(starts, key=text_of)  # its own order changes from one process to the next
    elif isinstance(starts, str | bytes | frozenset) or is_named_tuple(starts) or not isinstance(starts, Iterable):
        listed = [starts]
    else:
        listed = list(starts)
    if not listed:
        raise ProblemError("starts is empty; give a list of states, or a dict from each to its probability.")
    for state in listed:
        if not is_hashable(state):
            raise ProblemError(f"starts: {state!r} is not hashable; use a tuple, a NamedTuple or a frozen dataclass.")
    uniform = {state: count / len(listed) for state, count in Counter(listed).items()}
    return checked_distribution(starts if isinstance(starts, Mapping) else uniform, "starts")
