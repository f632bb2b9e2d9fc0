import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PROBLEM = """
from typing import NamedTuple
import hierarq as hq

print("chatter")

class S(NamedTuple):
    n: int

def make(reward=5):
    return hq.Domain({S(0): 1}, ["go"], lambda s, a: [(1, s, reward, reward > 0)])

domain = make()
pair = domain, hq.Task("top", ["go"])
"""


def test_compare_prints_a_table_and_keeps_an_earlier_plot(run):
    Path("hofuel.png").write_text("mine")
    out = run("compare", "hofuel").out
    assert re.search(r"maxq +-50 +-50 to -50 .* 0/100", out) and re.search(r"ehq +3 +3 to 3 .* 100/100", out)
    assert Path("hofuel-2.png").read_bytes().startswith(b"\x89PNG") and Path("hofuel.png").read_text() == "mine"


def test_solve(run):
    optima = {"optimal": 3, "hierarchical": 3, "recursive": -50}
    assert run("solve", "hofuel", "--json") == {"states": 110, **optima, "time_limit": None}


def test_train_with_settings(run):
    settings = ["-s", "reference=none", "-s", "epsilon={'*': harmonic(400, floor=0.1)}"]
    document = run("train", "hofuel", "-l", "ehq", "--steps", "50k", "--seeds", "2", *settings, "--json")
    assert (document["values"], document["steps"]) == ([-50, -50], 100_000)


def test_version(run):
    stated = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version").out == f"hierarq {stated}\n"


def test_list(run):
    names = run("list", "--json")
    assert "taxi-fuel" in names["problems"] and "reference" in names["learners"]["ehq"]["settings"]
    assert "taxi-fuel" in run("list").out


def test_a_problem_file(run):
    Path("mine.py").write_text(PROBLEM)
    assert [run("solve", f"mine.py:{name}", "--json")["optimal"] for name in ("domain", "pair", "make")] == [5] * 3
    assert run("solve", "mine.py:make", "-o", "reward=-1", "--json")["optimal"] is None
    assert "Did you mean 'domain'" in run("solve", "mine.py:domian", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve taxi-fule", "Did you mean 'taxi-fuel'"),
        ("train hofuel --learner eqh", "Did you mean 'ehq'"),
        ("train hofuel -l q --set alhpa=0.1", "Did you mean 'alpha'"),
        ("train hofuel -l q --set alpha=harmonc(3)", "Did you mean 'Harmonic'"),
        ("train hofuel --steps lots", "not a whole number"),
        ("compare hofuel --set alpha", "NAME=VALUE"),
        ("compare hofuel --plot nowhere/x.png", "no folder nowhere"),
        ("solve missing.py:x", "no file 'missing.py'"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(run, arguments, message):
    result = run(*arguments.split(), status=2)
    assert message in result.err and not result.out


def test_help_loads_nothing_heavy():
    code = "import sys, hierarq.cli; assert not {'numba', 'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
