"""Soar symbols for users' names and values, which may hold any text."""

import re
from collections.abc import Hashable


class Symbols:
    """Gives each thing a plain word of its own, as like its text as Soar's syntax allows."""

    def __init__(self, *reserved: str) -> None:
        self._words: dict[Hashable, str] = {}
        self._taken = set(reserved)

    def __call__(self, thing: Hashable) -> str:
        if thing not in self._words:
            word = re.sub(r"[^A-Za-z0-9]+", "-", str(thing)).strip("-")[:60]
            # Soar reads 3 as a number and S3 as an identifier.
            word = word if re.match(r"[A-Za-z](?!\d+$)", word) else f"is-{word}".rstrip("-")
            if word in self._taken:
                word = f"{word}*{len(self._words)}"
            self._words[thing] = word
            self._taken.add(word)
        return self._words[thing]
