import dataclasses

import pandas as pd
import pytest
from problems import random_problem, table_domain

import hierarq as hq
from hierarq.domains.grid import MOVES
from hierarq.learners.catalogue import LEARNERS

DOMAIN, ROOT = hq.problem("hofuel")
LEAVE, FINISH = ROOT.children
RIVALS = {
    "no fill": ({"children": list(MOVES)}, {}),
    "blind": ({"sees": ["x", "y"]}, {}),
    "overconfident": ({}, {"initial": {"rival": 1000}}),
    "never learns": ({}, {"initial": {"rival": 50}, "alpha": {"rival": 0}}),
    "overconfident and blind": ({"sees": ["y"]}, {"initial": {"rival": 1000}}),
}


def with_market(*bidders, rule="first-price"):
    return DOMAIN, hq.Task("root", [hq.Market("leave", bidders, rule), FINISH])


def rival(name):
    return dataclasses.replace(LEAVE, name="rival", **RIVALS[name][0])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", RIVALS)
def test_a_market_reaches_the_optimum_despite_one_poor_bidder(name, order):
    result = hq.train(*with_market(*[LEAVE, rival(name)][::order]), "ehq", seeds=20, **RIVALS[name][1])
    assert result.values.tolist() == [3] * 20


@pytest.mark.parametrize("rule", ["first-price", "second-price"])
def test_with_one_bidder_it_is_plain_ehq(rule):
    plain, market = (
        hq.train(*each, "ehq", steps=5000, seeds=1) for each in ((DOMAIN, ROOT), with_market(LEAVE, rule=rule))
    )
    for task in ("root", "leave left room", "reach goal"):
        pd.testing.assert_frame_equal(plain.agent().table(task), market.agent().table(task), check_exact=True)
    pd.testing.assert_frame_equal(plain.ledger, market.ledger, check_exact=True)


def lately(result):
    """Each task's figures per call, between the last two checkpoints."""
    before, after = (
        rows.groupby("task").sum(numeric_only=True) for _, rows in list(result.ledger.groupby("step"))[-2:]
    )
    return (after - before).div((after - before).calls, axis=0)


def test_second_price_moves_surplus_and_not_decisions():
    domain = table_domain({0: {"cheap": (1, -2), "dear": (1, -5)}, 1: {"end": (None, 10)}})
    bidders = [hq.Task(name, [name], until=lambda at: at == 1) for name in ("dear", "cheap")]
    roots = [hq.Task("root", [hq.Market("go", bidders, rule), "end"]) for rule in ("first-price", "second-price")]
    first, second = (hq.train(domain, root, "ehq", seeds=1, explore_for=1000) for root in roots)
    pd.testing.assert_frame_equal(first.agent().table(), second.agent().table(), check_exact=True)
    assert lately(first).surplus[["root", "cheap"]].tolist() == pytest.approx([8, 0], abs=0.05)
    assert lately(second).surplus[["root", "cheap"]].tolist() == pytest.approx([5, 3], abs=0.05)


def test_transfers_sum_to_zero():
    result = hq.train(*with_market(LEAVE, rival("blind"), rule="second-price"), "ehq", steps=20_000, seeds=1)
    totals = result.ledger.groupby("step").sum(numeric_only=True)
    assert totals.bids_paid.abs().max() > 0 and totals.subsidies_paid.abs().max() > 0
    assert totals.surplus.tolist() == pytest.approx(result.points["returns"][0].tolist())
    assert len(hq.plot_ledger(result).axes[0].lines) == 4


@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_at_convergence_a_lone_childs_surplus_is_zero(gamma):
    result = hq.train(*random_problem(2, gamma), "ehq", steps=2_000_000, seeds=1, explore_for=50_000)
    assert lately(result).surplus[["leave", "finish"]].tolist() == pytest.approx([0, 0], abs=0.05)
    assert abs(lately(result).bids_paid["leave"]) > 1


@pytest.mark.parametrize("learner", sorted(set(LEARNERS) - {"layered-sarsa", "sarsa"}))
def test_to_the_others_it_is_a_plain_choice(learner):
    problem = with_market(rival("no fill"), LEAVE)
    assert hq.solve(*problem).values == {"optimal": 3, "hierarchical": 3, "recursive": -50}
    assert set(hq.train(*problem, learner, seeds=3).values) == ({-50} if learner in ("maxq", "smdp-q") else {3})


def test_bidders_must_end_alike():
    problem = with_market(LEAVE, hq.Task("rival", list(MOVES), until=lambda x: x >= 3))
    for verb in (hq.solve, lambda *both: hq.train(*both, "ehq")):
        with pytest.raises(hq.ProblemError, match="'rival' must begin and end alike"):
            verb(*problem)
