"""Explore, draft a hierarchy from what was learned, and go on until the draft stops changing."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from hierarq.auditing.audit import Audit, audit_of_table
from hierarq.describe.domain import Domain
from hierarq.describe.task import Task, fields_of
from hierarq.discovery.conditions import action_sources
from hierarq.discovery.draft import Draft
from hierarq.discovery.errands import errands
from hierarq.discovery.regions import regions
from hierarq.discovery.survey import Survey
from hierarq.errors import ProblemError, whole_number
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimum import hierarchical_optimum
from hierarq.experiments.setups import as_problem, setup_for
from hierarq.interop.gym_env import as_live
from hierarq.learners.scout.learner import Scout
from hierarq.run.plan import NO_LIMIT, Plan

_FIRST_STEPS, _GROWTH = 1000, 1.6
_LEARNED_COST = 0.003  # the share of the learned model's optimum that a hierarchy may lose
_TRIES, _TRIES_UNDER_CHANCE = 3, 20  # of each action in each state seen, before it is sure that there are no errands
_LONG = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class Discovered(Task):
    """An ordinary root, which also tells how it was found."""

    steps: int = 0  # of experience
    summary: str = ""
    source: str = ""  # Python that defines the same `root`
    audit: Audit | None = None  # where the domain's table is known

    def __repr__(self) -> str:
        return f"{super().__repr__()}: {self.summary} Found in {self.steps:,} steps."


def discover(domain: Any, *, steps: int = 1_000_000, seed: int = 0, gamma: float | None = None) -> Discovered:
    """A root task from the state variables and experience. Where there is no useful structure, a flat one.

    domain: a `Domain`, or a live environment as for `train`. A domain is stepped as if it were live. Its table
        serves only for the result's `.audit`.
    steps: the most experience that it may use.
    """
    domain = as_problem(domain, gamma)
    flat = Draft("No useful structure was found, so the root is flat.", children=action_sources(domain.actions))
    steps, seed, chosen = whole_number("steps", steps), whole_number("seed", seed, 0), flat
    plan = Plan("step", (NO_LIMIT,), (seed,), None)
    live = as_live(domain) if isinstance(domain, Domain) else domain
    with contextlib.closing(setup_for(live, None, Scout()).trial(plan, seed)) as trial:
        for draft, survey in _settled_drafts(trial, steps):
            if draft is None:
                break
            versions = (replace(draft, children=draft.children + more) for more in [[], *draft.fixes])
            if found := next((each for each in versions if _fits(survey, each)), None):
                chosen = found
                break
    root = _built(chosen)
    checked = audit_of_table(domain, root) if isinstance(domain, Domain) else None
    return Discovered(
        **fields_of(root),
        steps=trial.done,
        summary=chosen.summary,
        source=chosen.source(),
        audit=checked,
    )


def _settled_drafts(trial: Any, most: int) -> Iterator[tuple[Draft | None, Survey]]:
    """Each draft that is the same as the one before it, and the last."""
    target, before = _FIRST_STEPS, None
    while True:
        trial.run(threading.Event(), until=min(target, most))
        survey, steps = Survey(trial), trial.done
        draft = (errand := errands(survey)) or regions(survey)
        pairs, learner = trial.learner.history.totals["states"] * len(survey.actions), trial.learner
        is_thorough = steps >= pairs * (_TRIES_UNDER_CHANCE if learner.has_met_chance() else _TRIES)
        # Where episodes end, an unseen start may yet show more.
        has_met_starts_again = 2 * learner.history.seen["is_start"].sum() <= trial.clock["episode"]
        is_thorough &= has_met_starts_again or (not survey.ends.any() and steps > _LONG)
        is_same = before == (before := draft.source() if draft else "")
        if steps >= most or (is_same and (is_thorough or (errand and not survey.is_baffled))):
            if draft and not is_thorough and steps < most:
                draft.fixes.pop()  # the last makes any draft fit, so it waits until there is nothing more to find
            yield draft, survey
        if steps >= most:
            return
        target = int(steps * _GROWTH)


def _built(draft: Draft) -> Task:
    names: dict[str, Any] = {}
    exec(draft.source(), names)  # so that the file and the result cannot differ
    return names["root"]


def _fits(survey: Survey, draft: Draft) -> bool:
    try:
        compiled = Compiled(survey.model, _built(draft))
        compiled.check()
    except ProblemError:
        return False
    optimum = survey.optimum.value
    return hierarchical_optimum(compiled).value >= optimum - _LEARNED_COST * abs(optimum) - 1e-12


def problem_file(root: Discovered, problem: str, options: dict[str, Any]) -> str:
    """A file that gives the problem with this hierarchy as `problem`, and audits it when run."""
    arguments = ", ".join([repr(problem), *([f"**{options!r}"] if options else [])])
    ending = ["", f"domain, _ = hq.problem({arguments})", "problem = domain, root", "", "if __name__ == '__main__':"]
    shown = "hq.audit(*problem)" if root.audit else "hq.train(*problem, seeds=1)"
    return root.source + "\n".join([*ending, f"    print({shown})", ""])
