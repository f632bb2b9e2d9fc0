"""Gymnasium's discrete spaces, as state variables and named actions."""

import itertools
import keyword
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from hierarq.errors import ProblemError

MAX_ACTIONS = 10_000
Flatten = Callable[[Any], tuple[int, ...]]


def observation_reader(space: Any, name: str = "") -> tuple[list[str], Flatten]:
    """Names for the integers in an observation, and a function that lists them."""
    if isinstance(space, spaces.Discrete):
        return [name or "state"], lambda observation: (int(observation),)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        is_dict = isinstance(space, spaces.Dict)
        keys: list[Any] = list(space.spaces) if is_dict else list(range(len(space.spaces)))
        stem = f"{name}_" if name else "" if is_dict else "state_"
        parts = [(key, *observation_reader(space[key], f"{stem}{key}")) for key in keys]
        names = [each for _, inner, _ in parts for each in inner]
        return names, lambda observation: sum([flatten(observation[key]) for key, _, flatten in parts], ())
    if (
        isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box)
        and np.dtype(space.dtype).kind in "iub"
    ):
        size, name = math.prod(space.shape), name or "state"
        names = [name] if size == 1 else [f"{name}_{place}" for place in range(size)]
        return names, lambda observation: tuple(np.asarray(observation).ravel().tolist())
    raise _continuous("observations", space)


def identifiers(names: Sequence[str]) -> list[str]:
    """Names that a predicate can use as parameters."""
    plain = [re.sub(r"\W", "_", name) for name in names]
    return [f"v_{name}" if not name[:1].isalpha() else name + "_" * keyword.iskeyword(name) for name in plain]


def all_actions(space: Any) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        return list(range(int(space.start), int(space.start + space.n)))
    if isinstance(space, spaces.MultiDiscrete) and math.prod(space.nvec.ravel().tolist()) <= MAX_ACTIONS:
        combinations = itertools.product(*map(range, space.nvec.ravel()))
        return [np.reshape(each, space.shape).astype(space.dtype) + space.start for each in combinations]
    raise _continuous(f"actions, at most {MAX_ACTIONS:,} in a Discrete or MultiDiscrete space", space)


def _continuous(what: str, space: Any) -> ProblemError:
    return ProblemError(
        f"a table needs discrete {what}, but the environment has {space!r:.200}. "
        "If that is continuous, wrap the environment to discretise it."
    )
