"""States as the texts of their features' values. Rows of two tables are matched by these, never by number."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.reading import View
from hierarq.describe.text import distinct_texts
from hierarq.describe.variables import State
from hierarq.jit import Array

Sees = tuple[int, ...]  # places among a table's features


class StateTable:
    def __init__(self, names: list[str], texts: list[list[str]], codes: Array) -> None:
        self.names = names  # the variables come first. Two derived features may share a name
        self.texts = texts  # by feature: its distinct values
        self.codes = codes  # [feature, state]: a place among those
        self._keys: dict[Sees, Array] = {}

    @classmethod
    def of(cls, features: View, states: Sequence[State]) -> "StateTable":
        rows = list(features[0].variables.rows(states)) if features else []
        columns = [coded(reader.leniently(rows)) for reader in features]
        codes = np.array([codes for _, codes in columns], np.uint32).reshape(len(features), len(states))
        return cls([reader.name for reader in features], [texts for texts, _ in columns], codes)

    def __len__(self) -> int:
        return self.codes.shape[1]

    def names_of(self, sees: Sees) -> list[str]:
        return [self.names[feature] for feature in sees]

    def shown(self, sees: Sees) -> list[tuple[str, ...]]:
        """For each state, the texts of these features' values."""
        columns = [np.array(self.texts[feature], object)[self.codes[feature]] for feature in sees]
        return list(zip(*columns, strict=True)) if sees else [()] * len(self)

    def keys(self, sees: Sees) -> Array:
        """For each state, a hash of these features' names and values, in any order."""
        if sees not in self._keys:
            total, names = np.zeros(len(self), np.uint64), self.names_of(sees)
            for place, feature in enumerate(sees):
                label = f"{names[place]} {names[:place].count(names[place])}"
                total += hashes([f"{label}={text}" for text in self.texts[feature]])[self.codes[feature]]
            self._keys[sees] = total
        return self._keys[sees]


def coded(values: Sequence[Any]) -> tuple[list[str], Array]:
    """The distinct values' texts, and each value's place among them."""
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(value, len(places)) for value in values], np.uint32)
    return distinct_texts(places), codes


def hashes(texts: Sequence[str]) -> Array:
    digests = (hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


class Finder:
    """Looks keys up among some others."""

    def __init__(self, keys: Array) -> None:
        self._sorted, self._places = np.unique(keys, return_index=True)

    def __call__(self, keys: Array) -> Array:
        """The first place of each, or NONE."""
        if not len(self._sorted):
            return np.full(len(keys), NONE)
        nearest = np.minimum(np.searchsorted(self._sorted, keys), len(self._sorted) - 1)
        return np.where(self._sorted[nearest] == keys, self._places[nearest], NONE)
