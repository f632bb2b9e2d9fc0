"""The default learner, R-max, MBIE-EB, the automatic temperature and tuning."""

import dataclasses
import random
from typing import NamedTuple

import everyday
import gymnasium
import numpy as np
import oracle
import pandas as pd
import pytest
from problems import Spot, random_problem, table_domain

import hierarq as hq
from hierarq.domains.taxi import Taxi
from hierarq.domains.taxi_tasks import EHQ_RULES, hierarchy
from hierarq.exact.exits import exit_values


@pytest.mark.parametrize(
    ("name", "steps"), [("hofuel", 600), ("taxi", 1500), ("taxi-fuel", 5000), ("dietterich-taxi", 800)]
)
def test_it_needs_fewer_steps_than_there_are_actions_to_try(name, steps):
    assert hq.train(*hq.problem(name), steps=steps, seeds=5, checkpoints=1).summary()["reached"] == 5


@pytest.mark.parametrize("scale", [0.001, 1000])
@pytest.mark.parametrize(("gamma", "ending"), [(1.0, True), (0.9, True), (0.9, False)])
def test_it_reaches_the_hierarchical_optimum_of_random_problems(scale, gamma, ending):
    for seed in range(6):
        problem = random_problem(seed, gamma, stochastic=seed % 2, scale=scale, zones=4, ending=ending)
        assert hq.train(*problem, steps=100_000, seeds=1, checkpoints=1).summary()["reached"] == 1, seed


@pytest.mark.parametrize("learner", ["scout", "rmax", "mbie"])
def test_values_match_the_exact_ones(learner):
    for seed in range(4):
        domain, root = random_problem(seed, 0.9, stochastic=False)
        root = root if learner == "scout" else hq.Task("root", domain.actions)
        exact, children = oracle.Stacks(domain, root), {call.name: call.child for call in root.calls}
        table = hq.train(domain, root, learner, steps=50_000, seeds=1, checkpoints=1).agent().table()
        rows = [row for row in table.itertuples() if Spot(row.zone, row.spot) in domain.starts]
        expected = [exact.q(((root,), Spot(row.zone, row.spot)), children[row.choice]) for row in rows]
        assert rows and [row.value for row in rows] == pytest.approx(expected, abs=1e-3)


def certain_problem(seed):
    """One start, traps and one-way doors, and a rule that holds nearly everywhere, to mislead it."""
    draw, actions = random.Random(seed), ["up", "paint", "jump", "quit"]
    states = [Counter(count, colour) for count in range(6) for colour in range(3)]

    def outcome(state, action):
        if action == "quit":
            return state, draw.choice([-30] * 8 + [draw.uniform(0, 60)]), True
        if action == "jump" or draw.random() < 0.1:
            return draw.choice(states[3 * (state.count // 2) :]), -draw.randint(0, 3), False
        after = (min(state.count + 1, 5), state.colour) if action == "up" else (state.count, (state.colour + 1) % 3)
        return Counter(*after), -1, False

    table = {(state, action): [(1.0, *outcome(state, action))] for state in states for action in actions}
    climb = hq.Task("climb", ["up", "jump", "quit"], until=lambda count: count >= 3)
    recolour = hq.Task("recolour", ["paint", climb, "quit"], until=lambda colour: colour == 2)
    domain = hq.Domain({states[0]: 1.0}, actions, lambda *pair: table[pair], draw.choice([1.0, 0.95, 0.5]))
    return domain, hq.Task("root", [recolour, climb, hq.Call("quit", when=lambda colour: colour == 2)])


def test_where_nothing_is_random_it_is_exact_within_its_bound():
    for seed in range(25):
        domain, root = certain_problem(seed)
        best = hq.solve(domain, root)
        time_limit, pairs = 4 * best.states, 4 * best.states  # there are four call stacks, and four actions
        bound = 5 * time_limit * (pairs + 8)
        result = hq.train(domain, root, steps=2 * bound, time_limit=time_limit, seeds=2, checkpoints=[bound])
        assert result.points["value"] == pytest.approx(np.full((2, 2), best.hierarchical.value), abs=1e-9), seed


def test_under_chance_it_never_stops_trying_a_choice_but_tries_it_ever_less():
    for seed in range(4):
        domain, _ = random_problem(seed, 0.9)
        early, late = (hq.train(domain, steps=n, seeds=1, checkpoints=1).agent().table() for n in (10**4, 10**6))
        assert len(early) == len(late) and (late.visits > early.visits).all()
        assert late.visits.min() < 50 * early.visits.min()


@pytest.mark.parametrize("kind", everyday.KINDS, ids=lambda kind: kind.__name__)
def test_it_solves_everyday_problems(kind):
    assert hq.train(*kind(random.Random(7)), seeds=3, checkpoints=1).summary()["reached"] == 3


@pytest.mark.parametrize(
    ("rows", "optimum"),
    [
        ({0: {"bet": [(0.5, 0, 1), (0.5, 0, -1)], "leave": (None, 7)}}, 7),
        ({0: {"wait": (0, -0.01), "go": (1, -0.01)}, 1: {"wait": (1, -0.01), "go": (None, -1e6)}}, -1e6 - 0.01),
        ({0: {"give": (1, -2), "leave": (None, 1)}, 1: {"take": (0, 2), "leave": (None, 0)}}, 1),
    ],
)
def test_it_leaves_a_loop_that_gets_nowhere(rows, optimum):
    assert hq.train(table_domain(rows), seeds=5, checkpoints=1).values.tolist() == [optimum] * 5


def test_it_trains_longer_where_chance_hides_the_better_choice():
    def steps(noise):
        means = {"poor": 1.0, "good": 1.04}
        rows = {name: [(0.5, None, mean - noise), (0.5, None, mean + noise)] for name, mean in means.items()}
        result = hq.train(table_domain({0: rows}), seeds=4, checkpoints=1)
        assert result.values == pytest.approx([1.04] * 4)
        return result.steps

    assert steps(0.1) == 4 * 100_000 < steps(8.0)


def test_like_chances_are_pooled():
    def step(state, action):
        return [(0.7, state._replace(count=state.count + 1), -1, state.count == 99), (0.3, state, -1, False)]

    table = hq.train(hq.Domain({Counter(0, 0): 1}, ["up"], step), steps=3000, seeds=1).agent().table()
    costs = -np.diff(table.sort_values("count").value[::-1])  # of each stretch, which was tried about 30 times
    assert np.median(np.abs(costs - 1 / 0.7)) < 0.05


def test_mbie_tries_an_action_until_its_bonus_is_less_than_its_shortfall():
    domain = table_domain({0: {"poor": (None, 1), "good": (None, 2)}})
    table = hq.train(domain, None, "mbie", beta=3, initial=10, steps=10_000, seeds=1).agent().table()
    # 1 + 3 / √n falls below 2 + 3 / √9991 at n = 9. The values that it shows have no bonus.
    assert (table.visits.tolist(), table.value.tolist()) == ([9, 9991], [1, 2])


class Counter(NamedTuple):
    count: int
    colour: int


def test_one_exception_to_a_rule_is_found_in_the_end():
    def step(state, action):
        if action == "quit":
            return [(1, state, 50 if state == (7, 3) else -20, True)]
        after = (
            state._replace(count=min(state.count + 1, 9))
            if action == "up"
            else Counter(state.count, (state.colour + 1) % 6)
        )
        return [(1, after, -1, False)]

    domain = hq.Domain({Counter(0, 0): 1}, ["up", "paint", "quit"], step)
    assert hq.train(domain, steps=20_000, seeds=3, checkpoints=1).values.tolist() == [40] * 3


def test_it_acts_well_in_states_that_it_has_never_seen():
    names = {"variables": ["row", "column", "passenger", "destination"]}
    result = hq.train(hq.Live(gymnasium.make("Taxi-v4"), **names), steps=6000, seeds=1, checkpoints=1)
    assert result.values[0] > 6
    result = hq.train(*hq.problem("taxi-fuel"), steps=2500, seeds=1, checkpoints=1)
    assert result.values[0] == 85.25 and result.trials[0].learner.history.totals["states"] < 2488 / 2


def test_a_predicate_may_fail_in_a_state_that_cannot_happen():
    def step(state, action):
        after = Counter(state.count + (action == "a"), state.colour + (action == "b"))
        return [(1, after, -1, sum(after) == 4 or action == "end")]

    inner = hq.Task("inner", ["a", "b"], until=lambda count, colour: [0, 0, 1, 0][count + colour])
    result = hq.train(hq.Domain({Counter(0, 0): 1}, ["a", "b", "end"], step), hq.Task("root", [inner, "a"]), steps=500)
    assert result.values.tolist() == [-4] * 10


@pytest.mark.parametrize("learner", ["scout", "rmax", "mbie"])
def test_a_far_reward_is_found_although_giving_up_is_free(learner):
    rows = {at: {"wait": (at, 0), "quit": (None, 0), "go": (at + 1, 0) if at < 60 else (None, 1)} for at in range(61)}
    assert hq.train(table_domain(rows), None, learner, steps=100_000, seeds=3).values.tolist() == [1] * 3


def test_rmax_tries_each_action_as_often_as_it_is_told():
    domain = table_domain({0: {"poor": (None, 1), "good": (None, 2), "bad": (None, 0)}})
    table = hq.train(domain, None, "rmax", known=7, initial=5, steps=100, seeds=1).agent().table()
    assert (table.visits.tolist(), table.value.tolist()) == ([7, 86, 7], [1, 2, 0])


@pytest.mark.parametrize("learner", ["scout", "ehq"])
def test_a_shared_or_blind_child_is_no_worse_than_under_maxq(learner):
    rules = dataclasses.replace(EHQ_RULES, tank=10)
    blind = Taxi(rules).domain(), hierarchy(rules, navigate_sees=["x", "y", "fuel"])
    assert hq.train(*blind, learner, steps=500_000, seeds=2, checkpoints=1).values.tolist() == [85.25] * 2
    # Two parents share a child, and each wants the exit that the other does not.
    rows = {"toss": {"toss": [(0.5, (0, ""), 0), (0.5, (1, ""), 0)]}}
    for coin in (0, 1):
        rows[coin, ""] = {"a": ((coin, "a"), -1), "b": ((coin, "b"), -2)}
        rows |= {(coin, door): {"end": (None, 10 * (door == "ab"[coin]))} for door in "ab"}
    for sees, least in ((None, 8.5), ([], 4)):
        pick = hq.Task("pick", ["a", "b"], until=lambda at: at[1] != "", sees=sees)
        parents = [hq.Call(hq.Task(f"parent {n}", [pick, "end"]), lambda at, n=n: at[0] == n) for n in (0, 1)]
        problem = table_domain(rows), hq.Task("root", ["toss", *parents])
        assert hq.train(*problem, learner, seeds=5).values.min() >= least >= hq.train(*problem, "maxq").values.max()


@pytest.mark.parametrize("gamma", [1.0, 0.9, 0.5])
def test_exact_subsidies_make_the_recursive_optimum_hierarchically_optimal(gamma):
    gaps = 0
    for seed in range(15):
        domain, root = random_problem(seed, gamma)
        best = hq.solve(domain, root)
        optimum, states = best.hierarchical, best.hierarchical.compiled.model.states

        def subsidised(number, optimum=optimum, states=states):
            """One agent for each call stack, paid each exit's exact worth. An episode's end is worth 0."""
            node = optimum.call_tree.nodes[number]
            worth = {states[at]: each for at, each in zip(*exit_values(optimum, number)[:2], strict=True)}
            below = [optimum.call_tree.edges[edge].child for edge in node.edges]
            calls = [
                c if n < 0 else hq.Call(subsidised(n), c.when) for c, n in zip(node.task.calls, below, strict=True)
            ]
            paid = (lambda zone, spot: worth.get((zone, spot), 0)) if number else None
            return hq.Task(f"{number}", calls, node.task.until, pseudo_reward=paid)

        def step(state, action, domain=domain):
            return [(p, Spot(-1, -1) if over else to, r, over) for p, to, r, over in domain.step(state, action)]

        marked = hq.Domain(domain.starts, domain.actions, step, gamma)
        assert hq.solve(marked, subsidised(0)).recursive.value == pytest.approx(optimum.value, abs=1e-9), seed
        gaps += best.recursive.value < optimum.value - 1e-6
    assert gaps


def test_the_automatic_temperature_ignores_the_scale_of_rewards():
    tables = [
        hq.train(*random_problem(0, scale=scale), "layered-sarsa", temperature="auto", seeds=1).agent().table("leave")
        for scale in (1, 2**-10, 2**10)
    ]
    assert tables[0].visits.tolist() == tables[1].visits.tolist() == tables[2].visits.tolist()
    assert np.array_equal(tables[0].value * 2**10, tables[2].value) and tables[0].visits.min() > 0


def test_the_automatic_temperature_does_as_well_as_blochs_schedule():
    from hierarq.papers.bloch import published_settings

    problem, his = hq.problem("bloch-uninformed-infinite"), published_settings()
    runs = [hq.train(*problem, **each, episodes=5000, seeds=30) for each in (his, {**his, "temperature": "auto"})]
    assert np.median(runs[1].values) >= np.median(runs[0].values)


def test_tuning_reports_on_other_seeds(run):
    tuning = hq.tune(*hq.problem("hofuel"), "rmax", trials=20, seeds=4, steps=10_000)
    assert not set(tuning.tuning_seeds) & set(tuning.tuned.seeds) and tuning.tuned.seeds == tuning.default.seeds
    tuned, default = pd.DataFrame(tuning.summaries()).steps_to_reach
    assert tuning.settings["known"] < 10 and tuned < default
    typed = run("tune", "hofuel", "-l", "q", "--trials", 8, "--seeds", 2, "--steps", "5k", "--json")["settings"]
    assert run("train", "hofuel", "-l", "q", *(f"--set={k}={v}" for k, v in typed.items()), "--json")["median"] == 3
    assert "no settings" in run("tune", "hofuel", "-l", "scout", status=2).err


def test_an_action_that_was_unlucky_at_first_is_tried_again():
    rows = {"safe": (None, 1), "rare": [(0.05, None, 60), (0.95, None, 0)], "wild": [(0.5, None, -5), (0.5, None, 6)]}
    assert hq.train(table_domain({0: rows})).values.tolist() == pytest.approx([3] * 10)


def test_a_goal_at_the_end_of_a_long_costly_way_is_found():
    rows = {at: {"quit": (None, 0), "on": (at + 1, -1) if at < 300 else (None, 700)} for at in range(301)}
    assert hq.train(table_domain(rows), steps=300_000, seeds=3).values.tolist() == [400] * 3
