"""With no settings: the search, free loops, time limits, the budget, and what a result says when it falls short."""

import random

import everyday
import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces, wrappers
from problems import random_problem, table_domain

import hierarq as hq
from hierarq.learners.catalogue import LEARNERS
from hierarq.run import plan

SEARCHERS = [name for name in LEARNERS if name != "scout"]
GUARANTEED = [name for name in SEARCHERS if name != "layered-sarsa"]


@pytest.mark.parametrize("kind", everyday.KINDS, ids=lambda kind: kind.__name__)
def test_each_learner_reaches_its_optimum(kind):
    domain, root = kind(random.Random(7))
    optima = hq.solve(domain, root).values
    # With no hierarchy, the others come down to one of these.
    for learner in GUARANTEED if root else ["q", "sarsa", "rmax", "mbie", "maxq"]:
        result = hq.train(domain, root, learner, seeds=3, checkpoints=1)
        optimum = optima[result.summary()["aim"] if root else "optimal"]
        assert (result.values >= optimum - 0.01 * abs(optimum)).all(), learner
        assert result.shortfall is None


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_the_scale_of_the_rewards_changes_no_choice(learner, gamma):
    small, large = (
        hq.train(*random_problem(3, gamma, scale=scale), learner, steps=20_000, seeds=1).agent().table()
        for scale in (2.0**-60, 2.0**60)
    )
    assert small.visits.tolist() == large.visits.tolist() and small.visits.sum() > 1000
    assert (small.value * 2.0**120).tolist() == large.value.tolist()


def test_the_search_tries_every_choice_whatever_the_rewards():
    for seed in range(20):
        draw, size = random.Random(seed), 40
        rows = {at: {"on": (at + 1 if at + 1 < size else None, -draw.uniform(0, 1e6))} for at in range(size)}
        for at, row in rows.items():
            row |= {name: (draw.choice([None, *range(at + 1)]), draw.uniform(0, 9)) for name in "ab"}
        result = hq.train(table_domain(rows, gamma=0.5), None, "q", steps=50_000, seeds=1, checkpoints=1)
        assert len(table := result.agent().table()) == 3 * size and table.visits.min() > 0, seed


def test_a_learner_that_is_given_initial_values_does_not_search():
    domain = table_domain({0: {"near": (None, 1), "far": (1, -1)}, 1: {"prize": (None, 100)}})
    assert hq.train(domain, None, "q", steps=1000, seeds=20, epsilon=0).values.min() == 99
    assert hq.train(domain, None, "q", steps=1000, seeds=20, epsilon=0, initial=0).values.min() == 1


@pytest.mark.parametrize("learner", ["q", "rmax", "maxq", "ehq"])
def test_a_step_that_pays_nothing_is_discounted_only_where_it_could_go_round(learner):
    rows = {0: {"go": (1, 0)}, 1: {"go": (2, 0)}, 2: {"go": (None, 8)}}
    assert hq.train(table_domain(rows), None, learner, steps=300, seeds=1).agent().table().value[0] == 8
    rows[1] = {"wait": (1, 0), **rows[1]}
    result = hq.train(table_domain(rows), None, learner, steps=40_000, seeds=1)
    tries = 40_000 / 4
    assert 8 - result.agent().table().value[0] == pytest.approx(8 * 2 * 0.5 / tries, rel=0.3)
    assert result.values[0] == 8
    rows[2] = {"go": [(0.5, None, 8), (0.5, None, 8.001)]}
    result = hq.train(table_domain(rows), None, learner, steps=40_000, seeds=1)
    assert result.agent().table().value[0] == pytest.approx(8 * (1 - 0.5 / tries**0.5) ** 2, abs=0.01)


@pytest.mark.parametrize("learner", ["q", "sarsa", "rmax"])
@pytest.mark.parametrize("is_live", [False, True])
def test_a_sure_prize_is_worth_a_long_free_walk(learner, is_live):
    rows = {at: {"on": (at + 1, 0) if at < 50 else (None, 10), "stay": (at, 0), "quit": (None, 9)} for at in range(51)}
    problem = hq.to_gymnasium(table_domain(rows), time_limit=100) if is_live else table_domain(rows)
    assert hq.train(problem, None, learner, seeds=1).values[0] == 10


class Room(gymnasium.Env):
    """Turn or step. Only the far corner pays, and less the later it is reached, which the observation does not show."""

    observation_space, action_space = spaces.MultiDiscrete([3, 3, 4]), spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        self.at, self.time = (0, 0, 0), 0
        return np.array(self.at), {}

    def step(self, action):
        (x, y, way), self.time = self.at, self.time + 1
        dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][way] if action == 4 else (0, 0)
        self.at = min(max(x + dx, 0), 2), min(max(y + dy, 0), 2), (way + {2: 1, 3: -1}.get(action, 0)) % 4
        is_there = self.at[:2] == (2, 2)
        return np.array(self.at), is_there * (1 - self.time / 100), is_there, False, {}


def test_a_reward_that_falls_with_time_is_collected_soon():
    result = hq.train(wrappers.TimeLimit(Room(), 80), learner="q", seeds=5)
    assert result.values.min() >= 0.93 and np.median(result.values) == pytest.approx(0.95)


class Shift(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, prize):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.prize if action else 1.0, bool(action), False, {}


@pytest.mark.parametrize(("prize", "best"), [(50.0, 50), (5.0, 20)])
def test_a_wage_counts_only_up_to_the_time_limit(prize, best):
    result = hq.train(wrappers.TimeLimit(Shift(prize), 20), learner="q", steps=20_000, seeds=2)
    assert result.values.tolist() == [best, best] and result.shortfall is None


def test_a_harder_problem_gets_more_steps():
    def steps(length):
        rows = {
            at: {"back": (max(at - 1, 0), -1), "on": (at + 1 if at < length else None, -1)} for at in range(length + 1)
        }
        result = hq.train(table_domain(rows), None, "q", seeds=2)
        assert result.values.tolist() == [-length - 1] * 2
        return result.curves.groupby("seed").step.max()

    assert steps(10).max() == 100_000 and 1_000_000 < steps(1000).min() < plan.MOST_STEPS


def test_where_a_seed_stops_does_not_depend_on_checkpoints_or_other_seeds(tmp_path):
    problem = everyday.gambler(random.Random(0))
    many = hq.train(*problem, "q", seeds=4, out=tmp_path)
    ends = many.curves.groupby("seed").step.max()
    assert ends.nunique() > 1 and not many.curves.duplicated(["seed", "step"]).any() and many.steps == ends.sum()
    alone = hq.train(*problem, "q", seeds=[int(ends.idxmin())], checkpoints=3)
    assert alone.curves.step.tolist()[2:] == [ends.min()]
    pd.testing.assert_frame_equal(alone.agent().table(), many.agent(ends.idxmin()).table(), check_exact=True)
    pd.testing.assert_frame_equal(hq.load(tmp_path, *problem).curves, many.curves)
    assert hq.plot(many).axes[0].lines[0].get_xdata()[-1] == ends.max()


def test_a_seed_that_never_settles_stops_at_the_cap(monkeypatch):
    monkeypatch.setattr(plan, "MOST_STEPS", 400_000)
    domain = table_domain({0: {"stay": (0, -1), "pay": (None, -1e9)}})
    result = hq.train(domain, None, "q", seeds=2)
    assert result.steps == 800_000 and result.values.tolist() == [-np.inf] * 2
    assert repr(result).startswith("2 of 2 seeds ended short of the optimum, -1e+09; the policy of 2 can fail to end")
    assert "steps=1_600_000" in result.shortfall


def test_a_shortfall_comes_first_and_names_what_to_try(run):
    domain, root = hq.problem("hofuel")
    blind = hq.Task("root", domain.actions, sees=["x"])
    result = hq.train(domain, blind, "q", steps=5000, seeds=3, alpha=0.5)
    assert "`audit`" in result.shortfall and "the default alpha" in result.shortfall
    assert result._repr_html_().index("ended short") < result._repr_html_().index("Result(")
    assert hq.train(domain, root, "maxq", seeds=3).shortfall is None  # -50 is its own optimum
    short = ["taxi", "-l", "q", "--steps", "100", "--seeds", "2"]
    assert run("train", *short).out.startswith("2 of 2 seeds ended short of the optimum, 89.875")
    assert run("compare", *short).out.startswith("q: 2 of 2 seeds ended short")
    assert next(iter(run("train", *short, "--json"))) == "shortfall"


def test_a_live_policy_that_never_ends_is_reported():
    result = hq.train(wrappers.TimeLimit(Room(), 80), learner="q", steps=3000, seeds=2, alpha=0)
    assert result.values.tolist() == [0, 0] and result.shortfall.startswith("The policy of 2 of 2 seeds never ended")
