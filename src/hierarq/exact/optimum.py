"""The hierarchical and recursive optima, where the best choice does not depend on the steps taken."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hierarq.describe.variables import State
from hierarq.exact.best_gain import optimise_gain
from hierarq.exact.compiled import Compiled
from hierarq.exact.gain import priced
from hierarq.exact.optimise import optimise
from hierarq.exact.process import owners, process_of
from hierarq.exact.solved import Solved
from hierarq.exact.ties import settle_close_choices, soonest_of_the_best
from hierarq.exact.worth import Worth, earnings, paying_point, point_values, q_values, worth_of
from hierarq.jit import Array
from hierarq.tables.tree import ROOT, Tree, with_free_choices
from hierarq.tables.walk import Picks, Walk, free_picks

if TYPE_CHECKING:
    import pandas as pd


class Optimum(Solved):
    price = 0.0  # of a unit of time, to tasks that act for themselves under average reward

    def __init__(self, compiled: Compiled, picks: Picks, walk: Walk, worth: Worth) -> None:
        """`walk` has every pair that any policy can reach."""
        super().__init__(compiled.model, compiled.call_tree)
        self.compiled, self.picks, self.worth = compiled, picks, worth
        self.value = compiled.start_value(walk, worth)
        # [state, node]: the return still to come, or under average reward the bias. NaN where no policy goes.
        self.values = np.append(np.nan, point_values(worth))[walk.number]
        # The same, or under average reward the gain.
        self.earnings = np.append(np.nan, earnings(worth))[walk.number] if self._is_average else self.values

    def gain_of(self, state: State) -> float:
        """Under average reward: the long-run reward per unit of time from this state."""
        if not self._is_average:
            return super().gain_of(state)
        own = self._answering(state, ROOT)
        assert isinstance(own, Optimum)
        return float(own.earnings[own._number(state), ROOT])

    def q_table(self, tree: Tree) -> Array:
        """[state, edge]: the value of each of this tree's choices, if the optimum is followed after it. Else NaN."""
        walk = self.compiled.walk(self.model.starts)
        process, q = process_of(self.model.transitions, tree, walk, False), np.full(tree.allowed.shape, np.nan)
        q[walk.states[owners(process)], process.edge] = q_values(process, self.worth)
        return q

    @cached_property
    def absolute_return(self) -> float:
        """What it would earn if each reward were its size: the scale of its value. 0 if that has no end."""
        walk, outcomes = self.compiled.walk(self.model.starts, self.picks), self.model.transitions.outcomes.copy()
        outcomes["reward"] = np.abs(outcomes["reward"])
        process = process_of(self.model.transitions._replace(outcomes=outcomes), self.tree, walk, False)
        sums = worth_of(process, np.arange(walk.size[0]))
        return self.compiled.start_value(walk, sums) if paying_point(sums) < 0 else 0.0

    def table(self) -> "pd.DataFrame":
        nodes, states = np.nonzero(~np.isnan(self.values.T))
        shown = {"value": self.values, **({"gain": self.earnings} if self._is_average else {})}
        values = {name: array[states, nodes] for name, array in shown.items()}
        return self._table(states, nodes, self.picks.edges[states, nodes], {}, values)

    @property
    def tree(self) -> Tree:
        return self.compiled.tree

    @property
    def _is_average(self) -> bool:
        return self.model.goal.is_average

    @cached_property
    def _free_q(self) -> Array:
        return self.q_table(with_free_choices(self.tree))

    def _q(self, node: int, state: int) -> Array:
        return self._free_q[state, self.call_tree.nodes[node].edges]

    def _number(self, state: State) -> int:
        return self.model.number(state)

    def _pick(self, node: int, state: int) -> int:
        return int(self.picks.edges[state, node])

    def _covers(self, state: State, node: int) -> bool:
        number = self.model.numbers.get(self.model.state(state))
        return number is not None and not math.isnan(self.values[number, node])


def hierarchical_optimum(compiled: Compiled) -> Optimum:
    """The best policy over whole call stacks and states. Under a flat root it is the optimum."""
    walk, picks = compiled.walk(compiled.model.starts), free_picks(compiled.tree)
    worth, edges = _optimise_walk(compiled, walk, steered=False)
    picks.edges[walk.states[: len(edges)], walk.nodes[: len(edges)]] = edges
    return Optimum(compiled, picks, walk, worth)


def recursive_optimum(compiled: Compiled) -> Optimum:
    """Under average reward, tasks pay for their time at the gain that results, so the price is sought as a fixed point.

    There may be none, if the best answer to each of some prices earns the next. Then it is the worst of those answers.
    """
    if not compiled.model.goal.is_average:
        return _each_for_itself(compiled, 0.0)
    prices, answers = [hierarchical_optimum(compiled).value], list[Optimum]()
    while True:
        answers.append(_each_for_itself(compiled, prices[-1]))
        for turn, price in enumerate(prices):
            if math.isclose(price, answers[-1].value, rel_tol=1e-12):
                return min(answers[turn:], key=lambda answer: answer.value)
        prices.append(answers[-1].value)


def _each_for_itself(compiled: Compiled, price: float) -> Optimum:
    """Solve each task for its own rewards alone, given the policies of the tasks below it."""
    call_tree, picks = compiled.call_tree, free_picks(compiled.tree)
    for top in call_tree.children_first():
        nodes = call_tree.nodes_of(call_tree.nodes[top].task.name)
        states = np.flatnonzero(compiled.reachable[:, nodes].any(axis=1))
        _, edges = _optimise_walk(compiled, compiled.walk(states, picks, top), steered=True, price=price)
        for node in nodes:
            picks.edges[states, node] = (
                edges[: len(states)] - call_tree.nodes[top].edges[0] + call_tree.nodes[node].edges[0]
            )
    optimum = Optimum(compiled, picks, *values_of_picks(compiled, picks))
    optimum.price = price
    return optimum


def values_of_picks(compiled: Compiled, picks: Picks) -> tuple[Walk, Worth]:
    """What a policy earns from every pair that any policy can reach."""
    walk = compiled.walk(compiled.model.starts)
    size = walk.size[0]
    walk.edges[:size] = picks.edges[walk.states[:size], walk.nodes[:size]]
    return walk, compiled.walk_values(walk)


def _optimise_walk(compiled: Compiled, walk: Walk, steered: bool, price: float = 0.0) -> tuple[Worth, Array]:
    process = compiled.process(walk, steered)
    if len(process.duration):
        chain = optimise_gain(priced(process, price))
        return chain, process.edge[chain.policy]
    values, policy = optimise(process)
    compiled.refuse_paying_loop(walk, values)
    values, policy = settle_close_choices(process, values, policy)
    if len(compiled.call_tree.nodes) == 1:
        values, policy = soonest_of_the_best(process, values, policy)
    return values, process.edge[policy]
