"""Whether a saved run is about the problem in hand. A table is compared whole, and an environment by its readings."""

from typing import NamedTuple

from hierarq.run.subject import Subject
from hierarq.storage.fingerprint import (
    Digests,
    answers_on,
    digest,
    first_difference,
    shape_of,
    table_digest,
)
from hierarq.storage.inventory import UNKNOWN
from hierarq.storage.readings import (
    ABSENT,
    BEHAVIOUR,
    PASSED_OVER,
    VARIES,
    Readings,
    argument_labels,
    hierarchy_code,
    layers_that_matter,
    readings_of,
    registered_arguments,
)


class Identity(NamedTuple):
    problem: Digests  # must agree for any use
    arguments: list[str]  # the labels of a live environment's constructors' arguments, which must too if they are known
    details: Readings  # must all agree, and be known, for a call of `train` to take a run as its own


def identity_of(subject: Subject) -> Identity:
    call_tree = subject.given
    if subject.exact:
        model = subject.model
        shape, answers = (
            shape_of(call_tree, model.goal),
            answers_on(call_tree, model.states, model.endings),
        )
        return Identity({**shape, **table_digest(model, call_tree), **answers}, [], {})
    live = subject.live
    with live.opened() as env:
        kinds = [type(layer).__name__ for layer in layers_that_matter(env)]
        given, details = sorted(registered_arguments(env)), readings_of(live, env, hierarchy_code(subject))
        of_arguments = tuple(argument_labels(env))
    arguments = [label for label in details if label.endswith(of_arguments)]
    own = {"the environment or its wrappers": digest(kinds), "the environment's time limit": digest(live.time_limit)}
    own["the set of the environment's arguments"] = digest(given)
    return Identity({**own, **shape_of(call_tree, live.goal)}, arguments, details)


def difference(saved: Identity, now: Identity, strict: bool) -> str | None:
    """What has changed, as a clause, or None. A reading is the same if it was so before the trial, or after it."""
    if label := first_difference(saved.problem, now.problem):
        return f"{label} changed"
    for label in {**now.details, **saved.details} if strict else set(saved.arguments) & set(now.arguments):
        before, after = zip(*(each.details.get(label, [ABSENT] * 2) for each in (saved, now)), strict=True)
        if PASSED_OVER in after or any(_agree(*pair) for pair in (before, after)):
            continue
        if not {UNKNOWN, VARIES} & set(after):
            return f"{label} changed"
        if strict:
            return f"there is no telling whether {label} changed"
    return None


def has_other_dynamics(saved: Identity, now: Identity) -> bool:
    """For a simulator. Its code alone may differ after tidying, and its draws alone after an upgrade of NumPy."""
    labels = saved.details.keys() | now.details.keys()
    changed = {label for label in labels if saved.details.get(label) != now.details.get(label)}
    return BEHAVIOUR in changed and len(changed) > 1


def _agree(one: str, other: str) -> bool:
    return one == other and one not in (UNKNOWN, VARIES, ABSENT)
