"""A simulator as an environment that is stepped from Python. An observation is the user's own state."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium

from hierarq.describe.domain import is_terminated_flag
from hierarq.describe.objective import is_duration
from hierarq.describe.randomness import Randomness
from hierarq.describe.value_codes import NumberCodes, ValueCodes
from hierarq.describe.variables import State, Variables
from hierarq.errors import HierarqError, ProblemError, is_hashable, is_number

Start = Callable[[Any], State]
Step = Callable[[State, Any, Any], tuple[Any, ...]]


class States(gymnasium.Space[Any]):
    """All that are like an example. Each is known by the codes of its variables."""

    def __init__(self, example: State, variables: Variables, codes: ValueCodes) -> None:
        super().__init__()
        self.example, self.variables, self.codes = example, variables, codes

    def contains(self, state: Any) -> bool:
        return is_hashable(state) and not self.variables.misfit(state)

    def flatten(self, state: State) -> tuple[int, ...]:
        if state not in self:
            raise ValueError(state)
        return tuple(self.codes.keep(self.variables.row(state)))

    def state_from(self, integers: Iterator[int]) -> State:
        row = self.codes.row(next(integers) for _ in self.variables)
        return self.variables.state_like(self.example, row)

    def as_compiled(self, state: State) -> State:
        """With each variable of the one type that compiled code gives it, if there is any."""
        return self.state_from(iter(self.flatten(state))) if isinstance(self.codes, NumberCodes) else state

    def __reduce_ex__(self, _: Any) -> tuple[Any, ...]:
        return States, (self.example, self.variables, self.codes)

    def __repr__(self) -> str:
        return f"of states like {self.example!r}"


class SimulatorEnv(gymnasium.Env[Any, Any]):
    def __init__(self, start: Start, step: Step, actions: tuple[Any, ...], states: States) -> None:
        self.start_function, self.step_function, self.actions = start, step, actions
        self.observation_space, self.action_space = states, gymnasium.spaces.Discrete(len(actions))
        self._states = states
        self._variables, self.randomness, self._state = states.variables, Randomness(), states.example

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[State, dict[str, Any]]:
        if seed is not None:
            self.randomness.seed(seed)
        self._state = first_state(self.start_function, self.randomness.generator)
        if misfit := self._variables.misfit(self._state):
            raise ProblemError(f"start gave {self._state!r}, which {misfit}; all states must be of one kind.")
        self._state = self._states.as_compiled(self._state)
        return self._state, {}

    def step(self, action: int) -> tuple[State, float, bool, bool, dict[str, Any]]:
        before, own = self._state, self.actions[action]
        after, reward, terminated, *duration = outcome_of(self.step_function, before, own, self.randomness.generator)
        self._state = before if after is None and terminated else after
        if misfit := self._variables.misfit(self._state):
            raise ProblemError(f"step({before!r}, {own!r}, rng) gave the next state {after!r}, which {misfit}.")
        self._state = self._states.as_compiled(self._state)
        return self._state, float(reward), bool(terminated), False, {"duration": duration[0]} if duration else {}


def first_state(start: Start, generator: Any) -> State:
    try:
        state = start(generator)
    except HierarqError:
        raise
    except Exception as error:
        raise ProblemError(f"start(rng) raised {type(error).__name__}: {error}") from error
    if not is_hashable(state):
        raise ProblemError(f"start gave {state!r}, which is not hashable; use a NamedTuple or a frozen dataclass.")
    return state


def outcome_of(step: Step, state: State, action: Any, generator: Any) -> tuple[Any, ...]:
    """What `step` gives, checked."""
    try:
        answer = step(state, action, generator)
    except HierarqError:
        raise
    except Exception as error:
        raise ProblemError(f"step({state!r}, {action!r}, rng) raised {type(error).__name__}: {error}") from error
    if not _is_outcome(answer):
        raise ProblemError(
            f"step({state!r}, {action!r}, rng) gave {answer!r:.200}. It must return (next state, reward, terminated), "
            "with a hashable state and a finite reward, and perhaps then a duration from 0 up."
        )
    return answer


def _is_outcome(answer: Any) -> bool:
    if not isinstance(answer, tuple | list) or len(answer) not in (3, 4):
        return False
    state, reward, terminated, *duration = answer
    if type(terminated) is not bool and not is_terminated_flag(reward, terminated):
        return False
    return (
        is_hashable(state)
        and is_number(reward + 0 if type(reward) is bool else reward)
        and all(map(is_duration, duration))
    )
