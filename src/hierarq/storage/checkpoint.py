"""A trial's raw arrays, for a resume that is the same bit for bit. Only the code that wrote them can read them."""

from pathlib import Path

import numpy as np

from hierarq.errors import SavedRunError
from hierarq.run.plan import Plan
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.source import source_digest
from hierarq.storage.fingerprint import digest
from hierarq.storage.folder import checkpoint_path, read_arrays, write_arrays
from hierarq.storage.inventory import Inventory
from hierarq.storage.recording import sketch_of


class Checkpoints:
    def __init__(self, folder: Path, run: str, setup: Setup, plan: Plan) -> None:
        self.folder, self.setup, self.plan = folder, setup, plan
        self._key = digest(run, source_digest(), _outside_code(setup), _numbering(setup, plan))

    def write(self, trial: Trial) -> None:
        write_arrays(checkpoint_path(self.folder, trial.seed), f"{self._key} {trial.seed}", trial.snapshot())

    def read(self, seed: int) -> Trial | None:
        """None if it is missing, damaged, or was written by other code."""
        try:
            arrays = read_arrays(checkpoint_path(self.folder, seed), f"{self._key} {seed}")
        except SavedRunError:
            return None
        trial = self.setup.trial(self.plan, seed)
        trial.restore(arrays)
        return trial


def _outside_code(setup: Setup) -> dict[str, str]:
    """That of a learner which the user wrote."""
    inventory = Inventory()
    inventory.add("the learner", type(setup.learner))
    return inventory.entries


def _numbering(setup: Setup, plan: Plan) -> str:
    """The same problem, listed in another order, has other cells and draws."""
    call_tree = setup.call_tree
    order: list[object] = [call_tree.actions.names, [(edge.node, edge.name) for edge in call_tree.edges]]
    if setup.exact:
        sketch = sketch_of(setup.trial(plan, plan.seeds[0]))
        targets = sketch.states.keys(sketch.everything), setup.model.transitions.outcomes["next"].astype(np.uint64)
        order.append([int(each @ np.arange(1, len(each) + 1, dtype=np.uint64) ** 2) for each in targets])
    return digest(order)
