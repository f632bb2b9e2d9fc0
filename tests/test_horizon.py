"""A finite horizon, against the same problem with a clock added by hand."""

import tracemalloc

import gymnasium
import numpy as np
import pytest
import timed
from oracle import Stacks
from problems import random_problem

import hierarq as hq


def limited(domain, horizon):
    return hq.Domain(domain.starts, domain.actions, domain.step, domain.gamma, horizon=horizon)


def hurried():
    """Each kind of function reads the clock, and a task is shared."""
    shuffle = hq.Task("shuffle", ["a", "on"], until=lambda spot, steps_left: spot == 1 or steps_left % 4 == 0)
    drift = hq.Task("drift", ["on"], until=lambda spot: 0.5, policy=lambda: "on")
    leave = hq.Task(
        "leave",
        [shuffle, "b", "on"],
        until=lambda zone: zone > 0,
        pseudo_reward=lambda spot, steps_left: spot * steps_left,
    )
    return hq.Task("root", [leave, shuffle, drift, hq.Call("b", when=lambda steps_left: steps_left < 3)])


@pytest.mark.parametrize("seed", range(24))
def test_all_three_optima_are_those_of_the_unrolled_problem(seed):
    domain, root = random_problem(seed, gamma=[1.0, 0.9][seed % 2])
    domain = limited(timed.retimed(domain, seed, (0, 1, 2.5)) if seed % 3 == 0 else domain, 1 + seed % 11)
    by_hand = timed.unrolled(domain)
    for hierarchy in (root, hurried()):
        found, expected = hq.solve(domain, hierarchy), hq.solve(by_hand, hierarchy)
        assert found.values == pytest.approx(expected.values)
        assert hq.audit(domain, hierarchy).solution.values == pytest.approx(expected.values)
        assert hq.evaluate(limited(domain, domain.horizon), found.recursive) == pytest.approx(found.recursive.value)
        keys = [*domain.variables, "stack"]
        tables = [each.hierarchical.table().set_index(keys)["value"].to_dict() for each in (found, expected)]
        assert tables[0] == pytest.approx(tables[1])
    if seed % 3:
        assert hq.solve(domain, root).hierarchical.value == pytest.approx(Stacks(by_hand, root).start_value(root))


def savings(wealth, action):
    """It can grow without end."""
    return [(1.0, wealth + 1, 0.0, False)] if action == "save" else [(1.0, wealth, float(wealth), False)]


def test_only_what_the_horizon_reaches_is_listed():
    found = hq.solve(hq.Domain([0], ["save", "spend"], savings, horizon=10))
    best = found.optimal
    assert (found.states, best.value, best.q(0)) == (10, 25, {"save": 25, "spend": 20})
    assert best.q(5, steps_left=2) == {"save": 6, "spend": 10}
    assert best.value_of(9) == 90 and best.value_of(10) == 100  # which lead beyond the states that were listed
    assert best.value_of(3, steps_left=0) == 0


def test_a_policy_counts_its_own_steps():
    domain = hq.Domain([0], ["save", "spend"], savings, horizon=4)
    for policy in (hq.solve(domain).optimal, hq.train(domain, None, "q", steps=5000, seeds=1).agent(0)):
        assert [step.action for step in hq.watch(domain, policy).steps] == ["save", "save", "spend", "spend"]
        with pytest.raises(hq.ProblemError, match="call reset"):
            policy.act(2)
        assert hq.evaluate(domain, policy) == policy.value_of(0) == 4
    assert hq.evaluate(domain, lambda wealth: "spend" if wealth else "save") == 3
    assert hq.evaluate(domain, lambda wealth, steps_left: "save" if steps_left > 2 else "spend") == 4


def test_memory_does_not_grow_with_a_copy_for_each_step():
    draw = np.random.default_rng(0)
    transitions, rewards = draw.dirichlet(np.ones(100), (3, 100)), draw.random((100, 3))
    domain, values = hq.from_arrays(transitions, rewards, 0.99, horizon=2000), np.zeros(100)
    hq.solve(domain)
    tracemalloc.start()
    best, (_, peak) = hq.solve(domain).optimal, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    for _ in range(2000):
        values = (rewards.T + 0.99 * transitions @ values).max(axis=0)
    assert [best.value_of(state) for state in range(100)] == pytest.approx(values)
    assert peak < 10e6  # the copies would take 700 MB


@pytest.mark.parametrize("learner", ["q", "maxq", "ehq", "scout"])
def test_learners_reach_their_optimum_and_are_saved(learner, tmp_path):
    domain = limited(random_problem(1, stochastic=False)[0], 7)
    root = random_problem(1, stochastic=False)[1]
    result = hq.train(domain, root, learner, seeds=3, out=tmp_path)
    assert result.summary()["reached_own"] == 3
    assert hq.evaluate(domain, hq.load(tmp_path, domain, root).agent(0)) == pytest.approx(result.values[0])
    with pytest.raises(hq.SavedRunError, match="the horizon changed"):
        hq.load(tmp_path, limited(domain, 8), root)


def test_an_environments_own_limit():
    table = hq.from_gymnasium(gymnasium.make("FrozenLake-v1", map_name="8x8"), horizon="env")
    assert table.horizon == 100 and hq.solve(table).optimal.value == pytest.approx(0.641, abs=5e-4)
    with pytest.raises(hq.ProblemError, match="has none"):
        hq.problem("hofuel", horizon="env")


def test_a_live_environment_with_a_horizon():
    env = gymnasium.make("CliffWalking-v1")
    agent = hq.train(hq.Live(env, horizon=3), None, "q", steps=2000, seeds=1).agent(0)
    assert agent.table()["steps_left"].max() == 3 and agent.act(env.reset()[0]) != 1  # which is the cliff
    assert hq.evaluate(hq.from_gymnasium(env, horizon=3), agent) == -3


def test_errors_name_the_cause():
    domain = hq.Domain([0], ["save", "spend"], savings, horizon=4)
    with pytest.raises(hq.ProblemError, match="nothing to call in 2 with steps_left=2"):
        hq.solve(domain, hq.Task("root", [hq.Call("save", when=lambda steps_left: steps_left > 2)]))
    with pytest.raises(hq.ProblemError, match="Only a problem with a horizon"):
        hq.solve(hq.problem("hofuel")[0], hq.Task("root", [hq.Call("north", when=lambda steps_left: True)]))
    with pytest.raises(hq.LimitError, match="`solve` has no such limit"):
        hq.train(hq.Domain([0], ["save", "spend"], savings, max_states=500, horizon=100))
    with pytest.raises(hq.SettingError, match="horizon must be a whole number"):
        limited(domain, 0)
