import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import family
import gymnasium
import numpy as np
import pytest

import hierarq as hq
from hierarq.discovery.conditions import condition
from hierarq.domains.taxi import Taxi, TaxiRules

DOMAINS = {
    **{name: lambda name=name: hq.problem(name)[0] for name in ("taxi-fuel", "fickle-taxi", "four-rooms", "hofuel")},
    **{
        f"random map {seed}": lambda seed=seed: Taxi(TaxiRules(family.streets(seed, 6), slip=0.2 * (seed % 2))).domain()
        for seed in range(10, 14)
    },
    "workshop": lambda: family.workshop(5, failure=0.2)[0],
}


@pytest.mark.parametrize("name", DOMAINS)
def test_it_finds_subtasks_that_cost_under_one_percent(name):
    root = hq.discover(domain := DOMAINS[name]())
    best = hq.solve(domain, root)
    assert root.subtasks and root.steps > 0
    assert best.hierarchical.value >= best.optimal.value - 0.01 * abs(best.optimal.value)
    assert root.audit.solution.values == best.values


def test_maxq_learns_as_fast_with_it_as_with_the_hierarchy_written_by_hand():
    domain, by_hand = hq.problem("dietterich-taxi")
    found = hq.discover(domain)
    assert {tuple(task.sees) for task in found.subtasks} == {("x", "y")}
    ours, theirs = (np.median(hq.train(domain, root, "maxq").steps_to_reach()) for root in (found, by_hand))
    assert ours <= 1.5 * theirs < np.inf


def test_it_needs_no_table():
    env, names = gymnasium.make("Taxi-v4"), ["row", "column", "passenger", "destination"]
    root = hq.discover(hq.Live(env, variables=names))
    assert len(root.subtasks) == 4 and root.audit is None
    assert hq.solve(hq.from_gymnasium(env, variables=names), root).hierarchical.value == pytest.approx(7.93)


def test_a_domain_gives_what_it_gives_live():
    tabled, live = (hq.discover(hq.problem("taxi", live=live)[0]) for live in (False, True))
    assert (tabled.source, tabled.steps) == (live.source, live.steps)


def test_the_table_has_no_say_where_the_run_never_went():
    def step(stage, action, shortcut):
        if stage.name == "rare":
            return [(1, None, shortcut if action == "wait" else 0, True)]
        if action == "wait":
            return [(1, stage, -1, False)]
        onward = Stage("ab"[stage.count >= 10], stage.count + 1)
        return [(1, onward, -1, stage.count == 19)]

    starts = {Stage("a", 0): 1 - 1e-9, Stage("rare", 99): 1e-9}
    one, other = (hq.discover(hq.Domain(starts, ["go", "wait"], partial(step, shortcut=paid))) for paid in (0, 1e12))
    assert one.subtasks and (one.source, one.steps) == (other.source, other.steps)


OBJECTS = """
import dataclasses, enum
from typing import NamedTuple
import hierarq as hq

class Room:
    def __init__(self, name):
        self.name = name

@dataclasses.dataclass(frozen=True)
class Bag:
    things: frozenset

class State(NamedTuple):
    stage: object
    count: int

def make(kind):
    words = [frozenset(["one", "two", "three", name]) for name in "abc"]
    stages = {"sets": words, "rooms": list(map(Room, "abc")), "bags": list(map(Bag, words)),
              "enums": list(enum.Enum("Stage", "a b c")), "bare": [object() for _ in "abc"]}[kind]

    def step(state, action):
        if state.count < 5:
            return [(1, state._replace(count=state.count + 1), -1, False)]
        return [(1, State(stages[(stages.index(state.stage) + 1) % 3], 0), -1, state.stage is stages[2])]

    return hq.Domain({State(stages[0], 0): 1}, ["go"], step)
"""


def test_the_file_works_in_another_process_whatever_the_states_hold(run):
    Path("mine.py").write_text(OBJECTS)
    kinds = ["sets", "rooms", "bags", "enums"]
    for kind in kinds:
        assert not run("discover", "mine.py:make", "-o", f"kind={kind}", "--out", f"{kind}.py", "--json")["flat"]
    code = f"import hierarq as hq; print([hq.solve(*hq.problem(k + '.py:problem')).recursive.value for k in {kinds}])"
    output = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": "5"})
    assert output.strip() == str([-18.0] * 4).encode()
    assert "all read as object()" in run("discover", "mine.py:make", "-o", "kind=bare", status=2).err


def test_it_says_when_there_is_no_structure():
    root = hq.discover(family.network(3)[0])
    assert not root.subtasks and "No useful structure" in root.summary


def test_the_file_runs_and_is_not_overwritten(run):
    assert run("discover", "taxi", "--out", "found.py", "--json")["hierarchical"] == 89.875
    assert run("solve", "found.py:problem", "--json")["recursive"] == 89.875
    assert "reach x=0, y=4 to pickup" in Path("found.py").read_text()
    runpy.run_path("found.py", run_name="__main__")
    assert "--overwrite" in run("discover", "taxi", "--out", "found.py", status=2).err


class Stage(NamedTuple):
    name: str
    count: int


def test_names_and_values_stay_text():
    names = ["a')\nraise SystemExit #", 'b"""\\', "c"]

    def step(stage, action):
        if stage.count < 5:
            return [(1, stage._replace(count=stage.count + 1), -1, False)]
        return [(1, Stage(names[(names.index(stage.name) + 1) % 3], 0), -1, stage.name == "c")]

    root = hq.discover(hq.Domain({Stage(names[0], 0): 1}, ["go'); exit() #"], step))
    assert len(root.subtasks) == 3 and root.audit.cost == 0


def test_a_condition_separates_what_it_is_given():
    for seed in range(50):
        draw = np.random.default_rng(seed)
        rows = list({(int(a), "pqr"[b], (None, 1.5, frozenset([1]))[c]) for a, b, c in draw.integers(3, size=(15, 3))})
        _, text = condition("abc", rows[: seed % 7], rows[seed % 7 :])
        assert [eval(text, dict(zip("abc", row, strict=True))) for row in rows] == [
            n < seed % 7 for n in range(len(rows))
        ]


def test_flattening_passes_the_hierarchy_with_no_collapse():
    result = hq.train(*hq.problem("taxi-fuel"), flatten=True, steps=120_000, seeds=4)
    assert result.values.tolist() == [88.1875] * 4
    assert (result.points["value"][result.points["step"] > 5000] >= 85.25).all()


def test_flattening_changes_nothing_where_the_hierarchy_costs_nothing():
    runs = [hq.train(*hq.problem("taxi"), flatten=flatten, steps=20_000, seeds=20) for flatten in (False, True)]
    assert runs[1].steps_to_reach().mean() <= 1.1 * runs[0].steps_to_reach().mean()
    agent = runs[1].agent()
    agent.act(next(iter(hq.problem("taxi")[0].starts)))
    assert agent.stack[:2] == ["root", "get"]


def test_flattening_on_generated_problems():
    from problems import random_problem

    costs = 0
    for seed in range(10):
        domain, root = random_problem(seed, 0.9, stochastic=False, zones=4)
        best = hq.solve(domain, root)
        costs += best.hierarchical.value < best.optimal.value - 1e-9
        assert hq.train(domain, root, flatten=True, steps=20_000, seeds=1).values[0] == pytest.approx(
            best.optimal.value
        )
    assert costs
