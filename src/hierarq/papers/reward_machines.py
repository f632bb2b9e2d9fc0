"""Toro Icarte, Klassen, Valenzano and McIlraith, "Reward Machines: Exploiting Reward Function Structure in RL"."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hierarq.domains.catalogue import problem
from hierarq.experiments.compare import Comparison
from hierarq.jit import Array
from hierarq.papers.findings import Finding, is_less, median_text, steps_text, tabulate
from hierarq.report.curves import plot
from hierarq.report.page import Section

TITLE = "Reward machines, reproduced"
INTRODUCTION = [
    "Each table puts what Toro Icarte, Klassen, Valenzano and McIlraith report beside our measurement and the exact "
    "answer. Q-learning, CRM and HRM run at their settings: γ = 0.9, ε = 0.1, α = 0.5, values that start at 2, and "
    "episodes cut at 1,000 steps. The other learners are at hierarq's defaults. Every subtask sees only its position.",
    "They count the steps until the reward per step in training is 95% of the optimal policy's, which lags the policy. "
    "We count the steps until the greedy policy takes the shortest way for good, by one rule for all the learners.",
    "Their Office code pays the goal's reward for stepping on a plant in the last stage, so their figures are for ways "
    "of 11, 23, 23 and 25 steps. We keep to the rules that their paper states. Their Craft maps have no licence, so "
    "ours is generated, with as many of each thing.",
]
_GAMMA = 0.9
_THEIRS = {"epsilon": 0.1, "alpha": 0.5, "initial": 2, "time_limit": 1000}
LEARNERS: dict[str, dict[str, Any]] = {
    "Q-learning": {"learner": "q", "counterfactual": False, **_THEIRS},
    "CRM": {"learner": "q", **_THEIRS},
    "HRM": {"learner": "smdp-q", **_THEIRS},
    "CRM, default": {"learner": "q"},
    "HRM, default": {"learner": "smdp-q"},
    "ehq": {},
}
Compare = Callable[..., Comparison]


def way_lengths(values: Any) -> Array:
    """In steps, from the values of policies that are paid 1 at the end. inf for one that never gets there."""
    with np.errstate(divide="ignore"):
        return np.round(1 + np.log(values) / np.log(_GAMMA), 6)


def _section(name: str, title: str, runs: Comparison, published: dict[str, str]) -> Section:
    shortest, recursive = way_lengths([runs.solution.optimal.value, runs.solution.values["recursive"]])
    results, findings = runs.results, []
    for label, result in results.items():
        is_hrm = label.startswith("HRM")
        ours = f"a way of {median_text(way_lengths(result.values))}; the shortest from step {steps_text(result)}"
        exact = f"recursive optimum: {recursive:g}" if is_hrm else f"shortest way: {shortest:g}"
        findings.append(Finding(label, published.get(label, ""), ours, exact))
    crm, plain = (results[label].steps_to_reach() for label in ("CRM", "Q-learning"))
    findings.append(Finding("CRM against Q-learning", "CRM is faster", "", "", is_less(crm, plain)))
    if recursive > shortest:
        stalls = np.median(way_lengths(results["HRM"].values)) > shortest
        findings.append(Finding("HRM", "it can stall short of the optimum", "", "", bool(stalls)))
    first = results["CRM"]
    text = f"{len(first.seeds)} seeds of {first.plan.budget:,} steps; {results['scout'].plan.budget:,} for scout."
    return Section(name, title, text, tabulate(findings)[0], plot(runs), runs.curves)


def office(compare: Compare) -> Iterator[Section]:
    published = {"Q-learning": "50,000 steps", "CRM": "22,000 steps", "HRM": "stalls at 0.72 of the optimum"}
    for task in range(1, 5):
        runs = compare(*problem("office", task=task), {**LEARNERS, "scout": {"steps": 5000}}, steps=200_000, seeds=30)
        yield _section(f"office-{task}", f"Office, task {task}", runs, published if task == 3 else {})


def craft(compare: Compare) -> Iterator[Section]:
    published = {"Q-learning": "never", "CRM": "770,000 steps", "HRM": "stalls at 0.94 of the optimum"}
    runs = compare(*problem("craft"), {**LEARNERS, "scout": {"steps": 40_000}}, steps=2_000_000, seeds=10)
    yield _section("craft", "Craft, the last task", runs, published)


EXPERIMENTS = [office, craft]
