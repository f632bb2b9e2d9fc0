"""A Domain from the table `P` that Gymnasium's toy-text environments carry."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import gymnasium
from gymnasium import wrappers

from hierarq.describe.domain import Domain, Outcome, with_objective
from hierarq.describe.environment import layers
from hierarq.describe.live import Live, Mask
from hierarq.describe.objective import TOTAL
from hierarq.describe.source_table import SourceTable
from hierarq.describe.variables import State
from hierarq.errors import ProblemError
from hierarq.interop.gym_check import TRAIN_LIVE, check_against_step
from hierarq.tables.explore import model_of
from hierarq.tables.model import is_index

HARMLESS_WRAPPERS = (
    *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics),
    *(wrappers.RecordVideo, wrappers.RenderCollection, wrappers.HumanRendering),
)


def from_gymnasium(
    env: Any,
    gamma: float = 1.0,
    variables: Sequence[str] | None = None,
    decode: Callable[[Any], Iterable[Any]] | None = None,
    actions: Sequence[Any] | None = None,
    starts: Mapping[int, float] | None = None,
    *,
    horizon: int | str | None = None,
    objective: str = TOTAL,
) -> Domain:
    """The environment's own table, checked by resetting and stepping the environment.

    variables, decode, actions: names for the state variables and the actions, as for `Live`.
    starts: each first observation's probability, if there are several and no `initial_state_distrib`.
    horizon, objective: as for a `Domain`. Values ignore the environment's time limit, unless the horizon is "env".
    """
    if starts is not None and not (isinstance(starts, Mapping) and all(map(is_index, starts))):
        raise ProblemError(f"starts must map each first observation to its probability, not {starts!r}.")
    return with_objective(tabulate(Live(env, gamma, variables, decode, actions), starts), gamma, horizon, objective)


def tabulate(live: Live, starts: Mapping[int, float] | None = None) -> Domain:
    _refuse_wrappers(live.env)
    with live.opened() as env:
        table = _Table(live, getattr(env, "unwrapped", env))
        starts = starts or table.starts(env)
        seen = check_against_step(live, env, model_of(table.domain(starts, {})), table.state)
    domain = table.domain(starts, seen)
    if any(mask and not all(mask) for mask in seen.values()):
        for state in model_of(domain).states:
            if table.mask(table.observations[state]) is None:
                raise ProblemError(f"the environment masks actions, but showed no mask for {state!r}. {TRAIN_LIVE}")
    return domain


def _refuse_wrappers(env: Any) -> None:
    for kind in [wrapper.__class__ for wrapper in layers(env)][:-1]:
        changes_steps = (kind.step, kind.reset) != (gymnasium.Wrapper.step, gymnasium.Wrapper.reset)
        if changes_steps and kind not in HARMLESS_WRAPPERS:
            raise ProblemError(
                f"under the wrapper {kind.__name__}, the table P may no longer describe the environment. "
                f"Pass env.unwrapped to leave the wrapper out. {TRAIN_LIVE}"
            )


class _Table(SourceTable):
    def __init__(self, live: Live, env: Any) -> None:
        self.live, self.env, self.time_limit = live, env, live.time_limit
        self.own_actions = dict(zip(live.actions, live.own_actions, strict=True))
        self._places = {action: place for place, action in enumerate(live.actions)}
        self._masks, self._is_masked = dict[int, Mask](), False
        spaces = self.env.observation_space, self.env.action_space
        if not hasattr(self.env, "P") or not all(isinstance(each, gymnasium.spaces.Discrete) for each in spaces):
            raise ProblemError(f"{self.env} has no table P of its transitions. {TRAIN_LIVE}")
        self.states: dict[int, State] = {}
        self.observations: dict[State, int] = {}
        # Where a space does not start at 0, P may count from 0 or from the start.
        self._rows = self.env.P
        self._shift = _shift(self.env.P, spaces[0])
        row = next(iter(self.env.P.values())) if isinstance(self.env.P, Mapping) else self.env.P[0]
        self._columns = dict(zip(live.actions, (a - _shift(row, spaces[1]) for a in live.own_actions), strict=True))

    def state(self, observation: int) -> State:
        if observation not in self.states:
            state = self.states[observation] = self.live.state((int(observation),))
            if (other := self.observations.setdefault(state, observation)) != observation:
                raise ProblemError(f"decode gives {state!r} for both observation {other} and {observation}.")
        return self.states[observation]

    def state_of(self, observation: int) -> State:
        if observation not in self.states and not self.env.observation_space.contains(observation):
            raise LookupError(observation)
        return self.state(observation)

    def every_state(self) -> list[State]:
        listed = self._rows if isinstance(self._rows, Mapping) else range(len(self._rows))
        return [self.state(int(row) + self._shift) for row in listed]

    def mask(self, observation: int) -> Mask:
        """As it was seen, or else as the environment says that it would be."""
        if observation not in self._masks and self._is_masked and hasattr(self.env, "action_mask"):
            self._masks[observation] = self.live.mask(None, {"action_mask": self.env.action_mask(observation)})
        return self._masks.get(observation)

    def observation_of(self, state: State) -> int:
        return self.observations[state]

    def __call__(self, state: State, action: Any) -> list[Outcome]:
        observation = self.observations[state]
        if (mask := self.mask(observation)) and not mask[self._places[action]]:
            return []
        row, column = self._rows[observation - self._shift], self._columns[action]
        outcomes = row.get(column, []) if isinstance(row, Mapping) else row[column]
        return [(chance, self.state(to + self._shift), *rest) for chance, to, *rest in outcomes]

    def starts(self, wrapped: Any) -> dict[int, float]:
        if hasattr(self.env, "initial_state_distrib"):
            first = int(self.env.observation_space.start)
            return {first + place: chance for place, chance in enumerate(self.env.initial_state_distrib) if chance}
        seen = {int(wrapped.reset(seed=seed)[0]) for seed in range(500)}
        if len(seen) > 1:
            raise ProblemError(
                f"{self.env} starts at random but has no initial_state_distrib. Pass starts={{observation: "
                f"probability}} to from_gymnasium. {TRAIN_LIVE}"
            )
        return {seen.pop(): 1.0}

    def domain(self, starts: Mapping[int, float], masks: Mapping[int, Mask]) -> Domain:
        self._masks, self._is_masked = dict(masks), any(masks.values())
        chances = {self.state(observation): chance for observation, chance in starts.items()}
        return Domain(chances, self.live.actions, self, self.live.gamma)


def _shift(entries: Any, space: Any) -> int:
    own = range(space.start, space.start + space.n)
    return 0 if isinstance(entries, Mapping) and all(int(key) in own for key in entries) else int(space.start)
