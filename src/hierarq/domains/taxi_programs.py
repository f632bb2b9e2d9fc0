"""The taxi programs of Andre and Russell (2002), and of Bai and Russell (2017).

In both the root chooses between fetching the passenger and delivering them, and each of those drives to a stand and
then acts. Andre and Russell's driver chooses each move, on Dietterich's taxi. Bai and Russell's chooses a direction and
then one step or two, on Gymnasium's Taxi in the rain, where a move goes as meant with 0.8.
"""

from collections.abc import Generator
from typing import Any

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.programs.language import Ask, Choose, ProgramCall, program
from hierarq.domains.grid import MOVES, Cell
from hierarq.domains.taxi import Taxi, TaxiRules
from hierarq.domains.taxi_map import CLASSIC, TaxiMap
from hierarq.errors import check_flag

Steps = Generator[Any, Any, None]
GYM_STANDS = {0: (0, 0), 1: (4, 0), 2: (0, 4), 3: (3, 4)}  # by number: the column and the row
_GYM_ACTIONS = ["south", "north", "east", "west", "pickup", "putdown"]


def _errands(stands: dict[Any, Cell], navigate: Any, root_chooses: bool = True) -> ProgramCall:
    @program
    def get() -> Steps:
        passenger = yield Ask("passenger")
        if passenger in stands:
            yield navigate(stands[passenger])
        yield "pickup"

    @program
    def put() -> Steps:
        yield navigate(stands[(yield Ask("destination"))])
        yield "putdown"

    @program
    def root() -> Steps:
        job = yield Choose("job", ["get", "put"])
        yield get() if job == "get" else put()

    @program
    def get_then_put() -> Steps:
        yield get()
        yield put()

    return root() if root_chooses else get_then_put()


def andre_russell_taxi(streets: TaxiMap = CLASSIC) -> tuple[Domain, ProgramCall]:
    @program
    def navigate(target: Cell) -> Steps:
        while (yield Ask(lambda x, y: (x, y) != target)):
            yield (yield Choose("move", list(MOVES), sees=["x", "y", "target"]))

    return Taxi(TaxiRules(streets)).domain(), _errands(dict(streets.stands), navigate)


def bai_russell_taxi(root_chooses: bool = True) -> tuple[Domain, ProgramCall]:
    """In the code that they released, the root has no choice: it gets, and then it puts."""
    check_flag("root_chooses", root_chooses)

    @program
    def navigate(target: Cell) -> Steps:
        is_away = Ask(lambda y, x: (x, y) != target)
        while (yield is_away):
            move = yield Choose("move", list(MOVES))
            for _ in range((yield Choose("how far", [1, 2]))):
                if (yield is_away):
                    yield move

    return _rainy_taxi(), _errands(GYM_STANDS, navigate, root_chooses)


def _rainy_taxi() -> Domain:
    """Without its action mask, since a program may drive into a wall."""
    from gymnasium.envs.toy_text import TaxiEnv

    env: Any = TaxiEnv(is_rainy=True)

    def step(state: tuple[int, ...], action: str) -> list[Outcome]:
        outcomes = env.P[env.encode(*state)][_GYM_ACTIONS.index(action)]
        return [(chance, tuple(env.decode(after)), *rest) for chance, after, *rest in outcomes]

    starts = [tuple(env.decode(number)) for number, chance in enumerate(env.initial_state_distrib) if chance]
    return Domain(starts, _GYM_ACTIONS, step, variables=["y", "x", "passenger", "destination"])
