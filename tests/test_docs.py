"""Every `python` and `sh` block of the docs runs, in order, in an empty folder."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

import hierarq as hq
from hierarq.learners.catalogue import LEARNERS

HOME = Path(__file__).parents[1]
PAGES = [HOME / "README.md", *sorted(HOME.glob("docs/**/*.md"))]


@pytest.fixture(autouse=True)
def forget_new_learners():
    before = dict(LEARNERS)
    yield
    for name in LEARNERS.keys() - before.keys():
        del LEARNERS[name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run_and_links_lead_somewhere(page, run, monkeypatch):
    text, module = page.read_text("utf-8"), types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(compile(code, str(page), "exec"), vars(module))
        for line in code.splitlines() if language == "sh" else ():
            command, *arguments = shlex.split(line, comments=True)
            if command.endswith("hierarq"):
                run(*arguments)
    for target in re.findall(r"\]\(([^)#]+)[^)]*\)", text):
        assert (page.parent / target).exists(), target


def test_every_name_and_learner_is_documented():
    reference, learning = ((HOME / "docs" / name).read_text("utf-8") for name in ("reference.md", "learning.md"))
    assert not [name for name in hq.__all__ if not re.search(rf"[`.]{name}\b", reference)]
    assert not [name for name in LEARNERS if f"[`{name}`]" not in learning]
