"""Runs that released versions saved, against what those versions showed of them."""

import json
import re
import shutil
from pathlib import Path

import gymnasium
import pytest
import saved_runs
from problems import table_domain
from saved_runs import porter, shown, tables_of, taxi

import hierarq as hq
from hierarq.learners.catalogue import LEARNERS
from hierarq.results.agent import Agent
from hierarq.storage import identity, saver, store

SAVED = Path(__file__).parent / "saved"
RUNS = {name: rest for name, *rest in saved_runs.runs()}
FINISHED = [name for name in RUNS if name.endswith(" finished")]
UNFINISHED = [name for name in RUNS if name not in FINISHED]


@pytest.fixture(scope="module", params=sorted(path.stem for path in SAVED.glob("*.zip")))
def archive(request, tmp_path_factory):
    shutil.unpack_archive(SAVED / f"{request.param}.zip", folder := tmp_path_factory.mktemp("format"))
    return folder


@pytest.fixture
def other_versions(monkeypatch):
    """`train(out=)` claims no live run of another Python or Gymnasium, which may be what made the archive."""
    monkeypatch.setattr(store, "difference", lambda saved, now, strict: identity.difference(saved, now, strict=False))


def expected(archive, name):
    return json.loads((archive / f"{name}.json").read_text())


def values_in(tables):
    """Each row less its visits and its mark as greedy, which a later learner may count and break ties for otherwise."""

    def rounded(row):
        return re.sub(r"-?\d+(\.\d+)?e-\d+|-?\d+\.\d+", lambda number: str(round(float(number[0]), 8) + 0.0), row)

    return {task: {rounded(row.rsplit(", ", 2)[0]) for row in rows[1:]} for task, rows in tables.items()}


def with_shared_earnings(tables):
    """What `climb` earns on trial was saved for each set of bags. Now the value for empty hands stands for them all."""
    pattern = re.compile(r"(.*>), (\[.*\]), ('climb \(on trial\)'), [^,]+, ([^,]+), ([^,]+), (.*)")
    matches = [pattern.fullmatch(str(row)) for row in tables["root"]]
    earnings = {match[1]: float(match[4]) for match in matches if match and match[2] == "[]"}

    def shared(match):
        place, bags, choice, _, qc, rest = match.groups()
        return f"{place}, {bags}, {choice}, {earnings[place] + float(qc)}, {earnings[place]}, {qc}, {rest}"

    return {
        **tables,
        "root": [shared(match) if match else row for row, match in zip(tables["root"], matches, strict=True)],
    }


def tries_in(tables):
    """Each action's tries. They are what a `scout` goes on from; its values are the plan that it makes of them."""
    parts = {task: [row.rsplit(", ", 3) for row in rows[1:]] for task, rows in tables.items()}
    return {task: {(choice, tries) for choice, _, tries, _ in rows if tries != "0"} for task, rows in parts.items()}


def less_its_plan(found):
    return {**found, "tables": tries_in(found["tables"]), "actions": len(found["actions"])}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.*")}


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_opens_whole_and_saves_again(archive, name, tmp_path, other_versions):
    (problem, keywords), before = RUNS[name], contents(archive / name)
    loaded = hq.load(archive / name, *problem())
    found, wanted = shown(loaded), expected(archive, name)
    if name == "taxi scout finished" and (archive / name / "run.json").read_text().startswith('{\n "format": 1'):
        assert less_its_plan(found) == less_its_plan(wanted) and tries_in(found["tables"])["get"]  # it saved no plan
    else:
        assert found == wanted
    loaded.save(tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["format"] == 2
    assert shown(hq.load(tmp_path, *problem())) == found
    assert hq.train(*problem(), **keywords, out=archive / name).values.tolist() == loaded.values.tolist()
    assert contents(archive / name) == before


@pytest.mark.parametrize("name", [name for name in FINISHED if name != "taxi scout finished"])
def test_it_opens_with_no_learner_left(archive, name, monkeypatch):
    for learner in list(LEARNERS):
        monkeypatch.delitem(LEARNERS, learner)
    problem, _ = RUNS[name]
    found, wanted = shown(hq.load(archive / name, *problem())), expected(archive, name)
    if name == "taxi hocq finished":  # where it never was, its rows alone do not say what is left of an exit's chance
        del found["actions"], wanted["actions"]
    assert found == wanted


@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_run_goes_on_from_what_it_had_learned(archive, name, tmp_path, monkeypatch, other_versions):
    (problem, keywords), wanted = RUNS[name], expected(archive, name)
    folder, taken_up = shutil.copytree(archive / name, tmp_path / "run"), []
    learned = tries_in if " scout " in name else values_in

    def trial_from(*arguments, resume=saver.trial_from):
        trial = resume(*arguments)
        trial.conclude()
        agent = Agent(trial.fork(), None)
        taken_up.append(
            (learned(tables_of(agent)), [len(agent.subsidies(n)) for n in range(len(agent.call_tree.nodes))])
        )
        return trial

    monkeypatch.setattr(saver, "trial_from", trial_from)
    with pytest.warns(UserWarning, match="resumed from what it had learned"):
        result = hq.train(*problem(), **keywords, out=folder)
    tables = with_shared_earnings(wanted["tables"]) if name == "porter ehq unfinished" else wanted["tables"]
    assert taken_up == [(learned(tables), [len(offers) for offers in wanted["offers"]])]
    assert result.remarks and result.curves.episode.tolist() == [*keywords["checkpoints"], keywords["episodes"]]
    assert saved_runs.rows_of(result.curves[:1])[1] in wanted["curves"]
    assert shown(hq.load(folder, *problem())) == shown(result)
    assert sorted(contents(folder)) == ["curves.csv", "run.json", "seed-1.npz"]
    if not result.exact and (archive / name / "run.json").read_text().startswith('{\n "format": 1'):
        assert contents(folder / "format-1") == contents(archive / name)


@pytest.mark.parametrize("state", ["finished", "unfinished"])
@pytest.mark.parametrize("problem", [porter, taxi])
@pytest.mark.parametrize("learner", ["maxq", "ehq", "hamq", "scout"])
def test_it_can_be_reused(archive, learner, problem, state):
    name = f"{problem.__name__} {learner} {state}"
    result = hq.train(
        *problem(), reuse=archive / name, steps=1, seeds=[1], **({} if learner == "scout" else {"alpha": 0})
    )
    assert result.learner == learner and result.reused.matched.sum() > 0
    if learner == "hamq":
        before = {row.rpartition(", ")[0].rpartition(", ")[0] for row in expected(archive, name)["tables"]["root"][1:]}
        after = saved_runs.rows_of(result.agent().table().query("visits > 0").iloc[:, :-2])[1:]
        assert after and {row[:-1] for row in after} <= before


def test_it_can_be_frozen_under_another_learner(archive):
    old = hq.load(archive / "porter maxq finished", *porter()).agent().table("finish").query("greedy and visits > 0")
    new = hq.train(*porter(), "hamq", reuse=archive / "porter maxq finished", freeze="finish", steps=500, seeds=1)
    kept = new.agent().table("finish").merge(old, on=["floor", "bags"])
    assert len(kept) and (kept.choice_x == kept.choice_y).all()


def test_another_problem_is_refused(archive):
    domain, root = porter()
    with pytest.raises(hq.SavedRunError, match="another problem"):
        hq.load(archive / "porter ehq finished", domain, root, gamma=0.9)
    live, root = taxi()
    get, put = root.children
    with pytest.raises(hq.SavedRunError, match="another problem.*changed"):
        hq.load(archive / "taxi maxq finished", live, hq.Task("root", [get, hq.Call(put.child, lambda row: row > 1)]))
    longer = hq.Live(gymnasium.make("Taxi-v4", max_episode_steps=90), 0.99, live.variables, actions=live.actions)
    with pytest.raises(hq.SavedRunError, match="differs in its problem"):
        hq.train(longer, root, **RUNS["taxi maxq finished"][1], out=archive / "taxi maxq finished")


@pytest.mark.parametrize("folder", sorted(SAVED.glob("1/*")), ids=lambda path: path.name)
def test_runs_with_a_known_optimum(folder):
    """Each was made by `hq.train(domain, root, learner, steps=300, seeds=1, checkpoints=2, out=folder)`."""
    domain = table_domain({0: {"slow": (1, -3), "quick": (1, -1)}, 1: {"end": (None, 5)}})
    root = hq.Task("root", [hq.Task("approach", ["slow", "quick"], until=lambda at: at == 1), "end"])
    result = hq.load(folder, domain, root)
    assert result.values.tolist() == [hq.evaluate(domain, result.agent())] == [4]
    assert result.curves.step.tolist() == [100, 300] and result.agent().table().value.max() > 3
