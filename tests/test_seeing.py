import dataclasses

import pytest
from PIL import Image
from problems import At, table_domain

import hierarq as hq
from hierarq.domains.hofuel import Car
from hierarq.learners.catalogue import LEARNERS


@pytest.mark.parametrize("learner", LEARNERS)
def test_explain_agrees_with_what_the_agent_does(learner):
    agent = hq.train(*hq.problem("hofuel"), learner, steps=3000, seeds=1).agent()
    found = hq.explain(agent, Car(0, 2, 5))
    assert (found.action, found.stack) == (agent.act(Car(0, 2, 5)), agent.stack)
    assert [row["task"] for row in found.choices if row["chosen"]] == found.stack


def test_explain_shows_parts_bids_and_subsidies(run):
    found = run("explain", "hofuel", "--state", "x=0, y=2", "--plot", "policy.png", "--json")
    call = found["choices"][0]
    # Six steps to an exit that is worth 9, which is the best one and so has no subsidy.
    assert [call[part] for part in ("value", "qv", "qc", "bid")] == pytest.approx([3, -6, 9, -6], abs=1e-3)
    assert max(offer["subsidy"] for offer in found["subsidies"]) == pytest.approx(0, abs=1e-3)
    assert "Did you mean 'fuel'" in run("explain", "hofuel", "--state", "feul=1", status=2).err


def test_watch(run):
    assert run("watch", "hofuel").out.endswith("root > reach goal > east (+9)\nEnded after 7 steps, with 3.\n")
    run("watch", "hofuel", "--gif", "car.gif")
    assert Image.open("car.gif").n_frames == 8


def test_a_problem_that_is_not_a_grid_can_be_watched_but_not_drawn(tmp_path):
    domain = table_domain({"a": {"go": ("b", 1)}, "b": {"go": (None, 2)}})
    best = hq.solve(domain).optimal
    assert [step.state for step in hq.watch(domain, best, tmp_path / "a.gif").steps] == [At("a"), At("b")]
    with pytest.raises(hq.ProblemError, match="grid"):
        hq.draw_policy(domain, best)


def test_pictures_show_each_task_and_the_exact_subsidies():
    domain, root = hq.problem("hofuel")
    boxes = {text.get_text() for text in hq.draw_hierarchy(root).axes[0].texts}
    assert boxes == {"root", "leave left room", "reach goal", *domain.actions}
    picture = hq.draw_policy(domain, hq.solve(domain, root).hierarchical, Car(0, 2, 3), "leave left room")
    assert {"-65 to\n-25", "-10 to\n0"} <= {text.get_text() for text in picture.axes[0].texts}


def test_names_stay_text_in_a_notebook():
    domain, root = hq.problem("hofuel")
    root = dataclasses.replace(root, name="<script>")
    runs = hq.compare(domain, root, {"<script>": {"learner": "ehq"}}, steps=100, seeds=1)
    for shown in (runs, hq.audit(domain, root), hq.explain(runs.results["<script>"].agent(), Car(0, 2, 5))):
        assert "&lt;script&gt;" in shown._repr_html_() and "<script>" not in shown._repr_html_()
