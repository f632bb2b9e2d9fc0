"""Installed outside the checkout, from a wheel and from a git URL. The dependencies are this environment's."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

HOME = Path(__file__).parents[1]


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", *arguments, "--no-deps", "--no-build-isolation"], check=True
    )


def run_from(site, *words, **variables):
    code = "import os, hierarq.cli as cli; assert cli.__file__.startswith(os.environ['PYTHONPATH']); cli.main()"
    environment = {**os.environ, "PYTHONPATH": str(site), **variables}
    return subprocess.check_output([sys.executable, "-c", code, *words], cwd=site.parent, env=environment, text=True)


def test_the_main_job_runs_from_a_wheel_where_no_cache_can_be_written(tmp_path):
    pip("wheel", HOME, "--wheel-dir", tmp_path)
    pip("install", next(tmp_path.glob("*.whl")), "--target", tmp_path / "site")
    (blocker := tmp_path / "file").touch()
    no_cache = {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker), "NUMBA_CACHE_DIR": ""}
    words = ["compare", "hofuel", "--learners", "q,maxq,ehq", "--seeds", "3", "--json"]
    output = run_from(tmp_path / "site", *words, **no_cache)
    assert [each["median"] for each in json.loads(output)["learners"]] == [3, -50, 3]


@pytest.mark.skipif(not (HOME / ".git").exists(), reason="this is not a git checkout")
def test_a_git_url_installs_every_file(tmp_path):
    pip("install", f"git+{HOME.as_uri()}", "--target", site := tmp_path / "site")
    listing = subprocess.check_output(["git", "ls-tree", "-r", "--name-only", "HEAD:src"], cwd=HOME, text=True)
    assert listing and [name for name in listing.splitlines() if not (site / name).exists()] == []
    assert version("hierarq") in run_from(site, "--version")
