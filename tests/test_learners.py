"""Learned values against exact ones."""

import dataclasses

import numpy as np
import oracle
import pytest
from problems import At, Spot, greedy, random_problem, table_domain

import hierarq as hq
from hierarq.domains.taxi import Taxi
from hierarq.domains.taxi_tasks import EHQ_RULES, hierarchy
from hierarq.learners.catalogue import LEARNERS

THOROUGH = {"steps": 1_000_000, "seeds": 1, "epsilon": 0.3}


def root_rows(agent, exact):
    """The root's well-visited choices: (state, child's name, value)."""
    table = agent.table().query("visits > 2000")
    rows = [(Spot(row.zone, row.spot), row.choice, row.value) for row in table.itertuples()]
    rows = [row for row in rows if row[0] in {state for stack, state in exact.links if len(stack) == 1}]
    assert len(rows) >= 2
    return rows


def child_named(task, name):
    return next(call.child for call in task.calls if call.name == name)


@pytest.mark.parametrize("gamma", [1.0, 0.9])
@pytest.mark.parametrize("learner", ["q", "maxq", "ehq", "hamq", "hocq"])
def test_root_values_match_the_exact_ones(learner, gamma):
    for seed in range(4):
        domain, root = random_problem(seed, gamma)
        if learner == "q":
            root = hq.Task("root", domain.actions)
        exact = oracle.Stacks(domain, root, oracle.reachable(domain))
        if learner == "maxq":
            below = {
                key: choice for key, choice in oracle.recursive_choices(domain, root).items() if key[0] is not root
            }
            called = [state for stack, state in oracle.Stacks(domain, root).links if stack == (root,)]
            exact = oracle.Stacks(domain, root, called, below)
        for state, choice, value in root_rows(hq.train(domain, root, learner, **THOROUGH).agent(), exact):
            assert value == pytest.approx(exact.q(((root,), state), child_named(root, choice)), abs=0.25), seed


def test_hocq_values_an_exit_by_all_that_a_fixed_parent_may_do_there():
    rows = {0: {"x": ("X", -1), "y": ("Y", -1)}, "X": {"a": (None, 0), "b": (None, 10)}, "Y": {"a": (None, 4)}}
    policies = {0: "pick", "X": {"a": 0.5, "b": 0.5}, "Y": "a"}
    pick = hq.Task("pick", ["x", "y"], until=lambda at: at != 0)
    root = hq.Task("root", [pick, "a", "b"], policy=lambda at: policies[at])
    agent = hq.train(table_domain(rows), root, "hocq", steps=5000, seeds=1).agent()
    assert agent.table("pick").qe.tolist() == [5, 4]


def test_ehq_is_not_steered_by_a_pseudo_reward_of_the_root():
    domain = table_domain({0: {"on": (1, -1), "stop": (None, 0)}, 1: {"on": (None, -1)}}, gamma=0.9)
    root = hq.Task("root", ["on", "stop"], pseudo_reward=-100)
    assert hq.train(domain, root, "ehq", steps=1000, seeds=1).values[0] == 0


def test_a_childs_exploring_does_not_bias_its_parent_towards_short_calls():
    rows = {"fork": {"go": [(0.5, "near", -1), (0.5, 0, -1)]}, "near": {"end": (None, 10)}, 9: {"end": (None, -10)}}
    rows |= {at: {"go": (at + 1, -1), "dawdle": (at, -1)} for at in range(9)}
    root = hq.Task("root", [hq.Task("travel", ["go", "dawdle"], until=lambda at: at in ("near", 9)), "end"])
    for settings in ({"learner": "maxq"}, {"learner": "ehq", "reference": "none"}):
        agent = hq.train(table_domain(rows), root, **THOROUGH, **settings).agent()
        assert agent.table().value[0] == pytest.approx((9 - 20) / 2, abs=0.7)


def test_sarsa_learns_the_value_of_its_own_exploring():
    domain = table_domain({0: {"go": (1, 0)}, 1: {"go": (None, 10), "slip": (None, -10)}})
    values = {name: hq.train(domain, None, name, **THOROUGH).agent().table().value[0] for name in ("q", "sarsa")}
    assert values == pytest.approx({"q": 10, "sarsa": 10 - 20 * 0.3 / 2}, abs=0.1)


def test_one_q_update_by_hand():
    domain = table_domain({0: {"go": (1, 2)}, 1: {"go": (None, 0)}}, gamma=0.5)
    table = hq.train(domain, None, "q", steps=1, seeds=1, alpha=0.25, initial=8).agent().table()
    assert table.value.tolist() == [8 + 0.25 * (2 + 0.5 * 8 - 8), 8]


@pytest.mark.parametrize(
    ("alpha", "rates"),
    [
        (0.5, [0.5, 0.5]),
        (hq.Harmonic(1), [1 / 2, 1 / 3]),
        (hq.Harmonic(1, start=0.5, per="visit"), [1 / 2, 1 / 4]),
        (hq.Exponential(0.5, floor=0.3), [0.5, 0.3]),
        (hq.Exponential(0.5, start=0.5, per="episode"), [0.5, 0.25]),
    ],
)
def test_schedules_by_hand(alpha, rates):
    result = hq.train(table_domain({0: {"go": (None, 1)}}), None, "q", steps=2, seeds=1, alpha=alpha, initial=0)
    assert result.agent().table().value[0] == pytest.approx(1 - (1 - rates[0]) * (1 - rates[1]))


@pytest.mark.parametrize(
    ("exploration", "share"),
    [
        ({"epsilon": 0.4}, 0.2),
        ({"temperature": 2.0}, 1 / (1 + np.exp(0.5))),
        ({"temperature": 1e-300}, 0),
        ({"temperature": 0}, 0),
        ({"temperature": 1e300}, 0.5),
    ],
)
def test_exploration_takes_the_worse_choice_as_often_as_it_should(exploration, share):
    domain = table_domain({0: {"worse": (None, 1000), "better": (None, 1001), "closed": []}})
    table = hq.train(domain, None, "q", steps=100_000, seeds=1, initial=2000, **exploration).agent().table()
    assert table.visits[0] / 100_000 == pytest.approx(share, abs=0.005)


def test_all_states_updating_discounts_the_newest_least():
    domain = table_domain({at: {"go": (at + 1 if at < 3 else None, 0)} for at in range(4)}, gamma=0.5)
    walk = hq.Task("walk", ["go"], until=lambda at: at == 3)
    middle = hq.Task(
        "middle", [walk, hq.Call("go", when=lambda at: at < 3)], lambda at: at == 3, pseudo_reward=lambda: 8
    )
    settings = {"steps": 3, "seeds": 20, "alpha": 1, "epsilon": 0, "initial": 0}
    result = hq.train(domain, hq.Task("root", [middle, hq.Call("go", lambda at: at == 3)]), "maxq", **settings)
    tables = [result.agent(seed).table("middle").query("choice == 'walk'") for seed in range(20)]
    assert [1, 2, 4] in [table.pseudo.tolist() for table in tables]


def test_pseudo_rewards_steer_maxq_and_stay_out_of_the_parents_values():
    domain, root = hq.problem("hofuel")
    leave = dataclasses.replace(root.children[0], pseudo_reward=lambda y, fuel: 100 * (y == 5 and fuel > 0))
    result = hq.train(domain, hq.Task("root", [leave, root.children[1]]), "maxq", seeds=3)
    assert result.values.tolist() == [3, 3, 3]
    assert result.agent().table().value[0] == pytest.approx(3)


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_episode_cut_short_has_not_ended(learner):
    domain = table_domain({0: {"stay": (0, 1)}}, gamma=0.9)
    root = hq.Task("root", [hq.Task("forever", ["stay"])])
    agent = hq.train(domain, root, learner, steps=20_000, seeds=1, time_limit=5).agent()
    assert agent.table().value[0] == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_guarded_choice_stays_out_of_the_backup(learner):
    domain = table_domain({0: {"a": (1, 0)}, 1: {"a": (None, 100), "b": (None, -1), "c": (None, -2)}})
    root = hq.Task("root", [hq.Call("a", when=lambda at: at == 0), "b", "c"])
    agent = hq.train(domain, root, learner, steps=1000, seeds=1, **greedy(learner)).agent()
    assert agent.table().value[0] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("name", "steps", "least"), [("hofuel", 100_000, 99), ("taxi", 200_000, 95), ("taxi-fuel", 10**6, 95)]
)
def test_ehq_reaches_the_hierarchical_optimum_by_default(name, steps, least):
    assert hq.train(*hq.problem(name), "ehq", steps=steps, seeds=100).summary()["reached"] >= least


@pytest.mark.parametrize("learner", [{"learner": "maxq"}, {"learner": "ehq", "reference": "none"}])
def test_without_subsidies_hofuel_ends_at_the_recursive_optimum(learner):
    assert hq.train(*hq.problem("hofuel"), **learner).values.tolist() == [-50] * 10


@pytest.mark.parametrize("reference", ["best", "worst", "mean", "typical"])
@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_subsidies_are_the_parents_values_less_the_reference_point(reference, gamma):
    rows = {0: {name: (name, -cost) for name, cost in {"a": 1, "b": 2, "c": 30}.items()}}
    rows |= {name: {"end": (None, prize)} for name, prize in {"a": 2, "b": 11, "c": 20}.items()}
    root = hq.Task("root", [hq.Task("pick", ["a", "b", "c"], until=lambda at: at != 0), "end"])
    result = hq.train(table_domain(rows, gamma), root, "ehq", reference=reference, seeds=1)
    point = {"best": 20, "worst": 2, "mean": 11, "typical": 11}[reference]
    final = result.subsidies.query("step == step.max()")
    assert dict(zip(final["at"], final.subsidy, strict=True)) == pytest.approx(
        {"a": 2 - point, "b": 11 - point, "c": 20 - point}, abs=1e-3
    )
    assert result.agent().table().value[0] == pytest.approx(-2 + gamma * 11, abs=1e-3)


def test_a_child_that_cannot_see_its_price_leaves_ehq_no_worse_than_maxq():
    rules = dataclasses.replace(EHQ_RULES, tank=10)
    problem = Taxi(rules).domain(), hierarchy(rules, navigate_sees=["x", "y", "fuel"])
    assert hq.train(*problem, "ehq", steps=500_000).values.min() >= hq.train(*problem, "maxq").values.max() == 85.25


@pytest.mark.parametrize("scale", [0.001, 1000])
@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_ehq_needs_no_tuning_on_other_problems_and_scales(scale, gamma):
    for seed in range(8):
        result = hq.train(*random_problem(seed, gamma, stochastic=False, scale=scale, zones=5), "ehq", seeds=3)
        assert result.summary()["reached"] == 3, seed


@pytest.mark.parametrize("learner", ["q", "maxq", "ehq"])
def test_a_far_reward_is_found_although_giving_up_is_free(learner):
    rows = {at: {"wait": (at, 0), "quit": (None, 0), "go": (at + 1, 0) if at < 30 else (None, 1)} for at in range(31)}
    assert hq.train(table_domain(rows), None, learner, steps=400_000).values.tolist() == [1] * 10


def test_states_that_a_task_cannot_tell_apart_share_values():
    domain = table_domain({0: {"go": (1, 2)}, 1: {"go": (2, 4)}, 2: {"go": (None, 9)}}, gamma=0)

    def is_last(at):
        return at == 2

    root = hq.Task("root", ["go"], sees=[is_last])
    agent = hq.train(domain, root, "q", steps=3000, seeds=1, alpha=hq.Harmonic(1, per="visit")).agent()
    assert agent.table()[["is_last", "value"]].values.tolist() == [[False, pytest.approx(3, abs=0.01)], [True, 9]]
    assert agent.act(At(1)) == "go"


def test_tasks_that_see_alike_do_not_mix_their_rewards():
    rows = {(0, 0): {"go": ((1, 0), 3)}, (1, 0): {"go": (None, 7)}}

    def stage(at):
        return at[0]

    def place(at):
        return at[1]

    first = hq.Task("first", ["go"], lambda at: stage(at) == 1, sees=[place])
    root = hq.Task("root", [first, hq.Call(hq.Task("second", ["go"], sees=[place]), lambda at: stage(at) == 1)])
    for learner in ("maxq", "alispq", "hocq"):
        agent = hq.train(table_domain(rows), root, learner, steps=200, seeds=1).agent()
        assert agent.table().value.tolist() == [10, 7]


def test_one_ehq_update_by_hand():
    domain = table_domain({0: {"go": (1, -2)}, 1: {"end": (None, 12)}}, gamma=0.5)
    root = hq.Task("root", [hq.Task("approach", ["go"], until=lambda at: at == 1), "end"])
    agent = hq.train(domain, root, "ehq", episodes=5, seeds=1, alpha=1, initial=0).agent()
    subsidy = 0.5 * 12 - 12  # γ V − b
    bid = -2 + subsidy
    assert agent.table("approach")[["qv", "qc"]].values.tolist() == [[bid, 0]]
    assert agent.table()[["qv", "qc"]].values.tolist() == [[bid - subsidy, 0.5 * 12], [12, 0]]
