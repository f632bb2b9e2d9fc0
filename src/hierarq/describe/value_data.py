"""A variable's value as JSON data, and back. Reading it imports nothing, and calls no code of the user's."""

import dataclasses
import enum
import functools
import sys
from typing import Any

import numpy as np

from hierarq.describe.text import text_of
from hierarq.describe.variables import is_named_tuple
from hierarq.errors import SavedRunError

_COLLECTIONS = {"tuple": tuple, "frozenset": frozenset}


class ValueData:
    """A class is found among those of the values noted, or else in a module that has been imported."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        self._others: dict[str, Any] = {}  # by text: the values noted that cannot be built from parts

    def note(self, value: Any) -> None:
        self.of(value)

    def of(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, enum.Enum) and value.name in type(value).__members__:
            return ["member", *self._name_of(type(value)), value.name]
        if type(value) in (type(None), bool, int, float, str):
            return value
        if type(value) is bytes:
            return ["bytes", value.hex()]
        if type(value) in _COLLECTIONS.values():
            return [type(value).__name__, [self.of(part) for part in value]]
        if is_named_tuple(value):
            return ["named tuple", *self._name_of(type(value)), [self.of(part) for part in value]]
        if dataclasses.is_dataclass(type(value)) and value.__dataclass_params__.eq:
            fields = {field.name: self.of(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return ["dataclass", *self._name_of(type(value)), fields]
        self._others.setdefault(text_of(value), value)
        return ["other", text_of(value)]

    def value(self, data: Any) -> Any:
        match data:
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case ["tuple" | "frozenset" as kind, parts]:
                return _COLLECTIONS[kind](map(self.value, parts))
            case ["member", module, name, member]:
                return self._class(module, name, lambda kind: member in getattr(kind, "__members__", ()))[member]
            case ["named tuple", module, name, parts]:
                kind = self._class(module, name, lambda kind: len(getattr(kind, "_fields", ())) == len(parts))
                return tuple.__new__(kind, map(self.value, parts))
            case ["dataclass", module, name, fields]:
                made = object.__new__(self._class(module, name, dataclasses.is_dataclass))
                for field, part in fields.items():
                    object.__setattr__(made, field, self.value(part))
                return made
            case ["other", text] if text in self._others:
                return self._others[text]
            case ["other", text]:
                raise SavedRunError(
                    f"the run's states hold {text:.80}, which cannot be made again. Use numbers, strings, enum "
                    "members, and tuples, frozensets or frozen dataclasses of those."
                )
        return data

    def _name_of(self, kind: type) -> tuple[str, str]:
        self._classes[kind.__qualname__] = kind
        return kind.__module__, kind.__qualname__

    def _class(self, module: str, name: str, fits: Any) -> Any:
        in_module = functools.reduce(_member, name.split("."), sys.modules.get(module))
        kind = self._classes.get(name, in_module)
        if not (isinstance(kind, type) and fits(kind)):
            raise SavedRunError(f"the run's states hold a {name}. Import {module} first, with that class as it was.")
        return kind


def _member(owner: Any, name: str) -> Any:
    return getattr(owner, "__dict__", {}).get(name)
