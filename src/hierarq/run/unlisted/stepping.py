"""Stepping an environment from Python for the compiled loop, and explaining an outcome that the loop has refused."""

from contextlib import ExitStack
from typing import Any

from hierarq.describe.compiled_simulator import DURATION, REWARD, TERMINATED
from hierarq.describe.live import SETTLEMENT, Live
from hierarq.describe.objective import NEVER_ENDS
from hierarq.describe.simulator_env import first_state, outcome_of
from hierarq.describe.variables import Row, State, Timed
from hierarq.errors import ProblemError, is_number
from hierarq.jit import Array
from hierarq.tables.unlisted.slots import Slots

_TRIES = 100_000  # to meet an exception again


class Stepper:
    """It writes each state's codes into the slots that it is given, and the rest into `outcome`."""

    def __init__(self, slots: Slots) -> None:
        self._slots, self._live, self._closing = slots, slots.live, ExitStack()
        self._env = self._closing.enter_context(self._live.opened())
        self.row: Row = ()  # the values of the present state
        self._last_row, self._count = self.row, 0
        self.settlement = 0.0  # of the last step
        self.reads_endings = False  # whether the state in which an episode ends is wanted

    def close(self) -> None:
        self._closing.close()

    def keep_values(self, count: int) -> None:
        """Of the last two states, if this count of the states that are wanted again has changed."""
        if count != self._count:
            self._count = count
            for row in (self._last_row, self.row):
                self._slots.codes.keep(row)

    def reset(self, seed: int, slots: Array) -> None:
        observation, info = self._env.reset(seed=seed)
        self._show(observation, self._live.mask(observation, info), slots)

    def step(self, action: int, slots: Array, outcome: Array) -> None:
        live = self._live
        observation, reward, terminated, truncated, info = live.step(self._env, action)
        if not is_number(reward):
            raise ProblemError(f"step({live.own_actions[action]}) in {live.state_with(self.row)!r} paid {reward}.")
        outcome[:] = reward, live.duration(info), terminated, truncated
        self.settlement = info.get(SETTLEMENT, 0.0)
        if not terminated:
            mask = live.mask(observation, info)
            self._show(observation, mask if mask and any(mask) or not truncated else None, slots)
        elif self.reads_endings:
            self._show(observation, None, slots)

    def _show(self, observation: Any, mask: bytes | None, slots: Array) -> None:
        self._last_row, self.row = self.row, self._live.row(observation)
        slots[: self._slots.stop] = self._slots.codes.codes(self.row) + self._slots.of_mask(mask)


def fault_of_compiled(live: Live, state: State | None, action: int, outcome: Array) -> ProblemError:
    """`state` is None at a start. After an exception it is the one before the step, and otherwise the one after."""
    env, own = live.env.unwrapped, live.actions[action]
    if state is not None and live.goal.is_average and outcome[TERMINATED]:
        return ProblemError(f"step(..., {own!r}, rng) ended the episode, {NEVER_ENDS}")
    if state is not None and not (
        is_number(outcome[REWARD]) and is_number(outcome[DURATION]) and outcome[DURATION] >= 0
    ):
        return ProblemError(
            f"step(..., {own!r}, rng) led to {state!r} with a reward of {outcome[REWARD]} and a duration of "
            f"{outcome[DURATION]}. Both must be finite, and a duration cannot be below 0."
        )
    state, generator = state.state if isinstance(state, Timed) else state, env.randomness.generator
    try:
        for _ in range(_TRIES):  # compiled code cannot tell which exception it was
            if state is None:
                first_state(env.start_function, generator)
            else:
                outcome_of(env.step_function, state, own, generator)
    except ProblemError as error:
        return error
    return ProblemError(f"{'start(rng)' if state is None else f'step({state!r}, {own!r}, rng)'} raised an exception.")
