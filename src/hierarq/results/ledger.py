"""Each EHQ agent's bids, subsidies and surplus."""

from typing import TYPE_CHECKING

import numpy as np

from hierarq.jit import Array, record
from hierarq.results.agent import stack_label
from hierarq.run.learned import Learned

if TYPE_CHECKING:
    import pandas as pd


_ENTRY = record(calls="f8", earnings="f8", bids="f8", subsidies="f8")


def ledger_of(trial: Learned) -> "pd.DataFrame":
    import pandas as pd

    call_tree, nodes = trial.call_tree, len(trial.call_tree.nodes)
    entries = trial.note("ledger")
    accounts = np.zeros((entries["checkpoint"].max() + 1 if entries else 0, nodes), _ENTRY)
    if entries:
        for name in _ENTRY.names or ():
            accounts[name][entries["checkpoint"], entries["task"]] = entries[name]
    curve = trial.curve[: len(accounts)]
    accounts["earnings"][:, 0], accounts["calls"][:, 0] = curve["returns"], curve["episode"]

    def of_children(amounts: Array) -> Array:
        totals = np.zeros_like(amounts)
        np.add.at(totals.T, [node.parent for node in call_tree.nodes[1:]], amounts.T[1:])
        return totals

    money = {
        "rewards": accounts["earnings"] - of_children(accounts["earnings"]),
        "bids_received": of_children(accounts["bids"]),
        "bids_paid": accounts["bids"],
        "subsidies_received": accounts["subsidies"],
        "subsidies_paid": of_children(accounts["subsidies"]),
    }
    money["surplus"] = sum(-amount if name.endswith("paid") else amount for name, amount in money.items())
    who = {
        "task": np.tile([node.task.name for node in call_tree.nodes], len(accounts)),
        "stack": np.tile([stack_label(call_tree, node) for node in range(nodes)], len(accounts)),
    }
    amounts = {name: each.ravel() for name, each in {"calls": accounts["calls"].astype(int), **money}.items()}
    return pd.DataFrame({"seed": trial.seed, "step": np.repeat(curve["step"], nodes), **who, **amounts})
