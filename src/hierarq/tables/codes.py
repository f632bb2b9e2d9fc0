"""The values of state variables and derived features as integers, for learners that read them."""

import threading
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hierarq.describe.reading import View
from hierarq.describe.text import text_of
from hierarq.describe.variables import Row
from hierarq.jit import Array

NAMED = 2**40  # a smaller whole number is its own code; other values are numbered from here
_USE_BITS = 28
_NUMBERING = threading.Lock()


class Codes:
    """A value's code comes from its text. So it is the same in a resumed run, whatever was only imagined before."""

    def __init__(self, features: View) -> None:
        self.features = features
        self._codes: dict[tuple[type, Any], int] = {}
        self._values: dict[int, Any] = {}
        self._uses = Counter[int]()  # of each digest, which different values may share

    def __deepcopy__(self, _: object) -> "Codes":
        twin = Codes(self.features)
        twin._codes, twin._values, twin._uses = dict(self._codes), dict(self._values), self._uses.copy()
        return twin

    def code(self, value: Any) -> int:
        if isinstance(value, int | np.integer) and not isinstance(value, bool) and abs(int(value)) < NAMED // 2:
            return int(value)
        with _NUMBERING:  # seeds on several threads share this, and may each imagine a new value
            if (type(value), value) not in self._codes:
                digest = zlib.crc32(ascii(text_of(value)).encode())
                code = self._codes[type(value), value] = NAMED + (digest << _USE_BITS) + self._uses[digest]
                self._values[code] = value
                self._uses[digest] += 1
        return self._codes[type(value), value]

    def value(self, code: int) -> Any:
        return code if code < NAMED else self._values[code]

    def __call__(self, rows: Sequence[Row], lenient: bool = False) -> Array:
        """[state, feature]"""
        codes = np.empty((len(rows), len(self.features)), np.int64)
        for column, feature in enumerate(self.features):
            values = feature.leniently(rows) if lenient else feature.of_rows(rows)
            known = {value: self.code(value) for value in dict.fromkeys(values)}
            codes[:, column] = [known[value] for value in values]
        return codes
