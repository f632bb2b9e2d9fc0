"""About how many states a simulator or a live environment has, from random walks that no learner is told of."""

import random
import weakref
from typing import Any

import numpy as np

from hierarq.describe.live import Key, Live
from hierarq.describe.spaces import size_of

MANY_STATES = 10_000
_WALKS = 256  # in each of two samples, of 2,560 steps

_estimates: weakref.WeakKeyDictionary[Live, float] = weakref.WeakKeyDictionary()


def has_many_states(live: Live) -> bool:
    if size_of(live.env.observation_space) <= MANY_STATES:
        return False
    if live not in _estimates:
        _estimates[live] = estimated_states(live)
    return _estimates[live] > MANY_STATES


def estimated_states(live: Live) -> float:
    """By capture and recapture."""
    with live.opened() as env:
        first, second = (_states_on_walks(live, env, range(seed, seed + _WALKS)) for seed in (0, _WALKS))
    return len(first) * len(second) / (1 + len(first & second))


def _states_on_walks(live: Live, env: Any, seeds: range) -> set[Key]:
    """Most walks are short, to show many starts, and a few are long."""
    found, draw = set[Key](), random.Random(seeds.start)
    for number, seed in enumerate(seeds, 1):
        observation, info = env.reset(seed=seed)
        for _ in range(2 * (number & -number)):
            found.add(live.key(observation))
            if not (actions := np.flatnonzero(live.available(live.mask(observation, info))).tolist()):
                break
            observation, _, terminated, truncated, info = live.step(env, draw.choice(actions))
            if terminated or truncated:
                break
    return found
