"""An environment that is stepped, not tabulated, with names for its variables and actions."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from hierarq.describe.domain import State, checked_actions, checked_gamma, ordered
from hierarq.describe.spaces import all_actions, identifiers, observation_reader
from hierarq.errors import ProblemError, whole_number

Key = tuple[int, ...]  # the integers in an observation
Mask = bytes | None  # one byte for each action; None if all are available


class Live:
    """A Gymnasium environment with discrete observations, or a function that makes one.

    variables: names for the state variables. By default there is one for each integer in an observation.
    decode: a function from an observation to the variables' values. For a single integer and several
        `variables`, the default is the environment's own `decode`.
    actions: names for the actions, in order. The default is their numbers, as strings.
    max_states: the number of observations past which the environment is refused as endless.
    """

    why_no_table = "a live environment has no table. If the environment has its own, use hq.from_gymnasium."

    def __init__(
        self,
        env: Any,
        gamma: float = 1.0,
        variables: Sequence[str] | None = None,
        decode: Callable[[Any], Iterable[Any]] | None = None,
        actions: Sequence[str] | None = None,
        max_states: int = 2_000_000,
    ) -> None:
        self.make = None if hasattr(env, "observation_space") and not isinstance(env, type) else env
        self.env = env() if callable(self.make) else env
        if not hasattr(self.env, "observation_space") or isinstance(self.env, gymnasium.vector.VectorEnv):
            raise ProblemError(f"expected a Domain, or one Gymnasium environment, not {self.env!r:.200}.")
        self.gamma, self.max_states = checked_gamma(gamma), whole_number("max_states", max_states)
        names, self.key = observation_reader(self.env.observation_space)
        self.own_actions = all_actions(self.env.action_space)
        numbers = [" ".join(map(str, np.ravel(action))) for action in self.own_actions]
        self.actions = checked_actions(numbers if actions is None else actions)
        if len(self.actions) != len(numbers):
            raise ProblemError(f"actions has {len(self.actions)} names, but the environment has {len(numbers)}.")
        self.variables = tuple(identifiers(names)) if variables is None else ordered(variables, "variables")
        if decode is None and len(names) == 1 < len(self.variables):
            decode = getattr(self.env.unwrapped, "decode", None)
        self._decode = decode
        try:
            self.state_type: Any = namedtuple("Observation", self.variables)  # type: ignore[misc]
        except ValueError as error:
            raise ProblemError(f"variables: {error}") from error

    @cached_property
    def time_limit(self) -> int | None:
        """The environment's own, if it states one."""
        spec = getattr(self.env, "spec", None)
        return spec.max_episode_steps if spec else getattr(self.env, "_max_episode_steps", None)

    def state(self, key: Key) -> State:
        try:
            values = self._decode(_rebuilt(self.env.observation_space, iter(key))) if self._decode else key
            return self.state_type._make(each.item() if isinstance(each, np.generic) else each for each in values)
        except Exception as error:
            raise ProblemError(
                f"the observation {key} does not give the variables {self.variables} ({type(error).__name__}: "
                f"{error}). Name as many variables as it has integers, or pass a `decode` that gives them."
            ) from error

    def mask(self, observation: Any, info: Mapping[str, Any]) -> Mask:
        mask = info.get("action_mask")
        if type(mask) is np.ndarray and mask.itemsize == 1:
            return mask.tobytes()
        if mask is None and type(observation) is dict:
            mask = observation.get("action_mask")
        return None if mask is None else np.asarray(mask, bool).tobytes()

    def available(self, mask: Mask) -> np.ndarray:
        if mask is not None and len(mask) != len(self.actions):
            raise ProblemError(f"the action mask has {len(mask)} entries, but there are {len(self.actions)} actions.")
        return np.frombuffer(mask or b"\1" * len(self.actions), np.uint8) > 0

    def __repr__(self) -> str:
        return f"Live({self.env}, variables={self.variables}, actions={self.actions}, gamma={self.gamma})"


def _rebuilt(space: Any, integers: Any) -> Any:
    if isinstance(space, gymnasium.spaces.Discrete):
        return next(integers)
    if isinstance(space, gymnasium.spaces.Dict):
        return {name: _rebuilt(part, integers) for name, part in space.spaces.items()}
    if isinstance(space, gymnasium.spaces.Tuple):
        return tuple(_rebuilt(part, integers) for part in space.spaces)
    return np.fromiter(integers, space.dtype, int(np.prod(space.shape))).reshape(space.shape)
