"""What a parent learns from its calls: those that a time limit cuts, that never end, or that lie two levels down."""

import pytest
from problems import nested_problem, table_domain

import hierarq as hq

PARENTS = ["maxq", "smdp-q", "hamq", "alispq", "hocq", "ehq", "intra-option-q"]


@pytest.mark.parametrize("learner", PARENTS)
def test_a_call_that_the_clock_ran_out_on_does_not_lower_its_value(learner):
    """Every step pays 1, and the limit falls within a leg, where no leg ever begins."""
    domain = table_domain({at: {"go": ((at + 1) % 6, 1)} for at in range(6)}, gamma=0.9)
    out = hq.Call(hq.Task("out", ["go"], until=lambda at: at == 3), when=lambda at: at < 3)
    back = hq.Call(hq.Task("back", ["go"], until=lambda at: at == 0), when=lambda at: at >= 3)
    result = hq.train(domain, hq.Task("root", [out, back]), learner, steps=20_000, seeds=1, time_limit=10)
    assert result.agent().table().query("at in (0, 3)").value.tolist() == pytest.approx([10, 10])


@pytest.mark.parametrize("learner", PARENTS)
def test_a_call_that_never_ends_is_valued_where_it_cannot_be_made_again(learner):
    rows = {"door": {"leave": ("out", 0), "enter": ("in", 0)}, "in": {"stay": ("in", 1)}, "out": {"end": (None, 50)}}
    visit = hq.Call(hq.Task("visit", ["leave", "enter", "stay"], lambda at: at == "out"), lambda at: at == "door")
    result = hq.train(table_domain(rows, 0.99), hq.Task("root", [visit, "end"]), learner, steps=400_000, seeds=1)
    assert result.agent().table().value[0] == pytest.approx(0.99 / (1 - 0.99), abs=0.2)


def slow_trip(fee, **terms):
    """It takes 200 steps on average, which is all that the time limit allows at first."""
    rows = {"home": {"go": ("road", -fee)}, "road": {"go": [(0.995, "road", -0.01), (0.005, "town", -0.01)]}}
    trip = hq.Task("trip", ["go"], lambda at: at == "town", starts=lambda at: at == "home", **terms)
    return table_domain({**rows, "town": {"sell": (None, 100)}}), hq.Task("root", [trip, "sell"])


@pytest.mark.parametrize("learner", PARENTS)
def test_the_default_time_limit_makes_room_for_a_slow_call(learner):
    agent = hq.train(*slow_trip(fee=50), learner, steps=500_000, seeds=1).agent()
    assert agent.table().value[0] == pytest.approx(100 - 50 - 2, abs=0.5)


def test_a_pseudo_reward_stays_out_of_an_ehq_parents_value_of_a_cut_call():
    def value(pseudo_reward):
        problem = slow_trip(fee=0, pseudo_reward=pseudo_reward)
        result = hq.train(*problem, "ehq", reference="none", steps=200_000, seeds=1, time_limit=200)
        return result.agent().table().value[0]

    assert value(1000) == pytest.approx(value(10))


def test_maxq_keeps_passed_states_out_of_a_cell_that_only_chosen_ones_may_share():
    """Half of the calls end at once with a prize, and half pass ten states on the way to none."""
    rows = {"fork": {"go": [(0.5, "prize", 0), (0.5, 0, 0)]}, "prize": {"end": (None, 10)}, 10: {"end": (None, 0)}}
    rows |= {at: {"go": (at + 1, 0)} for at in range(10)}
    trip = hq.Task("trip", ["go"], until=lambda at: at in ("prize", 10))
    root = hq.Task("root", [hq.Call(trip, sees=[]), "end"])
    agent = hq.train(table_domain(rows), root, "maxq", steps=200_000, seeds=1).agent()
    assert agent.table().value[0] == pytest.approx(5, abs=0.3)


def test_a_middle_task_gets_fair_samples_of_the_calls_that_it_seldom_makes():
    """The child is the whole of its parent's greedy calls, which must not use up its own share of greedy calls."""
    rows = {at: {"go": [(0.5, at + 1, -1), (0.5, at, -1)], "dawdle": (at, -2)} for at in range(8)}
    rows[0]["stray"] = ("aside", -5)
    rows |= {"aside": {"go": (0, -1)}, 8: {"finish": (None, 1), "wait": (8, -2)}}
    walk = hq.Task("walk", ["go", "dawdle"], until=lambda at: at == 8)
    root = hq.Task("root", [hq.Task("middle", [walk, "stray", "wait", "finish"])])
    result = hq.train(table_domain(rows), root, "smdp-q", steps=2_000_000, seeds=5)
    for seed in result.seeds:
        calls = result.agent(seed).table("middle").query("choice == 'walk' and at == 'aside'")
        assert calls.value.item() == pytest.approx(-1 - 8 * 2 + 1, abs=0.7)


def test_maxq_values_a_task_with_a_pseudo_reward_by_its_real_rewards():
    domain = table_domain({at: {"go": (at + 1 if at < 7 else None, 2**at)} for at in range(8)})
    pair = hq.Task("pair", ["go"], until=lambda at: 1.0 * (at in (2, 4, 6)), starts=lambda: True)
    middle = hq.Task("middle", [pair], pseudo_reward=lambda: 1000)
    agent = hq.train(domain, hq.Task("root", [middle]), "maxq", steps=2000, seeds=1).agent()
    assert agent.table().value[0] == 2**8 - 1


@pytest.mark.parametrize("learner", ["maxq", "smdp-q", "hamq", "ehq"])
def test_random_hierarchies_end_at_their_optimum_by_default(learner):
    for seed in range(30):
        result = hq.train(*nested_problem(seed), learner, seeds=2, checkpoints=1)
        assert result.shortfall is None, seed
