"""Installed outside the checkout, from a wheel and from a git URL. The dependencies are this environment's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HOME = Path(__file__).parents[1]


@pytest.mark.parametrize(("source", "medians"), [("wheel", {"q": 3, "maxq": -50, "ehq": 3}), ("git", {"q": 3})])
def test_the_main_job_runs(tmp_path, source, medians):
    def pip(*arguments):
        subprocess.run(
            [sys.executable, "-m", "pip", "--quiet", *arguments, "--no-deps", "--no-build-isolation"], check=True
        )

    if source == "wheel":
        pip("wheel", HOME, "--wheel-dir", tmp_path)
    elif not (HOME / ".git").exists():
        pytest.skip("this is not a git checkout")
    pip("install", next(tmp_path.glob("*.whl"), f"git+{HOME.as_uri()}"), "--target", tmp_path / "site")
    code = "import os, hierarq.cli as cli; assert cli.__file__.startswith(os.environ['PYTHONPATH']); cli.main()"
    command = [
        sys.executable,
        "-c",
        code,
        *["compare", "hofuel", "--learners", ",".join(medians), "--seeds", "3", "--json"],
    ]
    output = subprocess.check_output(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")})
    assert [each["median"] for each in json.loads(output)["learners"]] == list(medians.values())
