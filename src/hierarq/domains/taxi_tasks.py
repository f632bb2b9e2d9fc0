"""Dietterich's hierarchy for the taxi, and the taxi problems that use it."""

from collections.abc import Callable
from dataclasses import replace

from hierarq.describe.domain import Domain
from hierarq.describe.task import Action, Call, Sees, Task
from hierarq.domains.grid import MOVES, Cell
from hierarq.domains.taxi import ABOARD, Taxi, TaxiRules
from hierarq.domains.taxi_map import CLASSIC, STATION, TaxiMap

POSITION = ["x", "y"]


def aboard(passenger: str | None) -> bool:
    return passenger == ABOARD


def not_aboard(passenger: str | None) -> bool:
    return passenger != ABOARD


def waits_at(stand: str) -> Callable[..., bool]:
    return lambda passenger: passenger == stand


def bound_for(stand: str) -> Callable[..., bool]:
    return lambda destination: destination == stand


def navigators(streets: TaxiMap, sees: Sees = None, reward_sees: Sees = None) -> dict[str, Task]:
    """Navigate(t) for each stand and for the station."""

    def navigate(name: str, target: Cell | None) -> Task:
        moves = [Action(move, sees=reward_sees) for move in MOVES]
        return Task(f"navigate {name}", moves, until=lambda x, y: (x, y) == target, sees=sees)

    return {name: navigate(name, cell) for name, cell in {**streets.stands, STATION: streets.station}.items()}


def hierarchy(rules: TaxiRules, navigate_sees: Sees = None) -> Task:
    """Root -> Get, Put and, with a tank, Refuel; each of those -> its action and Navigate."""
    navigate, stands = navigators(rules.streets, navigate_sees), rules.streets.stands
    get = Task("get", ["pickup", *(Call(navigate[t], when=waits_at(t)) for t in stands)], until=aboard)
    put = Task("put", ["putdown", *(Call(navigate[t], when=bound_for(t)) for t in stands)])
    refuel = Task("refuel", ["fill", navigate[STATION]], until=lambda fuel: fuel == rules.tank)
    return Task("root", [get, Call(put, when=aboard), *([refuel] if rules.tank else [])])


EHQ_RULES = TaxiRules(start=(0, 1), delivery=100.0, wall=-10.0, misuse=-1.0, empty=-10.0, empty_ends=False)


def taxi(streets: TaxiMap = CLASSIC) -> tuple[Domain, Task]:
    rules = replace(EHQ_RULES, streets=streets)
    return Taxi(rules).domain(), hierarchy(rules)


def taxi_fuel(streets: TaxiMap = CLASSIC, tank: int = 10) -> tuple[Domain, Task]:
    rules = replace(EHQ_RULES, streets=streets, tank=tank)
    return Taxi(rules).domain(), hierarchy(rules)
