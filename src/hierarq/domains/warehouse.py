"""A warehouse robot with travel times and a battery. The quickest way to a shelf leaves too little charge to return.

    y = 2   . . C . . A      D is the dock, where the robot starts with 6 of its 16 units of charge.
    y = 1   . # . # # .      C is the charger. A and B are shelves, each with one order waiting.
    y = 0   D . . . . B      # is racking.

A move uses a unit of charge, and pays -1. It takes 1 unit of time, or 2 with a load. In the front aisle (y = 0) one
move in five is held up for 3 more. On a flat battery a move pays -6 and takes three times as long. A move into racking
or a wall is not available.

`pick` loads the order at a shelf, and `drop` hands it in at the dock for 40; each takes 1. `charge` fills the battery
at the charger, for -1, and takes a quarter of a unit for each unit that it adds. The episode ends when both orders
are in. The discount is 0.99 per unit of time.
"""

from dataclasses import dataclass, replace

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.task import Task
from hierarq.domains.grid import MOVES

FLOOR = {(x, y) for x in range(6) for y in range(3)} - {(1, 1), (3, 1), (4, 1)}
DOCK, CHARGER = (0, 0), (2, 2)
SHELVES = {(5, 2): "A", (5, 0): "B"}
FULL, FIRST_CHARGE = 16, 6
HELD_UP, DELAY = 0.2, 3


@dataclass(frozen=True)
class Robot:
    x: int
    y: int
    battery: int
    loaded: bool
    waiting: str  # the shelves that still have an order


def step(robot: Robot, action: str) -> list[Outcome]:
    place = robot.x, robot.y
    if action in MOVES:
        return _move(robot, *MOVES[action])
    if action == "pick" and not robot.loaded and place in SHELVES and SHELVES[place] in robot.waiting:
        return [(1.0, replace(robot, loaded=True, waiting=robot.waiting.replace(SHELVES[place], "")), 0.0, False)]
    if action == "drop" and robot.loaded and place == DOCK:
        return [(1.0, replace(robot, loaded=False), 40.0, not robot.waiting)]
    if action == "charge" and place == CHARGER and robot.battery < FULL:
        return [(1.0, replace(robot, battery=FULL), -1.0, False, (FULL - robot.battery) / 4)]
    return []


def _move(robot: Robot, dx: int, dy: int) -> list[Outcome]:
    after = replace(robot, x=robot.x + dx, y=robot.y + dy, battery=max(robot.battery - 1, 0))
    if (after.x, after.y) not in FLOOR:
        return []
    reward, slowness = (-1.0, 1) if robot.battery else (-6.0, 3)
    time = slowness * (2 if robot.loaded else 1)
    if after.y > 0:
        return [(1.0, after, reward, False, time)]
    return [(1 - HELD_UP, after, reward, False, time), (HELD_UP, after, reward, False, time + DELAY)]


def warehouse() -> tuple[Domain, Task]:
    fetch = Task("fetch", [*MOVES, "pick", "charge"], until=lambda loaded: loaded)
    deliver = Task("deliver", [*MOVES, "drop", "charge"], until=lambda loaded: not loaded)
    start = Robot(*DOCK, FIRST_CHARGE, False, "AB")
    domain = Domain([start], [*MOVES, "pick", "drop", "charge"], step, gamma=0.99)
    return domain, Task("root", [fetch, deliver])
