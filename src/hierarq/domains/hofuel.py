"""HOFuel, from Schultink, Cavallo and Parkes: the cheapest way out of a room is not the best way.

The grid is 4 wide and 6 tall, with y up. One-way doors lead east out of the left room (x < 2) at
y = 0 and y = 5. The car starts at (0, 2) with a full tank of 5, and the goal is (3, 5).

A move pays -1 and uses a unit of fuel; on an empty tank it pays -10 more. Hitting a wall pays -10
and changes nothing. Reaching the goal pays 10 more and ends the episode. `fill` is available in
the left room only; it pays -1 and fills the tank.
"""

from typing import NamedTuple

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.task import Call, Task
from hierarq.domains.grid import MOVES

WIDTH, HEIGHT, TANK = 4, 6, 5
DOORS = (0, 5)
GOAL = (3, 5)


class Car(NamedTuple):
    x: int
    y: int
    fuel: int


def in_right_room(x: int) -> bool:
    return x >= 2


def step(car: Car, action: str) -> list[Outcome]:
    if action == "fill":
        return [] if in_right_room(car.x) else [(1.0, car._replace(fuel=TANK), -1.0, False)]
    x, y = car.x + MOVES[action][0], car.y + MOVES[action][1]
    changes_room = in_right_room(x) != in_right_room(car.x)
    if not (0 <= x < WIDTH and 0 <= y < HEIGHT) or (changes_room and not (action == "east" and y in DOORS)):
        return [(1.0, car, -10.0, False)]
    arrived = (x, y) == GOAL
    reward = -1.0 - 10.0 * (car.fuel == 0) + 10.0 * arrived
    return [(1.0, Car(x, y, max(car.fuel - 1, 0)), reward, arrived)]


def hofuel() -> tuple[Domain, Task]:
    leave = Task("leave left room", [*MOVES, "fill"], until=in_right_room)
    finish = Task("reach goal", list(MOVES))
    root = Task("root", [leave, Call(finish, when=in_right_room)])
    return Domain({Car(0, 2, TANK): 1.0}, [*MOVES, "fill"], step), root
