"""The Craft of Toro Icarte, Klassen, Valenzano and McIlraith: an open floor of 39 x 39, and γ = 0.9.

Moves are certain, and the agent starts in the middle. The raw materials a, d and f lie on five cells each, and the
workplaces b, c, e, g and h on two each. Those cells are drawn from the floor's seed. Finishing a task pays 1.
With braces for any interleaving, the tasks are:

1. a, b              2. a, c              3. d, e           4. d, b           5. {a, f}, e
6. {(a, b), d}, c    7. {(a, c), f}, b    8. {a, f}, c      9. {a, f}, e, g   10. {(a, c), f}, b, h
"""

import random
from typing import Any

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.task import Task
from hierarq.domains.errands import chosen_machine, in_order
from hierarq.domains.grid import MOVES, Cell, Place
from hierarq.errors import whole_number

_LETTERS = "adf" * 5 + "bcegh" * 2
TASKS = [
    *(in_order(*pair) for pair in ("ab", "ac", "de", "db")),
    *(
        [tuple(visit) for visit in visits.split()]
        for visits in ("a f eaf", "a ba d cbd", "a ca f bcf", "a f caf", "a f eaf ge", "a ca f bcf hb")
    ),
]


def craft(task: Any = 10, floor: int = 0, size: int = 39) -> tuple[Domain, Task]:
    """`task` is a number from 1 to 10, a `RewardMachine`, or its file. `floor` seeds the map."""
    size = whole_number("size", size, least=6)
    start = Place(size // 2, size // 2)
    labels = _scattered(whole_number("floor", floor, least=0), size, start)

    def step(place: Place, action: str) -> list[Outcome]:
        target = Place(place.x + MOVES[action][0], place.y + MOVES[action][1])
        return [(1.0, target if min(target) >= 0 and max(target) < size else place, 0.0, False)]

    world = Domain([start], list(MOVES), step, gamma=0.9)
    return chosen_machine(task, TASKS).on(world, lambda x, y: labels.get((x, y)))


def _scattered(seed: int, size: int, start: Cell) -> dict[Cell, str]:
    draw, labels = random.Random(seed).random, dict[Cell, str]()  # the one method that no Python version changes
    while len(labels) < len(_LETTERS):
        cell = int(draw() * size), int(draw() * size)
        if cell != start:
            labels.setdefault(cell, _LETTERS[len(labels)])
    return labels
