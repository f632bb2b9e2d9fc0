"""The taxi of Marthi, Russell and Andre (2006), with the defaults of their code, and their program.

Passengers wait at different cells of an open grid, each with a destination and a fare. The taxi carries one at a time.
Every step costs 1, and a move slips to each side with 0.05. A drop-off pays the fare, draws all the passengers again,
and ends the episode with 0.2. Cells are numbered row by row. With three passengers on 5 x 5 there are 5.4 billion
states in which the taxi is empty.

The program chooses a passenger, gets them, puts them down, and starts again.
"""

import enum
import functools
import math
from collections import namedtuple
from collections.abc import Generator, Sequence
from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from hierarq.describe.programs.language import Ask, Choose, Program, ProgramCall, program
from hierarq.describe.simulator import Simulator
from hierarq.errors import SettingError, is_number, ordered, whole_number
from hierarq.jit import Array

Steps = Generator[Any, Any, None]
Act = enum.IntEnum("Act", ["north", "east", "south", "west", "pickup", "dropoff"], start=0)  # the moves go clockwise
MOVES = tuple(Act)[:4]
SLIP, END_CHANCE, NOBODY = 0.1, 0.2, -1
_TAXI, _RIDER, _FIRST_PASSENGER = range(3)  # places in a state. Each passenger has a place, a destination and a fare
_MOST_PASSENGERS = 100


def marthi_taxi(passengers: int = 3, size: int = 5, fares: Sequence[int] = (5,)) -> tuple[Simulator, ProgramCall]:
    """Each passenger's fare is drawn from `fares`."""
    passengers, size = whole_number("passengers", passengers), whole_number("size", size, least=2)
    fares = tuple(
        whole_number("each fare", fare, 0) for fare in ordered([fares] if is_number(fares) else fares, "fares")
    )
    if passengers > min(size * size, _MOST_PASSENGERS) or not fares:
        raise SettingError(f"it needs a fare, and at most {min(size * size, _MOST_PASSENGERS)} passengers.")
    return _simulator(passengers, size, fares), _program(passengers)


def _neighbours(size: int) -> Array:
    """[cell, direction]"""
    rows, columns = np.divmod(np.arange(size * size)[:, None], size)
    return np.clip(rows + [-1, 0, 1, 0], 0, size - 1) * size + np.clip(columns + [0, 1, 0, -1], 0, size - 1)


@functools.cache
def _simulator(passengers: int, size: int, fares: tuple[int, ...]) -> Simulator:
    names = [f"{name}_{number}" for number in range(passengers) for name in ("place", "destination", "fare")]
    kind: Any = namedtuple("State", ["taxi", "rider", *names])  # type: ignore[misc]
    blank = kind._make([0] * len(kind._fields))
    cells, neighbours = size * size, _neighbours(size)

    @numba.njit
    def waiting_at(state: Any, cell: int, among: int) -> int:
        for number in range(among):
            if state[_FIRST_PASSENGER + 3 * number] == cell:
                return number
        return NOBODY

    @numba.njit
    def with_new_passengers(state: Any, rng: Any) -> Any:
        for number in range(passengers):
            place = int(rng.random() * cells)
            while waiting_at(state, place, number) != NOBODY:
                place = int(rng.random() * cells)
            drawn = place, int(rng.random() * cells), fares[int(rng.random() * len(fares))]
            for part in range(3):
                state = tuple_setitem(state, _FIRST_PASSENGER + 3 * number + part, drawn[part])
        return tuple_setitem(state, _RIDER, NOBODY)

    @numba.njit
    def start(rng: Any) -> Any:
        return with_new_passengers(tuple_setitem(blank, _TAXI, int(rng.random() * cells)), rng)

    @numba.njit
    def step(state: Any, action: int, rng: Any) -> tuple[Any, float, bool]:
        if action < Act.pickup:
            chance = rng.random()
            turn = 1 if chance < SLIP / 2 else 3 if chance < SLIP else 0
            return tuple_setitem(state, _TAXI, neighbours[state.taxi, (action + turn) % 4]), -1.0, False
        if action == Act.pickup and state.rider == NOBODY:
            return tuple_setitem(state, _RIDER, waiting_at(state, state.taxi, passengers)), -1.0, False
        own = _FIRST_PASSENGER + 3 * state.rider
        if action == Act.dropoff and state.rider != NOBODY and state[own + 1] == state.taxi:
            return with_new_passengers(state, rng), state[own + 2] - 1.0, rng.random() < END_CHANCE
        return state, -1.0, False

    return Simulator(start, Act, step)


def _program(passengers: int) -> ProgramCall:
    @program(sees=[])
    def navigate(target: int) -> Steps:
        while (yield Ask(lambda taxi: taxi != target)):
            yield (yield Choose("move", MOVES, sees=["taxi"]))

    def serving(number: int) -> Program:
        """Each passenger has a program of their own, so that the choice of one sees no other."""
        place, destination, fare = (f"{name}_{number}" for name in ("place", "destination", "fare"))

        def serve() -> Steps:
            yield navigate((yield Ask(place)))
            yield Act.pickup
            yield navigate((yield Ask(destination)))
            yield Act.dropoff

        serve.__name__ = f"serve_{number}"
        return program(serve, sees=[place, destination, fare], external=[], callers_see=[destination])

    services = [serving(number) for number in range(passengers)]

    @program(sees=[])
    def taxi() -> Steps:
        yield services[(yield Choose("passenger", range(passengers)))]()

    return taxi()


def best_return(passengers: int = 3, size: int = 5, fares: Sequence[int] = (5,)) -> float:
    """The hierarchical optimum. With T the least expected time from cell to cell, an empty taxi at c is worth

    V(c) = E max over the passengers of [ fare − 2 − T(c, place) − T(place, destination) + 0.8 V(destination) ]
    """
    times, values = _travel_times(size), np.zeros(size * size)
    while True:
        onward = np.add.outer((1 - END_CHANCE) * values - 2 - times, fares).reshape(len(times), -1)
        last, values = values, np.array([_expected_best(onward - row[:, None], passengers) for row in times])
        if np.abs(values - last).max() < 1e-9:
            return float(values.mean())


def _travel_times(size: int) -> Array:
    """[from, to]"""
    neighbours, times = _neighbours(size), np.zeros((size * size, size * size))
    while True:
        ahead = times[neighbours]  # [from, direction, to]
        expected = (1 - SLIP) * ahead + SLIP / 2 * (np.roll(ahead, 1, axis=1) + np.roll(ahead, -1, axis=1))
        last, times = times, (1 + expected.min(axis=1)) * (1 - np.eye(len(times)))
        if np.abs(times - last).max() < 1e-12:
            return times


def _expected_best(worths: Array, count: int) -> float:
    """Of so many different rows drawn at random, each with one of its entries drawn at random."""
    levels = np.unique(worths)
    ways = np.zeros((count + 1, len(levels)))  # summed over the sets of k rows: the chance that none passes the level
    ways[0] = 1.0
    for row in np.sort(worths, axis=1):
        ways[1:] += ways[:-1] * np.searchsorted(row, levels, "right") / len(row)
    return float(levels @ np.diff(ways[count] / math.comb(len(worths), count), prepend=0))
