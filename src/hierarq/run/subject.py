"""The problem that a run is about, and the optima that it is judged by."""

import math
from functools import cached_property
from typing import Any

from hierarq.describe.call_tree import CallTree, call_tree_of, flat_root
from hierarq.describe.domain import Domain
from hierarq.describe.task import Task
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimum import Optimum, hierarchical_optimum, recursive_optimum
from hierarq.run.freezing import Frozen, freeze
from hierarq.tables.explore import model_of


class Subject:
    """flat: whether the learner ignores a hierarchy. aim: "optimal", "hierarchical" or "recursive"."""

    def __init__(self, problem: Any, root: Task | None, flat: bool, aim: str, frozen: Frozen | None) -> None:
        self.problem, self.flat, self.aim, self.frozen = problem, flat, aim, frozen or None
        self.exact = isinstance(problem, Domain)  # whether values are exact or sampled
        self.model: Any = model_of(problem) if self.exact else None
        self.live: Any = None if self.exact else problem
        self.given = call_tree_of(problem, root)
        if flat and (self.given.root.subtasks or self.given.root.policy):
            self.given = self.call_tree_for(flat_root(problem.actions))
            self.frozen = None
        self.guarded = self.call_tree_for(freeze(self.given, self.frozen)) if self.frozen else self.given

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "problem": self.live}  # another process needs a domain's tables, not its `step`

    def call_tree_for(self, root: Task) -> CallTree:
        return CallTree(root, self.given.readers.variables, self.given.actions)

    @cached_property
    def compiled(self) -> Compiled:
        """What bounds the learner: the hierarchy that it was given, unless it may outgrow that."""
        outgrows = self.aim == "optimal" and not self.flat
        return Compiled(self.model, None if outgrows else self.given.root)

    @cached_property
    def best(self) -> Optimum | None:
        return hierarchical_optimum(self.compiled) if self.exact else None

    @cached_property
    def own_best(self) -> Optimum | None:
        """The optimum that the learner aims at."""
        return recursive_optimum(self.compiled) if self.exact and self.aim == "recursive" else self.best

    @property
    def optimum(self) -> float:
        return self.best.value if self.best else math.nan
