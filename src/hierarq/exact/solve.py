"""The three optima: flat, hierarchical and recursive."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hierarq.describe.domain import Domain, State
from hierarq.describe.outline import checked_root
from hierarq.describe.task import Task
from hierarq.errors import ProblemError
from hierarq.exact.chain import Values
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimise import optimise
from hierarq.exact.policy import Policy
from hierarq.jit import Array
from hierarq.sheets import columns, frame, html
from hierarq.tables.explore import model_of
from hierarq.tables.tree import Tree
from hierarq.tables.walk import ANY, Picks, Walk, free_picks

if TYPE_CHECKING:
    import pandas as pd


class Optimum(Policy):
    """An optimal policy. `value` is what it earns from the start distribution."""

    def __init__(self, compiled: Compiled, picks: Picks, walk: Walk, values: Values) -> None:
        self.compiled, self.outline, self.picks = compiled, compiled.outline, picks
        self.value = compiled.start_value(walk, values)
        # [state, node]: the return still to come, to the episode's end. NaN where no policy goes.
        self.values = np.append(np.nan, values.value)[walk.number]

    @property
    def tree(self) -> Tree:
        return self.compiled.tree

    def _number(self, state: State) -> int:
        return self.compiled.model.number(state)

    def _edge(self, node: int, state: int) -> int:
        if self.picks.edges[state, node] == ANY:
            place = f"{self.outline.nodes[node].task.name!r} in {self.compiled.model.states[state]!r}"
            raise ProblemError(f"no episode gives control to task {place}; call reset() as each one starts.")
        return int(self.picks.edges[state, node])

    def table(self) -> "pd.DataFrame":
        """For each reachable call stack and state: the choice, and the return to the episode's end."""
        nodes, states = np.nonzero(~np.isnan(self.values.T))
        model, edges = self.compiled.model, self.outline.edges
        stacks = np.array([" > ".join(self.outline.stack(node)) for node in range(len(self.outline.nodes))])
        choices = [edges[edge].name for edge in self.picks.edges[states, nodes]]
        where = columns(model.variables, [model.states[state] for state in states])
        return frame(where, {"stack": stacks[nodes], "choice": choices, "value": self.values[states, nodes]})

    def __repr__(self) -> str:
        return f"Optimum(value={self.value:.10g})"


@dataclass(frozen=True)
class Solution:
    """The best policy of all, the best within the hierarchy, and the best that each task finds alone."""

    states: int
    optimal: Optimum
    hierarchical: Optimum | None = None
    recursive: Optimum | None = None

    @property
    def values(self) -> dict[str, float]:
        optima = {"optimal": self.optimal, "hierarchical": self.hierarchical, "recursive": self.recursive}
        return {name: optimum.value for name, optimum in optima.items() if optimum}

    def _repr_html_(self) -> str:
        return html({f"{self.states:,} states. Expected returns from the start, with no time limit:": [self.values]})


def solve(domain: Domain, root: Task | None = None) -> Solution:
    """Solve a domain exactly, and with a root, its hierarchy too. `sees` is ignored."""
    model = model_of(domain)
    if root is None:
        return Solution(len(model.states), hierarchical_optimum(Compiled(model)))
    compiled = Compiled(model, checked_root(root, domain.actions))
    compiled.check()
    optimal = hierarchical_optimum(Compiled(model))
    return Solution(len(model.states), optimal, hierarchical_optimum(compiled), recursive_optimum(compiled))


def hierarchical_optimum(compiled: Compiled) -> Optimum:
    """The best policy over whole call stacks and states. Under a flat root it is the optimum."""
    walk, picks = compiled.walk(compiled.model.starts), free_picks(compiled.tree)
    values, edges = _optimise_walk(compiled, walk, steered=False)
    picks.edges[walk.states[: len(edges)], walk.nodes[: len(edges)]] = edges
    return Optimum(compiled, picks, walk, values)


def recursive_optimum(compiled: Compiled) -> Optimum:
    """Solve each task for its own rewards alone, given the policies of the tasks below it."""
    outline, picks = compiled.outline, free_picks(compiled.tree)
    for top in outline.children_first():
        nodes = outline.nodes_of(outline.nodes[top].task.name)
        states = np.flatnonzero(compiled.reachable[:, nodes].any(axis=1))
        _, edges = _optimise_walk(compiled, compiled.walk(states, picks, top), steered=True)
        for node in nodes:
            picks.edges[states, node] = (
                edges[: len(states)] - outline.nodes[top].edges[0] + outline.nodes[node].edges[0]
            )
    return Optimum(compiled, picks, *policy_values(compiled, picks))


def policy_values(compiled: Compiled, picks: Picks) -> tuple[Walk, Values]:
    """What a policy earns from every pair that any policy can reach."""
    walk = compiled.walk(compiled.model.starts)
    size = walk.size[0]
    walk.edges[:size] = picks.edges[walk.states[:size], walk.nodes[:size]]
    return walk, compiled.walk_values(walk)


def _optimise_walk(compiled: Compiled, walk: Walk, steered: bool) -> tuple[Values, Array]:
    process = compiled.process(walk, steered)
    values, policy = optimise(process)
    compiled.refuse_paying_loop(walk, values)
    return values, process.edge[policy]
