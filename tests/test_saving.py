import dataclasses
import json
import os
import shutil
import subprocess
import sys
import time
import types
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from environments import Corridor
from problems import random_problem
from saved_runs import porter, shown, tables_of, taxi, train_until

import hierarq as hq
from hierarq.learners.catalogue import LEARNERS, setting_names


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def assert_same(one, other):
    """To the last bit."""
    for name in ("curves", "subsidies", "ledger"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)
    for seed in one.seeds:
        assert tables_of(one.agent(seed)) == tables_of(other.agent(seed))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_saved_run_opens_whole_and_acts(tmp_path, learner):
    domain, root = random_problem(0, 0.9)
    settings = {"steps": 3000, "seeds": [3, 5]}
    if "alpha" in setting_names(learner):
        settings["alpha"] = {"root": hq.Harmonic(50, per="visit"), "*": 0.5}
    result = hq.train(domain, root, learner, **settings, out=tmp_path)
    loaded = hq.load(tmp_path, *random_problem(0, 0.9))
    assert_same(result, loaded)
    assert hq.evaluate(domain, loaded.agent(5)) == pytest.approx(result.values[1])
    assert pd.read_csv(tmp_path / "curves.csv").value.tolist() == pytest.approx(loaded.curves.value.tolist())


@pytest.mark.parametrize("problem", [porter, taxi])
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_loaded_run_shows_all_that_the_trained_one_does(tmp_path, learner, problem):
    result = hq.train(
        *problem(), learner, steps=300, seeds=1, **({"evaluation_episodes": 2} if problem is taxi else {})
    )
    result.save(tmp_path)
    assert shown(hq.load(tmp_path, *problem())) == shown(result)


def reordered(domain, root):
    """The same problem, with its starts, actions, outcomes and the root's children listed backwards."""
    starts = dict(reversed(domain.starts.items()))
    backwards = hq.Domain(starts, domain.actions[::-1], lambda *pair: domain.step(*pair)[::-1], domain.gamma)
    return backwards, hq.Task(root.name, root.children[::-1])


@pytest.mark.parametrize("learner", ["q", "maxq", "ehq", "hocq", "scout"])
def test_nothing_saved_depends_on_the_order_of_listing(tmp_path, learner):
    result = hq.train(*porter(), learner, steps=2000, seeds=1, out=tmp_path)
    domain, root = reordered(*porter())
    loaded = hq.load(tmp_path, domain, root)
    assert shown(loaded) == shown(result)
    assert hq.evaluate(domain, loaded.agent()) == pytest.approx(result.values[0])


def test_what_changed_in_a_table_is_named(tmp_path):
    domain, root = hq.problem("hofuel")
    leave, finish = root.children
    hq.train(domain, root, "ehq", steps=100, seeds=1, out=tmp_path)

    def dearer(car, action):
        return [(p, to, paid - (car == (1, 5, 0)), over) for p, to, paid, over in domain.step(car, action)]

    changes = {
        "the discount": (dataclasses.replace(domain, gamma=0.9), root),
        "the transitions or rewards": (dataclasses.replace(domain, step=dearer), root),
        "the `until` of task 'leave left room'": (domain, [dataclasses.replace(leave, until=lambda x: x > 2), finish]),
        "the `sees` of task 'leave left room'": (domain, [dataclasses.replace(leave, sees=["x"]), finish]),
        "the `pseudo_reward`": (domain, [dataclasses.replace(leave, pseudo_reward=1), finish]),
        "the `when` of task 'root'": (domain, [leave, finish.child]),
    }
    for change, (other, children) in changes.items():
        with pytest.raises(hq.SavedRunError, match=change):
            hq.load(tmp_path, other, children if children is root else hq.Task("root", children))


class Room:
    def __init__(self, name):
        self.name, self.doors = name, {"north", "south"}


def test_states_of_plain_objects_are_matched_in_another_process(tmp_path):
    code = """
import sys, hierarq as hq
from problems import table_domain
from test_saving import Room
places = [Room("hall"), Room("den"), object(), object(), frozenset("abcdef")]
rows = {at: {"on": (to, -1), "stay": (at, -2)} for at, to in zip(places, [*places[1:], None])}
print(hq.evaluate(table_domain(rows), hq.train(table_domain(rows), None, "q", seeds=1, out=sys.argv[1]).agent()))
"""
    for hash_seed in "12":
        env = {**os.environ, "PYTHONHASHSEED": hash_seed, "PYTHONPATH": str(Path(__file__).parent)}
        assert subprocess.check_output([sys.executable, "-c", code, tmp_path], env=env).strip() == b"-5.0"


def test_a_real_kill_resumes_to_the_same_result(tmp_path):
    def command(folder, hash_seed):
        words = f"train fickle-taxi -l ehq --steps 15M --seeds 3 --threads 1 --out {tmp_path / folder}"
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        hurried = "import hierarq.storage.saver as s, hierarq.cli as c; s.SECONDS_BETWEEN_SAVES = 0.05; c.main()"
        return subprocess.Popen([sys.executable, "-c", hurried, *words.split()], env=environment)

    victim = command("killed", "1")
    while not (tmp_path / "killed/seed-0.npz").exists():
        assert victim.poll() is None
        time.sleep(0.005)
    victim.kill()
    victim.wait()
    with pytest.raises(hq.SavedRunError, match="unfinished"):
        hq.load(tmp_path / "killed", *hq.problem("fickle-taxi"))
    assert command("killed", "2").wait() == command("whole", "3").wait() == 0
    assert_same(*(hq.load(tmp_path / folder, *hq.problem("fickle-taxi")) for folder in ("killed", "whole")))


def test_a_live_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("hierarq.storage.saver.SECONDS_BETWEEN_SAVES", 0.01)

    def stop_once_saved(share):
        if (tmp_path / "seed-0.npz").exists():
            assert share < 1
            raise KeyboardInterrupt

    keywords = {"learner": "ehq", "steps": 50_000, "seeds": 1, "evaluation_episodes": 5}
    with pytest.raises(KeyboardInterrupt):
        hq.train(gymnasium.make("Taxi-v4"), **keywords, out=tmp_path, progress=stop_once_saved)
    hq.train(gymnasium.make("Taxi-v4"), **keywords, out=tmp_path)
    assert_same(hq.load(tmp_path, gymnasium.make("Taxi-v4")), hq.train(gymnasium.make("Taxi-v4"), **keywords))
    with pytest.raises(hq.SavedRunError, match="another problem"):
        hq.load(tmp_path, gymnasium.make("Taxi-v4", is_rainy=True))


@pytest.mark.parametrize("learner", LEARNERS)
def test_after_an_upgrade_a_run_goes_on_from_what_it_had_learned(tmp_path, monkeypatch, learner):
    keywords = {"learner": learner, "episodes": 3000, "checkpoints": [2000, 2001], "seeds": [4]}
    before = train_until(2000, hq.problem("hofuel"), keywords, tmp_path)
    monkeypatch.setattr("hierarq.storage.checkpoint.source_digest", lambda: "a later release")
    with pytest.warns(UserWarning, match=rf"resumed from what it had learned.* 4 \(at step {before.steps:,}\)"):
        result = hq.train(*hq.problem("hofuel"), **keywords, out=tmp_path)
    assert result.curves.value.tolist()[:2] == [before.values[0]] * 2 and result.values[0] >= before.values[0]
    assert result.values[0] == before.values[0] or learner == "layered-sarsa"  # which has no optimum to stay at
    assert result.curves.step[0] == before.steps
    assert hq.load(tmp_path, *hq.problem("hofuel")).remarks == result.remarks
    assert result.agent().table().visits.sum() >= before.agent().table().visits.sum()


def test_the_command_line_says_that_a_resume_was_not_exact(run):
    train_until(50, hq.problem("hofuel"), {"learner": "q", "episodes": 99, "seeds": 1, "checkpoints": [50]}, "saved")
    Path("saved/checkpoint-0.npz").write_bytes(b"torn")
    arguments = [
        "train",
        "hofuel",
        "-l",
        "q",
        "--episodes",
        99,
        "--seeds",
        1,
        "-s",
        "checkpoints=[50]",
        "--out",
        "saved",
    ]
    assert "not bit for bit" in run(*arguments).err


LIVE_PROBLEM = """
import gymnasium, numpy, hierarq as hq
from gymnasium import spaces

PRIZE, HALF = 10, 2

class Books:
    def __init__(self, prize):
        self.prize, self.episodes = prize, 0

class Walk(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(9), spaces.Discrete(2)

    def __init__(self, length, far_prize):
        self._last, self.books, self.wins = length, Books(far_prize), 0
        self.map = numpy.arange(300) * 2

    def reset(self, *, seed=None, options=None):
        self.at, self.books.episodes, self.map[0] = 0, self.books.episodes + 1, self.map[0] + 1
        return 0, {}

    def step(self, action):
        self.at = max(self.at + 2 * action - 1, 0)
        return self.at, PRIZE if self.at == self._last else -1, self.at == self._last, False, {}

env = gymnasium.wrappers.TimeLimit(Walk(4, far_prize=0), max_episode_steps=20)
first = hq.Task("first", ["0", "1"], until=lambda state: state >= HALF, sees=[lambda state: state % 7])
problem = env, hq.Task("root", [first, "1"])
"""
EDITS = {
    ("state >= HALF", "state > HALF"): "the `until` of task 'first'",
    ("10, 2", "10, 3"): "'HALF'",
    ("state % 7", "state % 2"): "the `sees` of task 'first'",
    ("Walk(4", "Walk(5"): "the setting '_last' of Walk",
    ("far_prize=0", "far_prize=1"): "'prize' in the setting 'books' of Walk",
    ("(300) * 2", "(300) * 3"): "whether the setting 'map' of Walk changed",
    ("steps=20", "steps=30"): "time limit",
    ("10, 2", "11, 2"): "'PRIZE'",
    ("else -1", "else -2"): "Walk.step",
    ("env = ", "Walk.link = __import__('threading').Lock()\nenv = "): "no telling whether Walk.link changed",
}


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit[1])
def test_a_live_run_is_not_reused_after_an_edit(run, monkeypatch, edit):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    arguments = ["train", "mine.py:problem", "-l", "maxq", "--steps", 500, "--seeds", 1, "--out", "saved"]
    Path("mine.py").write_text(LIVE_PROBLEM)
    run(*arguments)
    before = contents("saved")
    Path("mine.py").write_text("# A comment changes nothing.\n" + LIVE_PROBLEM)
    run(*arguments)
    Path("mine.py").write_text(LIVE_PROBLEM.replace(*edit))
    assert EDITS[edit] in run(*arguments, status=2).err
    assert contents("saved") == before


def test_an_environment_that_has_been_played_is_still_the_same(tmp_path):
    for number, env in enumerate(
        [Corridor(slip=0.3), gymnasium.make("Blackjack-v1"), hq.problem("taxi", live=True)[0]]
    ):
        keywords = {"learner": "q", "steps": 300, "seeds": 1, "evaluation_episodes": 5, "out": tmp_path / str(number)}
        assert_same(hq.train(env, **keywords), hq.train(env, **keywords))
    with pytest.raises(hq.SavedRunError, match="the domain behind"):
        hq.load(tmp_path / "2", hq.problem("dietterich-taxi", live=True)[0])


def test_what_training_itself_changed_in_an_environment_does_not_count(tmp_path):
    class Logged(Corridor):
        def step(self, action):
            self.log.append(action)
            return super().step(action)

    env, keywords = Logged(), {"learner": "q", "steps": 300, "seeds": 1, "out": tmp_path}
    env.log = []
    assert_same(hq.train(env, **keywords), hq.train(env, **keywords))
    env.P = {}
    with pytest.raises(hq.SavedRunError, match="the setting 'P' of Logged changed"):
        hq.train(env, **keywords)


def test_a_constant_in_another_of_the_users_modules_counts(run, monkeypatch):
    Path("mine.py").write_text(
        LIVE_PROBLEM.replace("PRIZE, HALF = 10, 2", "import my_prices; HALF = 2").replace(
            "PRIZE if", "my_prices.FAR if self.at > 7 else 9 if"
        )
    )
    monkeypatch.setitem(sys.modules, "my_prices", prices := types.ModuleType("my_prices"))
    arguments = ["train", "mine.py:problem", "-l", "q", "--steps", 100, "--seeds", 1, "--out", "saved"]
    prices.FAR = 1
    run(*arguments)
    prices.FAR = 2
    assert "'my_prices.FAR' changed" in run(*arguments, status=2).err


def test_only_a_runs_own_files_are_touched(tmp_path):
    def train(**keywords):
        hq.train(*hq.problem("hofuel"), "q", steps=100, out=tmp_path, **keywords)

    for name in ("seed-data.npz", "seed-7.npz", "layout.npz", "checkpoint-9.npz"):
        np.savez(tmp_path / name, run="my own")
    mine = contents(tmp_path)
    train(seeds=3)
    (tmp_path / "run.json").write_text((tmp_path / "run.json").read_text()[:50])
    train(seeds=1, overwrite=True)
    assert contents(tmp_path).items() >= mine.items() and len(contents(tmp_path)) == len(mine) + 3
    with pytest.raises(hq.SavedRunError, match="seed-7.npz is no part of a saved run"):
        train(seeds=8, overwrite=True)
    shutil.rmtree(tmp_path)
    for name in ("curves.csv", "run.json"):
        tmp_path.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
        with pytest.raises(hq.SavedRunError, match=f"{name} is no part"):
            train(seeds=1, overwrite=True)
        (tmp_path / name).unlink()


def test_a_result_is_never_overwritten_unasked(run):
    arguments = ["train", "hofuel", "-l", "ehq", "--steps", "5k", "--seeds", "2", "--out", "saved", "--json"]
    values, before = run(*arguments)["values"], contents("saved")
    assert run(*arguments)["values"] == values
    assert "differs in its settings" in run(*arguments, "-s", "alpha=0.5", status=2).err
    assert "differs in its problem" in run("train", "taxi", *arguments[2:], status=2).err
    assert contents("saved") == before
    assert run("watch", "hofuel", "--run", "saved", "--json")["return"] == values[0]
    run(*arguments, "--seeds", 1, "--overwrite")
    assert "seed-1.npz" not in contents("saved")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("loading ran code",)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[data.index(b"rows.values.npy") + 300] ^= 1
    path.write_bytes(data)


def edit(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("seed-0.npz", flip_a_byte, "is damaged"),
        ("seed-0.npz", lambda path: path.write_bytes(path.read_bytes()[:500]), "is damaged"),
        ("seed-0.npz", lambda path: np.savez(path, run=np.array([Trap()])), "is damaged"),
        ("seed-0.npz", lambda path: path.write_bytes(path.with_name("seed-1.npz").read_bytes()), "is damaged"),
        ("seed-0.npz", Path.unlink, "is missing"),
        ("run.json", edit(learner="sarsa"), "is damaged"),
        ("run.json", edit(format=99), "has format 99"),
    ],
)
def test_damage_is_refused_by_name(tmp_path, name, damage, message):
    hq.train(*hq.problem("hofuel"), "q", steps=100, seeds=2).save(tmp_path)
    damage(tmp_path / name)
    with pytest.raises(hq.SavedRunError, match=f"{name} {message}"):
        hq.load(tmp_path, *hq.problem("hofuel"))


def test_a_comparison_keeps_each_learner_inside_its_folder(tmp_path):
    hq.compare(*hq.problem("hofuel"), {"../q": {"learner": "q"}, "ehq": {}}, steps=100, seeds=1, out=tmp_path / "runs")
    assert len(list(tmp_path.glob("runs/*/run.json"))) == len(list(tmp_path.rglob("run.json"))) == 2
