"""The exact value of a user's own policy."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hierarq.describe.call_tree import NONE
from hierarq.describe.domain import Domain, Outcome, checked_distribution
from hierarq.describe.variables import STEPS_LEFT, State, Timed
from hierarq.errors import ProblemError, has_parameter, is_hashable, unknown
from hierarq.exact.compiled import Compiled
from hierarq.exact.horizon import HorizonOptimum
from hierarq.exact.policy import Policy, policy_on
from hierarq.exact.solve import solve
from hierarq.tables.answers import repeatable
from hierarq.tables.explore import model_of, stationary_model_of
from hierarq.tables.model import Model, is_index

FlatPolicy = Callable[..., Any]


def evaluate(domain: Domain, policy: FlatPolicy | Policy) -> float:
    """The expected return from the start distribution, or under average reward the gain.

    `policy` maps a state to an action, or to a dict of actions' probabilities. It is asked once about each state
    that it reaches. Under a horizon it may also take `steps_left`. It can also be a trained agent or an optimum.
    """
    if not callable(policy) and not isinstance(policy, Policy):
        raise ProblemError(f"the policy must be a function from a state to an action, not {policy!r}.")
    model = stationary_model_of(domain)
    if isinstance(policy, HorizonOptimum) and policy.model is model:
        return policy.value
    if isinstance(policy, Policy):
        policy = policy_on(domain, policy, "evaluate")
        counts_steps = bool(policy.horizon)
    else:
        counts_steps = bool(domain.horizon) and has_parameter(policy, STEPS_LEFT)
    followed = _followed(domain, policy, counts_steps)
    if followed.horizon:
        return solve(followed).optimal.value
    chain = Compiled(model_of(followed))
    walk = chain.walk(chain.model.starts)
    return chain.start_value(walk, chain.walk_values(walk))


class _Point(NamedTuple):
    state: State  # `Timed`, if the policy counts its steps
    node: int  # the one that chose the last action, or NONE

    def __repr__(self) -> str:
        return repr(self.state)


def _followed(domain: Domain, policy: FlatPolicy | Policy, counts_steps: bool) -> Domain:
    """Following the policy turns the domain into one with a single action, whose states keep the stack."""
    model = stationary_model_of(domain)
    states, outcomes_of = [*model.states, *model.endings], functools.cache(model.outcomes_of)

    @repeatable
    def step(point: _Point, _: str) -> list[Outcome]:
        state, steps_left = point.state if counts_steps else (point.state, None)
        found: list[Outcome] = []
        for (node, action), share in _decide(policy, point).items():
            for chance, target, reward, terminated, duration in outcomes_of(_row(model, state, action)):
                after = Timed(states[target], steps_left - 1) if steps_left else states[target]
                found.append((share * chance, _Point(after, node), reward, terminated or steps_left == 1, duration))
        return found

    timed = {Timed(state, domain.horizon or 0): chance for state, chance in domain.starts.items()}
    starts = {_Point(state, NONE): chance for state, chance in (timed if counts_steps else domain.starts).items()}
    horizon = None if counts_steps else domain.horizon
    return Domain(starts, ["follow"], step, domain.gamma, 10**9, horizon=horizon, objective=domain.objective)


def _decide(policy: FlatPolicy | Policy, point: _Point) -> Mapping[tuple[int, Any], float]:
    if isinstance(policy, Policy):
        return policy.decide(point.node, point.state)
    try:
        at = point.state
        answer = policy(at.state, steps_left=at.steps_left) if isinstance(at, Timed) else policy(at)
    except Exception as error:
        raise ProblemError(f"the policy raised {type(error).__name__} in {point!r}: {error}") from error
    if isinstance(answer, Mapping):
        return {(NONE, name): p for name, p in checked_distribution(answer, f"the policy in {point!r}").items()}
    if not is_hashable(answer) and not is_index(answer):
        raise ProblemError(f"the policy gave {answer!r} in {point!r}; return an action.")
    return {(NONE, answer if is_hashable(answer) else int(answer)): 1.0}


def _row(model: Model, state: State, action: Any) -> int:
    if (column := model.column(action)) is None:
        raise ProblemError(f"the policy in {state!r}: {unknown('action', action, model.actions.names)}")
    if not model.available[number := model.numbers[state], column]:
        raise ProblemError(f"the policy takes {model.actions[column]!r} in {state!r}, where it is not available.")
    return number * len(model.actions) + column
