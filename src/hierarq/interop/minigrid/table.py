"""A small MiniGrid as an exact `Domain`, found by putting the environment in each state and taking each action."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.live import Live
from hierarq.describe.variables import State
from hierarq.errors import ProblemError
from hierarq.interop.minigrid.live import timeless_step, without_views
from hierarq.interop.minigrid.scene import Scene, StateReader
from hierarq.interop.minigrid.starts import exact_starts, reset_with

MOST_STARTS, MOST_STATES = 1000, 20_000
_EPISODES_CHECKED, _STEPS_CHECKED = 30, 50


class GridTable:
    """A domain's `step`."""

    is_repeatable = True

    def __init__(self, actions: Sequence[str], time_limit: int | None) -> None:
        self.actions, self.time_limit = actions, time_limit
        self.outcomes: dict[State, list[tuple[State, float, bool]]] = {}  # by action

    def __call__(self, state: State, action: str) -> list[Outcome]:
        return [(1.0, *self.outcomes[state][self.actions.index(action)])]


class _NoDraws:
    def __getattr__(self, name: str) -> Any:
        raise ProblemError("its steps draw at random.")


def minigrid_domain(make: Callable[[], Any], reader: StateReader, sampled: list[State], live: Live) -> Domain:
    """Raises a ProblemError, with a clause that says why, if it has no table."""
    pairs = len(sampled) * (len(sampled) - 1)
    if pairs > MOST_STARTS * sum(count * (count - 1) for count in Counter(sampled).values()):
        raise ProblemError(f"it has over {MOST_STARTS:,} starts.")
    env, scripts = without_views(make), dict[State, Sequence[int]]()

    def read(script: Sequence[int]) -> State:
        scripts[start := reader(Scene(env))] = script
        return start

    table = GridTable(live.actions, live.time_limit)
    for seed, start in enumerate(sampled):  # these soon show a grid that is far too large
        if start not in table.outcomes:
            env.reset(seed=seed)
            _search(Scene(env), reader, start, table)
            if len(table.outcomes) * len(sampled) > MOST_STATES * (1 + sum(each in table.outcomes for each in sampled)):
                raise ProblemError(f"it has over {MOST_STATES:,} states.")
    starts = exact_starts(env, read)
    for start in starts:
        if start not in table.outcomes:
            reset_with(env, scripts[start])
            _search(Scene(env), reader, start, table)
    if not starts.keys() >= set(sampled) or not _agrees(table, live):
        raise ProblemError("it depends on something that its grid does not show.")
    return Domain(starts, live.actions, table)


def _search(scene: Scene, reader: StateReader, start: State, table: GridTable) -> None:
    scene.env.np_random, waiting = _NoDraws(), [start]
    while waiting:
        if (state := waiting.pop()) in table.outcomes:
            continue
        if len(table.outcomes) == MOST_STATES:
            raise ProblemError(f"it has over {MOST_STATES:,} states.")
        outcomes = table.outcomes[state] = []
        for action in range(len(table.actions)):
            scene.put(state)
            reward, terminated, _, _ = timeless_step(scene.env, action)
            outcomes.append((reader(scene), reward, terminated))
        waiting += [after for after, _, terminated in outcomes if not terminated]


def _agrees(table: GridTable, live: Live) -> bool:
    """With some episodes of the environment as it really runs."""
    draw = random.Random(0)
    with live.opened() as env:
        for seed in range(_EPISODES_CHECKED):
            state, _ = env.reset(seed=seed)
            for _ in range(_STEPS_CHECKED):
                action = draw.randrange(len(table.actions))
                expected = table.outcomes[state][action]
                state, reward, terminated, truncated, _ = env.step(action)
                if (state, reward, terminated) != expected:
                    return False
                if terminated or truncated:
                    break
    return True
