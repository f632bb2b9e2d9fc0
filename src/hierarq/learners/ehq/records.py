"""What EHQ reports and saves besides its tables: the exits, the subsidies on offer, and the ledger."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, hot_kernel, int64, record
from hierarq.learners.core.notes import Columns, Notes
from hierarq.learners.ehq.subsidies import Economy
from hierarq.learners.ehq.tables import ACCOUNT

OFFER = record(checkpoint="u4", task="u4", state="u4", subsidy="f8")
LEDGER = record(**ACCOUNT)
HISTORY_SIZES = record(offers="i8", checkpoints="i8")
# The subsidies' history covers this many exits: for the first seed, and for the rest.
MOST_EXITS, FEW_EXITS = 10_000, 200


@hot_kernel
def _quote(learner: Economy, offers: Array) -> None:
    """The offers come sorted by task."""
    last_child, reference = NONE, 0.0
    for place in range(len(offers)):
        child = int64(offers[place].task)
        if child != last_child:
            last_child, reference = child, learner.current_reference(child)
        offers[place].subsidy = learner.worth(child, int64(offers[place].state)) - reference


class Records(Economy):
    def offers(self, most: int | None = None) -> Array:
        """The subsidy now on offer for each exit discovered. An unlisted state has only the worth that it last had."""
        cells = np.flatnonzero(self.exits["uses"])[:most]
        cells = cells[np.argsort(self.exits["child"][cells], kind="stable")]
        offers = np.zeros(len(cells), OFFER)
        offers["task"], offers["state"] = self.exits["child"][cells], self._exit_states(cells)
        if len(self.control.identities):
            offers["subsidy"] = self.exits["worth"][cells] - self.deals["reference"][offers["task"]]
        else:
            _quote(self.struct, offers)
        return offers

    def _exit_states(self, cells: Array) -> Array:
        if not len(self.control.identities):
            return self.exits["state"][cells]
        states = np.zeros(len(self.exits), np.int32)
        for call in self.tree.nodes["via"][1:]:
            examples, own = self.memory.layout.indexes["exits"].uses(call)
            states[own] = examples
        return states[cells]

    def at_checkpoint(self, number: int, is_first_seed: bool) -> None:
        memory, sizes, nodes = self.memory, self.memory.record("history_sizes", HISTORY_SIZES), len(self.deals)
        if is_first_seed or len(self.exits) <= FEW_EXITS:
            offers, used = self.offers(MOST_EXITS), sizes["offers"]
            offers["checkpoint"] = number
            sizes["offers"] += len(offers)
            memory.array("offer_history", sizes["offers"], OFFER)[used : sizes["offers"]] = offers
        entries = memory.array("ledger", (number + 1) * nodes, LEDGER)[number * nodes : (number + 1) * nodes]
        for name in ACCOUNT:
            entries[name] = self.deals[name]
        sizes["checkpoints"] = number + 1

    def notes(self) -> Notes:
        offers, cells = self.offers(), np.flatnonzero(self.exits["uses"])
        found = self.exits[cells]
        return {
            "calls": {"task": np.arange(len(self.deals)), **_columns(self.deals, "reference", *ACCOUNT)},
            "exits": {"task": found["child"], "state": self._exit_states(cells), **_columns(found, "uses", "worth")},
            "subsidies": _columns(offers, "task", "state", "subsidy"),
            **self._history_notes(),
            **self.market_notes(),
        }

    def _history_notes(self) -> Notes:
        sizes, nodes, notes = self.memory.record("history_sizes", HISTORY_SIZES), len(self.deals), {}
        if sizes["offers"]:
            offers = self.memory.arrays["offer_history"][: sizes["offers"]]
            notes["subsidy_history"] = _columns(offers, "task", "checkpoint", "state", "subsidy")
        if sizes["checkpoints"]:
            entries = self.memory.arrays["ledger"][: sizes["checkpoints"] * nodes]
            checkpoints, tasks = np.divmod(np.arange(len(entries)), nodes)
            notes["ledger"] = {"checkpoint": checkpoints, "task": tasks, **_columns(entries, *ACCOUNT)}
        return notes

    def take_up(self, notes: Notes) -> None:
        """Each b stands until its child next returns."""
        deals, found = self.deals, notes["exits"]
        for name in ("reference", *ACCOUNT):
            deals[name][notes["calls"]["task"]] = notes["calls"][name]
        for edge, offset in enumerate(self.offsets("qc")[self.tree.edges["node"]]):
            if offset:
                self.qc.values[self.cells_of("qc", [edge])] -= offset
        cells = self.memory.layout.indexes["exits"].at(found["state"], self.tree.nodes["via"][found["task"]])
        worths = found.get("worth", deals["reference"][found["task"]])  # format 1 has none
        for cell, child, exit, uses, worth in zip(
            cells, found["task"], found["state"], found["uses"], worths, strict=True
        ):
            if cell:
                deal = deals[child]
                self.exits[cell] = uses, exit, child, deal["exits_known"], deal["last_exit"], worth
                deal["reference_exit"], deal["reference_uses"], deal["last_exit"] = deal["exits_known"], uses, exit
                deal["exits_known"] += 1
                deal["exits_worth"] += worth
        self._take_up_history(notes)
        self.take_up_market(notes)

    def _take_up_history(self, notes: Notes) -> None:
        sizes, nodes = self.memory.record("history_sizes", HISTORY_SIZES), len(self.deals)
        if past := notes.get("subsidy_history"):
            sizes["offers"] = count = len(past["task"])
            offers = self.memory.array("offer_history", count, OFFER)[:count]
            for name, column in past.items():
                offers[name] = column
        if entries := notes.get("ledger"):
            sizes["checkpoints"] = entries["checkpoint"].max() + 1
            ledger = self.memory.array("ledger", sizes["checkpoints"] * nodes, LEDGER)
            for name in ACCOUNT:
                ledger[name][entries["checkpoint"] * nodes + entries["task"]] = entries[name]

    def offsets(self, table: str) -> Array:
        return -self.deals["reference"] * (table == "qc")

    def market_notes(self) -> Notes:
        return {}

    def take_up_market(self, notes: Notes) -> None:
        pass


def _columns(records: Array, *names: str) -> Columns:
    return {name: records[name] for name in names}
