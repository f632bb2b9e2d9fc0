"""A live environment under a horizon."""

from typing import Any

import gymnasium

from hierarq.describe.environment import checked_step
from hierarq.describe.variables import Timed


class CountingSteps(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Each observation is `Timed`, and an episode ends when no step is left."""

    def __init__(self, env: Any, horizon: int) -> None:
        self.env, self.horizon = env, horizon  # the base class would take only a subclass of its own Env
        self._observation_space = self._action_space = self._metadata = self._cached_spec = None

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._steps_left = self.horizon
        return Timed(observation, self._steps_left), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        observation, reward, terminated, truncated, info = checked_step(self.env.step(action))
        self._steps_left -= 1
        return Timed(observation, self._steps_left), reward, terminated or not self._steps_left, truncated, info
