"""A MiniGrid as a live environment.

Success pays 1 − 0.9 t / T, for t steps out of at most T, which no function of the state can say. Here each step costs
0.9 / T and success pays 1, which comes to the same. An episode that fails is paid its costs back, as a *settlement*
that learners are not told of. So a sampled value is MiniGrid's own return.
"""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium

from hierarq.describe.live import SETTLEMENT, Live
from hierarq.describe.simulator_env import States
from hierarq.describe.value_codes import ValueCodes
from hierarq.describe.variables import Row, State, variables_of
from hierarq.interop.minigrid.scene import Scene, StateReader

ACTIONS = ("left", "right", "forward", "pickup", "drop", "toggle", "done")
LAYOUTS_SAMPLED = 300
_COST_OF_ALL_STEPS = 0.9


class FullState(gymnasium.Env[Any, Any]):
    def __init__(self, make: Callable[[], Any], reader: StateReader, states: States) -> None:
        self._env, self._reader = without_views(make), reader
        self.observation_space, self.action_space = states, self._env.action_space
        self._max_episode_steps = self._env.max_steps

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[State, dict[str, Any]]:
        self._env.reset(seed=seed)
        self._scene = Scene(self._env)
        return self._reader(self._scene), {}

    def step(self, action: int) -> tuple[State, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated, settlement = timeless_step(self._env, action)
        return self._reader(self._scene), reward, terminated, truncated, {SETTLEMENT: settlement}

    def close(self) -> None:
        self._env.close()


def without_views(make: Callable[[], Any]) -> Any:
    """The environment itself. Working out the agent's partial view would take most of the time."""
    env = make().unwrapped
    env.gen_obs = dict
    return env


def timeless_step(env: Any, action: int) -> tuple[float, bool, bool, float]:
    """The reward, whether it terminated or was truncated, and the settlement."""
    _, paid, terminated, truncated, _ = env.step(action)
    cost = _COST_OF_ALL_STEPS / env.max_steps
    costs_so_far = cost * env.step_count
    if terminated and paid > 0 and abs(paid + costs_so_far - 1) < 1e-9:
        return 1 - cost, True, False, 0.0
    return float(paid) - cost, bool(terminated), bool(truncated), costs_so_far * bool(terminated or truncated)


def sampled_starts(make: Callable[[], Any]) -> tuple[StateReader, list[State]]:
    env = without_views(make)

    def scene(seed: int) -> Scene:
        env.reset(seed=seed)
        return Scene(env)

    reader = StateReader(map(scene, range(LAYOUTS_SAMPLED)))
    return reader, [reader(scene(seed)) for seed in range(LAYOUTS_SAMPLED)]


class LiveMinigrid(Live):
    def row(self, observation: Any) -> Row:
        """An observation is a state already."""
        return self.variables.row(observation)


def live_minigrid(make: Callable[[], Any], reader: StateReader, example: State) -> Live:
    states = States(example, variables_of(example, None), ValueCodes())
    actions = ACTIONS[: make().action_space.n]
    return LiveMinigrid(
        functools.partial(FullState, make, reader, states), variables=reader.names, decode=tuple, actions=actions
    )
