"""A state as codes. Its slots hold the variables, the actions that are not available, and the programs' stop."""

from collections.abc import Sequence

import numpy as np

from hierarq.describe.live import Live, Mask
from hierarq.describe.spaces import states_in
from hierarq.describe.value_codes import ValueCodes
from hierarq.describe.variables import Row
from hierarq.tables.unlisted.rows import ACTIONS_PER_WORD


class Slots:
    def __init__(self, live: Live) -> None:
        self.live, self.variables = live, len(live.variables)
        self.of_actions = [self.variables + action // ACTIONS_PER_WORD for action in range(len(live.actions))]
        self.stop = self.of_actions[-1] + 1
        self.size = self.stop + 1
        states = states_in(live.env.observation_space)
        self.codes = states.codes if states and live.compiled else ValueCodes()
        if states:  # so that it knows the classes of their values
            self.codes.keep(states.variables.row(states.example))
        self._mask_codes: dict[Mask, list[int]] = {}

    def of_mask(self, mask: Mask) -> list[int]:
        if mask not in self._mask_codes:
            if len(self._mask_codes) > 2**16:
                self._mask_codes = {}
            codes = [0] * (self.stop - self.variables)
            for action in np.flatnonzero(~self.live.available(mask)).tolist():
                codes[action // ACTIONS_PER_WORD] |= 1 << action % ACTIONS_PER_WORD
            self._mask_codes[mask] = codes
            return codes
        return self._mask_codes[mask]

    def row(self, slots: Sequence[int]) -> Row:
        return self.codes.row(slots[: self.variables])

    def available(self, slots: Sequence[int]) -> list[bool]:
        return [not slots[slot] >> action % ACTIONS_PER_WORD & 1 for action, slot in enumerate(self.of_actions)]
