"""Whether programs on a live environment are those that a saved run had. They are judged by what they do."""

from collections.abc import Iterable

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.live import Live
from hierarq.describe.programs.controller import Controller
from hierarq.describe.programs.hierarchy import hierarchy_of
from hierarq.errors import ProblemError
from hierarq.run.situations import LiveSituations
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.state_table import StateTable

_CHANGED = "a program changed"


def change_in_programs(seeds: Iterable[SavedSeed], live: Live, controller: Controller) -> str | None:
    """As a clause, or None. They are led to each situation that a seed met, and must stand and see as they did."""
    for saved in seeds:
        seen = LiveSituations(live, controller.copy())
        try:
            seen.meet(saved.observations)
        except ProblemError:
            return _CHANGED
        hierarchy = hierarchy_of(seen.controller)
        now = StateTable.of(CallTree(*hierarchy).features(), seen.situations)
        if set(hierarchy.actions.names) != set(saved.actions) or not np.array_equal(_keys(now), _keys(saved.states)):
            return _CHANGED
    return None


def _keys(states: StateTable) -> np.ndarray:
    return states.keys(tuple(range(len(states.names))))
