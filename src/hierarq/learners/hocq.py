"""HOCQ (Marthi, Russell and Andre, 2006), which learns where each task will end in place of Qe. See `three_parts`.

    Qe(i, s, a) = Σ P(e | i, s, a) V(e)
    P(· | i, s, a) ← γᴺ P(· | i, s′, a*),  or if i ends, γᴺ at the exit s′

V(e) is the caller's value of the exit, as it was when that was last taken. P carries the discount, so it sums to
less than 1. The table `qe` holds only what is left of the initial value, which fades as P is learned.
"""

import math

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.jit import Array, Record, inline, int64, record, uint64
from hierarq.learners.core.cache import release
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.lists import LIST, POOL, append, reserve
from hierarq.learners.core.notes import Notes, by_cell
from hierarq.learners.core.step import Step
from hierarq.learners.core.table import step_size
from hierarq.learners.three_parts import ThreeParts
from hierarq.tables.cells import Key, Keys

DISTRIBUTION = record(**LIST)
CHANCE = record(exit="u8", weight="f8")  # exit = state * nodes + the node that chooses next
EXIT_VALUE = record(worth="f8", uses="u8", place="u4")  # V(e); `place` is scratch space for merging distributions
_NEGLIGIBLE = 1e-9  # of a distribution's weight


class Hocq(ThreeParts):
    summary = "HOCQ; reaches the hierarchical optimum by learning each task's exits"

    def external(self, state: int, edge: int) -> float:
        cell = self.qe.cell(state, edge)
        total, distribution = self.qe.values[cell], self.distributions[cell]
        for place in range(distribution.first, distribution.first + distribution.size):
            chance = self.chances[uint64(place)]
            total += chance.weight * self.exits[chance.exit].worth
        return total

    def learn_external(self, step: Step, target: float, error: float, next_edge: int) -> None:
        cell = self.qe.cell(step.state, step.edge)
        alpha = step_size(self.control, step, self.qe.tallies[cell], error)
        if alpha == 0:
            return
        distribution, share = self.distributions[cell], alpha * step.discount
        onward = 0 if step.ended or share == 0 else self.qe.cell(step.next_state, next_edge)
        self.qe.values[cell] = (1 - alpha) * self.qe.values[cell] + (share * self.qe.values[onward] if onward else 0.0)
        if onward == cell:
            self.scale(distribution, 1 - alpha + share)
            release(self.control.cache)
        elif onward:
            self.scale(distribution, 1 - alpha)
            self.add_all(distribution, self.distributions[onward], share)
        else:
            self.scale(distribution, 1 - alpha)
            if step.ended and share > 0:
                self.add(distribution, self.take_exit(step), share)
        reserve(self.chances, self.pool, _room_for_a_step(len(self.tree.nodes), self.pool.longest), self.control)

    def take_exit(self, step: Step) -> int:
        """Its number. Where states are not listed one exit stands for many, so its value is a running mean."""
        worth = self.best(step.next_state, step.next_node).value
        if len(self.exit_cells) == 0:
            exit = step.next_state * len(self.tree.nodes) + step.next_node
            self.exits[exit].worth = worth
            return exit
        exit = int64(self.exit_cells[step.next_state, self.tree.nodes[step.node].via])
        known = self.exits[exit]
        known.uses += 1
        known.worth += (worth - known.worth) / math.sqrt(known.uses)
        return exit

    def scale(self, distribution: Record, factor: float) -> None:
        """Also drop the weights too small to matter, and note where each exit now stands."""
        first, size = int64(distribution.first), int64(distribution.size) if factor > 0 else 0
        total = 0.0
        for place in range(first, first + size):
            total += self.chances[place].weight
        kept = 0
        for place in range(first, first + size):
            exit, weight = self.chances[place].exit, self.chances[place].weight
            if weight > _NEGLIGIBLE * total:
                self.chances[first + kept].exit, self.chances[first + kept].weight = exit, weight * factor
                self.exits[exit].place = kept
                kept += 1
        distribution.size = kept

    def add_all(self, distribution: Record, other: Record, factor: float) -> None:
        for place in range(other.first, other.first + other.size):
            self.add(distribution, self.chances[place].exit, factor * self.chances[place].weight)

    def add(self, distribution: Record, exit: int, weight: float) -> None:
        place = self.exits[exit].place
        if place < distribution.size and self.chances[distribution.first + place].exit == exit:
            self.chances[distribution.first + place].weight += weight
        else:
            added = append(distribution, self.chances, self.pool)
            added.exit, added.weight = exit, weight

    @compiled_field
    def distributions(self) -> Array:
        return self.array_by_cell("distributions", DISTRIBUTION)

    @compiled_field
    def pool(self) -> Record:
        return self.memory.record("chances_pool", POOL, wanted=4 * _room_for_a_step(len(self.tree.nodes), 0))

    @compiled_field
    def chances(self) -> Array:
        return self.memory.array("chances", int(self.pool["wanted"]), CHANCE)

    @compiled_field
    def exits(self) -> Array:
        if len(self.exit_cells):
            return self.memory.by_cell("exits", "exits", EXIT_VALUE)
        return self.memory.array("exits", self.tree.ends.size, EXIT_VALUE)

    @compiled_field
    def exit_cells(self) -> Array:
        """[state, call]. Empty if states are listed."""
        index = self.memory.layout.indexes.get("exits")
        return index.cell if index else np.zeros((0, 0), np.uint32)

    def unlisted_indexes(self, call_tree: CallTree) -> dict[str, Keys]:
        calls = [None if edge.child == NONE else Key(number, ()) for number, edge in enumerate(call_tree.edges)]
        return {**self.indexes(call_tree), "exits": Keys(calls, "exit")}

    def _meanings(self, exits: Array) -> tuple[Array, Array]:
        """Each one's state and task: the task that chooses next, or if states are not listed, the one that ends."""
        if not len(self.exit_cells):
            return np.divmod(exits, len(self.tree.nodes))
        states, tasks = np.zeros((2, len(self.exits)), int)
        for node, call in enumerate(self.tree.nodes["via"][1:], 1):
            examples, cells = self.memory.layout.indexes["exits"].uses(call)
            states[cells], tasks[cells] = examples, node
        return states[exits], tasks[exits]

    def _numbers(self, states: Array, tasks: Array) -> Array:
        """The reverse."""
        if not len(self.exit_cells):
            return states * len(self.tree.nodes) + tasks
        return self.memory.layout.indexes["exits"].at(states, self.tree.nodes["via"][tasks])

    def notes(self) -> Notes:
        known = by_cell(self.index_of("qe"), self.distributions, ["first", "size"], self.distributions["size"] > 0)
        firsts, sizes = known["first"].astype(int), known["size"].astype(int)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        listed = self.chances[np.arange(len(owners)) + (firsts + sizes - np.cumsum(sizes))[owners]]
        chances = {"choice": known["choice"][owners], "state": known["state"][owners], "chance": listed["weight"]}
        chances["exit_state"], chances["next_task"] = self._meanings(listed["exit"].astype(int))
        exits = np.flatnonzero(self.exits["worth"])
        states, tasks = self._meanings(exits)
        values = {"state": states, "task": tasks, "value": self.exits["worth"][exits]}
        return {"exit_chances": chances, "exit_values": values}

    def take_up(self, notes: Notes) -> None:
        nodes, chances, values = len(self.tree.nodes), notes["exit_chances"], notes["exit_values"]
        self.exits["worth"][self._numbers(values["state"], values["task"])] = values["value"]
        cells = self.index_of("qe").at(chances["state"], chances["choice"])
        order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=len(self.distributions))
        self.distributions["first"] = np.cumsum(sizes) - sizes
        self.distributions["size"] = self.distributions["room"] = sizes
        self.pool["used"], self.pool["longest"] = len(cells), sizes.max()
        self.pool["wanted"] = len(cells) + _room_for_a_step(nodes, sizes.max())
        listed = self.memory.array("chances", len(cells), CHANCE)[: len(cells)]
        listed["exit"] = self._numbers(chances["exit_state"], chances["next_task"])[order]
        listed["weight"] = chances["chance"][order]


@inline
def _room_for_a_step(nodes: int, longest: int) -> int:
    """In one step each node's list can take in one other list, and move as it does."""
    return 16 * nodes * (longest + 1)
