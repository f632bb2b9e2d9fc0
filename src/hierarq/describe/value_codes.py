"""A whole number for each value of a variable. It is the same in every process, and most need no memory."""

import hashlib
import json
import numbers
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hierarq.describe.text import text_of
from hierarq.describe.value_data import ValueData
from hierarq.describe.variables import Row
from hierarq.jit import Array

VALUES = "values"  # among a seed's observations: what the codes stand for
_WHOLE = 2**52  # a smaller whole number is its own code. A float's bits make a larger one
_MOST_RECENT = 2**16


def folded(bits: Any) -> Any:
    """A float's high bits mixed into its low ones, which are often all 0. Doing it twice undoes it."""
    return bits ^ ((bits >> 32) & 0xFFFFFFFF)


def _code_of_float(value: float) -> int:
    return folded(struct.unpack("<q", struct.pack("<d", value + 0.0))[0])


def _float_of(code: int) -> float:
    return struct.unpack("<d", struct.pack("<q", folded(code)))[0]


def _whole(value: Any) -> int:
    if not -(2**63) <= value < 2**63 or value != int(value):
        raise ValueError(value)
    return int(value)


def _needs_no_memory(value: Any, code: int) -> bool:
    if isinstance(value, float | np.floating):
        return abs(code) >= _WHOLE
    return (type(value) is int or isinstance(value, np.integer)) and abs(code) < _WHOLE


class ValueCodes:
    """A value that is no number is coded by its text, and can be read back only once it has been kept."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], Any] = {}  # by variable and code
        self._recent: dict[Any, int] = {}
        self._owners: dict[int, Any] = {}  # the reverse
        self._data = ValueData()

    def code(self, value: Any) -> int:
        if (code := self._recent.get(value)) is None:
            if len(self._recent) >= _MOST_RECENT:
                self._recent, self._owners = {}, {}
            code = self._recent[value] = self._new_code(value)
        return code

    def codes(self, row: Row) -> list[int]:
        return [value if type(value) is int and -_WHOLE < value < _WHOLE else self.code(value) for value in row]

    def keep(self, row: Row) -> list[int]:
        """The codes, which `row` can turn back from now on."""
        codes = self.codes(row)
        for variable, (code, value) in enumerate(zip(codes, row, strict=True)):
            if (variable, code) not in self._kept and not _needs_no_memory(value, code):
                self._kept[variable, code] = value.item() if isinstance(value, np.number | np.bool) else value
                self._data.note(value)
        return codes

    def value(self, variable: int, code: int) -> Any:
        return self._kept.get((variable, code), code if abs(code) < _WHOLE else _float_of(code))

    def row(self, codes: Iterable[int]) -> Row:
        return tuple(self.value(variable, code) for variable, code in enumerate(codes))

    def arrays(self, codes: Array) -> dict[str, Array]:
        """What the codes in this [state, variable] stand for, as data."""
        variables = {variable for variable, _ in list(self._kept) if variable < codes.shape[1]}
        used = [(variable, code) for variable in sorted(variables) for code in np.unique(codes[:, variable]).tolist()]
        listed = [(*each, self._data.of(self._kept[each])) for each in used if each in self._kept]
        return {VALUES: np.frombuffer(json.dumps(listed).encode(), np.uint8)}

    def recall(self, arrays: Mapping[str, Array]) -> None:
        """The reverse of `arrays`."""
        for variable, code, data in json.loads(arrays[VALUES].tobytes()):
            if (variable, code) not in self._kept:
                self._kept[variable, code] = self._data.value(data)

    def _new_code(self, value: Any) -> int:
        is_real = isinstance(value, numbers.Real | np.bool)
        if is_real and abs(value) < _WHOLE and value == int(value):
            return int(value)
        if isinstance(value, float | np.floating):
            return _code_of_float(float(value))
        digest = hashlib.blake2b(text_of(value).encode(errors="backslashreplace"), digest_size=7).digest()
        code = _WHOLE + int.from_bytes(digest)
        while (owner := self._owners.setdefault(code, value)) is not value and owner != value:
            code += 1  # they read alike, as bare `object()`s do
        return code


class NumberCodes(ValueCodes):
    """For a compiled simulator, where each variable is always a bool, an int or a float."""

    def __init__(self, kinds: Sequence[type]) -> None:
        super().__init__()
        self._kinds = [*kinds, int]  # the last is for any `steps_left`

    def codes(self, row: Row) -> list[int]:
        pairs = zip(self._kinds, row, strict=False)
        return [_code_of_float(value) if kind is float else _whole(value) for kind, value in pairs]

    def keep(self, row: Row) -> list[int]:
        return self.codes(row)

    def value(self, variable: int, code: int) -> Any:
        kind = self._kinds[variable]
        return _float_of(code) if kind is float else kind(code)
