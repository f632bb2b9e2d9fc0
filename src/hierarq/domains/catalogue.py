"""Finding a problem by name: a built-in one, `gym:ID`, `file.py:name` or `file.csv`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hierarq.describe.call_tree import flat_root
from hierarq.describe.domain import Domain, with_objective
from hierarq.describe.objective import TOTAL
from hierarq.domains import bloch, craft, four_rooms, hofuel, inventory, office, taxi_programs, taxi_tasks, warehouse
from hierarq.domains.files import load_problem
from hierarq.domains.taxi_map import read_map
from hierarq.errors import SettingError, unknown

_COMMON_OPTIONS = ("gamma", "horizon", "objective", "live", "estimate")


class BuiltIn(NamedTuple):
    make: Callable[..., tuple[Any, Any]]
    summary: str


def _marthi_taxi(passengers: int = 3, size: int = 5, fares: Sequence[int] = (5,)) -> tuple[Any, Any]:
    from hierarq.domains.marthi import marthi_taxi  # which imports Gymnasium

    return marthi_taxi(passengers, size, fares)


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
    "andre-russell-taxi": BuiltIn(
        taxi_programs.andre_russell_taxi, "Dietterich's taxi, with its hierarchy as a program"
    ),
    "bai-russell-taxi": BuiltIn(taxi_programs.bai_russell_taxi, "A program on a rainy taxi that chooses how far to go"),
    "marthi-taxi": BuiltIn(
        _marthi_taxi, "A simulator of a taxi that chooses among passengers, with billions of states"
    ),
    "four-rooms": BuiltIn(four_rooms.four_rooms, "Four rooms, slippery moves and a discount of 0.9"),
    "office": BuiltIn(office.office, "Errands among twelve rooms, stated as reward machines"),
    "craft": BuiltIn(craft.craft, "Recipes on an open floor, stated as reward machines"),
    "warehouse": BuiltIn(
        warehouse.warehouse, "A robot with travel times and a battery; the recursive optimum runs flat"
    ),
    "inventory": BuiltIn(
        inventory.inventory, "A shop's stock on average reward; the best policy is of the (s, S) kind"
    ),
}


def problem(
    name: str, *, gamma: float | None = None, live: bool = False, estimate: int | None = None, **options: Any
) -> tuple[Any, Any]:
    """A problem's domain and root task. One that has no hierarchy gets a root that calls every action.

    gamma: replaces its discount. So do the options `horizon` and `objective` replace its own, unless it takes them.
    live: gives a `Live` environment in place of the domain. So does one that has no true table.
    estimate: for a simulator or a live environment, gives the domain that is estimated from so many steps.
    options: its own, such as `map` for a taxi, or the arguments of a Gymnasium environment.
    """
    if not isinstance(name, str):
        raise SettingError(f"a problem's name must be a string, not {name!r}.")
    domain: Any
    goal: dict[str, Any] = {key: options.pop(key) for key in ("horizon", "objective") if key in options}
    if name.startswith("gym:"):
        from hierarq.domains.gym import gym_problem

        domain, root = gym_problem(name.removeprefix("gym:"), options, goal, live)
    elif ".py:" in name or name.endswith(".py"):
        domain, root = load_problem(name, options, goal)
    elif name.lower().endswith(".csv"):
        domain, root = _table(name, options, goal.get("objective") or TOTAL), None
    else:
        domain, root = _built_in(name, options)
    domain = with_objective(domain, gamma, **goal)
    if live and isinstance(domain, Domain):
        from hierarq.interop.gym_env import as_live

        domain = as_live(domain)
    if estimate is not None:
        from hierarq.interop.estimation.estimate import estimate as estimated

        domain = estimated(domain, estimate)
    return domain, root or flat_root(domain.actions)


def _table(path: str, options: dict[str, Any], objective: str) -> Domain:
    from hierarq.interop.frames.frame import from_frame

    for option in options.keys() - (known := ["starts", "terminal", "variables"]):
        raise SettingError(f"{path}: {unknown('option', option, [*known, *_COMMON_OPTIONS])}")
    return from_frame(path, objective=objective, **options)


def _built_in(name: str, options: dict[str, Any]) -> tuple[Domain, Any]:
    if name not in PROBLEMS:
        raise SettingError(f"{unknown('problem', name, PROBLEMS)} Or give gym:ID, file.py:name or file.csv.")
    make = PROBLEMS[name].make
    known = ["map" if each == "streets" else each for each in inspect.signature(make).parameters]
    for option in options.keys() - known:
        raise SettingError(f"{name}: {unknown('option', option, [*known, *_COMMON_OPTIONS])}")
    if "map" in options:
        options["streets"] = read_map(options.pop("map"))
    return make(**options)
