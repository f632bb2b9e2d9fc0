import dataclasses

import numpy as np
import pytest
from problems import table_domain

import hierarq as hq
from hierarq.domains.taxi import Taxi, TaxiRules
from hierarq.domains.taxi_map import CLASSIC
from hierarq.domains.taxi_tasks import hierarchy

MOVED_WALL = dataclasses.replace(CLASSIC, walls=CLASSIC.walls - {(1, 4), (1, 3)} | {(2, 4), (2, 3)})


def taxi(**rules):
    return Taxi(TaxiRules(**rules)).domain(), hierarchy(TaxiRules(**rules), navigate_sees=["x", "y"])


@pytest.mark.parametrize("learner", ["maxq", "ehq", "scout"])
def test_reusing_navigate_halves_the_steps(learner):
    old, new = hq.train(*taxi(), learner, steps=100_000, seeds=3, checkpoints=1), taxi(start=(3, 3), delivery=50)
    steps = {"steps": 5000 if learner == "scout" else 100_000}
    only = {} if learner == "scout" else {"reuse_tasks": "navigate *"}
    fresh, reused = hq.train(*new, learner, **steps), hq.train(*new, reuse=old, **only, **steps)
    assert reused.learner == learner and np.median(reused.steps_to_reach()) <= np.median(fresh.steps_to_reach()) / 2


@pytest.mark.parametrize("learner", ["maxq", "ehq", "hamq", "scout"])
def test_a_skill_that_is_wrong_is_mended_unless_it_is_frozen(learner):
    old, new = hq.train(*taxi(), learner, steps=400_000, seeds=1, checkpoints=1), taxi(streets=MOVED_WALL)
    assert hq.train(*new, reuse=old, steps=600_000, seeds=2, checkpoints=1).summary()["reached"] == 2
    assert hq.train(*new, reuse=old, freeze="navigate *", steps=20_000, seeds=1, checkpoints=1).values[0] == -np.inf


def test_scout_has_room_for_chance_that_only_the_old_run_met():
    old = hq.train(*hq.problem("four-rooms"), steps=20_000, seeds=1)
    new = hq.train(*hq.problem("four-rooms"), reuse=old, steps=200, seeds=1)  # which once wrote past an array's end
    assert new.reused.matched.sum() > 1000 and new.values[0] > 0


def test_a_frozen_task_keeps_its_choices_under_any_learner(tmp_path):
    old = hq.train(*hq.problem("hofuel"), "maxq", seeds=1)
    frozen = hq.train(*hq.problem("hofuel"), "ehq", reuse=old, freeze="leave left room", seeds=2, out=tmp_path)
    assert frozen.values.tolist() == hq.load(tmp_path, *hq.problem("hofuel")).values.tolist() == [-50, -50]
    with pytest.raises(hq.SettingError, match="cannot start from the tables of 'maxq'"):
        hq.train(*hq.problem("hofuel"), "ehq", reuse=old)


def two_doors(prizes, first="left"):
    rows = {0: {"left": (-1, -1), "right": (1, -1)}, -9: {"end": (None, prizes[0])}, 9: {"end": (None, prizes[1])}}
    rows |= {at: {"left": (at - 1, -1), "right": (at + 1, -1)} for at in range(-8, 9)}
    walk = hq.Task("walk", ["left", "right"][:: 1 if first == "left" else -1], until=lambda at: abs(at) == 9)
    return table_domain(rows), hq.Task("root", [walk, "end"])


def test_an_ehq_child_unlearns_its_old_parents_subsidies():
    old = hq.train(*two_doors((50, 0)), "ehq", seeds=5)
    assert old.values.tolist() == [41] * 5
    assert hq.train(*two_doors((40, 70)), reuse=old, reuse_tasks="walk", seeds=5).values.tolist() == [61] * 5


def test_rows_match_by_values_and_names_and_the_rest_is_reported():
    old = hq.train(*two_doors((50, 0)), "maxq", seeds=1)
    domain, root = two_doors((50, 0), first="right")
    domain = hq.Domain({type(*domain.starts)(5): 1}, domain.actions[::-1], domain.step)
    new = hq.train(domain, hq.Task("boss", root.children), reuse=old, steps=1, seeds=1, alpha=0)
    before, after = (
        run.agent().table("walk").query("visits > 0").set_index(["at", "choice"]).value for run in (old, new)
    )
    assert len(before) > 20 and after[before.index].tolist() == before.tolist()
    report = new.reused.set_index("task")
    assert report.unmatched["walk"] == 0 < report.unmatched["boss"] and "only the old" in report.why["root"]


def test_from_the_command_line_and_into_a_live_environment(run):
    run(*["train", "dietterich-taxi", "-l", "maxq", "--seeds", "2", "--out", "old"])
    document = run(
        *[
            "train",
            "dietterich-taxi",
            "--reuse",
            "old",
            "--freeze",
            "navigate*",
            "--steps",
            "10",
            "--seeds",
            "3",
            "--json",
        ]
    )
    assert document["values"] == pytest.approx([8.555] * 3) and document["reused"][0]["matched"] > 0
    live = hq.train(*hq.problem("dietterich-taxi", live=True), reuse="old", steps=10, seeds=1, out="live")
    assert live.values[0] > 6
    assert "Did you mean 'navigate" in run(*["train", "taxi", "--reuse", "live", "--freeze", "navigat"], status=2).err


def test_freezing_leaves_a_fixed_policy_as_it_is():
    domain = hq.Domain([0], ["a", "b"], lambda x, action: [(1.0, x + 1, -1.0 - (action == "b"), x == 1)])
    toss = hq.Task("toss", ["a", "b"], until=lambda state: state == 1, policy=lambda: {"a": 0.25, "b": 0.75})
    root = hq.Task("root", [toss, hq.Call("a", when=lambda state: state == 1)])
    old = hq.train(domain, root, "maxq", steps=200, seeds=1)
    assert hq.train(domain, root, reuse=old, freeze=True, steps=200, seeds=1).values == -2.75
