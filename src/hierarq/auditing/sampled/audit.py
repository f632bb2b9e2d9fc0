"""The audit on samples.

MAXQ is trained, and each `sees` is tested for a hidden variable that its targets depend on. Any such variable is added,
and all that is done again. A `sees` is unsafe if the hierarchy then earns clearly less without what was added to it. It
is unproven if it does not. Samples cannot show that one is safe, only that it has passed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.auditing.sampled.dependence import Names
from hierarq.auditing.sampled.probe import Place, probed, trained
from hierarq.auditing.sampled.samples import Samples
from hierarq.auditing.verdicts import UNPROVEN, UNSAFE, Abstraction, Verdicts
from hierarq.describe.live import Live
from hierarq.describe.task import Root
from hierarq.jit import Array
from hierarq.run.unlisted.trial import UnlistedTrial
from hierarq.sheets import html, plain_text

PASSED, UNTESTED = "passed", "untested"
STEPS, COMPILED_STEPS = 200_000, 3_000_000  # for each time that it trains
_MOST_PROBED, _MOST_ROUNDS = 200_000, 4
_EPISODES, _SHARE_PLAYED = 5000, 0.25  # to compare two policies: at most so many, and this share of the steps
_CLEARLY, _MARGIN = 3, 0.01  # standard errors, and a share of the value


@dataclass(frozen=True, repr=False)
class SampledAudit(Verdicts):
    steps: int
    value: float  # of MAXQ's policy after so many
    widened_value: float  # the same, with every variable added that was found lacking
    abstractions: list[Abstraction]  # one for each `sees` that hides something

    def report(self) -> dict[str, list[dict[str, Any]]]:
        title = f"The states are too many to list, so each `sees` was tested on samples. After {self.steps:,} steps"
        wider = f", and {self.widened_value:.6g} with the variables below added" * bool(self.unsafe or self.unproven)
        parts = {f"{title} MAXQ's sampled value is {self.value:.6g}{wider}.": [], **self.verdicts()}
        if len({each.task for each in self.abstractions}) > 1:
            parts["This tests each task's own best policy. For the best exit, a subtask may need to see more."] = []
        if untested := sorted({each.task for each in self.abstractions if each.recursive == UNTESTED}):
            parts[f"Some choices of these tasks were never made, and are untested: {', '.join(untested)}."] = []
        return parts

    def __repr__(self) -> str:
        return plain_text(self.report())

    def _repr_html_(self) -> str:
        return html(self.report())


def sampled_audit(live: Live, root: Root, steps: int | None, seed: int) -> SampledAudit:
    steps = steps or (COMPILED_STEPS if live.compiled else STEPS)
    added: dict[Place, Names] = {}
    first = trial = trained(live, root, added, steps, seed)
    for rounds_left in range(_MOST_ROUNDS, -1, -1):
        samples = Samples(probed(trial, root, min(steps, _MOST_PROBED)))
        lacking = _lowest_lacking(samples, added) if rounds_left else {}
        if not lacking:
            break
        added |= {place: (*added.get(place, ()), *names) for place, names in lacking.items()}
        trial = trained(live, root, added, steps, seed)
    best, found = _returns(trial), []
    shown: tuple[Any, ...]
    for place in (place for place in samples.places if samples.hidden(place)):
        if place in added:
            others = {each: variables for each, variables in added.items() if each.task != place.task}
            without = trained(live, root, others, steps, seed) if others else first
            verdict = UNSAFE if _is_clearly_more(best, _returns(without)) else UNPROVEN
            add, *also = added[place]
            shown = *samples.witness(place, add), add, tuple(also)
        else:
            verdict, shown = PASSED if samples.count(place) else UNTESTED, ((), (), None)
        verdicts = verdict, UNTESTED if verdict == PASSED else verdict  # MAXQ does not ask what an exit is worth
        found.append(Abstraction(place.task, _child_of(samples, place), list(place.sees), *verdicts, *shown))
    return SampledAudit(steps, float(_returns(first).mean()), float(best.mean()), _worst_of_each(found))


def _worst_of_each(found: list[Abstraction]) -> list[Abstraction]:
    """One `sees` may serve both rewards and completions."""
    ranked = sorted(found, key=lambda each: [PASSED, UNTESTED, UNPROVEN, UNSAFE].index(each.recursive))
    worst = {(each.task, each.child, *each.sees): each for each in ranked}
    return [each for each in found if worst[each.task, each.child, *each.sees] is each]


def _lowest_lacking(samples: Samples, added: dict[Place, Names]) -> dict[Place, Names]:
    """A task's targets rest on those below it, so it is not blamed while any of those lacks something."""
    lacking = {place: names for place in samples.places if (names := samples.lacking(place, added.get(place, ())))}
    call_tree, tasks = samples.call_tree, {place.task for place in lacking}
    callers = {caller for task in tasks for node in call_tree.nodes_of(task) for caller in call_tree.stack(node)[:-1]}
    return {place: names for place, names in lacking.items() if place.task not in callers}


def _returns(trial: UnlistedTrial) -> Array:
    return np.array(trial.greedy_returns(_EPISODES, _SHARE_PLAYED * trial.steps))


def _is_clearly_more(returns: Array, others: Array) -> bool:
    """On the same episodes."""
    gains = returns[: len(others)] - others[: len(returns)]
    return bool(gains.mean() > _CLEARLY * gains.std() / len(gains) ** 0.5 + _MARGIN * abs(returns.mean()))


def _child_of(samples: Samples, place: Place) -> str | None:
    """None for the task's own `sees`."""
    edge = samples.call_tree.edges[samples.places[place][0]]
    return None if samples.view(place) == samples.call_tree.nodes[edge.node].view else edge.name
