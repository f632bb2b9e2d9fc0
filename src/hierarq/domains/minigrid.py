"""A problem named `gym:MiniGrid-...`, with a program for the grids that have a key and a door."""

from collections.abc import Callable, Generator
from typing import Any

from hierarq.describe.domain import Domain
from hierarq.describe.live import Live
from hierarq.describe.programs.language import Ask, Choose, ProgramCall, program
from hierarq.errors import ProblemError
from hierarq.interop.minigrid.live import live_minigrid, sampled_starts
from hierarq.interop.minigrid.scene import Cell, bearing, rough_bearing
from hierarq.interop.minigrid.table import minigrid_domain

Steps = Generator[Any, Any, None]


@program(sees=[])
def face(target: Cell) -> Steps:
    while (yield Ask(lambda x, y, direction: bearing(x, y, direction, target) != (1, 0))):
        sees = [
            lambda x, y, direction: rough_bearing(x, y, direction, target),
            lambda direction, door: direction if door == target else None,  # a door has only one way in
            lambda x, door, door_state: door_state == "open" and x <= door[0],  # the wall is in the way
        ]
        is_shut = yield Ask(lambda ahead: ahead == "closed door")
        yield "toggle" if is_shut else (yield Choose("move", ["forward", "left", "right"], sees))


@program(sees=[])
def unlock(prize: Any) -> Steps:
    for thing, action in [("key", "pickup"), ("door", "toggle")]:
        yield face((yield Ask(thing)))
        yield action
    yield from ["forward", "left", "left", "drop"] if prize == "ball" else ["forward", "forward"]
    yield face((yield Ask(prize)))
    yield "pickup" if prize == "ball" else "forward"


def minigrid_problem(make: Callable[[], Any], live: bool) -> tuple[Domain | Live, ProgramCall | None]:
    reader, starts = sampled_starts(make)
    stepped, root = live_minigrid(make, reader, starts[0]), _program_for(starts[0])
    try:
        return stepped if live else minigrid_domain(make, reader, starts, stepped), root
    except ProblemError as error:
        stepped.why_no_table = f"this MiniGrid has no table: {error} Make one from samples, with hq.estimate."
        return stepped, root


def _program_for(state: Any) -> ProgramCall | None:
    """For one key in plain sight, one locked door, and at most one prize."""
    objects = {name for name in state._fields if f"{name}_color" in state._fields and not name.startswith("door")}
    prizes = objects - {"key"}
    fits = "key" in objects and getattr(state, "door_state", None) == "locked" and prizes in ({"ball"}, {"goal"}, set())
    return unlock(next(iter(prizes), None)) if fits else None
