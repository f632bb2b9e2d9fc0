"""On a real Ray instance, which `connected` keeps on the loopback interface."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import psutil
import pytest
from problems import random_problem
from test_market import LEAVE, rival, with_market
from test_program_learning import outing
from test_programs import corridor
from test_saving import assert_same
from test_unlisted import assert_alike, small_marthi

import hierarq as hq
from hierarq.cluster.connection import connected
from hierarq.interop.gym_env import as_live

PROBLEM = """
import functools
from typing import NamedTuple
import hierarq as hq
from neighbour import LAST

class Rung(NamedTuple):
    height: int

@functools.cache
def halfway(height):
    return height >= LAST // 2

def step(rung, action):
    return [(0.5, rung, -1, False), (0.5, Rung(max(0, rung.height + (1 if action == "up" else -1))), -1, False)] \\
        if rung.height < LAST else [(1, rung, 5, True)]

root = hq.Task("root", [hq.Task("climb", ["down", "up"], halfway), "up"])
ladder = hq.Domain({Rung(0): 1}, ["down", "up"], step), root
"""


@pytest.fixture(scope="module")
def ray():
    with connected("local", 2) as ray:
        yield ray


def descendants():
    """Each process with its command and sockets. Some end while we look."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found.append((process, " ".join(process.cmdline()), process.net_connections()))
    return found


def test_it_listens_on_loopback_alone_and_runs_no_api_server(ray):
    ray.get(ray.remote(lambda: os.getpid()).remote())
    sockets = [each for *_, own in descendants() for each in own]
    hosts = {address.ip for each in sockets for address in (each.laddr, each.raddr) if address}
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not any("dashboard.py" in command for _, command, _ in descendants())


def test_workers_are_not_started_through_uv(ray):
    with mock.patch("ray._private.runtime_env.uv_runtime_env_hook._get_uv_run_cmdline", lambda: ["uv", "run", "x.py"]):
        assert ray._private.worker._maybe_modify_runtime_env(None, False) is None


@pytest.mark.parametrize("fault", ["version", "name"])
def test_a_ray_that_cannot_be_confined_is_not_started(monkeypatch, fault):
    import ray._private.node

    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("it was started"))
    if fault == "version":
        monkeypatch.setattr(ray, "__version__", "2.610.0")
    else:
        monkeypatch.delattr(ray._private.node.Node, "start_api_server")
    with pytest.raises(hq.HierarqError, match="2.610.0 has not been checked|has no .*start_api_server"):
        hq.train(*hq.problem("hofuel"), "q", ray="local")


@pytest.mark.parametrize("learner", ["ehq", "scout"])
def test_a_problem_file_works_on_workers_that_lack_it(ray, tmp_path, learner):
    (tmp_path / "mine.py").write_text(PROBLEM)
    (tmp_path / "neighbour.py").write_text("LAST = 6")
    problem = hq.problem(f"{tmp_path}/mine.py:ladder")
    for path in tmp_path.glob("*.py"):
        path.unlink()
    assert_same(*(hq.train(*problem, learner, steps=3000, seeds=7, ray=where) for where in ("local", None)))


@pytest.mark.parametrize("prepare", [lambda domain: domain, as_live])
def test_scout_runs_the_programs_on_workers(ray, prepare):
    problem = prepare(corridor(starts=(1, 4))), outing()
    assert_same(*(hq.train(*problem, steps=300, seeds=2, ray=where) for where in ("local", None)))


def test_a_compiled_simulator_runs_on_workers(ray):
    assert_alike(*(hq.train(*small_marthi(), "ehq", steps=50_000, seeds=2, ray=where) for where in ("local", None)))


def test_live_runs_and_the_other_verbs(ray, run):
    assert_same(
        *(hq.train(gymnasium.make("FrozenLake-v1"), None, "q", steps=2000, seeds=2, ray=at) for at in ("local", None))
    )
    for verb in ("compare hofuel --seeds 3", "tune hofuel --trials 3 --seeds 2"):
        assert run(*verb.split(), "--ray", "local", "--json") == run(*verb.split(), "--json")


def test_killing_a_worker_changes_nothing(ray, monkeypatch):
    monkeypatch.setattr("hierarq.cluster.seeds.SECONDS_PER_PIECE", 0.2)
    killed = []

    def kill_one(share):
        busy = [process for process, command, _ in descendants() if command.startswith("ray::_work")]
        if share > 0.1 and busy and not killed:
            killed.append(busy[0].kill())

    problem, keywords = hq.problem("fickle-taxi"), {"steps": 15_000_000, "seeds": 3}
    assert_same(
        hq.train(*problem, "ehq", **keywords, ray="local", progress=kill_one), hq.train(*problem, "ehq", **keywords)
    )
    assert killed


@pytest.mark.parametrize("name", ["shared and discounted", "market"])
def test_decentralised_ehq_gives_the_same_tables(ray, name):
    problem = with_market(LEAVE, rival("blind"), rule="second-price") if name == "market" else random_problem(1, 0.9)
    keywords = {"steps": 400, "seeds": 1, "time_limit": 25}
    apart, together = hq.train(*problem, "ehq", **keywords, decentralised=True), hq.train(*problem, "ehq", **keywords)
    assert_same(together, apart)
    assert apart.traffic["messages"] * apart.points["episode"][0, -1] > 2 * 400 and together.traffic is None


def test_killing_the_driver_loses_no_finished_seed(tmp_path):
    command = [
        sys.executable,
        "-m",
        "hierarq",
        *["train", "taxi", "-l", "ehq", "--steps", "10M", "--seeds", "6", "--threads", "2", "--out"],
        tmp_path,
    ]
    victim = subprocess.Popen([*command, "--ray", "local"])
    while not list(tmp_path.glob("seed-*.npz")):
        assert victim.poll() is None
        time.sleep(0.01)
    victim.kill()
    victim.wait()
    problem, saved = hq.problem("taxi"), {path: path.stat().st_mtime_ns for path in Path(tmp_path).glob("seed-*.npz")}
    finished = [path for path in saved if np.load(path)["progress.step"] == 10_000_000]
    assert len(saved) < 6
    subprocess.run([*command, "--ray", "local"], check=True)
    assert all(path.stat().st_mtime_ns == saved[path] for path in finished)
    assert_same(hq.load(tmp_path, *problem), hq.train(*problem, "ehq", steps=10_000_000, seeds=6))
