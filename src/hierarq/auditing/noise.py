"""How far the values of an estimated domain may be out, so that its audit blames no `sees` for chance."""

import numpy as np

from hierarq.auditing.values import Choices, hierarchical_choices, recursive_choices
from hierarq.describe.domain import Domain
from hierarq.describe.source_table import SourceTable
from hierarq.describe.task import Root
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimum import hierarchical_optimum, recursive_optimum
from hierarq.tables.situations import model_and_root

_RESAMPLES = 2


def with_noise(
    by_node: list[Choices], by_task: dict[str, Choices], domain: Domain, root: Root
) -> tuple[list[Choices], dict[str, Choices]]:
    """Each with twice the most that any of its values moves when the counts are drawn again: two may move apart."""
    for seed in range(_RESAMPLES if isinstance(domain.step, SourceTable) else 0):
        if not (other := domain.step.resampled(domain, seed)):  # type: ignore[attr-defined]
            break
        compiled = Compiled(*model_and_root(other, root))
        nodes, tasks = (
            hierarchical_choices(hierarchical_optimum(compiled)),
            recursive_choices(recursive_optimum(compiled)),
        )
        by_node = list(map(_allowing_for, by_node, nodes))
        by_task = {name: _allowing_for(own, tasks[name]) for name, own in by_task.items()}
    return by_node, by_task


def _allowing_for(own: Choices, other: Choices) -> Choices:
    with np.errstate(invalid="ignore"):
        changes = np.abs(own.q - other.q)
    return own._replace(noise=max(own.noise, 2 * float(changes[np.isfinite(changes)].max(initial=0))))
