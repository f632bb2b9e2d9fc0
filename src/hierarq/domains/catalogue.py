"""Finding a problem by name: a built-in one, or `file.py:name`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from hierarq.describe.domain import Domain
from hierarq.describe.outline import flat_root
from hierarq.describe.task import Task
from hierarq.domains import bloch, four_rooms, hofuel, taxi_tasks
from hierarq.domains.files import load_problem
from hierarq.errors import SettingError, unknown


class BuiltIn(NamedTuple):
    make: Callable[..., tuple[Domain, Task]]
    summary: str


PROBLEMS = {
    "hofuel": BuiltIn(hofuel.hofuel, "Two rooms and a fuel tank; the recursive optimum is far from the best"),
    "taxi": BuiltIn(taxi_tasks.taxi, "The taxi of the EHQ paper"),
    "taxi-fuel": BuiltIn(taxi_tasks.taxi_fuel, "The same taxi with a tank of 10"),
    **{
        f"bloch-{knowledge}-{fuel}": BuiltIn(
            functools.partial(bloch.bloch, knowledge == "informed", fuel == "finite"),
            f"Bloch's taxi, {'told' if knowledge == 'informed' else 'not told'} where to go, with {fuel} fuel",
        )
        for knowledge in ("informed", "uninformed")
        for fuel in ("infinite", "finite")
    },
    "dietterich-taxi": BuiltIn(taxi_tasks.dietterich_taxi, "Dietterich's taxi, with his 632-value abstraction"),
    "fickle-taxi": BuiltIn(taxi_tasks.fickle_taxi, "Moves slip, and the passenger may change destination"),
    "fares-taxi": BuiltIn(taxi_tasks.fares_taxi, "Two passengers wait with different fares; the taxi serves one"),
    "four-rooms": BuiltIn(four_rooms.four_rooms, "Four rooms, slippery moves and a discount of 0.9"),
}


def problem(name: str, **options: Any) -> tuple[Domain, Task]:
    """A problem's domain and root task. One that has no hierarchy gets a root that calls every action."""
    if not isinstance(name, str):
        raise SettingError(f"a problem's name must be a string, not {name!r}.")
    if ".py:" in name or name.endswith(".py"):
        domain, root = load_problem(name, options)
        return domain, root or flat_root(domain.actions)
    if name not in PROBLEMS:
        raise SettingError(f"{unknown('problem', name, PROBLEMS)} Or give file.py:name.")
    make = PROBLEMS[name].make
    for option in options.keys() - (known := inspect.signature(make).parameters).keys():
        raise SettingError(f"{name}: {unknown('option', option, known)}")
    return make(**options)
