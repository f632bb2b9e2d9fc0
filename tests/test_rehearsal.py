"""The default learner on unlisted states, where a subtask's exit matters to its caller."""

import _thread
from typing import NamedTuple

import numba
import pytest

import hierarq as hq
from hierarq.run.unlisted.rounds import RacingTrial

LEFT, RIGHT, OUT = range(3)
BY_THE_FAR_DOOR = 20 - 6 / 0.9  # from places 2 to 4. By the near one it is under 5


class Hall(NamedTuple):
    at: int
    toll: int  # of the near door
    noise: int


@numba.njit
def start(rng):
    return Hall(rng.integers(2, 5), rng.integers(1, 4), 0)


@numba.njit
def step(hall, action, rng):
    noise = rng.integers(0, 10**10)
    if action == OUT:
        return Hall(hall.at, hall.toll, noise), 20.0 if hall.at == 9 else 10.0 - hall.toll, True
    at = hall.at + 2 * action - 1 if rng.random() < 0.9 else hall.at
    return Hall(at, hall.toll, noise), -1.0, False


def is_at_a_door(at):
    return at in (0, 9)


@hq.program(sees=["at"])
def to_a_door():
    while not (yield hq.Ask(is_at_a_door)):
        yield (yield hq.Choose("way", [LEFT, RIGHT]))


@hq.program(sees=["at", "toll"])
def visit():
    yield to_a_door()
    yield OUT


HALL = hq.Simulator(start, [LEFT, RIGHT, OUT], step)
LEAVE = hq.Task("leave", [LEFT, RIGHT], until=is_at_a_door, sees=["at"])
ROOT = hq.Task("root", [LEAVE, hq.Call(OUT, when=is_at_a_door)], sees=["at", "toll"])
PLAN = {"steps": 200_000, "seeds": 1, "evaluation_episodes": 5000}


@pytest.mark.parametrize("root", [ROOT, visit()], ids=["tasks", "programs"])
def test_it_takes_the_exit_that_is_best_for_the_caller(root, tmp_path):
    """The subtask does not see the toll, and no model can foresee the noise."""
    assert hq.train(HALL, root, "maxq", **PLAN).values[0] < 5
    result = hq.train(HALL, root, **PLAN, out=tmp_path)
    assert result.values[0] == pytest.approx(BY_THE_FAR_DOOR, abs=0.1) and result.steps == PLAN["steps"]
    loaded = hq.load(tmp_path, HALL, root)
    for each in result, loaded:
        assert each.agent().act(Hall(2, 1, 7)) == RIGHT and len(each.ledger)
    offers, loaded_offers = (each.trials[0].note("subsidies")["subsidy"] for each in (result, loaded))
    assert sorted(loaded_offers) == sorted(offers) and offers.min() < -10
    reused = hq.train(HALL, root, **{**PLAN, "steps": 1}, reuse=tmp_path)
    assert reused.values[0] == pytest.approx(BY_THE_FAR_DOOR, abs=0.1)


def test_noise_does_not_prolong_a_discounted_episode():
    """Otherwise there would be too few of them to meet every goal."""

    def around(state, move, rng):
        at = (state[0] + move) % 10
        return (at, state[1], int(rng.integers(10**9))), float(at == state[1]), False

    def on_the_ring(rng):
        return 0, int(rng.integers(1, 10)), 0

    ring = hq.Simulator(on_the_ring, [-1, 0, 1], around, 0.9, variables=["at", "goal", "noise"])
    root = hq.Task("root", ring.actions, sees=["at", "goal"])
    agent = hq.train(ring, root, "maxq", steps=50_000, seeds=1, checkpoints=1, evaluation_episodes=1).agent()
    assert [agent.act((0, goal, 0)) for goal in (1, 2, 3, 7, 8, 9)] == [1, 1, 1, -1, -1, -1]


def test_with_no_sees_it_refuses_at_once_and_names_the_variable():
    with pytest.raises(hq.LimitError, match="over 2,000,000 states.*most values is 'noise'"):
        hq.train(HALL, steps=1000, seeds=1)


@pytest.mark.parametrize("stand_in", [0, 1])
def test_it_resumes_bit_for_bit_from_the_middle_of_a_round(stand_in, tmp_path, monkeypatch):
    whole, race = hq.train(HALL, ROOT, **PLAN), RacingTrial._race

    def interrupted(trial, entrants):
        if trial.setup.stand_in == stand_in:
            _thread.interrupt_main()
            trial._stop.wait()
        return race(trial, entrants)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RacingTrial, "_race", interrupted)
        hq.train(HALL, ROOT, **PLAN, out=tmp_path)
    assert (tmp_path / "checkpoint-0.npz").exists()
    assert hq.train(HALL, ROOT, **PLAN, out=tmp_path).curves.equals(whole.curves)
