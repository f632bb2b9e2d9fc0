"""The exact value of a user's own policy."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hierarq.describe.call_tree import NONE
from hierarq.describe.domain import Domain, State, checked_distribution
from hierarq.errors import ProblemError, unknown
from hierarq.exact.compiled import Compiled
from hierarq.exact.policy import Policy
from hierarq.tables.answers import repeatable
from hierarq.tables.explore import model_of
from hierarq.tables.model import Model, is_index

FlatPolicy = Callable[[State], Any]


def evaluate(domain: Domain, policy: FlatPolicy | Policy) -> float:
    """The expected return from the start distribution, with no time limit.

    `policy` maps a state to an action's name or number, or to a dict of actions' probabilities. It is asked
    once about each state that it reaches. It can also be a trained agent or an optimum.
    """
    if not callable(policy) and not isinstance(policy, Policy):
        raise ProblemError(f"the policy must be a function from a state to an action's name, not {policy!r}.")
    model = model_of(domain)
    policy = policy.on(model) if isinstance(policy, Policy) else policy
    first, outcomes = model.transitions.first.tolist(), model.transitions.outcomes.tolist()
    probability = model.transitions.probability.tolist()
    states = [*model.states, *model.endings]

    # Following the policy turns the domain into one with a single action, whose states keep the stack.
    @repeatable
    def step(point: _Point, _: str) -> list[tuple[float, _Point, float, bool]]:
        rows = [(node, _row(model, point.state, action), p) for (node, action), p in _decide(policy, point).items()]
        return [
            (chance * probability[index], _Point(states[target], node), reward, terminated)
            for node, row, chance in rows
            for index in range(first[row], first[row + 1])
            for reward, target, terminated, _ in [outcomes[index]]
        ]

    starts = {_Point(state, NONE): chance for state, chance in domain.starts.items()}
    chain = Compiled(model_of(Domain(starts, ["follow"], step, domain.gamma, max_states=10**9)))
    walk = chain.walk(chain.model.starts)
    return chain.start_value(walk, chain.walk_values(walk))


class _Point(NamedTuple):
    state: State
    node: int  # the one that chose the last action, or NONE

    def __repr__(self) -> str:
        return repr(self.state)


def _decide(policy: FlatPolicy | Policy, point: _Point) -> Mapping[tuple[int, Any], float]:
    if isinstance(policy, Policy):
        return policy.decide(point.node, point.state)
    try:
        answer = policy(point.state)
    except Exception as error:
        raise ProblemError(f"the policy raised {type(error).__name__} in {point!r}: {error}") from error
    if isinstance(answer, Mapping):
        return {(NONE, name): p for name, p in checked_distribution(answer, f"the policy in {point!r}").items()}
    if not isinstance(answer, str) and not is_index(answer):
        raise ProblemError(f"the policy gave {answer!r} in {point!r}; return an action's name or number.")
    return {(NONE, answer if isinstance(answer, str) else int(answer)): 1.0}


def _row(model: Model, state: State, action: Any) -> int:
    action = model.action_name(action)
    if action not in model.actions:
        raise ProblemError(f"the policy in {state!r}: {unknown('action', action, model.actions)}")
    number, column = model.numbers[state], model.actions.index(action)
    if not model.available[number, column]:
        raise ProblemError(f"the policy takes {action!r} in {state!r}, where it is not available.")
    return number * len(model.actions) + column
