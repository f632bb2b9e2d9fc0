"""The taxi: fetch a passenger from one stand and put them down at another, or at the same one.

Every variant is these dynamics under other `TaxiRules`. A state always has `x`, `y`, `passenger`
(a stand's letter, "taxi" once aboard, or None) and `destination`; some rules add a variable.
"""

import functools
import itertools
from collections import Counter, namedtuple
from dataclasses import dataclass
from typing import Any

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.variables import State
from hierarq.domains.grid import MOVES, Cell
from hierarq.domains.taxi_map import CLASSIC, STATION, TaxiMap
from hierarq.errors import ProblemError

ABOARD = "taxi"
STEP = -1.0
_SIDES = {"north": ("east", "west"), "south": ("east", "west"), "east": ("north", "south"), "west": ("north", "south")}


@dataclass(frozen=True)
class TaxiRules:
    """Each reward is all that its step pays. Any other step pays -1."""

    streets: TaxiMap = CLASSIC
    start: Cell | None = None  # None: any cell
    delivery: float = 19.0
    wall: float = STEP
    misuse: float = -10.0  # a pickup, putdown or fill that cannot be done
    slip: float = 0.0  # the chance that a move goes to one side or the other
    tank: int | None = None  # adds `fuel` and the action `fill`; a wall uses no fuel
    start_fuel: range | None = None  # None: a full tank
    empty: float = -21.0  # a move on an empty tank
    empty_ends: bool = True  # whether that move ends the episode
    keeps_source: bool = False  # adds `source`, which outlasts the pickup
    fickle: float = 0.0  # adds `may_change`: the chance of a new destination after the first move aboard
    informed: bool = True  # if not, adds `unsearched`; the destination is drawn at pickup
    fares: tuple[float, ...] = ()  # adds `waiting` and `fare`: two wait, at different stands and fares
    last_fare: float = 1.0  # the chance that a delivery ends the episode; else two more are drawn


class Taxi:
    def __init__(self, rules: TaxiRules) -> None:
        self.rules, self.stands = rules, rules.streets.stands
        self._stand_at = {cell: stand for stand, cell in self.stands.items()}
        self._headings: dict[tuple[Cell, str], list[tuple[Cell, float]]] = {}
        if rules.tank and rules.streets.station is None:
            raise ProblemError(f"this taxi needs fuel; mark a station on its map with {STATION}.")
        if rules.start and rules.start not in rules.streets.cells:
            raise ProblemError(f"this taxi starts at {rules.start}, which is off its map; draw a larger one.")
        if (rules.fickle or rules.fares) and len(self.stands) < 2:
            raise ProblemError("this taxi needs two stands; mark another on its map.")
        extras = {
            "fuel": rules.tank,
            "source": rules.keeps_source,
            "may_change": rules.fickle,
            "unsearched": not rules.informed,
            "waiting": rules.fares,
            "fare": rules.fares,
        }
        self.variables = ["x", "y", "passenger", "destination", *(name for name in extras if extras[name])]
        self._state: Any = namedtuple("Taxi", self.variables)  # type: ignore[misc]
        self.actions = [*MOVES, "pickup", "putdown", *(["fill"] if rules.tank else [])]

    def domain(self) -> Domain:
        rules = self.rules
        cells = [rules.start] if rules.start else rules.streets.cells
        combinations = list(itertools.product(cells, rules.start_fuel or [rules.tank], self._jobs))
        starts: dict[State, float] = {}
        for (x, y), fuel, job in combinations:
            fields = {"x": x, "y": y, "fuel": fuel, "may_change": False, "unsearched": "".join(self.stands), **job}
            for chance, state in self._search(self._state(*map(fields.get, self.variables))):
                starts[state] = chance / len(combinations)
        return Domain(starts, self.actions, self.step)

    @functools.cached_property
    def _jobs(self) -> list[dict[str, Any]]:
        """The equally likely ways for passengers to appear."""
        trips = list(itertools.product(self.stands, repeat=2))
        if self.rules.fares:
            return [
                {"passenger": None, "destination": None, "fare": None, "waiting": tuple(zip(*pair, strict=True))}
                for pair in itertools.product(
                    itertools.combinations(self.stands, 2), trips, itertools.permutations(self.rules.fares, 2)
                )
            ]
        if not self.rules.informed:
            return [{}]
        return [{"passenger": source, "source": source, "destination": goal} for source, goal in trips]

    def step(self, state: State, action: str) -> list[Outcome]:
        if action in MOVES:
            headings = self._headings.get((state[:2], action)) or self._headings_from(state[:2], action)
            return [outcome for cell, chance in headings for outcome in self._drive(state, cell, chance)]
        stand = self._stand_at.get(state[:2])
        if action == "pickup" and stand:
            outcomes = self._pick_up(state, stand)
        elif action == "putdown" and state.passenger == ABOARD and stand == state.destination:
            outcomes = self._put_down(state)
        elif action == "fill" and state[:2] == self.rules.streets.station:
            outcomes = [(1.0, state._replace(fuel=self.rules.tank), STEP, False)]
        else:
            outcomes = []
        return outcomes or [(1.0, state, self.rules.misuse, False)]

    def _headings_from(self, cell: Cell, direction: str) -> list[tuple[Cell, float]]:
        chances: dict[Cell, float] = Counter()  # type: ignore[assignment]
        chances[self.rules.streets.move(cell, direction)] += 1 - self.rules.slip
        for side in _SIDES[direction] if self.rules.slip else ():
            chances[self.rules.streets.move(cell, side)] += self.rules.slip / 2
        return self._headings.setdefault((cell, direction), list(chances.items()))

    def _drive(self, state: State, cell: Cell, chance: float) -> list[Outcome]:
        rules = self.rules
        if cell == state[:2]:
            return [(chance, state, rules.wall, False)]
        moved, reward = state._make(cell + state[2:]), STEP
        if rules.tank and state.fuel == 0:
            if rules.empty_ends:
                return [(chance, moved, rules.empty, True)]
            reward = rules.empty
        elif rules.tank:
            moved = moved._replace(fuel=state.fuel - 1)
        arrivals = self._change_of_mind(moved) if rules.fickle and moved.may_change else self._search(moved)
        return [(chance * share, arrival, reward, False) for share, arrival in arrivals]

    def _change_of_mind(self, state: State) -> list[tuple[float, State]]:
        stays, each_other = 1 - self.rules.fickle, self.rules.fickle / (len(self.stands) - 1)
        return [
            (stays if stand == state.destination else each_other, state._replace(destination=stand, may_change=False))
            for stand in self.stands
        ]

    def _search(self, state: State) -> list[tuple[float, State]]:
        """An uninformed taxi that comes to a stand sees whether the passenger is there."""
        if self.rules.informed or state.passenger or self._stand_at.get(state[:2], "?") not in state.unsearched:
            return [(1.0, state)]
        stand, chance = self._stand_at[state[:2]], 1 / len(state.unsearched)
        searched = state._replace(unsearched=state.unsearched.replace(stand, ""))
        return [(chance, searched._replace(passenger=stand)), (1 - chance, searched)]

    def _pick_up(self, state: State, stand: str) -> list[Outcome]:
        if self.rules.fares:
            boardings = [
                {"destination": goal, "fare": fare, "waiting": ()}
                for source, goal, fare in state.waiting
                if source == stand
            ]
        elif state.passenger != stand:
            boardings = []
        elif not self.rules.informed:
            boardings = [{"destination": goal, "unsearched": ""} for goal in self.stands]
        else:
            boardings = [{}]
        fickle = {"may_change": True} if self.rules.fickle else {}
        return [
            (1 / len(boardings), state._replace(passenger=ABOARD, **fields, **fickle), STEP, False)
            for fields in boardings
        ]

    def _put_down(self, state: State) -> list[Outcome]:
        reward, last = state.fare if self.rules.fares else self.rules.delivery, self.rules.last_fare
        outcomes = [(last, state._replace(passenger=None), reward, True)]
        if self.rules.fares:
            outcomes += [((1 - last) / len(self._jobs), state._replace(**job), reward, False) for job in self._jobs]
        return outcomes
