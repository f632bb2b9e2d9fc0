"""Saying so when seeds end short of their optimum or never end, and what to try."""

import numpy as np

from hierarq.describe.reading import covers
from hierarq.jit import Array
from hierarq.run.learned import Learned
from hierarq.run.plan import Plan
from hierarq.run.statistics import margin_of
from hierarq.run.subject import Subject
from hierarq.storage.call import Call


def shortfall_of(call: Call, plan: Plan, subject: Subject, seeds: list[Learned], last: Array) -> str | None:
    """`last` is each seed's final point."""
    if not subject.exact and subject.live.goal.is_average:
        return None  # it has neither an optimum nor an end to go by
    short, facts = _short_of_optimum(subject, last["value"]) if subject.exact else _cut_off(seeds, last)
    return f"{facts} {_advice(call, plan, subject, last[short])}" if short.any() else None


def _short_of_optimum(subject: Subject, values: Array) -> tuple[Array, str]:
    best = subject.own_best
    assert best
    short = values < best.value - margin_of(best.value, best.absolute_return)
    name = "optimum" if subject.aim == "optimal" else f"{subject.aim} optimum"
    facts = f"{short.sum()} of {len(values)} seeds ended short of the {name}, {best.value:.6g}"
    if endless := int(np.isneginf(values).sum()):
        facts += f"; the policy of {endless} can fail to end the episode"
    return short, facts + "."


def _cut_off(seeds: list[Learned], last: Array) -> tuple[Array, str]:
    """Running to the user's own time limit is a fault only where something else earned more."""
    ended, cut = _episodes(seeds, "ended", 1), _episodes(seeds, "cut", 0)
    if cut.any():
        return cut > 0, (
            f"Under the policy of {np.count_nonzero(cut)} of {len(seeds)} seeds, {cut.sum():,} of the episodes played "
            f"did not end, and {ended[cut > 0].sum():,} did. Their values count only the steps until those were cut; "
            "give a time_limit if episodes can be very long."
        )
    in_training = last["returns"] / np.maximum(last["episode"], 1)
    best = max(last["value"].max(), in_training[last["episode"] > 0].max(initial=-np.inf))
    short = (ended == 0) & (last["value"] + 3 * np.nan_to_num(last["error"]) < best - margin_of(best, 0.0))
    return short, f"The policy of {short.sum()} of {len(seeds)} seeds never ended an episode before the time limit."


def _episodes(seeds: list[Learned], kind: str, unknown: int) -> Array:
    """For each seed, how many of its last greedy episodes were of this kind. An older release did not count them."""
    return np.array([(seed.note("evaluation") or {}).get(kind, [unknown])[0] for seed in seeds])


def _advice(call: Call, plan: Plan, subject: Subject, short: Array) -> str:
    best = subject.best
    if best and subject.model.goal.is_average and not np.isclose(np.nanmin(best.earnings), np.nanmax(best.earnings)):
        return "States here differ in gain, and most learners keep only one. Try the default learner, or a discount."
    spent = int(short[plan.unit].max())
    tries = [f"{plan.unit}s={4 * spent:_}, where they had up to {spent:,}"]
    if settings := [name for name in call["given"] if name in call["settings"]]:
        tries.append(f"the default {', '.join(settings)}")
    call_tree = subject.given
    if not all(covers(edge.whole_view, call_tree.readers.everything) for edge in call_tree.edges):
        tries.append("`audit`, which finds a `sees` that hides too much" if subject.exact else "a wider `sees`")
    if subject.frozen:
        tries.append("freezing fewer tasks")
    return f"Try {'; or '.join([*tries, 'another learner'])}."
