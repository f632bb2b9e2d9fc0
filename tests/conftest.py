import json
from types import SimpleNamespace

import pytest

from hierarq.cli import main
from hierarq.garbage import fewer_collections

# One worker compiles the learners in the first file, while the other does what needs few of them. Long files follow.
FIRST_FILES = [
    "saving",
    "install",
    "unlisted",
    "scout",
    "solve",
    "audit",
    "soar",
    "kit",
    "papers",
    "programs",
    "old_runs",
    "ray",
]
FIRST_FILES += ["defaults", "docs", "program_learning", "discovery", "learners", "gymnasium", "average"]


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(FIRST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(autouse=True, scope="module")
def less_garbage_collection():
    """At its usual rate it takes a tenth of the tests' time."""
    with fewer_collections():
        yield


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(each) for each in arguments])
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return json.loads(out) if "--json" in arguments and not status else SimpleNamespace(out=out, err=err)

    return run
