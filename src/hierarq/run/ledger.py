"""Each EHQ agent's bids, subsidies and surplus."""

from typing import TYPE_CHECKING

import numpy as np

from hierarq.jit import Array
from hierarq.run.agent import stack_label
from hierarq.run.trial import LEDGER, Trial

if TYPE_CHECKING:
    import pandas as pd


def ledger_of(trial: Trial) -> "pd.DataFrame":
    import pandas as pd

    outline, nodes = trial.layout.outline, len(trial.layout.outline.nodes)
    accounts = trial.memory.arrays.get("ledger", np.zeros(0, LEDGER)).reshape(-1, nodes).copy()
    curve = trial.curve[: len(accounts)]
    accounts["earnings"][:, 0], accounts["calls"][:, 0] = curve["returns"], curve["episode"]

    def of_children(amounts: Array) -> Array:
        totals = np.zeros_like(amounts)
        np.add.at(totals.T, [node.parent for node in outline.nodes[1:]], amounts.T[1:])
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
        "task": np.tile([node.task.name for node in outline.nodes], len(accounts)),
        "stack": np.tile([stack_label(outline, node) for node in range(nodes)], len(accounts)),
    }
    amounts = {name: each.ravel() for name, each in {"calls": accounts["calls"].astype(int), **money}.items()}
    return pd.DataFrame({"seed": trial.seed, "step": np.repeat(curve["step"], nodes), **who, **amounts})
