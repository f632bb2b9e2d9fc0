"""What the learners of 0.1 knew besides their tables, as the notes of format 2."""

from collections.abc import Mapping

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.task import PLAIN
from hierarq.jit import Array
from hierarq.storage.sketch import Sketch

Notes = dict[str, dict[str, Array]]
_MONEY = ("calls", "earnings", "bids", "subsidies")
_SETTLED = 2  # the stage at which a flattening `scout` could leave its hierarchy


def notes_of(
    learner: str, arrays: Mapping[str, Array], sketch: Sketch, initial: Mapping[str, Array], actions: int
) -> Notes:
    """Less the subsidies on offer. `initial` is by table and node."""
    if learner in ("scout", "rmax"):
        return _model(arrays, actions)
    if learner == "hocq":
        return _exit_distributions(arrays, sketch.indexes["qe"].cell, initial["qe"])
    return _economy(arrays, sketch, initial["qc"]) if learner == "ehq" else {}


def _picked(records: Array, *names: str) -> dict[str, Array]:
    return {name: records[name] for name in names}


def _places(cell: Array, used: Array) -> tuple[dict[str, Array], Array]:
    """A choice and a state for each used cell, and those cells."""
    states, edges = np.nonzero(used[cell] & (cell > 0))
    cells, firsts = np.unique(cell[states, edges], return_index=True)
    return {"choice": edges[firsts], "state": states[firsts]}, cells


def _model(arrays: Mapping[str, Array], actions: int) -> Notes:
    totals = arrays["totals"][0]
    seen, outcomes = arrays["seen"][: totals["states"]], arrays["outcomes"][1 : totals["outcomes"] + 1]
    rows = np.append(seen["row"].astype(int), NONE)
    counts = {"state": rows[outcomes["pair"] // actions], "action": outcomes["pair"] % actions}
    counts |= {"next_state": rows[outcomes["next"]], **_picked(outcomes, "count", "reward")}
    counts["squared_errors"] = np.zeros(len(outcomes))  # format 1 kept only the mean
    notes = {"seen": {"state": seen["row"], "is_start": seen["is_start"]}, "counts": counts}
    if "sweep" in arrays:
        return {**notes, "discount": {"gamma": arrays["sweep"]["discount"]}, "optimism": {"vmax": arrays["hope"][:1]}}
    notes["hierarchy"] = {"may_leave": arrays["mind"]["stage"] == _SETTLED}
    return {**notes, "discount": {"gamma": arrays["totals"]["gamma"]}}


def _exit_distributions(arrays: Mapping[str, Array], cell: Array, initial: Array) -> Notes:
    nodes, tallies = len(arrays["frames"]), arrays["forecast_tallies"]
    where, cells = _places(cell, (arrays["forecasts"]["learned"] != 0) | (tallies["visits"] > 0))
    forecasts = arrays["forecasts"][cells]
    owners = np.repeat(np.arange(len(cells)), forecasts["size"])
    exits = arrays["exits"][forecasts["first"][owners] + np.arange(len(owners)) - np.searchsorted(owners, owners)]
    chances = {name: column[owners] for name, column in where.items()}
    chances |= {"chance": exits["weight"], "exit_state": exits["point"] // nodes, "next_task": exits["point"] % nodes}
    points = np.union1d(np.flatnonzero(arrays["points"]["worth"]), exits["point"])
    states, tasks = np.divmod(points, nodes)
    values = {"state": states, "task": tasks, "value": arrays["points"]["worth"][points] + initial[tasks]}
    return {"exit_chances": chances, "exit_values": values}


def _economy(arrays: Mapping[str, Array], sketch: Sketch, initial: Array) -> Notes:
    """Each b was kept less the parent's initial value, and less the b of each task above."""
    deals, marks, found = arrays["deals"], arrays["marks"][0], arrays["exits"][arrays["exits"]["uses"] > 0]
    references = np.zeros(len(deals))
    for parent, task in enumerate(sketch.tasks):
        for child in (choice.child for choice in task.choices if choice.child != NONE):
            if deals["contract"][child] != PLAIN:
                references[child] = deals["reference"][child] + initial[parent] + references[parent]
    notes = {"calls": {"task": np.arange(len(deals)), "reference": references, **_picked(deals, *_MONEY)}}
    notes["exits"] = {"task": found["child"], **_picked(found, "state", "uses")}
    if len(arrays["ratings"]):
        where, own = _places(sketch.indexes["qc"].cell, arrays["ratings"]["calls"] > 0)
        parents = np.repeat(np.arange(len(deals)), [len(each) for each in sketch.choices])[where["choice"]]
        offers = arrays["ratings"]["bid"][own] + (initial + references)[parents]
        notes["ratings"] = {**where, **_picked(arrays["ratings"][own], "calls", "surplus"), "offer": offers}
    if marks["subsidies"]:
        quotes = arrays["subsidies"][: marks["subsidies"]]
        notes["subsidy_history"] = {"task": quotes["child"], **_picked(quotes, "checkpoint", "state", "subsidy")}
    if "ledger" in arrays:
        entries = arrays["ledger"][: marks["checkpoints"] * len(deals)]
        checkpoints, tasks = np.divmod(np.arange(len(entries)), len(deals))
        notes["ledger"] = {"checkpoint": checkpoints, "task": tasks, **_picked(entries, *_MONEY)}
    if "traffic" in arrays:
        notes["traffic"] = {"messages": arrays["traffic"][:1], "bytes": arrays["traffic"][1:]}
    return notes
