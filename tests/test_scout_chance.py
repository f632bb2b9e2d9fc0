"""How the default learner explores under chance, and how it estimates chances."""

import math
import random

import gymnasium
import numpy as np
import pytest
from problems import table_domain

import hierarq as hq
from hierarq.learners.scout import imagination
from hierarq.learners.scout.grouping import _log_label, _log_size
from hierarq.learners.scout.learner import Scout
from hierarq.learners.scout.shrinkage import shrink_chances
from hierarq.learners.scout.trees import LABEL


def long_river():
    """Upstream mostly fails, and only the source pays well."""
    rows = {at: {"down": (max(at - 1, 0), 0.01 * (at == 0))} for at in range(35)}
    for at, row in rows.items():
        row["up"] = [(0.3, min(at + 1, 34), at == 34), (0.65, at, 0), (0.05, max(at - 1, 0), 0)]
    return table_domain(rows, 0.995)


def far_coin():
    """All is certain but one toss, at the end of a costly road."""
    rows = {at: {"home": (None, 5 * (at == 0)), "on": (at + 1, -1)} for at in range(25)}
    return table_domain(rows | {25: {"toss": [(0.3, None, 200), (0.7, None, 0)]}})


def risky_stages():
    """Any failure is the end, so the last stage is reached once in 250 attempts."""
    rows = {at: {"sell": (None, 1), "risk": [(0.25, at + 1, -1), (0.75, None, -1)]} for at in range(4)}
    return table_domain(rows | {4: {"sell": (None, 1), "risk": [(0.25, None, 9000), (0.75, None, 0)]}})


def slow_stages():
    """The best episodes take 600 steps, three times the default limit for so few states."""
    rows = {}
    for at in range(12):
        chances = {"ab"[at % 2]: 0.02, "ba"[at % 2]: 0.008}
        rows[at] = {
            name: [(p, at + 1 if at < 11 else None, -1), (1 - p, at, -1)] for name, p in sorted(chances.items())
        }
    return table_domain(rows)


@pytest.mark.parametrize("kind", [long_river, far_coin, risky_stages, slow_stages], ids=lambda kind: kind.__name__)
def test_it_returns_to_what_is_far_away_and_failed_at_first(kind):
    assert hq.train(kind(), seeds=4, checkpoints=1).summary()["reached"] == 4


def test_every_pair_has_its_quota_however_costly_the_way_to_it():
    for seed in range(4):
        draw, length = random.Random(seed), 8 + 2 * seed
        rows = {at: {"stop": (None, draw.random())} for at in range(length + 1)}
        for at in range(length):
            rows[at]["on"] = [(0.7, at + 1, -draw.uniform(1, 9)), (0.3, draw.randint(max(at - 1, 0), at), -1)]
        visits = hq.train(table_domain(rows), steps=300_000, seeds=1, checkpoints=1).agent().table().visits
        assert len(visits) == 2 * length + 1 and visits.min() > 0.75 * visits.mean() ** (2 / 3), seed


def test_it_settles_although_ever_rarer_states_keep_coming():
    def rows_of(time, height):
        onward = [(0.5, (time + 1, height + rise) if time < 24 else None, 1) for rise in (0, 1)]
        return {"stop": (None, 0), "hold": onward}

    rows = {(time, height): rows_of(time, height) for time in range(25) for height in range(time + 1)}
    result = hq.train(table_domain(rows), seeds=1, checkpoints=1)
    assert result.summary()["reached"] == 1 and result.steps <= 3_200_000


class Road(gymnasium.Env):
    """Take 10 at once, or 13 at the end. Each step on gets a cell farther with this chance."""

    observation_space, action_space = gymnasium.spaces.Discrete(31), gymnasium.spaces.Discrete(2)

    def __init__(self, chance):
        self.chance = chance

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return 0, {}

    def step(self, action):
        if action == 0:
            return self.at, 10.0 * (self.at == 0), True, False, {}
        self.at += int(self.np_random.random() < self.chance)
        return self.at, 13.0 * (self.at == 30), self.at == 30, False, {}


@pytest.mark.parametrize(("chance", "best"), [(1.0, 13), (0.3, 10)])
def test_under_a_live_time_limit_it_takes_a_long_way_only_if_that_fits(chance, best):
    def road():
        return gymnasium.wrappers.TimeLimit(Road(chance), 100)

    assert hq.train(road, steps=30_000, seeds=2, checkpoints=1).values.tolist() == [best] * 2


def test_it_does_not_plan_again_for_each_episode_that_measures_it(monkeypatch):
    plans, imagine = [], Scout.imagine
    monkeypatch.setattr(Scout, "imagine", lambda scout: plans.append(1) or imagine(scout))
    hq.train(lambda: Road(0.9), steps=500, seeds=1, checkpoints=1, evaluation_episodes=1000)
    assert 0 < len(plans) < 100


def test_the_prior_on_labels_is_a_probability():
    """The 15 ways to sort four samples into labels, by the sizes of those."""
    ways = {(4,): 1, (3, 1): 4, (2, 2): 3, (2, 1, 1): 6, (1, 1, 1, 1): 1}
    for prior in (0.5, 1.0, 3.0):
        logs = {sizes: _log_size(4, len(sizes), prior) + sum(_log_label(1, n) for n in sizes) for sizes in ways}
        assert sum(ways[sizes] * math.exp(log) for sizes, log in logs.items()) == pytest.approx(1)
    assert math.exp(_log_size(10**4, 1, 1.0) + _log_label(1, 10**4)) == pytest.approx(0.5, abs=1e-3)


def shrunk(chances, samples):
    labels = np.zeros(2 * len(chances), LABEL)
    labels["chance"] = np.ravel([chances, 1 - chances], order="F")
    labels["samples"], labels["leaf"] = np.repeat(samples, 2), np.arange(len(labels)) // 2
    shrink_chances(labels)
    assert labels["chance"][::2] + labels["chance"][1::2] == pytest.approx(1)
    return labels["chance"][::2]


@pytest.mark.parametrize(("truth", "most"), [(np.tile([0.2, 0.5], 200), 0.3), (np.linspace(0.1, 0.9, 400), 1.15)])
def test_shrinkage_helps_where_chances_recur_and_does_little_harm_where_none_does(truth, most):
    seen = np.random.default_rng(0).binomial(100, truth) / 100
    estimates = shrunk(seen, np.full(400, 100))
    assert np.mean((estimates - truth) ** 2) < most * np.mean((seen - truth) ** 2)
    assert (np.diff(estimates[np.argsort(seen)]) > -1e-12).all()


def test_shrinkage_leaves_a_well_known_chance_alone():
    estimates = shrunk(np.array([0.512, *[0.5] * 1000]), np.array([10**6, *[10] * 1000]))
    assert estimates[0] == pytest.approx(0.512, abs=2e-4)


def test_chances_that_differ_too_little_to_split_still_count(monkeypatch):
    chances = np.random.default_rng(0).uniform(0.42, 0.58, 100)
    rows = {at: {"on": [(p, at + 1 if at < 99 else None, -1), (1 - p, at, -1)]} for at, p in enumerate(chances)}

    def squared_error():
        result = hq.train(table_domain(rows), steps=30_000, seeds=4, checkpoints=1)
        values = [result.agent(seed).table().sort_values("at").value for seed in range(4)]
        return np.mean((1 / np.diff(values, append=0) - chances) ** 2)

    blended = squared_error()
    monkeypatch.setattr(imagination, "blend_with_own_counts", lambda *_: None)
    assert blended < 0.7 * squared_error()


def test_a_mask_that_is_left_to_chance_is_planned_for():
    class Ferry(gymnasium.Env):
        """Three crossings. Swimming costs 3, and waiting 0.1. The ferry costs 1, and is there half the time."""

        observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(3)

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            self.bank = 0
            return self.bank, self.info()

        def info(self):
            return {"action_mask": np.array([1, 1, self.np_random.integers(2)], np.int8)}

        def step(self, action):
            self.bank += action != 0
            return self.bank, [-0.1, -3.0, -1.0][action], self.bank == 3, False, self.info()

    result = hq.train(Ferry(), steps=3000, seeds=3, time_limit=50)
    assert result.values == pytest.approx([-3.3] * 3, abs=0.05)
