"""A problem that can only be sampled."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from numba.extending import is_jitted

from hierarq.describe.actions import checked_actions
from hierarq.describe.compiled_simulator import CompiledSimulator, check_compiles, state_type_of, variable_kinds
from hierarq.describe.domain import MAX_STATES
from hierarq.describe.live import Key, Live
from hierarq.describe.objective import TOTAL
from hierarq.describe.randomness import Randomness
from hierarq.describe.simulator_env import SimulatorEnv, Start, States, Step, first_state
from hierarq.describe.value_codes import NumberCodes, ValueCodes
from hierarq.describe.variables import Row, State, variables_of
from hierarq.errors import ProblemError, takes


class Simulator(Live):
    """A decision process whose states are never listed. States and actions are as for a `Domain`.

    start: rng -> a first state. `rng` is a NumPy `Generator`, from which all chance must come.
    actions: the primitive actions. Each is always available.
    step: (state, action, rng) -> (next state, reward, terminated). Its duration is 1, or a fourth element.
    gamma, variables, horizon, objective: as for a `Domain`.
    max_states: as for a `Live`.

    If both functions are under `@numba.njit`, and a state is a tuple of numbers, the whole of training is compiled.
    """

    why_no_table = "a Simulator has no table. Make one from samples, with hq.estimate or -o estimate=STEPS."

    def __init__(
        self,
        start: Start,
        actions: Iterable[Any],
        step: Step,
        gamma: float = 1.0,
        *,
        variables: Sequence[str] | None = None,
        horizon: int | None = None,
        objective: str = TOTAL,
        max_states: int = MAX_STATES,
    ) -> None:
        _check_parameters(start, "start", "rng")
        _check_parameters(step, "step", "state", "action", "rng")
        actions = checked_actions(actions)
        if is_jitted(start):
            state_type_of(start)
        example = first_state(start, Randomness().generator)
        own = variables_of(example, variables)
        if misfit := own.misfit(example):
            raise ProblemError(f"start gave {example!r}, which {misfit}.")
        kinds = variable_kinds(start, step, actions)
        if is_jitted(step) and not kinds:
            check_compiles(step, example, actions[0])
        if kinds and len(kinds) == len(own):
            self.compiled = CompiledSimulator(start, step, tuple(actions), kinds)
        self.states = States(example, own, NumberCodes(kinds) if kinds and self.compiled else ValueCodes())
        make = functools.partial(SimulatorEnv, start, step, actions, self.states)
        super().__init__(make, gamma, None, None, actions, max_states, horizon=horizon, objective=objective)

    def action_for_user(self, action: int) -> Any:
        return self.actions[action]

    def row(self, observation: Any) -> Row:
        return self.variables.row(observation)

    def _decoded(self, key: Key) -> State:
        return self.observation(key)

    def _state_with(self, row: Row) -> State:
        return self._variables.state_like(self.states.example, row)

    def _name_variables(self, *_: Any) -> None:
        self._variables, self._flatten = self.states.variables, self.states.flatten
        self._entries = list(self._variables)
        self._observation_has_mask, self.decode = False, None

    def __repr__(self) -> str:
        return f"Simulator(variables={self.variables}, actions={self.actions}, {self.goal})"


def _check_parameters(function: Any, role: str, *names: str) -> None:
    if not callable(function) or not takes(getattr(function, "py_func", function), *names):
        raise ProblemError(f"a Simulator's {role} must be a function of ({', '.join(names)}), not {function!r:.80}.")
