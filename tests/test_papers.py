import base64
import re
from pathlib import Path

import pandas as pd
import pytest
from problems import table_domain

import hierarq as hq
from hierarq.papers import bai_russell, bloch, ehq, reward_machines
from hierarq.papers.ehq_settings import as_published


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


def test_a_page_holds_its_own_figures_and_marks_what_differs(tmp_path, monkeypatch):
    monkeypatch.setattr(ehq, "MARTHI_EPISODES", 30)
    hq.reproduce("ehq", tmp_path, seeds=2, steps=20_000, checkpoints=3)
    page = (tmp_path / "index.html").read_text("utf-8")
    images = re.findall(r'src="data:image/png;base64,(.*?)"', page)
    assert {base64.b64decode(image) for image in images} == {path.read_bytes() for path in tmp_path.glob("*.png")}
    assert len(images) == page.count("src=") == 6 and "href" not in page
    row = pd.read_csv(tmp_path / "taxi-fuel.csv").iloc[1]
    assert (row.Exact, row.Verdict) == ("85.25 against 88.1875", "differs")


def test_blochs_flat_agent_learns_the_plain_task_at_his_settings():
    settings = bloch.published_settings()
    result = hq.train(*hq.problem("bloch-informed-infinite", agent="flat"), **settings, episodes=6000, seeds=6)
    assert result.summary()["median"] == pytest.approx(8.555, abs=0.1)


def test_blochs_root_has_one_table_for_try_get():
    for rule in ("any", "nearest"):
        sizes = hq.table_sizes(*hq.problem("bloch-uninformed-finite", try_get=rule), "layered-sarsa")
        assert len([size for size in sizes if size.choice.startswith("try get")]) == 1
    # Nearest first is his §3.3 policy, which is as good as any.
    assert hq.solve(*hq.problem("bloch-uninformed-infinite", try_get="nearest")).hierarchical.value == pytest.approx(
        2.995
    )


def test_blochs_page_compares_his_agents_with_dietterichs(tmp_path, monkeypatch):
    monkeypatch.setattr(bloch, "EPISODES", dict.fromkeys(bloch.EPISODES, 30))
    sections = {section.name: section for section in hq.reproduce("bloch", tmp_path, seeds=2)}
    assert set(sections["dietterich"].data.learner) == {"Bloch, flat", "Q-learning", "Bloch, hierarchical", "MAXQ-Q"}
    assert sections["uninformed-infinite"].data.learner.nunique() == 3 * 2


LETTER = {"learner": "ehq", "to_the_letter": True, "reference": "worst", "initial": 0}


def test_ehqs_pseudocode_by_hand():
    """The child can only pay 2 and leave; the root then earns 10. The bid is read once the child has learned."""
    domain = table_domain({0: {"go": (1, -2)}, 1: {"end": (None, 10)}}, gamma=0.5)
    root = hq.Task("root", [hq.Task("leave", ["go"], until=lambda at: at == 1), "end"])
    table = hq.train(domain, root, **LETTER, alpha=0.5, episodes=2, seeds=1).agent().table()
    # The child's QV goes -1, -1.5, so the root's goes -0.5, -1. Its QC goes 0, 0.5 * 0.5 * 5.
    assert table[["qv", "qc"]].values.tolist() == [[-1, 1.25], [7.5, 0]]


def test_ehqs_subsidy_is_set_at_each_call():
    """Exits a and b come by chance. In each call the child is paid the root's value of its exit, less the worse one."""
    rows = {0: {"go": [(0.5, "a", 0), (0.5, "b", 0)]}, "a": {"end": (None, -8)}, "b": {"end": (None, -64)}}
    root = hq.Task("root", [hq.Task("leave", ["go"], until=lambda at: at != 0), "end"])
    for seed in range(5):
        result = hq.train(
            table_domain(rows), root, **LETTER, alpha=0.5, episodes=12, seeds=[seed], checkpoints=range(1, 12)
        )
        values, total = {}, 0
        for prize in result.curves.mean_return:
            total += values[prize] - min(values.values()) if prize in values else 0
            values[prize] = (values.get(prize, 0) + prize) / 2
        assert result.ledger.subsidies_received.iloc[-1] == total > 0


def test_the_papers_ehq_solves_hofuel_at_its_constants_and_no_subsidy_is_negative():
    result = hq.train(*hq.problem("hofuel"), **as_published("ehq", 2000, 400, "episode"), seeds=20)
    assert result.values.tolist() == [3] * 20 and result.subsidies.subsidy.min() == 0


def test_reproduce_leaves_a_full_folder_alone(run):
    Path("notes.txt").write_text("mine")
    assert "--overwrite" in run("reproduce", "ehq", "--out", ".", status=2).err


def test_the_soar_command_prints_rules_and_trains(run):
    assert "^reward-link" in run("soar", "bloch-informed-infinite").out
    assert len(run("soar", "bloch-informed-infinite", "--episodes", 2, "--json")["returns"]) == 2


def test_the_reward_machines_page_finds_where_hrm_stalls(tmp_path, monkeypatch):
    monkeypatch.setattr(reward_machines, "EXPERIMENTS", [reward_machines.office])
    first, *_ = hq.reproduce("reward-machines", tmp_path, seeds=1, steps=30_000, checkpoints=2)
    ours = dict(zip(first.table.iloc[:7, 0], first.table.iloc[:7, 2], strict=True))
    assert ours["HRM"].startswith("a way of 31") and ours["ehq"].startswith("a way of 15")


def test_bai_and_russells_program_loses_nothing_on_their_taxi():
    assert hq.solve(*hq.problem("bai-russell-taxi")).hierarchical.value == pytest.approx(3.954575, abs=1e-6)


def test_bai_and_russells_table_is_met_once_learning_has_slowed(tmp_path, monkeypatch):
    monkeypatch.setattr(bai_russell, "EXPERIMENTS", [bai_russell.programs])
    section, _ = hq.reproduce("bai-russell", tmp_path, seeds=2)
    assert section.table.Verdict[[4, 9]].tolist() == ["agrees", "agrees"]


def test_bai_and_russells_table_is_met_where_their_curves_are_steep(tmp_path, monkeypatch):
    monkeypatch.setattr(bai_russell, "EXPERIMENTS", [bai_russell.programs])
    monkeypatch.setattr(bai_russell, "EPISODES", (1024, 2048))
    monkeypatch.setattr(bai_russell, "PUBLISHED", {name: row[:2] for name, row in bai_russell.PUBLISHED.items()})
    plan = {"episodes": 2112, "checkpoints": [992, 1056, 1984], "seeds": 20}
    theirs, choosing = hq.reproduce("bai-russell", tmp_path, **plan)
    assert theirs.table.Verdict.tolist() == ["agrees"] * 5
    assert choosing.table.Verdict.tolist() == ["differs"] * 4 + ["agrees"]
