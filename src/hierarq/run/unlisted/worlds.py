"""Where the steps come from. A world writes each state over the last one's slots, and the rest into an outcome."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hierarq.describe.compiled_simulator import DURATION, REWARD, TERMINATED
from hierarq.describe.live import Live
from hierarq.describe.randomness import Randomness, seed_words
from hierarq.jit import Array, rarely
from hierarq.jit.intrinsics import call_on_arrays
from hierarq.tables.unlisted.requests import BAD_OUTCOME, DONE, RESET
from hierarq.tables.unlisted.rows import Rows


class World(Protocol):
    """Each method returns a request."""

    def start(self, rows: Rows, outcome: Array, seed: int) -> int: ...

    def step(self, rows: Rows, outcome: Array, action: int, node: int) -> int: ...


@dataclass(frozen=True)
class RealWorld:
    """A compiled simulator; or an environment, which it asks Python to step."""

    start_function: int  # the addresses of two C functions, or 0
    step_function: int
    generator: Array  # what they are given first
    words: Array  # its state
    horizon: int  # or 0. Its `steps_left` is the last variable
    never_ends: bool

    @classmethod
    def of(cls, live: Live, randomness: Randomness) -> "RealWorld":
        start, step = live.compiled.addresses if live.compiled else (0, 0)
        return cls(start, step, randomness.addresses, randomness.words, live.horizon or 0, live.goal.is_average)

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def start(self, rows: Rows, outcome: Array, seed: int) -> int:
        if self.start_function == 0:
            return RESET
        seed_words(self.words, seed)
        if self.horizon:
            rows.answers.slots[rows.first_mask_slot - 1] = self.horizon
        has_returned = call_on_arrays(self.start_function, self.generator, rows.answers.slots, outcome, 0)
        return DONE if has_returned else BAD_OUTCOME

    def step(self, rows: Rows, outcome: Array, action: int, node: int) -> int:
        if self.step_function == 0:
            return action
        slots, steps_left = rows.answers.slots, rows.first_mask_slot - 1
        has_returned = call_on_arrays(self.step_function, self.generator, slots, outcome, action)
        is_valid = math.isfinite(outcome[REWARD]) and 0 <= outcome[DURATION] < np.inf
        if rarely(not has_returned or not is_valid or (self.never_ends and outcome[TERMINATED] != 0)):
            return BAD_OUTCOME
        if rarely(self.horizon > 0):
            slots[steps_left] -= 1
            outcome[TERMINATED] += slots[steps_left] == 0
        return DONE
