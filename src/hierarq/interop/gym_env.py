"""A domain as a Gymnasium environment."""

import functools
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from hierarq.describe.domain import Domain
from hierarq.describe.live import Live
from hierarq.describe.variables import Row, State
from hierarq.errors import ProblemError, SettingError, unknown, whole_number
from hierarq.tables.explore import model_of
from hierarq.tables.model import Model


class _Parcel:
    """A domain's tables, which copies share, and which pickle even if the states' class is a local one."""

    def __init__(self, model: Model) -> None:
        self.model, self.states = model, [*model.states, *model.endings]

    def __deepcopy__(self, _: object) -> "_Parcel":
        return self

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.model)

    def __setstate__(self, packed: bytes) -> None:
        vars(self).update(vars(_Parcel(cloudpickle.loads(packed))))


class DomainEnv(gymnasium.Env):
    """An observation is a state's number; `decode` gives the state. An action is its place in `domain.actions`.

    `info["action_mask"]` shows which are available. Any other action changes nothing and pays the domain's
    lowest reward, or 0 if that is less. If the domain has durations, `info["duration"]` gives them.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}

    def __init__(self, tables: _Parcel, render_mode: str | None = None) -> None:
        self._tables, self.render_mode = tables, render_mode
        self._penalty = min(0.0, float(self.model.transitions.outcomes["reward"].min()))
        self.observation_space = gymnasium.spaces.Discrete(len(tables.states))
        self.action_space = gymnasium.spaces.Discrete(len(self.model.actions))
        self._at = 0

    @property
    def model(self) -> Model:
        return self._tables.model

    def decode(self, observation: int) -> State:
        return self._tables.states[observation]

    def values(self, observation: int) -> Row:
        """Those of its state's variables."""
        return self.model.variables.row(self.decode(observation))

    def action_mask(self, observation: int) -> np.ndarray:
        available = self.model.available
        return (available[observation] if observation < len(available) else np.ones(available.shape[1])).astype(np.int8)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._draw(self.model.available.size)
        return self._at, {"action_mask": self.action_mask(self._at)}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        available = self.model.available
        if not 0 <= action < available.shape[1]:
            raise ProblemError(f"action {action!r} is not a number from 0 to {available.shape[1] - 1}.")
        if self._at >= len(available):
            reward, timing = 0.0, dict[str, float]()
        elif available[self._at, action]:
            reward, timing = self._draw(self._at * available.shape[1] + int(action))
        else:
            reward, timing = self._penalty, {}
        info = {"action_mask": self.action_mask(self._at), **timing}
        return self._at, reward, self._at >= len(available), False, info

    def render(self) -> Any:
        return repr(self.decode(self._at)) if self.render_mode else None

    def _draw(self, row: int) -> tuple[float, dict[str, float]]:
        """The reward, and what `info` is to say of the time taken."""
        transitions = self.model.transitions
        index, end = transitions.first[row : row + 2].tolist()
        if end > index + 1:
            index += int(transitions.cumulative[index:end].searchsorted(self.np_random.random(), "right"))
        reward, self._at, *_ = transitions.outcomes[index].item()
        return reward, {"duration": float(transitions.duration[index])} if len(transitions.duration) else {}


def to_gymnasium(domain: Domain, time_limit: int | None = None, render_mode: str | None = None) -> gymnasium.Env:
    """The domain as an environment. Episodes are truncated after `time_limit` steps, if that is given."""
    if render_mode not in (None, *DomainEnv.metadata["render_modes"]):
        raise SettingError(unknown("render_mode", render_mode, DomainEnv.metadata["render_modes"]))
    spec = gymnasium.envs.registration.EnvSpec(
        "hierarq/Domain-v0",
        f"{__name__}:DomainEnv",
        kwargs={"tables": _Parcel(model_of(domain))},
        max_episode_steps=None if time_limit is None else whole_number("time_limit", time_limit),
        order_enforce=False,
        disable_env_checker=True,
    )
    return gymnasium.make(spec, render_mode=render_mode)


def as_live(domain: Domain) -> Live:
    """The domain with its table hidden, under the same names."""
    make = functools.partial(DomainEnv, _Parcel(model_of(domain)))
    names = domain.variables, make().values, domain.actions
    return Live(make, domain.gamma, *names, domain.max_states, objective=domain.objective)
