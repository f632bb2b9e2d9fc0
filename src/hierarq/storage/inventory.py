"""Digests of Python objects and of the user's code that they lead to: functions, their closures and their globals."""

import argparse
import contextlib
import enum
import functools
import hashlib
import random
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium
import numpy as np

from hierarq.describe.text import text_of
from hierarq.source import is_users_own

UNKNOWN = "unknown"  # in place of a digest: it holds something that cannot be looked into
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, np.generic, enum.Enum)
_GENERATORS = (np.random.RandomState, random.Random)
_BUILT_IN_MEMBERS = (types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType)
_IN_USE = ("_np_random", "codes")  # the parts of a space that change as it is used
_DEEPEST, _MOST_KEYS = 4, 50  # of the objects and dicts whose parts get entries of their own


class Inventory:
    """Each variable and attribute gets an entry of its own, so that one which varies hides no other."""

    def __init__(self, skipped: Iterable[Any] = ()) -> None:
        self.entries: dict[str, str] = {}
        self.simple: set[str] = set()  # the labels of single numbers and the like, and of tuples of those
        self._seen: dict[int, tuple[Any, str]] = {id(each): (each, "skipped") for each in skipped}

    def add(self, label: str, value: Any, depth: int = 0) -> None:
        if label in self.entries:
            return
        self.entries[label] = UNKNOWN
        if isinstance(value, _PLAIN) or (isinstance(value, tuple) and all(isinstance(each, _PLAIN) for each in value)):
            self.simple.add(label)
        if depth < _DEEPEST and id(value) not in self._seen and (parts := _parts(value)):
            self._seen[id(value)] = value, type(value).__name__
            for name, part in parts.items():
                self.add(f"{name!r} in {label}", part, depth + 1)
            value = type(value)
        with contextlib.suppress(Exception):  # a user's object can fail to describe itself in any way
            self.entries[label] = _hashed(self._text(value, label))

    def _text(self, value: Any, label: str) -> str:
        if isinstance(value, _PLAIN):
            return text_of(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"  # the value is kept, so that its id is not used again
            try:
                self._seen[id(value)] = value, _hashed(self._compound(value, label))
            except Exception:
                del self._seen[id(value)]
                raise
        return self._seen[id(value)][1]

    def _compound(self, value: Any, label: str) -> str:
        def each(items: Iterable[Any]) -> list[str]:
            return [self._text(item, label) for item in items]

        if isinstance(value, tuple | list):
            return repr(each(value))
        if isinstance(value, set | frozenset):
            return repr(sorted(each(value)))
        if isinstance(value, Mapping):
            return repr(sorted(zip(each(value.keys()), each(value.values()), strict=True)))
        if isinstance(value, np.ndarray):
            content = each(value.ravel()) if value.dtype == object else hashlib.sha256(value.tobytes()).hexdigest()
            return repr((value.shape, value.dtype.str, content))
        if isinstance(value, gymnasium.Space):
            return repr(each([type(value), {name: part for name, part in vars(value).items() if name not in _IN_USE}]))
        if isinstance(value, np.random.Generator):
            seed = getattr(value.bit_generator.seed_seq, "entropy", None)
            return repr(seed if isinstance(seed, int) and seed < 2**64 else None)  # a larger one came from the system
        if isinstance(value, (*_GENERATORS, types.ModuleType)):
            return getattr(value, "__name__", "a random generator")
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.FunctionType):
            return self._function(value, label)
        if isinstance(value, types.CodeType):
            return repr((value.co_code, value.co_names, each(value.co_consts)))
        if isinstance(value, types.MethodType):
            return repr(each([value.__func__, value.__self__]))
        if isinstance(value, property | functools.cached_property):
            return self._text(value.fget if isinstance(value, property) else value.func, label)
        if hasattr(value, "__wrapped__"):
            return self._text(value.__wrapped__, label)
        recipe = value.__reduce_ex__(4)  # how pickle would make it again
        if isinstance(recipe, str):
            return recipe
        return repr(each([type(value), *recipe[1:3], *(list(items or ()) for items in recipe[3:5])]))

    def _class(self, kind: type) -> str:
        for base in (base for base in kind.__mro__ if is_users_own(base.__module__)):
            for name, member in vars(base).items():
                is_special = name.startswith("_abc") or (
                    name.endswith("__") and not isinstance(member, types.FunctionType)
                )
                if not is_special and not isinstance(member, _BUILT_IN_MEMBERS):
                    self.add(f"{base.__name__}.{name}", member)
        return kind.__name__

    def _function(self, function: types.FunctionType, label: str) -> str:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__":
                self.add(f"the variable {name!r} of {label}", cell.cell_contents)
        if not is_users_own(function.__module__):
            return repr((function.__name__, self._text(function.__defaults__, label)))
        names = sorted(_names_in(code))
        self._add_globals(function.__globals__, names, "")
        for name in names:  # it may import a module itself
            self._add_module(sys.modules.get(name), names, f"{name}.")
        return self._text((code, function.__defaults__, function.__kwdefaults__), label)

    def _add_globals(self, space: Mapping[str, Any], names: list[str], prefix: str) -> None:
        for name in (name for name in names if name in space and prefix.count(".") < _DEEPEST):
            self.add(f"the global {prefix + name!r}", space[name])
            self._add_module(space[name], names, f"{prefix}{name}.")

    def _add_module(self, module: Any, names: list[str], prefix: str) -> None:
        if isinstance(module, types.ModuleType) and is_users_own(module.__name__):
            self._add_globals(vars(module), names, prefix)


def _parts(value: Any) -> dict[str, Any]:
    """Of a small dict with names for keys, or of an object that is nothing but its attributes."""
    if isinstance(value, dict):
        return value if len(value) <= _MOST_KEYS and all(isinstance(key, str) for key in value) else {}
    is_plain = all(base is object or is_users_own(base.__module__) for base in type(value).__mro__)
    is_holder = is_plain or isinstance(value, gymnasium.Env | types.SimpleNamespace | argparse.Namespace)
    return dict(getattr(value, "__dict__", {})) if is_holder and not getattr(value, "__slots__", ()) else {}


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
