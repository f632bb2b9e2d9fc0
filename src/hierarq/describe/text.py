"""A state's values as text that is the same in every process."""

import dataclasses
import enum
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_DEEPEST = 2  # objects within objects; they may refer to each other
_LONGEST = 60


def text_of(value: Any) -> str:
    """Like `repr`, but with sets in order and no memory addresses. A NamedTuple reads as a plain tuple."""
    try:
        return _text(value, 0, None)
    except RecursionError:  # a list or a mapping holds itself
        return _text(value, 0, {})


def short_text_of(value: Any) -> str:
    """The same for a person to read. A long one ends in a digest of the whole."""
    text = text_of(value).replace(", )", ")")
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_LONGEST]}...{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()[:12]}"


def distinct_texts(values: Iterable[Any]) -> list[str]:
    """Texts for values that all differ. Those that read alike, as bare `object()`s do, are numbered as they come."""
    counts, texts = Counter[str](), []
    for text in map(text_of, values):
        counts[text] += 1
        texts.append(text if counts[text] == 1 else f"{text} #{counts[text]}")
    return texts


def _text(value: Any, depth: int, met: dict[int, int] | None) -> str:
    """With `met`, lists and mappings are numbered by their ids, and one that comes again is given as its number."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, enum.Enum | int | float | str | bytes | None):
        return repr(value)
    if met is not None and isinstance(value, list | Mapping):
        if id(value) in met:
            return f"#{met[id(value)]}"
        met[id(value)] = len(met)
    if isinstance(value, frozenset | set):
        return f"frozenset({sorted(_text(each, depth, met) for each in value)})"
    if isinstance(value, tuple | list):
        return f"({''.join(_text(each, depth, met) + ', ' for each in value)})"
    if isinstance(value, Mapping):
        return f"mapping({sorted(_text(item, depth, met) for item in value.items())})"
    own = repr(value)
    if " at 0x" not in own and "{" not in own:
        return own
    name = getattr(value, "__qualname__", type(value).__qualname__)
    attributes = _attributes(value) if depth < _DEEPEST else {}
    return f"{name}({', '.join(f'{key}={_text(each, depth + 1, met)}' for key, each in attributes.items())})"


def _attributes(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
    else:
        own = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        names = sorted(name for name in own if name.strip("_") not in ("hash", "dict", "weakref"))
    return {name: getattr(value, name, None) for name in names}
