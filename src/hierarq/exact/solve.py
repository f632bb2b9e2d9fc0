"""The three optima: flat, hierarchical and recursive."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hierarq.describe.call_tree import checked_root
from hierarq.describe.domain import Domain, State
from hierarq.describe.task import Task
from hierarq.errors import ProblemError
from hierarq.exact.chain import Values, chain_values
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimise import choice_values, optimise
from hierarq.exact.policy import Policy
from hierarq.exact.process import process_of
from hierarq.exact.ties import settle_close_choices, soonest_of_the_best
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
        self.compiled, self.call_tree, self.picks = compiled, compiled.call_tree, picks
        self.model = compiled.model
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
            place = f"{self.call_tree.nodes[node].task.name!r} in {self.compiled.model.states[state]!r}"
            raise ProblemError(f"no episode gives control to task {place}; call reset() as each one starts.")
        return int(self.picks.edges[state, node])

    @cached_property
    def absolute_return(self) -> float:
        """The expected sum of the sizes of the rewards that it meets: the scale of its value. 0 if that has no end."""
        model, walk = self.compiled.model, self.compiled.walk(self.compiled.model.starts, self.picks)
        outcomes = model.transitions.outcomes.copy()
        outcomes["reward"] = np.abs(outcomes["reward"])
        process = process_of(model.transitions._replace(outcomes=outcomes), self.tree, walk, False)
        sums = chain_values(process, np.arange(walk.size[0], dtype=np.int32))
        return self.compiled.start_value(walk, sums) if sums.paying < 0 else 0.0

    def table(self) -> "pd.DataFrame":
        """For each reachable call stack and state: the choice, and the return to the episode's end."""
        nodes, states = np.nonzero(~np.isnan(self.values.T))
        model, edges = self.compiled.model, self.call_tree.edges
        stacks = np.array([" > ".join(self.call_tree.stack(node)) for node in range(len(self.call_tree.nodes))])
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

    @property
    def time_limit(self) -> int | None:
        """That of the environment which the domain was read from. The three optima ignore it."""
        source = self.optimal.compiled.model.source
        return source.time_limit if source else None

    @cached_property
    def within_time_limit(self) -> float | None:
        """The most that any policy can earn before then, if it counts its steps."""
        return best_within(self.optimal.compiled, self.time_limit) if self.time_limit else None

    def _repr_html_(self) -> str:
        parts = {f"{self.states:,} states. Expected returns from the start, with no time limit:": [self.values]}
        if self.time_limit:
            parts[f"Within the limit of {self.time_limit:,} steps:"] = [{"optimal": self.within_time_limit or 0.0}]
        return html(parts)


def solve(domain: Domain, root: Task | None = None) -> Solution:
    """Solve a domain exactly, and with a root, its hierarchy too. `sees` is ignored."""
    model = model_of(domain)
    if root is None:
        return Solution(len(model.states), hierarchical_optimum(Compiled(model)))
    compiled = Compiled(model, checked_root(root, domain.actions))
    compiled.check()
    optimal = hierarchical_optimum(Compiled(model))
    return Solution(len(model.states), optimal, hierarchical_optimum(compiled), recursive_optimum(compiled))


def best_within(flat: Compiled, steps: int) -> float:
    """By backward induction."""
    process = flat.process(flat.walk(flat.model.starts))
    values = np.zeros(len(process.first_choice) - 1)
    for _ in range(steps):
        later, values = values, np.maximum.reduceat(choice_values(process, values), process.first_choice[:-1])
        if np.array_equal(later, values):
            break
    return float(flat.model.start_probabilities @ values[: len(flat.model.starts)])


def hierarchical_optimum(compiled: Compiled) -> Optimum:
    """The best policy over whole call stacks and states. Under a flat root it is the optimum."""
    walk, picks = compiled.walk(compiled.model.starts), free_picks(compiled.tree)
    values, edges = _optimise_walk(compiled, walk, steered=False)
    picks.edges[walk.states[: len(edges)], walk.nodes[: len(edges)]] = edges
    return Optimum(compiled, picks, walk, values)


def recursive_optimum(compiled: Compiled) -> Optimum:
    """Solve each task for its own rewards alone, given the policies of the tasks below it."""
    call_tree, picks = compiled.call_tree, free_picks(compiled.tree)
    for top in call_tree.children_first():
        nodes = call_tree.nodes_of(call_tree.nodes[top].task.name)
        states = np.flatnonzero(compiled.reachable[:, nodes].any(axis=1))
        _, edges = _optimise_walk(compiled, compiled.walk(states, picks, top), steered=True)
        for node in nodes:
            picks.edges[states, node] = (
                edges[: len(states)] - call_tree.nodes[top].edges[0] + call_tree.nodes[node].edges[0]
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
    values, policy = settle_close_choices(process, values, policy)
    if len(compiled.call_tree.nodes) == 1:
        values, policy = soonest_of_the_best(process, values, policy)
    return values, process.edge[policy]
