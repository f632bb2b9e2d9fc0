"""The Office of Toro Icarte, Klassen, Valenzano and McIlraith: twelve rooms of 3 x 3, γ = 0.9, and y up.

Moves are certain, and the agent starts at (2, 1). Finishing a task pays 1. A plant ends the episode with 0, in every
stage. The labels are their letters: the corners a, b, c and d; e for mail, f for coffee, g for the office, and n for
a plant. The tasks are:

1. coffee, then the office
2. mail, then the office
3. coffee and mail in either order, then the office
4. a, b, c and d in turn
"""

from typing import Any

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.task import Task
from hierarq.domains.errands import chosen_machine, in_order
from hierarq.domains.grid import MOVES, Place

ROOM = 3
MAIL, COFFEE, OFFICE, PLANT = "efgn"
LABELS = {
    **{(1, 1): "a", (1, 7): "b", (10, 7): "c", (10, 1): "d"},
    **{(7, 4): MAIL, (8, 2): COFFEE, (3, 6): COFFEE, (4, 4): OFFICE},
    **dict.fromkeys([(4, 1), (7, 1), (4, 7), (7, 7), (1, 4), (10, 4)], PLANT),
}
DOORS = {  # each joins two cells, the lower or the left one first
    *(((x, y), (x + 1, y)) for x in (2, 5, 8) for y in (1, 7)),
    *(((x, 5), (x, 6)) for x in (1, 4, 7, 10)),
    *(((x, 2), (x, 3)) for x in (1, 10)),
}
TASKS = [
    in_order(COFFEE, OFFICE),
    in_order(MAIL, OFFICE),
    [(COFFEE,), (MAIL,), (OFFICE, COFFEE, MAIL)],
    in_order(*"abcd"),
]


def step(place: Place, action: str) -> list[Outcome]:
    target = Place(place.x + MOVES[action][0], place.y + MOVES[action][1])
    is_same_room = (place.x // ROOM, place.y // ROOM) == (target.x // ROOM, target.y // ROOM)
    is_open = is_same_room or (min(place, target), max(place, target)) in DOORS
    return [(1.0, target if is_open else place, 0.0, False)]


def office(task: Any = 1) -> tuple[Domain, Task]:
    """`task` is a number from 1 to 4, a `RewardMachine`, or its file."""
    world = Domain([Place(2, 1)], list(MOVES), step, gamma=0.9)
    return chosen_machine(task, TASKS, avoiding=PLANT).on(world, lambda x, y: LABELS.get((x, y)))
