"""Dietterich's hierarchy for the taxi, and the taxi problems that use it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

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


def navigators(streets: TaxiMap, sees: Sees = None, reward_sees: Sees = None, **more: Any) -> dict[str, Task]:
    """Navigate(t) for each stand and for the station."""

    def navigate(name: str, target: Cell | None) -> Task:
        moves = [Action(move, sees=reward_sees) for move in MOVES]
        return Task(f"navigate {name}", moves, until=lambda x, y: (x, y) == target, sees=sees, **more)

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


def dietterich_taxi(streets: TaxiMap = CLASSIC) -> tuple[Domain, Task]:
    """With his abstraction, which stores 632 values."""
    stands, navigate = streets.stands, navigators(streets, POSITION, reward_sees=[])

    def can_pick_up(x: int, y: int, passenger: str) -> bool:
        return stands.get(passenger) == (x, y)

    def can_put_down(x: int, y: int, passenger: str, destination: str) -> bool:
        return aboard(passenger) and stands[destination] == (x, y)

    fetches = [Call(navigate[stand], waits_at(stand), sees=[]) for stand in stands]
    deliveries = [Call(navigate[stand], bound_for(stand), sees=[]) for stand in stands]
    get = Task("get", [Action("pickup", [can_pick_up]), *fetches], until=aboard, sees=[*POSITION, "passenger"])
    put = Task("put", [Action("putdown", [can_put_down]), *deliveries], sees=[*POSITION, "destination"])
    root = Task("root", [Call(get, sees=["passenger", "destination"]), Call(put, when=aboard, sees=[])])
    return Taxi(TaxiRules(streets)).domain(), root


def fickle_taxi(streets: TaxiMap = CLASSIC) -> tuple[Domain, Task]:
    rules = TaxiRules(streets, slip=0.2, fickle=0.3)
    return Taxi(rules).domain(), hierarchy(rules, navigate_sees=POSITION)


def fares_taxi(streets: TaxiMap = CLASSIC, fares: tuple[float, ...] = (10.0, 20.0, 30.0)) -> tuple[Domain, Task]:
    """Get may fetch either passenger, but it is Put that earns the fare."""
    rules = TaxiRules(streets, slip=0.1, fares=tuple(fares), last_fare=0.2)
    stands, navigate = streets.stands, navigators(streets, POSITION, reward_sees=[])

    def errand(name: str, stand: str, action: str, until: Callable[..., bool]) -> Task:
        act = Call(action, when=lambda x, y: (x, y) == stands[stand])
        return Task(f"{name} {stand}", [act, navigate[stand]], until)

    def is_hailed_at(stand: str) -> Callable[..., bool]:
        return lambda waiting: any(source == stand for source, _, _ in waiting)

    get = Task("get", [Call(errand("fetch", t, "pickup", aboard), when=is_hailed_at(t)) for t in stands], until=aboard)
    puts = [Call(errand("put", t, "putdown", not_aboard), when=bound_for(t)) for t in stands]
    return Taxi(rules).domain(), Task("root", [get, *puts])
