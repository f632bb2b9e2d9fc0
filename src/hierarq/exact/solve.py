"""The three optima: flat, hierarchical and recursive."""

import functools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hierarq.describe.call_tree import checked_root, has_programs
from hierarq.describe.domain import Domain
from hierarq.describe.task import Root, Task
from hierarq.describe.variables import State
from hierarq.exact.compiled import Compiled
from hierarq.exact.horizon import hierarchical_within_horizon, recursive_within_horizon
from hierarq.exact.induction import stage_of, values_within
from hierarq.exact.optimum import hierarchical_optimum, recursive_optimum
from hierarq.exact.program_policy import ProgramPolicy
from hierarq.exact.solved import Solved
from hierarq.exact.stages import Stages
from hierarq.sheets import html
from hierarq.tables.explore import model_of, stationary_model_of
from hierarq.tables.situations import SituationModel, model_and_root
from hierarq.tables.walk import ANY


@dataclass(frozen=True)
class Solution:
    """The best policy of all, the best within the hierarchy, and the best that each task finds alone."""

    states: int
    optimal: Solved
    hierarchical: Solved | None = None
    recursive: Solved | None = None
    estimated: str | None = None  # if the domain was counted from samples: how much of it rests on few samples

    @property
    def values(self) -> dict[str, float]:
        optima = {"optimal": self.optimal, "hierarchical": self.hierarchical, "recursive": self.recursive}
        return {name: optimum.value for name, optimum in optima.items() if optimum}

    @property
    def measure(self) -> str:
        """What the values are."""
        return self.optimal.model.goal.measure + ", as estimated from samples" * bool(self.estimated)

    @property
    def time_limit(self) -> int | None:
        """That of the environment which the domain was read from. The optima ignore it, unless it is their horizon."""
        model = self.optimal.model
        return None if model.goal.horizon else model.time_limit

    @cached_property
    def within_time_limit(self) -> float | None:
        """The most that any policy can earn before then, if it counts its steps."""
        if not self.time_limit or self.optimal.model.goal.is_average:
            return None
        flat = Compiled(model := self.optimal.model)
        walk = flat.walk(model.starts)
        stage = stage_of(flat.process(walk), walk.nodes[: walk.size[0]])
        values = values_within(stage, np.full(walk.size[0], ANY), self.time_limit)
        return float(model.start_probabilities @ values[: len(model.starts)])

    def _repr_html_(self) -> str:
        parts = {f"{self.states:,} states. {self.measure}:": [self.values]}
        if self.within_time_limit is not None:
            parts[f"Within the limit of {self.time_limit:,} steps:"] = [{"optimal": self.within_time_limit}]
        return html({**parts, **({self.estimated: []} if self.estimated else {})})


def solve(domain: Domain, root: Root = None) -> Solution:
    """Solve a domain exactly, and with a root, its hierarchy too. `sees` is ignored."""
    stationary_model_of(domain)
    within = [] if root is None else _within_hierarchy(domain, root)
    return solution_of(domain, root, _flat_optimum(domain), *within)


def solution_of(domain: Domain, root: Root, *optima: Solved) -> Solution:
    """From the optima in their usual order."""
    shown: list[Any] = list(optima)
    for place, optimum in enumerate(optima):
        optimum.solve_from = functools.partial(_solved_from, domain, root, place)
        if isinstance(model := optimum.model, SituationModel):
            optimum.solve_from = functools.partial(_solved_from_situations, model, optimum.call_tree.root, place)
            shown[place] = ProgramPolicy(optimum, model, model.world)
    states, estimated = len(stationary_model_of(domain).states), domain.coverage and str(domain.coverage)
    return Solution(states, *shown, estimated=estimated)  # type: ignore[misc]


def _flat_optimum(domain: Domain) -> Solved:
    if domain.horizon:
        return hierarchical_within_horizon(Stages(stationary_model_of(domain)))
    return hierarchical_optimum(Compiled(model_of(domain)))


def _within_hierarchy(domain: Domain, root: Root) -> list[Solved]:
    if domain.horizon and not has_programs(root):
        stages = Stages(stationary_model_of(domain), checked_root(root, domain.actions))
        hierarchical = hierarchical_within_horizon(stages)
        stages.refuse_idle(hierarchical.picks)
        return [hierarchical, recursive_within_horizon(stages)]
    compiled = Compiled(*model_and_root(domain, root))
    compiled.check()
    return [hierarchical_optimum(compiled), recursive_optimum(compiled)]


def _solved_from(domain: Domain, root: Root, place: int, starts: list[State]) -> Solved:
    domain = replace(domain, starts=dict.fromkeys(starts, 1 / len(starts)))
    return _within_hierarchy(domain, root)[place - 1] if place and root else _flat_optimum(domain)


def _solved_from_situations(model: SituationModel, root: Task, place: int, starts: list[State]) -> Solved:
    optimum_of = hierarchical_optimum if place == 1 else recursive_optimum
    return optimum_of(Compiled(model.starting_in(starts), root))
