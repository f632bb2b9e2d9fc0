"""How many values a learner stores."""

import math
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.domain import Domain
from hierarq.describe.task import Root
from hierarq.exact.compiled import Compiled
from hierarq.learners.catalogue import make_learner
from hierarq.learners.core.learner import Learner
from hierarq.run.subject import Subject
from hierarq.run.tabled import lay_out
from hierarq.tables.explore import model_of


class TableSize(NamedTuple):
    table: str
    task: str  # the first that uses it
    choice: str
    sees: list[str]
    nominal: int  # the product of the numbers of values that its features take, as papers count
    used: int  # the cells that a reachable state needs


def table_sizes(domain: Domain, root: Root, learner: str = "maxq") -> list[TableSize]:
    """Features are counted where the choice is open. MAXQ needs no completion after a task that never returns."""
    kind = make_learner(learner, {})
    model_of(domain)  # which refuses a live environment
    subject = Subject(domain, root, kind.flat, kind.aim, None)
    return sizes_of(Compiled(subject.model, kind.arrange(subject.given)), kind)


def sizes_of(arranged: Compiled, learner: Learner) -> list[TableSize]:
    layout = lay_out(arranged, learner)
    call_tree, states, sizes = layout.call_tree, layout.states, []
    for name, index in layout.indexes.items():
        groups: dict[object, list[int]] = {}
        for number, key in enumerate(index.keys.per_edge):
            if key and index.keys.where == "choice":
                groups.setdefault(key, []).append(number)
        for edges in groups.values():
            edge, key = call_tree.edges[edges[0]], index.keys.per_edge[edges[0]]
            assert key
            if name == "completion" and edge.child != NONE and not call_tree.nodes[edge.child].until:
                continue
            cells = index.cell[: len(states), edges]
            shown = [states[row] for row in np.flatnonzero(cells.any(axis=1))]
            nominal = math.prod(len(set(reader(shown))) for reader in key.view)
            task, sees = call_tree.nodes[edge.node].task.name, [reader.name for reader in key.view]
            sizes.append(TableSize(name, task, edge.name, sees, nominal, len(np.setdiff1d(cells, [0]))))
    return sizes
