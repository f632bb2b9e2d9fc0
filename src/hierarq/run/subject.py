"""The problem that a run is about, and the optima that it is judged by."""

import math
from functools import cached_property
from typing import Any

from hierarq.describe.call_tree import CallTree, call_tree_of, has_programs
from hierarq.describe.domain import Domain
from hierarq.describe.programs.controller import Controller
from hierarq.describe.programs.hierarchy import hierarchy_of
from hierarq.describe.task import Root, Task
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimum import Optimum, hierarchical_optimum, recursive_optimum
from hierarq.run.freezing import Frozen, freeze
from hierarq.tables.explore import model_of
from hierarq.tables.situations import model_and_root


class Subject:
    """flat: whether the learner ignores a hierarchy. aim: "optimal", "hierarchical" or "recursive"."""

    def __init__(self, problem: Any, root: Root, flat: bool, aim: str, frozen: Frozen | None) -> None:
        self.problem, self.flat, self.aim, self.frozen = problem, flat, aim, frozen or None
        self.exact = isinstance(problem, Domain)  # whether values are exact or sampled
        self.live: Any = None if self.exact else problem
        self.model: Any = model_of(problem) if self.exact else None
        if flat and _is_hierarchy(problem, root):
            root, self.frozen = None, None
        self.root, self.has_programs = root, has_programs(root)
        self.controller: Controller | None = None  # for programs on a live environment
        self.first_controller: Controller | None = None  # which has met nothing
        if self.exact:
            self.model, task = model_and_root(problem, root)
            self._follow(CallTree(task, self.model.variables, self.model.actions))
        elif root is not None and self.has_programs:
            self.first_controller = Controller(root, problem.variables, problem.actions)
            self._follow_programs(self.first_controller)
        else:
            self._follow(call_tree_of(problem, root))

    def _follow(self, given: CallTree) -> None:
        self.given = given
        self.guarded = (
            self.call_tree_for(freeze(given, self.frozen, may_grow=bool(self.controller))) if self.frozen else given
        )

    def _follow_programs(self, controller: Controller) -> None:
        """As far as the controller has met them."""
        self.controller, hierarchy = controller, hierarchy_of(controller)
        self._follow(CallTree(hierarchy.root, hierarchy.variables, hierarchy.actions))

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


def _is_hierarchy(problem: Any, root: Root) -> bool:
    if has_programs(root):
        return True
    task = call_tree_of(problem, root).root
    return bool(task.subtasks or task.policy)
