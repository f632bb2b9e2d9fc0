"""The cache of compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import hierarq

# One kernel, compiled for another type in each process. All save at once, and slowly, so that their saves overlap.
RACE = """
import sys, time, pathlib
import numpy as np
from numba.core import caching
from hierarq.jit import kernels as jit

def slowly(self, overloads, save=caching.IndexDataCacheFile._save_index):
    time.sleep(0.3)
    save(self, overloads)

def first(numbers):
    return numbers[0]

kernel, folder, kinds = jit._cached(first, "hierarq.test"), pathlib.Path(sys.argv[1]), sys.argv[2:]
if len(kinds) == 1:
    caching.IndexDataCacheFile._save_index = slowly
    jit.numba.njit(first)(np.ones(1))
    (folder / f"{kinds[0]}.ready").touch()
    while len(list(folder.glob("*.ready"))) < 3:
        time.sleep(0.01)
assert [kernel(np.array([7], kind)) for kind in kinds] == [7] * len(kinds)
print(sum(kernel.stats.cache_hits.values()))
"""


def test_processes_can_share_a_cold_cache(tmp_path):
    (script := tmp_path / "race.py").write_text(RACE)
    command, kinds = [sys.executable, script, tmp_path], ["int8", "float64", "uint32"]
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    racers = [subprocess.Popen([*command, kind], env=env) for kind in kinds]
    assert [racer.wait() for racer in racers] == [0] * 3
    assert subprocess.check_output([*command, *kinds], env=env).strip() == b"3"


def test_an_edit_to_any_source_file_moves_the_cache(tmp_path):
    package = shutil.copytree(Path(hierarq.__file__).parent, tmp_path / "hierarq")
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def folder():
        return subprocess.check_output(
            [sys.executable, "-c", "import hierarq.jit.kernels as j; print(j._cache_folder())"], env=env
        )

    before = folder()
    assert folder() == before
    with (package / "learners" / "ehq" / "contracts.py").open("a") as file:
        file.write("\nEDITED = 1\n")
    assert folder() != before
