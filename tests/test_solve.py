import dataclasses

import numpy as np
import oracle
import pytest
from problems import At, random_problem, table_domain, tiny_domain

import hierarq as hq

EXACT = {
    "hofuel": (3, 3, -50),
    "taxi": (89.875, 89.875, 89.875),
    "taxi-fuel": (88.1875, 85.25, 85.25),
    "bloch-informed-infinite": (8.555, 8.555, 8.555),
    "bloch-informed-finite": (6.8021875, 6.8021875, 6.8021875),
    "bloch-uninformed-infinite": (2.995,),
    "bloch-uninformed-finite": (-1.6315625,),
}


@pytest.mark.parametrize("name", EXACT)
def test_built_in_problems_have_their_known_optima(name):
    domain, root = hq.problem(name)
    best = hq.solve(domain, root)
    for optimum, expected in zip((best.optimal, best.hierarchical, best.recursive), EXACT[name], strict=False):
        assert optimum.value == pytest.approx(expected, abs=1e-9)
        assert hq.evaluate(domain, optimum) == pytest.approx(expected, abs=1e-9)


def test_hofuel_has_110_states():
    assert hq.solve(hq.problem("hofuel")[0]).states == 110


@pytest.mark.parametrize("gamma", [1.0, 0.9, 0.0])
def test_the_optimum_is_the_best_of_all_policies_and_is_earned(gamma):
    for seed in range(150):
        domain = tiny_domain(seed, gamma)
        best = hq.solve(domain).optimal
        assert best.value == pytest.approx(oracle.best_of_all_policies(domain), abs=1e-8), seed
        policy = {state: best.act(state) for state in oracle.reachable(domain)}
        assert oracle.policy_value(domain, policy) == pytest.approx(best.value, abs=1e-8), seed


@pytest.mark.parametrize(("gamma", "ending"), [(1.0, True), (0.9, True), (0.8, False)])
def test_hierarchical_and_recursive_optima_match_value_iteration_on_explicit_stacks(gamma, ending):
    gaps = 0
    for seed in range(12):
        domain, root = random_problem(seed, gamma, ending=ending)
        best = hq.solve(domain, root)
        assert best.hierarchical.value == pytest.approx(oracle.Stacks(domain, root).start_value(root))
        pinned = oracle.Stacks(domain, root, fixed=oracle.recursive_choices(domain, root))
        assert best.recursive.value == pytest.approx(pinned.start_value(root))
        assert hq.evaluate(domain, best.recursive) == pytest.approx(best.recursive.value)
        gaps += best.recursive.value < best.hierarchical.value - 1e-6
    assert gaps


def test_a_pseudo_reward_steers_the_recursive_optimum_alone():
    domain, root = hq.problem("hofuel")
    leave, finish = root.children
    steered = dataclasses.replace(leave, pseudo_reward=lambda y, fuel: 100 * (y == 5 and fuel > 0))
    assert hq.solve(domain, hq.Task("root", [steered, finish])).values == {
        "optimal": 3,
        "hierarchical": 3,
        "recursive": 3,
    }


def test_a_task_with_starts_takes_a_step_even_where_it_would_end():
    domain = table_domain({0: {"go": (1, -1)}, 1: {"go": (2, -1)}, 2: {"go": (None, 5)}})
    hop = hq.Task("hop", ["go"], until=lambda: True, starts=lambda at: at < 3)
    assert hq.solve(domain, hq.Task("root", [hop])).hierarchical.value == 3


@pytest.mark.parametrize("gamma", [1.0, 0.7])
def test_wrapping_a_task_changes_no_value(gamma):
    domain, root = random_problem(3, gamma)
    wrapped = hq.Task("outer", [hq.Task("inner", [root])])
    assert hq.solve(domain, wrapped).values == pytest.approx(hq.solve(domain, root).values)


def test_waiting_for_nothing_beats_a_gain_followed_by_a_larger_loss():
    domain = table_domain({0: {"take": (1, 1), "wait": (0, 0)}, 1: {"take": (None, -5)}})
    assert hq.solve(domain).optimal.value == 0


def test_a_tie_never_goes_to_a_choice_that_does_not_end():
    domain = table_domain({0: {"wall": (0, 0), "go": (1, 0)}, 1: {"wall": (1, 0), "go": (None, 1)}})
    assert hq.evaluate(domain, hq.solve(domain).optimal) == 1


def test_no_rewards_are_worth_nothing():
    assert hq.solve(table_domain({0: {"a": (1, 0)}, 1: {"a": (0, 0), "b": (1, 0)}})).optimal.value == 0


def test_a_loop_that_pays_is_refused_by_name():
    domain = table_domain({"in": {"a": ("mill", 0)}, "mill": {"a": ("mill", 1), "b": (None, 0)}})
    for attempt in (hq.solve, hq.train):
        with pytest.raises(hq.ProblemError, match="loop through At.at='mill'"):
            attempt(domain)


def test_a_long_chain():
    size = 200_000

    def step(state, action):
        return [(0.5, At(state.at + 1), -1, state.at + 1 == size), (0.5, state, -1, False)]

    assert hq.solve(hq.Domain({At(0): 1}, ["go"], step)).optimal.value == pytest.approx(-2 * size)


def test_a_fair_random_walk_takes_the_square_of_its_width():
    def step(state, action):
        return [(0.5, At(state.at + way), -1, abs(state.at + way) == 1000) for way in (-1, 1)]

    assert hq.solve(hq.Domain({At(0): 1}, ["go"], step)).optimal.value == pytest.approx(-1e6, rel=1e-10)


def test_evaluate_takes_names_and_probabilities():
    domain = table_domain({0: {"stay": (0, -1), "leave": (None, 10)}})
    assert hq.evaluate(domain, lambda state: "leave") == 10
    assert hq.evaluate(domain, lambda state: "stay") == -np.inf
    assert hq.evaluate(domain, lambda state: {"stay": 0.75, "leave": 0.25}) == pytest.approx(7)


def test_an_optimum_shows_as_a_table():
    table = hq.solve(table_domain({0: {"a": (1, -1), "b": (None, 1)}, 1: {"a": (None, 5)}})).optimal.table()
    assert table[["at", "choice", "value"]].values.tolist() == [[0, "a", 4], [1, "a", 5]]
