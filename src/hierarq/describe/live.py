"""An environment that is stepped, not tabulated, with names for its variables and actions."""

import contextlib
import copy
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hierarq.describe.actions import checked_actions
from hierarq.describe.counting import CountingSteps
from hierarq.describe.domain import MAX_STATES, with_objective
from hierarq.describe.environment import check_calls, check_spaces, checked_step, time_limit_of
from hierarq.describe.objective import NEVER_ENDS, TOTAL, Objective, is_duration
from hierarq.describe.spaces import all_actions, joint_mask, observation_from, observation_reader
from hierarq.describe.variables import STEPS_LEFT, Row, State, Timed, Variables, identifiers, with_steps_left
from hierarq.errors import ProblemError, is_number, ordered, takes, whole_number

Key = tuple[int, ...]  # the integers in an observation
Mask = bytes | None  # one byte for each action; None if all are available
SETTLEMENT = "hierarq settlement"  # in `info`: it adds to a sampled return, and no learner is told of it
_NUMBERS, _FLAGS = {int, float, np.int64, np.float64, np.float32}, {bool, np.bool}  # that need no closer look


class Live:
    """A Gymnasium environment with discrete observations, or a function that makes one.

    It is reset and stepped once here, to check its API. One that a function makes is closed after use.

    variables: names for the state variables. By default there is one for each integer in an observation.
    decode: a function from an observation to the variables' values. For a single integer and several
        `variables`, the default is the environment's own `decode`.
    actions: names for the actions, in order, or any other hashable values. The default is their numbers, as strings.
    max_states: the number of observations past which the environment is refused as endless.
    horizon, objective: as for a `Domain`. A horizon of "env" is the environment's own time limit.
    """

    why_no_table = (
        "a live environment has no table. If the environment has its own, use hq.from_gymnasium. "
        "Otherwise make one from samples, with hq.estimate or -o estimate=STEPS."
    )
    compiled: Any = None  # a simulator's functions, if compiled code can call them

    def __init__(
        self,
        env: Any,
        gamma: float = 1.0,
        variables: Sequence[str] | None = None,
        decode: Callable[[Any], Iterable[Any]] | None = None,
        actions: Sequence[Any] | None = None,
        max_states: int = MAX_STATES,
        *,
        horizon: int | str | None = None,
        objective: str = TOTAL,
    ) -> None:
        self.goal, self.max_states = Objective(gamma, None, objective), whole_number("max_states", max_states)
        is_factory = isinstance(env, type) or (callable(env) and not hasattr(env, "observation_space"))
        self.make, self.env = env if is_factory else None, env
        with self.opened() as self.env:
            check_spaces(self.env)
            self._name_actions(actions)
            self._name_variables(variables, decode)
            check_calls(self.env, self._first_action)
        self.time_limit = time_limit_of(self.env)
        self.goal = with_objective(self, horizon=horizon).goal

    @property
    def gamma(self) -> float:
        return self.goal.gamma

    @property
    def horizon(self) -> int | None:
        return self.goal.horizon

    @property
    def variables(self) -> Variables:
        return with_steps_left(self._variables) if self.horizon else self._variables

    @property
    def entries(self) -> list[str]:
        """Names for the integers in a key."""
        return [*self._entries, STEPS_LEFT] if self.horizon else self._entries

    def with_goal(self, goal: Objective) -> "Live":
        twin = copy.copy(self)
        twin.goal = goal
        return twin

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        """An environment to step: the user's own, or a new one that is closed afterwards."""
        if self.make and not takes(self.make):
            raise ProblemError(f"{self.make!r} needs arguments; pass an environment, or a function that takes none.")
        env = self.make() if self.make else self.env
        try:
            yield CountingSteps(env, self.horizon) if self.horizon else env
        finally:
            if self.make and hasattr(env, "close"):
                env.close()

    def step(self, env: Any, action: int) -> tuple[Any, float, bool, bool, Mapping[str, Any]]:
        """Take the action at this place in `actions`."""
        answer = env.step(self.own_action(action))
        if type(answer) is tuple and len(answer) == 5 and type(answer[1]) in _NUMBERS and type(answer[2]) in _FLAGS:
            answer = answer[0], float(answer[1]), bool(answer[2]), bool(answer[3]), answer[4]
        else:
            answer = checked_step(answer)
        if answer[2] and self.goal.is_average:
            raise ProblemError(f"step({self.own_actions[action]}) ended the episode, {NEVER_ENDS}")
        return answer

    def duration(self, info: Mapping[str, Any]) -> float:
        if "duration" not in info:
            return 1.0
        if not is_duration(duration := info["duration"]):
            raise ProblemError(f"info['duration'] was {duration!r:.80}, not a finite number from 0 up.")
        return float(duration)

    def key(self, observation: Any) -> Key:
        try:
            if not self.goal.horizon:
                return self._flatten(observation)
            timed = observation if isinstance(observation, Timed) else Timed(observation, self.goal.horizon)
            return *self._flatten(timed.state), timed.steps_left
        except (TypeError, ValueError, LookupError) as error:
            space = self.env.observation_space
            raise ProblemError(f"the observation {observation!r:.80} is not in the space {space!r:.80}.") from error

    def own_action(self, action: int) -> Any:
        """An array is copied, since an environment may change it in place."""
        own = self.own_actions[action]
        return own if type(own) is int else copy.copy(own)

    def action_for_user(self, action: int) -> Any:
        return self.own_action(action)

    def row(self, observation: Any) -> Row:
        """The values of its variables."""
        return self.variables.row(self.state(self.key(observation)))

    def state_with(self, row: Row) -> State:
        """The one whose variables have these values."""
        return Timed(self._state_with(row[:-1]), row[-1]) if self.horizon else self._state_with(row)

    def _state_with(self, row: Row) -> State:
        return self._variables.kind._make(row)

    def observation(self, key: Key) -> Any:
        return observation_from(self.env.observation_space, iter(key))

    def state(self, key: Key) -> State:
        key = self._whole(key)
        return Timed(self._decoded(key[:-1]), key[-1]) if self.horizon else self._decoded(key)

    def _decoded(self, key: Key) -> State:
        try:
            values = self.decode(self.observation(key)) if self.decode else key
            return self._variables.kind._make(each.item() if isinstance(each, np.generic) else each for each in values)
        except Exception as error:
            raise ProblemError(
                f"the observation {key} does not give the variables {self._variables} ({type(error).__name__}: "
                f"{error}). Name as many variables as it has integers, or pass a `decode` that gives them."
            ) from error

    def mask(self, observation: Any, info: Mapping[str, Any]) -> Mask:
        mask = info.get("action_mask")
        if mask is None and self._observation_has_mask and observation is not None:
            mask = (observation.state if isinstance(observation, Timed) else observation)["action_mask"]
        if type(mask) is np.ndarray and mask.itemsize == 1 and mask.shape == (len(self.actions),):
            return mask.tobytes()
        return None if mask is None else joint_mask(self.env.action_space, mask).tobytes()

    def available(self, mask: Mask) -> np.ndarray:
        if mask is not None and len(mask) != len(self.actions):
            raise ProblemError(f"the action mask has {len(mask)} entries, but there are {len(self.actions)} actions.")
        if mask and max(mask) > 1:
            raise ProblemError(f"the action mask {np.frombuffer(mask, np.int8)} is not made of 0s and 1s.")
        return np.frombuffer(mask or b"\1" * len(self.actions), np.uint8) > 0

    def _name_actions(self, actions: Sequence[Any] | None) -> None:
        self.own_actions = all_actions(self.env.action_space)
        numbers = [" ".join(map(str, np.ravel(action))) for action in self.own_actions]
        self.actions = checked_actions(numbers if actions is None else actions)
        if len(self.actions) != len(numbers):
            raise ProblemError(f"actions has {len(self.actions)} names, but the environment has {len(numbers)}.")

    def _name_variables(self, variables: Sequence[str] | None, decode: Callable[[Any], Iterable[Any]] | None) -> None:
        space = self.env.observation_space
        self._entries, self._flatten = observation_reader(space)
        self._observation_has_mask = isinstance(space, Mapping) and "action_mask" in space.keys()  # noqa: SIM118
        names = tuple(identifiers(self.entries)) if variables is None else ordered(variables, "variables")
        if decode is None and len(self.entries) == 1 < len(names):
            decode = getattr(getattr(self.env, "unwrapped", self.env), "decode", None)
        self.decode = decode
        try:
            self._variables = Variables(names, namedtuple("Observation", names))
        except ValueError as error:
            raise ProblemError(f"variables: {error}") from error

    def _first_action(self, observation: Any, info: Mapping[str, Any]) -> Any:
        self.state(self.key(observation))
        open_actions = np.flatnonzero(self.available(self.mask(observation, info)))
        return self.own_action(open_actions[0]) if len(open_actions) else None

    def _whole(self, key: tuple[Any, ...]) -> Key:
        if len(key) != len(self.entries):
            raise ProblemError(f"an observation has {len(key)} entries, but its space has {len(self.entries)}.")
        for name, value in zip(self.entries, key, strict=True):
            if not isinstance(value, int) and not (is_number(value) and value == int(value)):
                raise ProblemError(
                    f"a table needs whole numbers, but the observation's {name!r} was {value!r}. "
                    "If that is continuous, wrap the environment to discretise it."
                )
        return tuple(value if isinstance(value, int) else int(value) for value in key)

    def __repr__(self) -> str:
        return f"Live({self.env}, variables={self.variables}, actions={self.actions}, {self.goal})"
