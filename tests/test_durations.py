"""Steps that take other times than 1."""

import math

import pytest
import timed
from oracle import Stacks
from problems import random_problem

import hierarq as hq


@pytest.mark.parametrize("seed", range(12))
def test_a_discount_by_time_is_a_chance_of_ending(seed):
    plain, root = random_problem(seed, gamma=0.9)
    domain = timed.retimed(plain, seed, (0.25, 1, 4))
    same, found = timed.with_discount_as_ending(domain), hq.solve(domain, root)
    assert found.values == pytest.approx(hq.solve(same, root).values)
    assert found.hierarchical.value == pytest.approx(Stacks(same, root).start_value(root))
    assert hq.evaluate(domain, found.recursive) == pytest.approx(found.recursive.value)


def journeys(state, action):
    """The bus takes 3 on average, as a walk does, but is worth more, since a discount is convex."""
    if state == "there":
        return [(1.0, None, 16, True)] if action == "rest" else []
    ways = {"walk": [(1.0, "there", -1, False, 3)], "bus": [(0.5, "there", -1, False, 0), (0.5, "there", -1, False, 6)]}
    return ways.get(action, [])


JOURNEY = hq.Domain(["home"], ["walk", "bus", "rest"], journeys, gamma=0.5)
GO = hq.Task("root", [hq.Task("go", ["walk", "bus"], until=lambda state: state == "there"), "rest"])


def test_the_reward_comes_first():
    assert hq.solve(JOURNEY).optimal.q("home") == {"walk": -1 + 2, "bus": -1 + 8 + 0.125}
    episode = hq.watch(JOURNEY, hq.solve(JOURNEY).optimal, seed=3)
    assert episode.total == -1 + 16 * 0.5 ** episode.steps[0].duration


@pytest.mark.parametrize("learner", ["q", "rmax", "hamq", "ehq", "scout"])
def test_learners_discount_by_time(learner):
    agent = hq.train(JOURNEY, GO, learner, steps=100_000, seeds=1).agent(0)
    assert agent.action_of("home") == "bus" and agent.value_of("home") == pytest.approx(7.125, rel=0.03)


def test_ehq_pays_interest_by_time():
    """The child's own rewards are the same either way. It is paid sooner by bus, and `maxq` cannot see that."""
    assert hq.solve(JOURNEY, GO).values == {"optimal": 7.125, "hierarchical": 7.125, "recursive": 1}
    q = hq.train(JOURNEY, GO, "ehq", steps=100_000, seeds=1).agent(0).q("home", stack=["root", "go"])
    assert q["bus"] - q["walk"] == pytest.approx(6.125, rel=0.05)


def test_live_durations_come_in_info():
    result = hq.train(hq.to_gymnasium(JOURNEY), None, "q", gamma=0.5, steps=20_000, seeds=1)
    assert result.values[0] == pytest.approx(7.125, abs=4 * result.standard_errors[0])


def test_a_saved_run_knows_its_durations(tmp_path):
    result = hq.train(JOURNEY, GO, steps=2000, seeds=1, out=tmp_path)
    assert hq.load(tmp_path, JOURNEY, GO).agent(0).q("home") == result.agent(0).q("home")
    with pytest.raises(hq.SavedRunError, match="the durations changed"):
        hq.load(
            tmp_path,
            hq.Domain(["home"], JOURNEY.actions, lambda *pair: [(*each[:4], 2) for each in journeys(*pair)], 0.5),
            GO,
        )


@pytest.mark.parametrize("objective", [{"gamma": 0.9}, {}, {"objective": "average"}])
def test_a_loop_that_takes_no_time_is_refused(objective):
    def step(state, action):
        return [(1.0, 1 + state % 2, -1, False, 0)] if action == "swap" else [(1.0, state, 0, False)]

    with pytest.raises(hq.ProblemError, match="loop through [12], by the action 'swap', takes no time"):
        hq.solve(hq.Domain([0], ["wait", "swap"], step, **objective))


def test_a_loop_that_chance_breaks_is_not():
    domain = hq.Domain([0], ["try"], lambda *_: [(0.5, 0, 1, False, 0), (0.5, 0, 1, False, 1)], gamma=0.5)
    assert hq.solve(domain).optimal.value == pytest.approx(4)


def test_very_short_steps_keep_their_digits():
    domain = hq.Domain([0], ["go"], lambda *_: [(1.0, 0, 1e-18, False, 1e-18)], gamma=0.9)
    assert hq.solve(domain).optimal.value == pytest.approx(-1 / math.log(0.9))


@pytest.mark.parametrize("duration", [-1, float("nan"), float("inf"), "2", True, {}])
def test_a_bad_duration_is_named(duration):
    with pytest.raises(hq.ProblemError, match="the duration is"):
        hq.solve(hq.Domain([0], ["go"], lambda *_: [(1.0, 0, 1, True, duration)]))


def test_the_warehouse_needs_subsidies():
    domain, root = hq.problem("warehouse")
    found = hq.audit(domain, root)
    assert found.cost == 0 and found.gap > 0.2 * found.solution.optimal.value
    assert hq.train(domain, root, "ehq", seeds=2).summary()["reached"] == 2
