import dataclasses
import itertools
import random

import oracle
import pytest
from problems import At, random_problem, table_domain

import hierarq as hq
from hierarq.domains.hofuel import Car


def hofuel_with(**changes):
    domain, root = hq.problem("hofuel")
    return domain, hq.Task("root", [dataclasses.replace(root.children[0], **changes), root.children[1]])


def test_what_the_taxis_hierarchy_forbids():
    found = hq.audit(*hq.problem("taxi-fuel"))
    assert (found.cost, found.gap, found.exits) == (pytest.approx(2.9375), 0, [])
    assert (found.forbidden.action, found.forbidden.state[:2]) == ("fill", (2, 1))
    assert found.forbidden.task.startswith("navigate")


def test_hofuels_subsidies_close_its_gap():
    found = hq.audit(*hq.problem("hofuel"))
    assert (found.cost, found.forbidden, found.gap, len(found.exits)) == (0, None, 53, 10)
    assert [(each.state, each.subsidy) for each in found.exits if each.recursive] == [(Car(2, 0, 1), -55)]
    worth = {each.state: each.worth for each in found.exits}
    assert hq.solve(*hofuel_with(pseudo_reward=lambda x, y, fuel: worth.get((x, y, fuel), 0))).recursive.value == 3


def test_dietterichs_abstraction_is_safe_and_is_found_again():
    found = hq.audit(*hq.problem("dietterich-taxi"))
    assert found.abstractions and not found.unsafe and not found.unproven and not found.endless
    smallest = {each.task: each.sees for each in found.smallest}
    assert (smallest["navigate R"], smallest["get"]) == (["x", "y"], ["x", "y", "passenger"])


def test_hiding_the_fuel_is_unsafe():
    [finding] = hq.audit(*hofuel_with(sees=["x", "y"])).unsafe
    assert (finding.task, finding.hierarchical, finding.add) == ("leave left room", "unsafe", "fuel")
    one, other = finding.witness
    assert one[:2] == other[:2] and len(set(finding.choices)) == 2


def doors(prizes, sees):
    """A child picks a door, blind to a coin that decides what lies behind each."""
    rows = {"toss": {"toss": [(0.5, "heads", 0), (0.5, "tails", 0)]}}
    for coin, behind in prizes.items():
        rows[coin] = {door: ((coin, door), -cost) for door, cost in (("a", 1), ("b", 2))}
        rows |= {(coin, door): {"end": (None, prize)} for door, prize in zip("ab", behind, strict=True)}
    pick = hq.Task("pick", ["a", "b"], until=lambda at: at not in prizes, sees=sees)
    return table_domain(rows), hq.Task("root", ["toss", pick, "end"])


def test_an_abstraction_can_be_recursively_safe_and_hierarchically_unsafe():
    [finding] = hq.audit(*doors({"heads": (10, 0), "tails": (0, 10)}, [])).unsafe
    assert (finding.recursive, finding.hierarchical) == ("safe", "unsafe")
    assert dict(zip(finding.witness, finding.choices, strict=True)) == {At("heads"): "a", At("tails"): "b"}


def test_values_that_differ_under_one_best_choice_are_only_unproven():
    found = hq.audit(*doors({"heads": (0, 20), "tails": (0, 10)}, []))
    assert not found.unsafe and [each.task for each in found.unproven] == ["pick"]


def test_a_narrowed_call_is_judged_with_what_the_child_earns():
    domain, root = doors({"heads": (10, 0), "tails": (0, 10)}, None)
    calls = [hq.Call(hq.Task(d, [d], until=lambda at: at not in ("heads", "tails")), sees=[]) for d in "ab"]
    assert [each.child for each in hq.audit(domain, hq.Task("root", ["toss", *calls, "end"])).unsafe] == ["a", "b"]


def test_a_flat_view_is_unsafe_exactly_when_no_ranking_serves_each_class():
    for seed in range(40):
        domain, sees = random_problem(seed, 0.9, zones=2, spots=2)[0], random.Random(seed).choice(["zone", "spot"])
        root = hq.Task("root", domain.actions, sees=[sees])
        exact = oracle.Stacks(domain, root)

        def serves(ranking, value, exact=exact, sees=sees):
            points = [point for point in exact.links if getattr(point[1], sees) == value]
            firsts = [next(action for action in ranking if action in exact.links[point]) for point in points]
            return all(exact.q(p, a) > exact.values[p] - 1e-9 for p, a in zip(points, firsts, strict=True))

        served = all(any(serves(each, value) for each in itertools.permutations(domain.actions)) for value in (0, 1))
        assert bool(hq.audit(domain, root).unsafe) != served, seed


def test_dead_ends_and_tasks_that_may_never_end():
    rows = {0: {"jump": [(0.5, 1, -1), (0.5, "pit", -1)], "quit": (None, -9)}, 1: {"quit": (None, 0)}}
    domain = table_domain({**rows, "pit": {"jump": ("pit", -1)}})
    found = hq.audit(domain, hq.Task("root", [hq.Task("cross", ["jump"], until=lambda at: at == 1), "quit"]))
    assert found.dead_ends == [At("pit")] and [each.task for each in found.endless] == ["cross"]


def test_the_command(run):
    assert run("audit", "hofuel", "--json")["gap"] == 53
    assert "Add 'fuel'" in run("audit", "bloch-informed-finite", "--plot", "tasks.svg").out
