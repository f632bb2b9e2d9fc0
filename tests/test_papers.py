import base64
import re
from pathlib import Path

import pandas as pd
import pytest

import hierarq as hq
from hierarq.papers import bloch


def test_dietterichs_abstraction_stores_632_values():
    assert sum(size.nominal for size in hq.table_sizes(*hq.problem("dietterich-taxi"))) == 632


def test_blochs_tables_have_the_sizes_that_he_states():
    [section] = bloch.tables(None)
    differing = section.table.query("Verdict == 'differs'").iloc[:, 0]
    assert len(section.table) == 20 and all(name.endswith("root → refuel") for name in differing)


def test_blochs_optima_per_step():
    [section] = bloch.policies(None)
    exact = section.table.Exact.astype(float).tolist()
    assert exact[:7] == pytest.approx([11.445, 0.747488, 1.092101, 13.1978125, 0.515403, 0.930885, 17.005], abs=1e-4)


def test_a_page_holds_its_own_figures_and_marks_what_differs(tmp_path):
    hq.reproduce("ehq", tmp_path, seeds=2, steps=20_000, checkpoints=3)
    page = (tmp_path / "index.html").read_text("utf-8")
    images = re.findall(r'src="data:image/png;base64,(.*?)"', page)
    assert {base64.b64decode(image) for image in images} == {path.read_bytes() for path in tmp_path.glob("*.png")}
    assert len(images) == page.count("src=") == 5 and "href" not in page
    row = pd.read_csv(tmp_path / "taxi-fuel.csv").iloc[1]
    assert (row.Exact, row.Verdict) == ("85.25 against 88.1875", "differs")


def test_blochs_flat_agent_learns_the_plain_task_at_his_settings():
    settings = bloch.published_settings("informed-infinite", agent="flat")
    result = hq.train(*hq.problem("bloch-informed-infinite", agent="flat"), **settings, episodes=6000, seeds=6)
    assert result.summary()["median"] == pytest.approx(8.555, abs=0.1)


def test_reproduce_leaves_a_full_folder_alone(run):
    Path("notes.txt").write_text("mine")
    assert "--overwrite" in run("reproduce", "ehq", "--out", ".", status=2).err


def test_the_soar_command_prints_rules_and_trains(run):
    assert "^reward-link" in run("soar", "bloch-informed-infinite").out
    assert len(run("soar", "bloch-informed-infinite", "--episodes", 2, "--json")["returns"]) == 2
