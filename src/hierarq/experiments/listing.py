"""Whether a run lists the states that it meets, or keeps only what its tasks see."""

import random
import weakref
from typing import Any

import numpy as np

from hierarq.describe.live import Key, Live
from hierarq.describe.reading import covers
from hierarq.describe.simulator import Simulator
from hierarq.describe.spaces import size_of
from hierarq.run.setup import Setup

MANY_STATES = 10_000
_WALKS = 256  # in each of two samples, of 2,560 steps

_estimates: weakref.WeakKeyDictionary[Live, float] = weakref.WeakKeyDictionary()


def is_too_large_to_list(setup: Setup) -> bool:
    """Whether there are many states, and the hierarchy does not see them all."""
    if setup.exact or not _hides_something(setup) or size_of(setup.live.env.observation_space) <= MANY_STATES:
        return False
    if setup.live not in _estimates:
        _estimates[setup.live] = estimated_states(setup.live)
    return _estimates[setup.live] > MANY_STATES


def goes_unlisted(setup: Setup, reuses: bool) -> bool:
    """Given the setup that would list them."""
    if setup.exact or setup.learner.needs_listed_states:
        return False
    live = setup.live
    is_endless = size_of(live.env.observation_space) > live.max_states and _hides_something(setup)
    gains_by_listing = reuses or setup.labelled
    return ((isinstance(live, Simulator) or is_endless) and not gains_by_listing) or is_too_large_to_list(setup)


def estimated_states(live: Live) -> float:
    """By capture and recapture, from two samples of random walks. No learner is told of them."""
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


def _hides_something(setup: Setup) -> bool:
    """What a program sees is found only as it runs."""
    call_tree = setup.given
    views = (view for edge in call_tree.edges for view in (edge.completion_view, edge.whole_view))
    return setup.has_programs or not all(covers(view, call_tree.readers.everything) for view in views)
