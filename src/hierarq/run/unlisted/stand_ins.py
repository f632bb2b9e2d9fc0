"""A trial that can change which of its setup's stand-ins it trains, and saves which that is."""

from typing import Self

import numpy as np

from hierarq.describe.call_tree import NONE, first_with_same_stack
from hierarq.jit import Array
from hierarq.learners.core.carrying import forget_last_choice, lasting_records
from hierarq.run.unlisted.growing import OWN_RECORDS
from hierarq.run.unlisted.trial import UnlistedTrial
from hierarq.tables.unlisted.sample import SAMPLE_ARRAYS

_STAND_IN = "stand_in"


class SwitchingTrial(UnlistedTrial):
    def observations(self) -> dict[str, Array]:
        return {**super().observations(), _STAND_IN: np.array([self.setup.stand_in])}

    def meet(self, observations: dict[str, Array]) -> None:
        self._become(observations.get(_STAND_IN))
        super().meet(observations)

    def snapshot(self) -> dict[str, Array]:
        return {**super().snapshot(), _STAND_IN: np.array([self.setup.stand_in])}

    def restore(self, arrays: dict[str, Array]) -> None:
        self._become(arrays.pop(_STAND_IN))
        super().restore(arrays)

    def _become(self, stand_in: Array | None) -> None:
        """That of a saved seed. One that is reused under another hierarchy may have had more of them."""
        if stand_in is not None and 0 < stand_in[0] < len(self.setup.stand_ins):
            self._begin_again_as(int(stand_in[0]))

    def _begin_again_as(self, stand_in: int) -> None:
        """It keeps its sample of steps, but nothing that it has learned."""
        old_call_tree, old_arrays = self.call_tree, self.memory.arrays
        self._empty_tables_for(self.setup.with_stand_in(stand_in))
        self.memory.arrays = {name: old_arrays[name] for name in OWN_RECORDS if name in old_arrays}
        nodes = np.array([*first_with_same_stack(old_call_tree, self.call_tree), NONE])
        self.memory.arrays["sample_steps"]["node"] = nodes[self.memory.arrays["sample_steps"]["node"]]
        self._next_fit = 0.0
        self.bind()

    def _give_way_to(self, winner: Self) -> None:
        winner.memory.arrays |= lasting_records(self.memory, set(OWN_RECORDS) - set(SAMPLE_ARRAYS))
        self.memory, self.setup = winner.memory, winner.setup
        self._unbound, self.call_tree = winner._unbound, winner.call_tree
        self.bind()
        forget_last_choice(self.learner)
