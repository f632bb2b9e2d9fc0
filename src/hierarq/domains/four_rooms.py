"""The four rooms of Sutton, Precup and Singh: 104 cells, γ = 0.9, and y up.

A move goes as meant with 2/3 and in each other direction with 1/9. The agent starts in the top left
corner. Reaching the goal, by default the hallway between the two rooms on the right, pays 1 and
ends the episode; nothing else pays. Each room has two options, one for each of its hallways. An
option begins in its room or in the room's other hallway, takes a shortest way, and ends on leaving the room.
"""

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.task import Task
from hierarq.domains.grid import MOVES, Cell, Place
from hierarq.errors import SettingError, unknown

_PLAN = """
aaaaa#bbbbb
aaaaa#bbbbb
aaaaaNbbbbb
aaaaa#bbbbb
aaaaa#bbbbb
#W####bbbbb
ccccc###E##
ccccc#ddddd
ccccc#ddddd
cccccSddddd
ccccc#ddddd
"""
CELLS = {(x, 10 - row): mark for row, line in enumerate(_PLAN.split()) for x, mark in enumerate(line) if mark != "#"}
HALLWAYS = {mark: cell for cell, mark in CELLS.items() if mark.isupper()}
_ROOMS = {"a": ("top left", "NW"), "b": ("top right", "NE"), "c": ("bottom left", "WS"), "d": ("bottom right", "ES")}
_CHOICES = ("primitives", "options", "both")
_SIDES = {"N": "north", "E": "east", "S": "south", "W": "west"}


def move(place: Cell, direction: str) -> Place:
    target = place[0] + MOVES[direction][0], place[1] + MOVES[direction][1]
    return Place(*(target if target in CELLS else place))


def hallway_task(room: str, hallway: str) -> Task:
    name, doors = _ROOMS[room]
    way, reached = dict[Cell, str](), [HALLWAYS[hallway]]
    for target in reached:
        for cell in (cell for cell, mark in CELLS.items() if mark in room + doors and cell not in reached):
            for direction in (each for each in MOVES if move(cell, each) == target):
                way[cell] = direction
                reached.append(cell)
    return Task(
        f"{name} to {_SIDES[hallway]} hallway",
        list(MOVES),
        until=lambda x, y: CELLS[x, y] != room,
        starts=lambda x, y: CELLS[x, y] in (room, doors.replace(hallway, "")),
        policy=lambda x, y: way.get((x, y)),
    )


def four_rooms(goal: Cell = HALLWAYS["E"], choices: str = "both") -> tuple[Domain, Task]:
    """`choices` says what the root can call: "primitives", "options" or "both"."""
    if choices not in _CHOICES:
        raise SettingError(unknown("choices", choices, _CHOICES))
    if not isinstance(goal, tuple | list) or tuple(goal) not in CELLS:
        raise SettingError(f"goal must be an open cell (x, y), such as {HALLWAYS['E']}, not {goal!r}.")

    def step(place: Place, action: str) -> list[Outcome]:
        arrivals = [(2 / 3 if direction == action else 1 / 9, move(place, direction)) for direction in MOVES]
        return [(chance, after, float(after == tuple(goal)), after == tuple(goal)) for chance, after in arrivals]

    tasks = [hallway_task(room, hallway) for room, (_, doors) in _ROOMS.items() for hallway in doors]
    return Domain({Place(0, 10): 1.0}, list(MOVES), step, gamma=0.9), Task(
        "root", [*tasks * (choices != "primitives"), *list(MOVES) * (choices != "options")]
    )
