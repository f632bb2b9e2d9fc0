import json
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from problems import random_problem, table_domain

import hierarq as hq
from hierarq.learners.catalogue import LEARNERS, setting_names


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def assert_same(one, other):
    """Bit for bit. As text, so that a NaN equals a NaN."""
    for first, second in zip(one.trials, other.trials, strict=True):
        for name, array in first.memory.arrays.items():
            assert name == "clock" or repr(array.tolist()) == repr(second.memory.arrays[name].tolist()), name


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_saved_run_opens_whole_and_acts(tmp_path, learner):
    domain, root = random_problem(0, 0.9)
    settings = {"steps": 3000, "seeds": [3, 5]}
    if "alpha" in setting_names(learner):
        settings["alpha"] = {"root": hq.Harmonic(50, per="visit"), "*": 0.5}
    result = hq.train(domain, root, learner, **settings, out=tmp_path)
    loaded = hq.load(tmp_path, *random_problem(0, 0.9))
    assert_same(result, loaded)
    assert loaded.setup.method == result.setup.method
    assert hq.evaluate(domain, loaded.agent(5)) == pytest.approx(result.values[1])
    assert pd.read_csv(tmp_path / "curves.csv").value.tolist() == pytest.approx(loaded.curves.value.tolist())


def test_a_real_kill_resumes_to_the_same_result(tmp_path):
    def command(folder, hash_seed):
        words = f"train fickle-taxi -l ehq --steps 15M --seeds 3 --threads 1 --out {tmp_path / folder}"
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        hurried = "import hierarq.run.store as s, hierarq.cli as c; s._SECONDS_BETWEEN_SAVES = 0.05; c.main()"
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
    monkeypatch.setattr("hierarq.run.store._SECONDS_BETWEEN_SAVES", 0.01)

    def stop_once_saved(share):
        if (tmp_path / "seed-0.npz").exists():
            assert share < 1
            raise KeyboardInterrupt

    keywords = {"learner": "ehq", "steps": 100_000, "seeds": 1}
    with pytest.raises(KeyboardInterrupt):
        hq.train(gymnasium.make("Taxi-v4"), **keywords, out=tmp_path, progress=stop_once_saved)
    hq.train(gymnasium.make("Taxi-v4"), **keywords, out=tmp_path)
    assert_same(hq.load(tmp_path, gymnasium.make("Taxi-v4")), hq.train(gymnasium.make("Taxi-v4"), **keywords))
    with pytest.raises(hq.SavedRunError, match="another problem"):
        hq.load(tmp_path, gymnasium.make("Taxi-v4", is_rainy=True))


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
    data[data.index(b"q_values.npy") + 1000] ^= 1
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


SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_runs_saved_in_each_released_format_open_whole(folder):
    """Each was made by `hq.train(*two_steps(), learner, steps=300, seeds=1, checkpoints=2, out=folder)`."""
    result = hq.load(folder, *two_steps())
    assert result.values.tolist() == [hq.evaluate(two_steps()[0], result.agent())] == [4]
    assert result.curves.step.tolist() == [100, 300] and result.agent().table().value.max() > 3


def two_steps():
    domain = table_domain({0: {"slow": (1, -3), "quick": (1, -1)}, 1: {"end": (None, 5)}})
    return domain, hq.Task("root", [hq.Task("approach", ["slow", "quick"], until=lambda at: at == 1), "end"])
