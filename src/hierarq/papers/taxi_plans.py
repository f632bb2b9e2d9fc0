"""The policies of Bloch's §3, and their exact steps and rewards per step."""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from hierarq.describe.domain import Domain
from hierarq.describe.variables import State
from hierarq.domains.grid import MOVES, Cell
from hierarq.domains.taxi import ABOARD
from hierarq.domains.taxi_map import CLASSIC, STATION

Plan = Callable[[Any, State], tuple[Any, str]]  # (memory, state) -> (memory, action); the memory starts as None
_PLACES: dict[str, Any] = {**CLASSIC.stands, STATION: CLASSIC.station}


class Profile(NamedTuple):
    steps: float
    pooled: float  # all reward over all steps
    per_trial: float  # the mean of each episode's reward per step


def profile(domain: Domain, plan: Plan) -> Profile:
    """Follow every possible episode of a plan that surely ends."""
    running = {(None, state, 0.0): chance for state, chance in domain.starts.items()}
    length, steps, reward, per_trial = 0, 0.0, 0.0, 0.0
    while running:
        length, following = length + 1, defaultdict[Any, float](float)
        for (memory, state, total), chance in running.items():
            memory, action = plan(memory, state)
            for share, after, paid, ended in domain.step(state, action):
                weight = chance * share
                if ended:
                    steps, reward = steps + weight * length, reward + weight * (total + paid)
                    per_trial += weight * (total + paid) / length
                elif weight:
                    following[memory, after, total + paid] += weight
        running = following
    return Profile(steps, reward / steps, per_trial)


@functools.cache
def _distances(place: str) -> dict[Cell, int]:
    return CLASSIC.distances(_PLACES[place])


def _go(state: State, place: str, then: str) -> str:
    if state[:2] == _PLACES[place]:
        return then
    return min(MOVES, key=lambda move: _distances(place)[CLASSIC.move(state[:2], move)])


def nearest_first(memory: None, state: State) -> tuple[None, str]:
    """§3.3: search the nearest stand that is left."""
    if state.passenger == ABOARD:
        return None, _go(state, state.destination, "putdown")
    stand = state.passenger or min(state.unsearched, key=lambda stand: _distances(stand)[state[:2]])
    return None, _go(state, stand, "pickup")


def fixed_round(route: str | None, state: State) -> tuple[str, str]:
    """§3.4: refuel, try B and G, refuel, try R and Y; then refuel once more if need be."""
    if state.passenger == ABOARD:
        is_short = state.fuel < _distances(state.destination)[state[:2]]
        return "", _go(state, STATION, "fill") if is_short else _go(state, state.destination, "putdown")
    route = route or "FBGFRY"
    if state[:2] == _PLACES[route[0]] and route[0] == STATION:
        return route[1:], "fill"
    if state[:2] == _PLACES[route[0]] and state.passenger != route[0]:
        route = route[1:]
    return route, _go(state, route[0], "pickup")
