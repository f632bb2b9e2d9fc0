"""What each learner of 0.1 made of its arrays: the parts of each value, and the greedy choice.

Sums are taken in that release's order, so that each number comes out the same to the last bit.
"""

import functools
import sys
from collections.abc import Mapping

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.task import ON_TRIAL, PLAIN, SUBSIDISED
from hierarq.jit import Array
from hierarq.run.learned import Appraisal
from hierarq.storage.format1.numbering import Hierarchy

_GRACE = 16  # calls, before a bidder's record counted in full
_TALLIES = {"maxq": "completion", "ehq": "qv", "alispq": "qe"}


def initial_values(learner: str, arrays: Mapping[str, Array], names: list[str]) -> dict[str, Array]:
    """For each table that left out what an untried choice was worth: that, by node. `names` are the nodes' tasks."""
    tasks = list(dict.fromkeys(names))
    hope, optimistic = arrays["hope"][[tasks.index(name) for name in names]], arrays["frames"]["optimistic"]
    if learner in ("hamq", "intra-option-q", "alispq", "hocq"):
        return dict.fromkeys(["q", "qe"], np.where(optimistic, arrays["hope"][0], hope))
    if learner == "ehq":
        follows_parent = (arrays["deals"]["contract"] == SUBSIDISED) & optimistic
        return {"qc": np.where(follows_parent, np.maximum(0.0, -arrays["deals"]["reference"]), hope), "hope": hope}
    return dict.fromkeys(["q", "completion", "inner"], hope)


class Values:
    """Arrays are by state, or [state, choice] for one node. A choice that is not open ranks at -inf."""

    def __init__(
        self,
        learner: str,
        arrays: Mapping[str, Array],
        call_tree: CallTree,
        tree: Hierarchy,
        cells: Mapping[str, Array],
    ) -> None:
        self.learner, self.arrays, self.call_tree, self.tree, self.cells = learner, arrays, call_tree, tree, cells
        self.initial = initial_values(learner, arrays, [node.task.name for node in call_tree.nodes])
        self._ranked = functools.cache(self._rank)

    def appraise(self, node: int) -> Appraisal:
        ranks, *parts = self._ranked(node)
        is_open, shown = ranks > -np.inf, np.zeros((*ranks.shape, 3))
        shown[:, :, : len(parts)] = np.stack(parts, axis=2)
        shown[~is_open] = np.nan
        return Appraisal(self._best(node, ranks)[0], shown, self._visits(node) * is_open)

    def subsidy(self, node: int, state: int) -> float:
        """What EHQ offered the node for this exit."""
        deals, hope, references = self.arrays["deals"], self.initial["qc"], 0.0
        while self.tree.ends[state, node] and self._toss(node, 1) >= self.tree.stays[state, node]:
            if deals["contract"][node] == PLAIN:
                return -references
            via, parent = self.call_tree.nodes[node].via, self.call_tree.nodes[node].parent
            posted = self.arrays["books"]["reference"][self.cells["books"][state, via]]
            references += posted if deals["contract"][node] == ON_TRIAL else deals["reference"][node]
            references += hope[parent]
            node = parent
        return self._best(node, self._ranked(node)[0][[state]], [state])[1][0] + hope[node] - references

    def _read(self, table: str, node: int, index: str | None = None) -> Array:
        return self.arrays[f"{table}_values"][self.cells[index or table][:, self.call_tree.nodes[node].edges]]

    def _visits(self, node: int) -> Array:
        edges = self.call_tree.nodes[node].edges
        if self.learner == "scout":
            actions, size = np.array([self.call_tree.edges[edge].action for edge in edges]), len(self.call_tree.actions)
            seen = self.arrays["index"][: len(self.tree.allowed), None].astype(int) - 1
            return np.where((seen >= 0) & (actions != NONE), self.arrays["pairs"]["tries"][seen * size + actions], 0)
        if self.learner == "hocq":
            return self.arrays["forecast_tallies"]["visits"][self.cells["qe"][:, edges]]
        table = _TALLIES.get(self.learner, "q")
        return self.arrays[f"{table}_tallies"]["visits"][self.cells[table][:, edges]]

    def _rank(self, node: int) -> tuple[Array, ...]:
        """What the node compared its choices by, and then the parts that it showed."""
        with np.errstate(invalid="ignore"):
            if self.learner in ("maxq", "ehq", "scout"):
                return getattr(self, f"_{self.learner}")(node)
            if self.learner in ("alispq", "hocq"):
                qr, qc = self._read("qr", node), self._read("qc", node)
                qe = self._expected_exit(node) if self.learner == "hocq" else self._read("qe", node)
                return qr + qc + qe, qr, qc, qe if self.learner == "hocq" else qe + self.initial["qe"][node]
            return self._read("q", node), self._read("q", node) + self.initial["q"][node]

    def _scout(self, node: int) -> tuple[Array, ...]:
        edges, lowest = self.call_tree.nodes[node].edges, -sys.float_info.max
        planned = np.maximum(self.arrays["q"][:, edges], lowest)
        return np.where(self.tree.allowed[:, edges], planned, -np.inf), np.where(planned > lowest, planned, -np.inf)

    def _maxq(self, node: int) -> tuple[Array, ...]:
        earned, outer = self._read("reward", node), self._read("completion", node)
        inner = self._read("inner", node, "completion") if "inner_values" in self.arrays else outer
        for slot, edge in enumerate(self.call_tree.nodes[node].edges):
            if (child := self.call_tree.edges[edge].child) != NONE:
                earned[:, slot] = self._maxq_value(child)
        return earned + inner, earned, outer + self.initial["completion"][node], inner - outer

    def _maxq_value(self, node: int) -> Array:
        ranks, earned, *_ = self._ranked(node)
        greedy, value = self._best(node, ranks)
        if not self.call_tree.nodes[node].task.policy:
            slots = np.maximum(greedy - self.call_tree.nodes[node].edges.start, 0)
            outer = (earned + self._read("completion", node))[np.arange(len(slots)), slots]
            value = np.where(greedy == NONE, -np.inf, outer)
        return value + self.initial["completion"][node]

    def _ehq(self, node: int) -> tuple[Array, ...]:
        deals, edges = self.arrays["deals"], self.call_tree.nodes[node].edges
        qv, qc = self._read("qv", node), self._read("qc", node)
        ranks = qv + qc
        for slot, edge in enumerate(edges):
            child = self.call_tree.edges[edge].child
            if child != NONE and deals["market"][child] and deals["contract"][child] == SUBSIDISED:
                ranks[:, slot] = np.where(ranks[:, slot] > -np.inf, self._offer(edge, child), -np.inf)
        return ranks, ranks - qc if deals["market"].any() else qv, qc + self.initial["qc"][node]

    def _offer(self, edge: int, child: int) -> Array:
        reference = self.arrays["books"]["reference"][self.cells["books"][:, edge]]
        rating = self.arrays["ratings"][self.cells["qc"][:, edge]]
        expects = (
            np.maximum(0.0, -reference) if self.arrays["frames"]["optimistic"][child] else self.initial["hope"][child]
        )
        offer = self._best(child, self._read("qv", child) + self._read("qc", child))[1] + expects + reference
        markdown = np.minimum(0.0, rating["surplus"] + np.maximum(0.0, rating["bid"] - offer))
        return offer + markdown * np.minimum(rating["calls"] / _GRACE, 1.0)

    def _expected_exit(self, node: int) -> Array:
        forecasts, hope = (
            self.arrays["forecasts"][self.cells["qe"][:, self.call_tree.nodes[node].edges]],
            self.initial["qe"][node],
        )
        total = (1 - forecasts["learned"]) * hope
        for place in range(forecasts["size"].max(initial=0)):
            longer = forecasts["size"] > place
            exits = self.arrays["exits"][forecasts["first"][longer] + place]
            total[longer] += exits["weight"] * (self.arrays["points"]["worth"][exits["point"]] + hope)
        return total

    def _best(self, node: int, ranks: Array, states: slice | list[int] = slice(None)) -> tuple[Array, Array]:
        """The greedy edge and its rank; under a fixed policy, the edge last drawn and the expected rank."""
        edges = self.call_tree.nodes[node].edges
        if not self.call_tree.nodes[node].task.policy:
            highest = np.fmax.reduce(ranks, axis=1)
            return np.where(highest > -np.inf, edges.start + (ranks == highest[:, None]).argmax(axis=1), NONE), highest
        chosen, expected, left = (
            np.full(len(ranks), NONE),
            np.zeros(len(ranks)),
            np.full(len(ranks), self._toss(node, 0)),
        )
        for slot, edge in enumerate(edges):
            share = self.tree.mix[states, edge]
            chosen[(share > 0) & (left >= 0)] = edge
            left -= share
            expected += share * np.where(share > 0, ranks[:, slot], 0.0)
        return chosen, np.where(chosen == NONE, -np.inf, expected)

    def _toss(self, node: int, which: int) -> float:
        clock = self.arrays["clock"][0]
        return (_scrambled(int(clock["salt"]) + _scrambled(int(clock["step"])) + 2 * node + which) >> 11) * 2.0**-53


def _scrambled(bits: int) -> int:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits %= 2**64
        bits = (bits ^ (bits >> shift)) * factor
    return bits
