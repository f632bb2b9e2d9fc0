"""Finding a problem by name: a built-in one, `gym:ID` or `file.py:name`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from hierarq.describe.call_tree import flat_root
from hierarq.describe.domain import Domain, with_gamma
from hierarq.describe.task import Task
from hierarq.domains import bloch, four_rooms, hofuel, taxi_tasks
from hierarq.domains.files import load_problem
from hierarq.domains.taxi_map import read_map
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


def problem(name: str, *, gamma: float | None = None, live: bool = False, **options: Any) -> tuple[Any, Task]:
    """A problem's domain and root task. One that has no hierarchy gets a root that calls every action.

    gamma: replaces its discount.
    live: gives a `Live` environment in place of the domain. So does one that has no true table.
    options: its own, such as `map` for a taxi, or the arguments of a Gymnasium environment.
    """
    if not isinstance(name, str):
        raise SettingError(f"a problem's name must be a string, not {name!r}.")
    domain: Any
    if name.startswith("gym:"):
        from hierarq.domains.gym import gym_problem

        domain, root = gym_problem(name.removeprefix("gym:"), options, live), None
    elif ".py:" in name or name.endswith(".py"):
        domain, root = load_problem(name, options)
    else:
        domain, root = _built_in(name, options)
    if live and isinstance(domain, Domain):
        from hierarq.interop.gym_env import as_live

        domain = as_live(domain)
    return with_gamma(domain, gamma), root or flat_root(domain.actions)


def _built_in(name: str, options: dict[str, Any]) -> tuple[Domain, Task]:
    if name not in PROBLEMS:
        raise SettingError(f"{unknown('problem', name, PROBLEMS)} Or give gym:ID or file.py:name.")
    make = PROBLEMS[name].make
    known = ["map" if each == "streets" else each for each in inspect.signature(make).parameters]
    for option in options.keys() - known:
        raise SettingError(f"{name}: {unknown('option', option, [*known, 'gamma', 'live'])}")
    if "map" in options:
        options["streets"] = read_map(options.pop("map"))
    return make(**options)
