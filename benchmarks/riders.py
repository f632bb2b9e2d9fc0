"""Simulators of about 10^11 states whose optimum is a formula.

Three riders wait, each with a place, a destination and a fare, all drawn at random. The taxi serves one, and the
episode ends. Every step costs 1, and a move may stall. The best rider is the one with the most fare less travel time.
"""

import operator
from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse.csgraph import shortest_path

import hierarq as hq
from hierarq.describe.reading import reading

NOBODY = -1


class State(NamedTuple):
    taxi: int
    rider: int
    place_0: int
    destination_0: int
    fare_0: int
    place_1: int
    destination_1: int
    fare_1: int
    place_2: int
    destination_2: int
    fare_2: int


class Town(NamedTuple):
    roads: np.ndarray  # [place, move]: where it leads
    fares: tuple[int, ...]
    stall: float = 0.0

    @property
    def states(self):
        return len(self.roads) * (len(self.roads) ** 2 * len(self.fares)) ** 3


def grid(side, fares, stall=0.0):
    rows, columns = np.divmod(np.arange(side * side)[:, None], side)
    roads = np.clip(rows + [1, -1, 0, 0], 0, side - 1) * side + np.clip(columns + [0, 0, 1, -1], 0, side - 1)
    return Town(roads, fares, stall)


def ring(places, fares, stall=0.0):
    return Town((np.arange(places)[:, None] + [1, -1]) % places, fares, stall)


def one_way_streets(places, fares, seed, stall=0.0):
    """A ring, and two roads from each place to others at random."""
    shortcuts = np.random.default_rng(seed).integers(0, places, (places, 2))
    return Town(np.column_stack([(np.arange(places) + 1) % places, shortcuts]), fares, stall)


def simulator(town, compiled=True):
    """Its actions are the moves, then picking up each rider, then dropping off."""
    roads, fares, stall = town
    places, moves = roads.shape

    def start(rng):
        return State(
            rng.integers(0, places),
            NOBODY,
            *(rng.integers(0, places), rng.integers(0, places), fares[rng.integers(0, len(fares))]),
            *(rng.integers(0, places), rng.integers(0, places), fares[rng.integers(0, len(fares))]),
            *(rng.integers(0, places), rng.integers(0, places), fares[rng.integers(0, len(fares))]),
        )

    def step(state, action, rng):
        taxi, rider = state.taxi, state.rider
        if action < moves:
            taxi = taxi if stall and rng.random() < stall else roads[taxi, action]
        elif action < moves + 3:
            rider = action - moves if rider == NOBODY and state[2 + 3 * (action - moves)] == taxi else rider
        elif rider != NOBODY and state[3 + 3 * rider] == taxi:
            return state, state[4 + 3 * rider] - 1.0, True
        return State(taxi, rider, *state[2:]), -1.0, False

    compile = numba.njit if compiled else lambda function: function
    return hq.Simulator(compile(start), range(moves + 4), compile(step))


def hierarchy(town, narrow=True):
    """If it is not narrow, a rider's task sees the taxi too when it calls for a drive, as it need not."""
    moves = [hq.Action(move, sees=[]) for move in range(town.roads.shape[1])]

    def serve(number):
        place, destination, fare = (f"{name}_{number}" for name in ("place", "destination", "fare"))
        fetch, deliver = (
            hq.Task(f"to {target}", moves, until=reading(["taxi", target], operator.eq), sees=["taxi", target])
            for target in (place, destination)
        )
        can_pick_up = reading(["rider", "taxi", place], lambda rider, taxi, place: rider == NOBODY and taxi == place)
        can_drop_off = reading(["rider", "taxi", destination], lambda rider, taxi, end: rider != NOBODY and taxi == end)
        calls = [
            hq.Call(fetch, when=lambda rider: rider == NOBODY),
            hq.Call(hq.Action(len(moves) + number, sees=[]), when=can_pick_up),
            hq.Call(deliver, when=lambda rider: rider != NOBODY, sees=[fare]),
            hq.Call(hq.Action(len(moves) + 3, sees=[fare]), when=can_drop_off, sees=[]),
        ]
        return hq.Task(f"serve {number}", calls, sees=[place, destination, fare, *["taxi"] * (not narrow)])

    return hq.Task("root", map(serve, range(3)), sees=[])


def optimum(town):
    """The mean, over the taxi's place, of the best of three independent draws."""
    places = len(town.roads)
    links = np.zeros((places, places))
    links[np.arange(places)[:, None], town.roads] = 1
    times, total = shortest_path(links, unweighted=True) / (1 - town.stall), 0.0
    for from_taxi in times:
        worths = np.sort(np.subtract.outer(town.fares, from_taxi[:, None] + times + 2), axis=None)
        total += worths @ np.diff(np.linspace(0, 1, len(worths) + 1) ** 3)
    return total / places
