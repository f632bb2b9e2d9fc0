"""Learners written outside the package, and the core that they share with the built-in ones."""

import numpy as np
import pandas as pd
import pytest
from problems import random_problem, table_domain

import hierarq as hq
from hierarq import kit
from hierarq.learners.catalogue import LEARNERS
from hierarq.learners.core import binding


class DoubleQ(kit.TDLearner):
    flat = True

    first = kit.table()
    second = kit.table()

    def update(self, step):
        chooser, judge = (self.first, self.second) if self.random() < 0.5 else (self.second, self.first)
        chooser.learn(step, step.reward + step.discount * judge[step.next_state, chooser.argmax(step.next_state)])

    def value(self, state, edge):
        return (self.first[state, edge] + self.second[state, edge]) / 2


class Mistyped(kit.TDLearner):
    flat = True
    q: kit.Table = kit.table()

    def update(self, step):
        self.q.learn(step, step.rewards)


class NotFlat(kit.TDLearner):
    q = kit.table()

    def update(self, step):
        self.q.learn(step, self.q.max(step.next_state))


class Listing(Mistyped):
    def update(self, step):
        self.q.learn(step, max([self.q[step.next_state, edge] for edge in self.edges()]))


class Unannotated(Mistyped):
    weight = 0.5

    def update(self, step):
        self.q.learn(step, self.weight)


class Misspelt(kit.TDLearner):
    q = kit.table()

    def updates(self, step):
        pass


class Unseeded(Misspelt):
    def update(self, step):
        self.q.learn(step, np.random.random())


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(LEARNERS, "double-q", DoubleQ)


def test_double_q_learning_has_no_maximisation_bias(tmp_path):
    bets = {str(bet): [(0.5, None, -1.1), (0.5, None, 0.9)] for bet in range(10)}
    domain = table_domain({"door": {"enter": ("casino", 0), "leave": (None, 0)}, "casino": bets})
    settings = {"steps": 4000, "seeds": 20, "alpha": 0.1, "epsilon": 1, "initial": 0, "checkpoints": 1}

    def value_of_entering(result):
        return np.mean([result.agent(seed).table().value[0] for seed in range(20)])

    double = hq.train(domain, None, "double-q", **settings, out=tmp_path)
    assert value_of_entering(double) == pytest.approx(-0.1, abs=0.08)
    assert value_of_entering(hq.train(domain, None, "q", **settings)) > 0.1
    pd.testing.assert_frame_equal(hq.load(tmp_path, domain).agent().table(), double.agent().table(), check_exact=True)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Mistyped, r"test_kit.py., line \d+: there is no attribute 'rewards'. Did you mean 'reward'"),
        (NotFlat, r"test_kit.py., line \d+: .*`flat = True`"),
        (Listing, "cannot make a list"),
        (Unannotated, "cannot read 'weight'.*annotated"),
        (Misspelt, "give it a method update"),
        (Unseeded, r"could not be repeated. Use self.random\(\)"),
    ],
)
def test_a_students_mistake_is_named(kind, message, monkeypatch):
    monkeypatch.setitem(LEARNERS, "mine", kind)
    with pytest.raises(hq.SettingError, match=message):
        hq.train(*hq.problem("hofuel"), "mine")


@pytest.mark.parametrize("learner", ["q", "sarsa", "maxq", "hamq", "alispq", "ehq", "smdp-q"])
@pytest.mark.parametrize("stochastic", [False, True])
def test_remembering_greedy_choices_by_state_changes_nothing(learner, stochastic, monkeypatch):
    def tables(problem):
        result = hq.train(*problem, learner, steps=5000, seeds=1)
        slots = len(result.trials[0].learner.control.cache.slots)
        return slots, pd.concat(map(result.agent().table, result.agent().call_tree.task_names))

    for seed in range(4):
        problem = random_problem(seed, 0.9, stochastic)
        many, remembered = tables(problem)
        with monkeypatch.context() as patch:
            patch.setattr(binding, "_choices_are_local", lambda *_: False)
            one, searched = tables(problem)
        assert one == 1 < many
        pd.testing.assert_frame_equal(remembered, searched, check_exact=True)


@pytest.mark.parametrize("learner", ["maxq", "alispq", "ehq", "smdp-q"])
@pytest.mark.parametrize(("sees", "remembers"), [(["x"], True), ([lambda x: x // 2], False)])
def test_greedy_choices_are_remembered_where_a_sees_confuses_no_states(learner, sees, remembers, monkeypatch):
    def step(state, move):
        x = max(0, state[0] + move)
        return [(0.8, (x, 2 * x), -1.0, x == 6), (0.2, state, -1.0, False)]

    domain = hq.Domain([(0, 0)], [-1, 1], step, variables=["x", "twice"])
    root = hq.Task("root", [hq.Task("walk", [-1, 1], lambda x: x % 3 == 0, sees), 1], sees=sees)

    def run():
        [trial] = hq.train(domain, root, learner, steps=3000, seeds=1).trials
        return len(trial.learner.control.cache.slots) > 1, trial.learner.main.values.tolist()

    has_slots, values = run()
    monkeypatch.setattr(binding, "_choices_are_local", lambda *_: False)
    assert has_slots == remembers and run() == (False, values)
