"""Wall time and peak memory of whole commands, each in a new process.

python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
import time

from rich import print

from hierarq.report.text import table

COMMANDS = [
    "--help",
    "solve hofuel",
    "compare hofuel",
    "train taxi-fuel --learner ehq --seeds 100 --steps 2M",
]


def measure(command, folder):
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    environment = {**os.environ, "NUMBA_CACHE_DIR": folder}
    process = subprocess.Popen(
        [sys.executable, "-m", "hierarq", *command.split()], cwd=folder, env=environment, stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"hierarq {command} failed"
    return f"{time.perf_counter() - began:.2f}", f"{usage.ru_maxrss / 1000:.0f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rows = [("compare hofuel, with nothing compiled", *measure("compare hofuel", folder))]
        rows += [(command, *measure(command, folder)) for command in COMMANDS]
    print(table(["hierarq", "seconds>", "MB>"], rows))
