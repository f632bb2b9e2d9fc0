"""A domain as a Gymnasium environment."""

import copy
from typing import Any

import gymnasium
import numpy as np

from hierarq.describe.domain import Domain, State
from hierarq.describe.live import Live
from hierarq.errors import ProblemError
from hierarq.tables.explore import model_of


class DomainEnv(gymnasium.Env):
    """An observation is a state's number; `decode` gives the state. An action is its place in `domain.actions`.

    `info["action_mask"]` shows which are available. Any other action changes nothing and pays the domain's
    lowest reward, or 0 if that is less.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}

    def __init__(self, domain: Domain, render_mode: str | None = None) -> None:
        self.domain, self.render_mode = domain, render_mode
        self._model = model = model_of(domain)
        self._states = [*model.states, *model.endings]
        self._penalty = min(0.0, float(model.transitions.outcomes["reward"].min()))
        self.observation_space = gymnasium.spaces.Discrete(len(self._states))
        self.action_space = gymnasium.spaces.Discrete(len(domain.actions))
        self._at = 0

    def decode(self, observation: int) -> State:
        return self._states[observation]

    def action_mask(self, observation: int) -> np.ndarray:
        available = self._model.available
        return (available[observation] if observation < len(available) else np.ones(available.shape[1])).astype(np.int8)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._draw(self._model.available.size)
        return self._at, {"action_mask": self.action_mask(self._at)}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        available = self._model.available
        if not 0 <= action < available.shape[1]:
            raise ProblemError(f"action {action!r} is not a number from 0 to {available.shape[1] - 1}.")
        if self._at >= len(available):
            reward = 0.0
        elif available[self._at, action]:
            reward = self._draw(self._at * available.shape[1] + int(action))
        else:
            reward = self._penalty
        return self._at, reward, self._at >= len(available), False, {"action_mask": self.action_mask(self._at)}

    def render(self) -> Any:
        return repr(self.decode(self._at)) if self.render_mode else None

    def _draw(self, row: int) -> float:
        transitions = self._model.transitions
        index, end = transitions.first[row : row + 2].tolist()
        if end > index + 1:
            index += int(transitions.cumulative[index:end].searchsorted(self.np_random.random(), "right"))
        reward, self._at, *_ = transitions.outcomes[index].item()
        return reward


def to_gymnasium(domain: Domain, time_limit: int | None = None, render_mode: str | None = None) -> gymnasium.Env:
    """The domain as an environment. Episodes are truncated after `time_limit` steps, if that is given."""
    spec = gymnasium.envs.registration.EnvSpec(
        "hierarq/Domain-v0",
        lambda **options: DomainEnv(domain, **options),
        max_episode_steps=time_limit,
        order_enforce=False,
        disable_env_checker=True,
    )
    return gymnasium.make(spec, render_mode=render_mode)


def as_live(domain: Domain) -> Live:
    """The domain with its table hidden, under the same names."""
    env = DomainEnv(domain)
    return Live(lambda: copy.copy(env), domain.gamma, domain.variables, env.decode, domain.actions)
