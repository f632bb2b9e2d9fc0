"""How far the values of an estimated domain may be out, so that its audit blames no `sees` for a lack of samples."""

from typing import NamedTuple

import numpy as np

from hierarq.auditing.values import Choices, hierarchical_choices, recursive_choices
from hierarq.describe.domain import Domain
from hierarq.describe.source_table import SourceTable
from hierarq.describe.task import Root
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimum import hierarchical_optimum, recursive_optimum
from hierarq.jit import Array
from hierarq.tables.situations import model_and_root

_RESAMPLES = 6
_BEYOND_CHANCE = 3  # standard errors


class AllChoices(NamedTuple):
    by_node: list[Choices]
    by_task: dict[str, Choices]

    @classmethod
    def of(cls, domain: Domain, root: Root) -> "AllChoices":
        compiled = Compiled(*model_and_root(domain, root))
        return cls(hierarchical_choices(hierarchical_optimum(compiled)), recursive_choices(recursive_optimum(compiled)))

    @property
    def in_turn(self) -> list[Choices]:
        return [*self.by_node, *self.by_task.values()]


def with_noise(choices: AllChoices, domain: Domain, root: Root) -> AllChoices:
    table, found = domain.step, choices.in_turn
    if not isinstance(table, SourceTable):
        return choices
    resampled = (table.resampled(domain, seed) for seed in range(_RESAMPLES))
    if others := [AllChoices.of(other, root).in_turn for other in resampled if other]:
        found = [_allowing_for_chance(own, redrawn) for own, *redrawn in zip(found, *others, strict=True)]
    best_known = max(float(own.q[np.isfinite(own.q)].max(initial=0)) for own in found)
    if hopeful := table.with_untried_worth(domain, best_known):
        found = list(map(_allowing_for_untried, found, AllChoices.of(hopeful, root).in_turn))
    nodes = len(choices.by_node)
    return AllChoices(found[:nodes], dict(zip(choices.by_task, found[nodes:], strict=True)))


def _allowing_for_chance(own: Choices, redrawn: list[Choices]) -> Choices:
    """A choice's shortfall is known better than its value, since it shares most of its error with the best choice."""
    rows, best = np.arange(len(own.q)), np.nan_to_num(own.q, nan=-np.inf).argmax(axis=1)
    with np.errstate(invalid="ignore"):
        changes = np.array([other.q - own.q for other in redrawn])
        return own._replace(noise=_bound(changes), shortfall_noise=_bound(changes - changes[:, rows, best, None]))


def _bound(changes: Array) -> Array:
    """By state, from [resample, state, choice]. The usual variance is added, since few samples may all be alike."""
    variances = np.mean(np.where(np.isfinite(changes), changes, 0) ** 2, axis=0).max(axis=1, initial=0)
    usual = np.median(variances[variances > 0]) if variances.any() else 0.0
    return _BEYOND_CHANCE * np.sqrt(variances + usual)


def _allowing_for_untried(own: Choices, hopeful: Choices) -> Choices:
    """A state proves nothing if its values would move, were what has never been tried as good as anything known."""
    with np.errstate(invalid="ignore"):
        return own._replace(is_unknown=(np.abs(hopeful.q - own.q) > own.margin[:, None]).any(axis=1))
