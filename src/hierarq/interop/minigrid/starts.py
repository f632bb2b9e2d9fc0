"""The exact chance of each way that a MiniGrid can start, by running `reset` with every sequence of draws.

MiniGrid places things by drawing until a place fits. A draw that is only such a second try leads back to the first.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, MutableSequence, Sequence
from typing import Any

from hierarq.describe.variables import State
from hierarq.errors import ProblemError

MOST_RESETS = 20_000
_RETRYING = {"place_obj", "place_agent", "connect_all"}


class _Interrupt(BaseException):
    """The script has run out, at a draw with so many values; or at a second try of an earlier draw."""

    def __init__(self, values: int, earlier: int | None) -> None:
        self.values, self.earlier = values, earlier


class _Retry(int):
    """In place of a start: the number of the draw that is made again."""


class ScriptedDraws:
    """In place of the environment's NumPy generator."""

    def __init__(self, env: Any, script: Sequence[int]) -> None:
        self._env, self._script = env, script
        self._draws: list[tuple[Any, ...]] = []  # for each so far: where it was made, and the frames that may retry

    def __getattr__(self, name: str) -> Any:
        raise ProblemError(f"it draws with `{name}`, whose outcomes cannot be listed.")

    def integers(self, low: int, high: int | None = None) -> int:
        low, high = (0, low) if high is None else (low, high)
        place, retrying = self._where()
        if len(self._draws) == len(self._script):
            same = (number for number, (old, frames) in enumerate(self._draws) if old == place and frames & retrying)
            raise _Interrupt(int(high - low), next(same, None))
        self._draws.append((place, retrying))
        return int(low) + self._script[len(self._draws) - 1]

    def choice(self, options: Sequence[Any]) -> Any:
        return options[self.integers(len(options))]

    def shuffle(self, items: MutableSequence[Any]) -> None:
        for last in range(len(items) - 1, 0, -1):
            other = self.integers(last + 1)
            items[last], items[other] = items[other], items[last]

    def _where(self) -> tuple[Any, set[Any]]:
        frame: Any = sys._getframe(2)
        calls, retrying = [], set()
        while frame.f_code.co_name != "reset":
            calls.append((frame.f_code, frame.f_lasti))
            retrying |= {frame} if frame.f_code.co_name in _RETRYING else set()
            frame = frame.f_back
        return (calls, list(map(id, self._env.grid.grid))), retrying


def exact_starts(env: Any, read: Callable[[Sequence[int]], State]) -> dict[State, float]:
    """`read` gives the state once `reset` has run with these draws."""
    resets = iter(range(MOST_RESETS))

    def chances(script: tuple[int, ...]) -> dict[Any, float]:
        if next(resets, None) is None:
            raise ProblemError(f"it can start in over {MOST_RESETS:,} ways.")
        try:
            reset_with(env, script)
            return {read(script): 1.0}
        except _Interrupt as draw:
            if draw.earlier is not None:
                return {_Retry(draw.earlier): 1.0}
            values = draw.values
        found = defaultdict[Any, float](float)
        for value in range(values):
            for start, chance in chances((*script, value)).items():
                found[start] += chance / values
        again = found.pop(len(script), 0.0)
        return {start: chance / (1 - again) for start, chance in found.items()}

    return chances(())


def reset_with(env: Any, script: Sequence[int]) -> None:
    env.np_random = ScriptedDraws(env, script)
    env.reset()
