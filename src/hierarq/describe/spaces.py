"""Gymnasium's discrete spaces, as state variables and named actions."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from hierarq.describe.simulator_env import States
from hierarq.errors import ProblemError

MAX_ACTIONS = 10_000
Flatten = Callable[[Any], tuple[int, ...]]


def observation_reader(space: Any, name: str = "") -> tuple[list[str], Flatten]:
    """Names for the numbers in an observation, and a function that lists them. `Live` checks that they are whole."""
    if isinstance(space, spaces.Discrete):
        return [name or "state"], _one_number
    if isinstance(space, States):
        return list(space.variables), space.flatten
    if isinstance(space, spaces.Dict | spaces.Tuple):
        is_dict = isinstance(space, spaces.Dict)
        keys: list[Any] = list(space.spaces) if is_dict else list(range(len(space.spaces)))
        stem = f"{name}_" if name else "" if is_dict else "state_"
        parts = [(key, *observation_reader(space[key], f"{stem}{key}")) for key in keys]
        names = [each for _, inner, _ in parts for each in inner]
        return names, lambda observation: sum([flatten(observation[key]) for key, _, flatten in parts], ())
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box):
        size, name = math.prod(space.shape), name or "state"
        names = [name] if size == 1 else [f"{name}_{place}" for place in range(size)]
        return names, lambda observation: tuple(np.asarray(observation).ravel().tolist())
    remedy = "Leave it out with FilterObservation, or map it to a number" if name else "Map it to numbers"
    raise ProblemError(
        f"a table needs observations made of whole numbers, but {repr(name) if name else 'this one'} is a "
        f"{type(space).__name__} space. {remedy} with TransformObservation."
    )


def _one_number(observation: Any) -> tuple[int, ...]:
    return (observation if type(observation) is int else np.asarray(observation).item() + 0,)  # fails unless a number


def observation_from(space: Any, integers: Iterator[int]) -> Any:
    if isinstance(space, spaces.Discrete):
        return next(integers)
    if isinstance(space, States):
        return space.state_from(integers)
    if isinstance(space, spaces.Dict):
        return {name: observation_from(part, integers) for name, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(observation_from(part, integers) for part in space.spaces)
    return np.fromiter(integers, space.dtype, math.prod(space.shape)).reshape(space.shape)


def size_of(space: Any) -> float:
    """How many observations it holds. inf if there is no telling."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return math.prod(map(size_of, space.values() if isinstance(space, spaces.Dict) else space))
    if isinstance(space, spaces.Discrete):
        return float(space.n)
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box):
        sizes = space.high.astype(float) - space.low + 1 if isinstance(space, spaces.Box) else getattr(space, "nvec", 2)
        return math.prod(np.broadcast_to(sizes, space.shape).astype(float).ravel().tolist())
    return math.inf


def states_in(space: Any) -> States | None:
    """A simulator's space, alone or under a reward machine."""
    first = space[0] if isinstance(space, spaces.Tuple) and len(space) else space
    return first if isinstance(first, States) else None


def all_actions(space: Any) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        return list(range(int(space.start), int(space.start + space.n)))
    if isinstance(space, spaces.MultiDiscrete) and math.prod(space.nvec.ravel().tolist()) <= MAX_ACTIONS:
        combinations = itertools.product(*map(range, space.nvec.ravel()))
        return [np.reshape(each, space.shape).astype(space.dtype) + space.start for each in combinations]
    raise ProblemError(
        f"a table needs at most {MAX_ACTIONS:,} actions in a Discrete or MultiDiscrete space, but the environment "
        f"has {space!r:.200}. If that is continuous, wrap the environment to discretise it."
    )


def joint_mask(space: Any, mask: Any) -> np.ndarray:
    """One flag for each of `all_actions`. A MultiDiscrete space's mask may have a part for each of its entries."""
    sizes = space.nvec.ravel().tolist() if isinstance(space, spaces.MultiDiscrete) else [int(space.n)]
    try:
        parts = list(_arrays_in(mask))
    except (TypeError, ValueError, IndexError) as error:
        raise ProblemError(f"the action mask {mask!r:.80} is not made of 0s and 1s.") from error
    if len(parts) == 1 and sizes == [2, 2] and np.ndim(mask) == 2:
        raise ProblemError(
            "a 2 x 2 action mask is ambiguous. Give a tuple with an array for each entry, as Gymnasium does, "
            "or one flat array with a flag for each combination."
        )
    if len(parts) == 1 and len(parts[0]) == sum(sizes) != math.prod(sizes):
        parts = np.split(parts[0], np.cumsum(sizes)[:-1])
    if [len(part) for part in parts] == sizes:
        return functools.reduce(np.logical_and.outer, parts).ravel()
    if len(parts) > 1:
        raise ProblemError(f"the action mask has parts of {[len(part) for part in parts]} entries, not of {sizes}.")
    return parts[0]


def _arrays_in(mask: Any) -> Iterator[np.ndarray]:
    is_split = isinstance(mask, tuple) or (isinstance(mask, list) and isinstance(mask[0], np.ndarray))
    if is_split and np.iterable(mask[0]):
        for part in mask:
            yield from _arrays_in(part)
    elif np.isin(flags := np.asarray(mask, float).ravel(), (0, 1)).all():
        yield flags == 1
    else:
        raise ValueError
