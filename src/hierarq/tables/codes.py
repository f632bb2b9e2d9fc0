"""The values of state variables and derived features as integers, for learners that read them."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from hierarq.describe.reading import View
from hierarq.describe.variables import Row
from hierarq.jit import Array

NAMED = 2**40  # a smaller whole number is its own code; other values are numbered from here
_NUMBERING = threading.Lock()


class Codes:
    def __init__(self, features: View) -> None:
        self.features = features
        self._codes: dict[tuple[type, Any], int] = {}
        self._values: list[Any] = []

    def __deepcopy__(self, _: object) -> "Codes":
        twin = Codes(self.features)
        twin._codes, twin._values = dict(self._codes), list(self._values)
        return twin

    def code(self, value: Any) -> int:
        if isinstance(value, int | np.integer) and not isinstance(value, bool) and abs(int(value)) < NAMED // 2:
            return int(value)
        with _NUMBERING:  # seeds on several threads share this, and may each imagine a new value
            if (type(value), value) not in self._codes:
                self._codes[type(value), value] = NAMED + len(self._values)
                self._values.append(value)
        return self._codes[type(value), value]

    def known_code(self, value: Any) -> int:
        """Of a value that is no number. One that has no code yet gets none, and is given one that nothing has."""
        return self._codes.get((type(value), value), NAMED - 1)

    def value(self, code: int) -> Any:
        return code if code < NAMED else self._values[code - NAMED]

    def __call__(self, rows: Sequence[Row], lenient: bool = False) -> Array:
        """[state, feature]"""
        codes = np.empty((len(rows), len(self.features)), np.int64)
        for column, feature in enumerate(self.features):
            values = feature.leniently(rows) if lenient else feature.of_rows(rows)
            known = {value: self.code(value) for value in dict.fromkeys(values)}
            codes[:, column] = [known[value] for value in values]
        return codes
