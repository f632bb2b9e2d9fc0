"""Average reward: exact gains and biases, the two optima of a hierarchy, and the subsidies that close their gap."""

import math

import numpy as np
import pytest
import timed
from problems import Spot
from timed import endless_problem

import hierarq as hq


def average(rows, starts=None):
    """rows: {state: {action: [(probability, next, reward, duration), ...]}}"""

    def step(state, action):
        return [(p, after, reward, False, time) for p, after, reward, time in rows[state].get(action, [])]

    actions = list(dict.fromkeys(action for row in rows.values() for action in row))
    return hq.Domain(starts or list(rows)[:1], actions, step, objective="average")


@pytest.mark.parametrize("durations", [(1,), (0.5, 1, 3)])
def test_gains_agree_with_a_linear_program(durations):
    multichain = 0
    for seed in range(120):
        states, actions, step = timed.random_table(seed, 3 + seed % 10, durations=durations, outcomes=1 + seed % 3)
        domain = hq.Domain(states, actions, step, objective="average")
        best, gains = hq.solve(domain).optimal, timed.gains_by_linear_program(states, actions, step)
        assert [best.gain_of(state) for state in states] == pytest.approx(gains, abs=1e-7)
        assert hq.evaluate(domain, best.action_of) == pytest.approx(best.value) == pytest.approx(gains.mean(), abs=1e-7)
        multichain += np.ptp(gains) > 1e-6
    assert multichain > 10


@pytest.mark.parametrize("durations", [(1,), (0.5, 1, 3)])
def test_the_bias_is_the_best_of_any_policy_with_the_best_gain(durations):
    for seed in range(80):
        states, actions, step = timed.random_table(seed, 4, durations=durations, rewards=(0, 0, 1, 2))
        best = hq.solve(hq.Domain(states, actions, step, objective="average")).optimal
        biases = [best.value_of(state) for state in states]
        assert biases == pytest.approx(timed.best_bias(states, actions, step), abs=1e-7)
        assert biases == pytest.approx([max(best.q(state).values()) for state in states], abs=1e-9)


def test_a_periodic_chain():
    best = hq.solve(average({"a": {"go": [(1, "b", 3, 1)]}, "b": {"go": [(1, "a", 0, 2)]}})).optimal
    assert best.value == pytest.approx(1)
    assert [best.value_of("a"), best.value_of("b")] == pytest.approx([4 / 3, -2 / 3])  # 2 apart, and 0 over time


def test_a_choice_that_lowers_the_gain_is_worth_minus_infinity():
    rows = {"start": {"grab": [(1, "poor", 100, 1)], "gamble": [(0.5, "rich", 0, 1), (0.5, "poor", 0, 1)]}}
    best = hq.solve(average({**rows, "poor": {"stay": [(1, "poor", 1, 1)]}, "rich": {"stay": [(1, "rich", 3, 1)]}}))
    assert best.optimal.q("start") == {"grab": -math.inf, "gamble": pytest.approx(-2)}
    assert best.optimal.table()["gain"].tolist() == pytest.approx([2, 1, 3])


def test_a_queue_whose_far_end_is_never_seen():
    """The first start has a share of 3 ** -400 of the time, and a narrow trap beside it draws the early visits."""

    def step(length, _):
        up = 0.99 if length >= 398 else 0.25
        return [(up, min(length + 1, 400), -length, False), (1 - up, max(length - 1, 0), -length, False)]

    best = hq.solve(hq.Domain([400], ["serve"], step, objective="average")).optimal
    assert best.value == pytest.approx(-0.5, rel=1e-9)
    assert best.value_of(0) - best.value_of(1) == pytest.approx(2, rel=1e-6)  # from h(0) = 0.5 + h(1) / 4 + 3 h(0) / 4


@pytest.mark.parametrize("actions", [["bet", "rest"], ["rest", "bet"]])
@pytest.mark.parametrize("most", [60, 1000])
def test_ruin_comes_however_long_it_takes(most, actions):
    def step(money, action):
        if money == 0 or action == "rest":
            return [(1.0, money, 0.1 * (money > 0), False)]
        return [(0.6, min(money + 1, most), 1, False), (0.4, money - 1, 0, False)]

    domain = hq.Domain([1, most], actions, step, objective="average")
    assert hq.solve(domain).optimal.value == pytest.approx(0.1) and hq.evaluate(domain, lambda money: "bet") == 0


@pytest.mark.parametrize(("at_last", "gain", "choice"), [(0, 1, "safe"), (2, 2, "risk")])
def test_forty_failures_in_a_row_decide_the_gain(at_last, gain, choice):
    rows = {run: {"risk": [(0.9, 0, 5 - 2 * at_last, 1), (0.1, run + 1, 0, 1)]} for run in range(40)}
    rows[0]["safe"], rows[40] = [(1, 0, 1, 1)], {"safe": [(1, 40, at_last, 1)]}
    best = hq.solve(average(rows)).optimal
    assert (best.value, best.action_of(0)) == (gain, choice) and (best.q(0)["risk"] == -math.inf) == (at_last == 0)


@pytest.mark.parametrize(("prize", "gain"), [(3, 1.5), (1.5, 1)])
def test_a_rare_gamble_is_judged_by_where_it_ends(prize, gain):
    rows = {run: {"risk": [(0.9, 0, 0, 1), (0.1, run + 1, 0, 1)]} for run in range(30)}
    rows[0] = {"safe": [(1, 0, 1, 1)], **rows[0]}
    rows[30] = {"risk": [(0.5, "won", 0, 1), (0.5, "lost", 0, 1)]}
    rows |= {"won": {"safe": [(1, "won", prize, 1)]}, "lost": {"safe": [(1, "lost", 0, 1)]}}
    assert hq.solve(average(rows)).optimal.value == pytest.approx(gain)


def test_a_very_slow_sure_way_beats_a_quick_gamble():
    rows = {"start": {"dash": [(0.1, "lost", 0, 1), (0.9, "won", 0, 1)]}}
    rows["start"]["wait"] = [(1 - 1e-15, "start", 0, 1), (1e-15, "won", 0, 1)]
    rows |= {"won": {"wait": [(1, "won", 1, 1)]}, "lost": {"wait": [(1, "lost", -1, 1)]}}
    assert hq.solve(average(rows)).optimal.value == pytest.approx(1)


def test_a_long_river():
    def step(place, action):
        back = max(place - 1, 0)
        moves = [(0.35, min(place + 1, 1500)), (0.6, place), (0.05, back)] if action == "swim" else [(1.0, back)]
        return [(p, to, (place == 1500) * (action == "swim") + 0.005 * (place == 0), False) for p, to in moves]

    assert hq.solve(hq.Domain([0], ["drift", "swim"], step, objective="average")).optimal.value == pytest.approx(6 / 7)


def test_a_gain_beyond_floating_point_is_refused():
    def step(place, _):
        up = 0.8 if place > 600 else 0.2
        return [(up, min(place + 1, 1201), place > 600, False), (1 - up, max(place - 1, 0), 0, False)]

    with pytest.raises(hq.LimitError, match="rounding would decide"):
        hq.solve(hq.Domain([0], ["go"], step, objective="average"))


@pytest.mark.parametrize("seed", range(12))
def test_the_hierarchical_gain_is_the_limit_of_discounting(seed):
    domain, root = endless_problem(seed)
    found = hq.solve(domain, root)
    patient = hq.solve(hq.Domain(domain.starts, domain.actions, domain.step, 1 - 1e-7), root)
    assert found.hierarchical.value == pytest.approx(patient.hierarchical.value * 1e-7, abs=1e-4)
    assert found.optimal.value + 1e-9 >= found.hierarchical.value >= found.recursive.value - 1e-9
    assert hq.evaluate(domain, found.recursive) == pytest.approx(found.recursive.value)


def two_levels(paid=None):
    def task(name, children, until):
        pseudo_reward = paid and (lambda zone, spot: paid.get((name, Spot(zone, spot)), -1e3))
        return hq.Task(name, children, until=until, pseudo_reward=pseudo_reward)

    shuffle = task("shuffle", ["a", "on"], lambda spot: spot == 1)
    leave = task("leave", [shuffle, "b", "on"], lambda zone: zone > 0)
    return hq.Task("root", [leave, task("return", ["a", "b", "on"], lambda zone: zone == 0)])


def test_exact_subsidies_give_the_hierarchical_gain():
    gaps = 0
    for seed in range(60):
        domain, _ = endless_problem(seed)
        found = hq.solve(domain, two_levels())
        best, paid = found.hierarchical, {}
        for stack, value in best.table().groupby("stack"):
            for zone, spot, bias in zip(value["zone"], value["spot"], value["value"], strict=True):
                callees = {"root": ["leave", "return", "shuffle"], "root > leave": ["shuffle"]}.get(stack, [])
                paid |= {(name, Spot(zone, spot)): bias for name in callees}
        gaps += found.recursive.value < best.value - 1e-6
        assert hq.solve(domain, two_levels(paid)).recursive.value == pytest.approx(best.value, abs=1e-9)
    assert gaps >= 10


def shortcut():
    """The quick way out of the yard leads to a slow way home."""
    rows = {"yard": {"gate": [(1, "mud", 0, 1)], "lane": [(1, "road", 0, 2)]}}
    rows |= {"mud": {"home": [(1, "yard", 12, 5)]}, "road": {"home": [(1, "yard", 12, 1)]}}
    leave = hq.Task("leave", ["gate", "lane"], until=lambda state: state != "yard")
    return average(rows), hq.Task("root", [leave, "home"])


def test_the_audit_prices_each_exit():
    found = hq.audit(*shortcut())
    assert found.solution.values == pytest.approx({"optimal": 4, "hierarchical": 4, "recursive": 2})
    # The way home from the mud takes 4 more units of time, at 4 each.
    assert {exit.state: exit.subsidy for exit in found.exits} == pytest.approx({"mud": -16, "road": 0})
    assert "per unit of time" in str(found)


@pytest.mark.parametrize(("learner", "gain"), [("q", 4), ("hamq", 4), ("maxq", 2), ("ehq", 4), ("scout", 4)])
def test_learners_find_the_gain_and_keep_it(learner, gain, tmp_path):
    result = hq.train(*shortcut(), learner, steps=50_000, seeds=3, out=tmp_path)
    assert result.values == pytest.approx([gain] * 3)
    assert hq.load(tmp_path, *shortcut()).agent(0).gain == result.agent(0).gain == pytest.approx(gain, rel=0.05)


@pytest.mark.parametrize("learner", ["q", "ehq", "scout"])
def test_a_trap_that_exploring_finds_does_not_set_the_gain(learner):
    domain, _ = endless_problem(4)

    def step(state, action):
        if action == "jump" or state == Spot(9, 0):
            return [(1.0, Spot(9, 0), -3, False)]
        return domain.step(state, action)

    risky = hq.Domain(domain.starts, [*domain.actions, "jump"], step, objective="average")
    result = hq.train(risky, None, learner, steps=500_000, seeds=3)
    assert result.summary()["reached"] == 3
    assert result.agent(0).gain == pytest.approx(hq.solve(domain).optimal.value, rel=0.05)


@pytest.mark.parametrize("make", [timed.problem_with_a_trap, timed.problem_with_a_commitment])
def test_a_worse_place_to_stay_for_ever_does_not_set_the_price_for_tasks(make):
    domain, root = make(5)
    result = hq.train(domain, root, "maxq", steps=1_000_000, seeds=2)
    assert result.summary()["reached_own"] == 2
    assert result.agent(0).gain == pytest.approx(hq.solve(domain, root).recursive.value, rel=0.05)


def test_the_price_for_tasks_is_the_higher_of_two_that_are_their_own_gain():
    """At a price of 1 the task idles for ever, and earns 1. At 2 it leaves, and a round earns 8 in 4."""
    rows = {"yard": {"idle": [(1, "yard", 1, 1)], "gate": [(1, "road", -1, 1)]}, "road": {"home": [(1, "yard", 9, 3)]}}
    root = hq.Task("root", [hq.Task("leave", ["idle", "gate"], until=lambda state: state != "yard"), "home"])
    assert hq.train(average(rows), root, "maxq", seeds=4).values == pytest.approx([2] * 4)


@pytest.mark.parametrize("learner", ["q", "hamq", "maxq", "ehq", "scout"])
def test_learners_reach_their_optimum_at_their_defaults(learner):
    assert hq.train(*endless_problem(3), learner, seeds=4).summary()["reached_own"] == 4


def test_inventory_orders_up_to_one_level():
    domain, _ = hq.problem("inventory")
    best, stocks = hq.solve(domain).optimal, list(range(21))
    assert best.value == pytest.approx(timed.gains_by_linear_program(stocks, domain.actions, domain.step)[0])
    levels = [stock + best.action_of(stock) for stock in stocks if best.action_of(stock)]
    assert len(levels) > 1 and len(set(levels)) == 1 and all(map(best.action_of, stocks[: len(levels)]))


def test_live_values_are_rates():
    domain, root = shortcut()
    live = hq.Live(hq.to_gymnasium(domain), objective="average")
    assert hq.train(live, None, "q", steps=20_000, seeds=1).values == pytest.approx([4], rel=0.01)
    with pytest.raises(hq.ProblemError, match="never ends"):
        hq.train(hq.Live(hq.to_gymnasium(hq.problem("hofuel")[0]), objective="average"), None, "q", seeds=1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: hq.problem("inventory", gamma=0.9), "gamma=0.9"),
        (lambda: hq.problem("inventory", horizon=5), "horizon=5"),
        (lambda: hq.problem("inventory", objective="mean"), "unknown objective"),
        (lambda: hq.solve(hq.problem("hofuel", objective="average")[0]), "can end the episode"),
        (lambda: hq.train(*shortcut(), "alispq"), "splits"),
        (lambda: hq.train(*shortcut(), "smdp-q"), "no fixed policy"),
        (lambda: hq.train(*shortcut(), "rmax"), "Vmax"),
        (lambda: hq.train(*shortcut(), "layered-sarsa"), "routes"),
        (lambda: hq.train(*shortcut(), "ehq", to_the_letter=True), "to_the_letter"),
        (lambda: hq.train(*shortcut(), "ehq", decentralised=True), "decentralised"),
        (lambda: hq.soar_rules(*shortcut()), "average reward"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(call, words):
    with pytest.raises(hq.HierarqError, match=words):
        call()
