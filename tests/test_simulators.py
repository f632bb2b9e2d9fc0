"""Describing a simulator, compiled or not."""

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import pytest
from test_saving import assert_same

import hierarq as hq
from hierarq.describe.value_codes import ValueCodes


class Boat(NamedTuple):
    place: int
    fuel: float
    is_loaded: bool


def launch(rng):
    return Boat(rng.integers(0, 2), 0, False)  # an int, which `sail` makes a float


def sail(boat, action, rng):
    """10 moves on with 0.8, and takes twice as long; 20 loads. Place 3 ends the trip, and pays 9 for a load."""
    if action == 20:
        return Boat(boat.place, boat.fuel, True), -1.0, False, 1.0
    place = boat.place + (rng.random() < 0.8)
    return Boat(place, -0.25 * place, boat.is_loaded), -1.0 + 9 * (place == 3 and boat.is_loaded), place == 3, 2.0


COMPILED = numba.njit(launch), [10, 20], numba.njit(sail)
BOAT = hq.Simulator(*COMPILED)
BEST_FOR_BOAT = 9 - 1 - 2.5 / 0.8


def test_compiled_and_plain_functions_learn_the_same():
    plain = hq.Simulator(launch, [10, 20], sail)
    assert BOAT.compiled and not plain.compiled
    runs = [hq.train(each, None, "q", steps=3000, seeds=2, gamma=0.9, checkpoints=1) for each in (BOAT, plain)]
    assert runs[0].values.tolist() == runs[1].values.tolist()
    tables = [run.agent().table().to_dict("records") for run in runs]
    assert tables[0] == tables[1] and {row["fuel"] for row in tables[0]} == {0, -0.25, -0.5}


def test_a_value_is_sampled_and_its_error_is_honest():
    result = hq.train(BOAT, None, "q", steps=2000, seeds=200, checkpoints=1, evaluation_episodes=100)
    assert result.kind == "sampled" and result.agent().act(Boat(2, -0.5, False)) == 20
    scores = (result.values - BEST_FOR_BOAT) / result.standard_errors
    assert abs(scores.mean()) < 0.3 and 0.85 < scores.std() < 1.2


@pytest.mark.parametrize("learner", ["q", "scout"])
def test_a_long_wait_for_a_chance_end_is_not_cut_short(learner):
    waiting = hq.Simulator(lambda rng: 0, ["wait"], lambda at, action, rng: (0, -1, rng.random() < 1 / 1500))
    result = hq.train(waiting, None, learner, steps=100, seeds=1, evaluation_episodes=100)
    assert result.values[0] == pytest.approx(-1500, abs=3 * 150)


def test_a_compiled_simulator_opens_its_own_run_and_refuses_a_state_that_it_cannot_have(tmp_path):
    root = hq.Task("root", [10, 20], sees=[lambda place: str(place), "is_loaded"])
    first, again = (hq.train(BOAT, root, "maxq", steps=500, seeds=1, out=tmp_path) for _ in range(2))
    assert first.values == again.values == hq.load(tmp_path, BOAT, root).values
    for state in Boat(1.5, 0.0, False), Boat(2**70, 0.0, False), (1, 0.0, False):
        with pytest.raises(hq.ProblemError, match="states like Boat"):
            first.agent().act(state)


def test_a_saved_run_is_refused_for_other_dynamics_but_not_for_tidier_code(tmp_path):
    def rewritten(boat, action, rng):
        return tuple(sail(boat, action, rng))

    def dearer(boat, action, rng):
        after, reward, *rest = sail(boat, action, rng)
        return after, 2 * reward, *rest

    result = hq.train(hq.Simulator(launch, [10, 20], sail), None, "q", steps=500, seeds=1, out=tmp_path)
    assert hq.load(tmp_path, hq.Simulator(launch, [10, 20], rewritten)).values == result.values
    with pytest.raises(hq.SavedRunError, match="what its `start` or `step` does changed"):
        hq.load(tmp_path, hq.Simulator(launch, [10, 20], dearer))


@pytest.mark.parametrize("learner", ["q", "scout"])
def test_episodes_that_had_to_be_cut_are_reported(tmp_path, learner):
    """Half of the starts are a trap."""
    trap = hq.Simulator(lambda rng: int(rng.integers(2)), ["go"], lambda at, action, rng: (at, -1, at == 0))
    result = hq.train(trap, None, learner, steps=100, seeds=1, evaluation_episodes=20, out=tmp_path)
    cut = round((-result.values[0] - 1) * 20 / 999)  # each after 1,000 steps
    assert f"{cut} of the episodes played did not end, and {20 - cut} did" in result.shortfall and 0 < cut < 20
    assert hq.load(tmp_path, trap).shortfall == result.shortfall
    for keywords in {"gamma": 0.9}, {"time_limit": 50}:
        assert hq.train(trap, None, learner, steps=100, seeds=1, evaluation_episodes=20, **keywords).shortfall is None


def test_states_that_grow_many_only_far_from_the_start_are_found():
    def step(state, action, rng):
        place = max(state[0] + action, 0)
        return (place, int(rng.integers(10**9)) * (place > 20)), -1, place == 30

    corridor = hq.Simulator(lambda rng: (0, 0), [-1, 1], step, variables=["place", "noise"], max_states=30_000)
    root = hq.Task("root", [-1, 1], sees=["place"])
    assert hq.train(corridor, root, steps=20_000, seeds=1).values[0] == -30
    assert [each.recursive for each in hq.audit(corridor, root, steps=20_000).abstractions] == ["passed"]


def test_all_learners_are_valued_on_the_same_episodes():
    runs = hq.compare(BOAT, None, ["q", "scout"], steps=3000, seeds=2, evaluation_episodes=500).results
    assert runs["q"].setup.is_unlisted and not runs["scout"].setup.is_unlisted
    assert runs["q"].values.tolist() == runs["scout"].values.tolist() and np.ptp(runs["q"].values) > 0


def test_with_nothing_named_it_trains_until_it_has_settled():
    for learner in (None, "q"):
        result = hq.train(BOAT, learner=learner, seeds=1)
        assert result.values[0] == pytest.approx(BEST_FOR_BOAT, abs=4 * result.standard_errors[0])
        assert result.steps < 10**7


def test_a_horizon_ends_a_compiled_episode():
    """One step is too few to deliver anything."""
    result = hq.train(hq.Simulator(*COMPILED, horizon=1), None, "q", steps=200, seeds=1)
    assert result.values[0] == -1 and result.points["episode"][0, -1] == 200


def test_a_predicate_is_asked_once_for_each_input():
    asked = []

    def is_halfway(place):
        asked.append(place)
        return place >= 2

    root = hq.Task("root", [hq.Task("go", [10], until=is_halfway, sees=["place"]), 10, 20])
    hq.train(BOAT, root, "maxq", steps=20_000, seeds=3, threads=1)
    assert sorted(asked) == [0, 1, 2]


def test_a_reward_machine_goes_on_a_simulator():
    machine = hq.RewardMachine(0, [(0, "far", 1, 5.0)], final=[1])
    world = hq.Simulator(lambda rng: 0, ["on", "wait"], lambda at, action, rng: (at + (action == "on"), -1, False))
    result = hq.train(*machine.on(world, lambda state: {"far"} if state == 3 else set()), steps=300, seeds=1)
    assert result.values[0] == 2 and result.agent().act((0, 0)) == "on"


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@dataclass(frozen=True)
class Parcel:
    colour: Colour
    labels: frozenset
    where: Boat | None


def post():
    def step(parcel, action, rng):
        if action == ("paint", 1):
            return Parcel(Colour.BLUE, parcel.labels | {b"wet"}, Boat(1, 0.5, True)), -1, False
        return None, 5 * (parcel.colour is Colour.BLUE), True

    root = hq.Task("root", [("paint", 1), "send"], sees=[lambda where: where and where.fuel, "colour", "labels"])
    return hq.Simulator(lambda rng: Parcel(Colour.RED, frozenset(), None), [("paint", 1), "send"], step), root


@pytest.mark.parametrize("learner", ["q", "maxq", "scout"])
def test_states_of_any_values_are_saved_and_made_again(tmp_path, learner):
    result = hq.train(*post(), learner, steps=500, seeds=1, out=tmp_path)
    loaded = hq.load(tmp_path, *post())
    assert_same(result, loaded)
    assert loaded.values[0] == 4 and loaded.agent().act(Parcel(Colour.RED, frozenset(), None)) == ("paint", 1)
    assert set(loaded.agent().table().colour) == set(Colour)


def test_equal_values_share_a_code_and_others_do_not():
    codes, one, other = ValueCodes(), object(), object()
    assert codes.code(1) == codes.code(1.0) == codes.code(True) == codes.code(np.int8(1))
    values = [0, -1, 0.5, -0.5, 1e300, math.inf, 2**70, "1", (1,), None, one, other]
    assert len(set(map(codes.code, values))) == len(values)
    assert codes.row(codes.keep(tuple(values))) == tuple(values)


def test_a_function_that_cannot_be_compiled_is_named():
    @numba.njit
    def my_step(state, action, rng):
        return state, float(open("reward").read()), False

    with pytest.raises(hq.ProblemError, match=r"cannot compile the simulator's step, my_step.*open"):
        hq.Simulator(COMPILED[0], [0], my_step)
    with pytest.raises(hq.ProblemError, match="cannot compile the simulator's start, <lambda>"):
        hq.Simulator(numba.njit(lambda rng: rng.no_such_draw()), [0], sail)


def test_what_goes_wrong_in_compiled_code_is_told():
    @numba.njit
    def step(at, action, rng):
        if at == 3 and action == 0:
            raise ValueError("off the end")
        return at + 1, np.nan if at == 3 else 0.0, False

    start = numba.njit(lambda rng: 0)
    simulator = hq.Simulator(start, [0, 1], step)
    with pytest.raises(hq.ProblemError, match=r"step\(3, 0, rng\) raised ValueError: off the end"):
        hq.train(simulator, hq.Task("root", [0]), "maxq", steps=100, seeds=1)
    with pytest.raises(hq.ProblemError, match="led to 4 with a reward of nan"):
        hq.train(simulator, hq.Task("root", [1]), "maxq", steps=100, seeds=1)


@pytest.mark.parametrize(
    ("start", "step", "message"),
    [
        (lambda: 0, sail, r"start must be a function of \(rng\)"),
        (launch, lambda state, action: [], r"step must be a function of \(state, action, rng\)"),
        (lambda rng: [0], sail, "not hashable"),
        (launch, lambda state, action, rng: [(1.0, state, 0, False)], r"must return \(next state, reward, terminated"),
        (launch, lambda state, action, rng: (state, True, 3.5), r"must return \(next state, reward, terminated"),
        (launch, lambda state, action, rng: (tuple(state), 0, False), "is not a Boat"),
        (launch, lambda state, action, rng: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_bad_simulator_is_refused(start, step, message):
    with pytest.raises(hq.ProblemError, match=message):
        hq.Simulator(start, [10, 20], step)


def test_what_needs_a_table_points_to_estimate():
    with pytest.raises(hq.ProblemError, match="hq.estimate"):
        hq.solve(BOAT)
