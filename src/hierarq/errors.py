"""The errors that hierarq raises, and the wording that they share."""

import difflib
import importlib
import inspect
import math
import numbers
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class HierarqError(Exception):
    """Bad input. The message names the place and what to change."""


class ProblemError(HierarqError):
    """A domain, task or policy that is not well formed."""


class SettingError(HierarqError):
    """An unknown name, or a setting out of range."""


class LimitError(HierarqError):
    """A problem past one of the stated limits of size."""


class OutOfRoom(LimitError):
    """Tables that have outgrown the memory allowed. All that they hold is still good."""


class SavedRunError(HierarqError):
    """A saved run that is damaged, belongs to another problem, or would be overwritten."""


def unknown(kind: str, name: object, known: Iterable[object]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest one that is."""
    names = [str(each) for each in known]
    by_lower_case = {each.lower(): each for each in names}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"unknown {kind} {name!r}.{hint} Choose from: {listed or '(there are none)'}."


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def ordered(items: Any, place: str) -> tuple[Any, ...]:
    """A list's items. Order breaks ties, and a set's order changes from one process to the next."""
    if isinstance(items, str | set | frozenset) or not isinstance(items, Iterable):
        raise ProblemError(f"{place} must be a list, not {items!r}.")
    return tuple(items)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Check a count. Floats such as 1e6 pass if they are whole."""
    if is_number(value) and least <= value < 2**62 and value == int(value):
        return int(value)
    raise SettingError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def checked_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise SettingError(f"{name} must be a path, not {value!r}.")
    return Path(value)


def check_flag(name: str, value: Any) -> None:
    if not (isinstance(value, numbers.Integral) or type(value).__name__ == "bool") or value not in (True, False):
        raise SettingError(f"{name} must be True or False, not {value!r}.")


def takes(function: Any, *arguments: Any) -> bool:
    """Whether it can be called with just these, as far as its signature tells."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # it has no signature
        return True
    return True


def has_parameter(function: Any, name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except (TypeError, ValueError):  # it has no signature
        return False


def check_progress(progress: Any) -> None:
    if progress is not None and progress is not False and not (callable(progress) and takes(progress, 0.5)):
        raise SettingError(f"progress must be a function that takes the share done, such as print, not {progress!r}.")


def extra(module: str, name: str) -> Any:
    """Import a module that comes with one of hierarq's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HierarqError(
            f"this needs the extra {name!r}: in hierarq's folder, run pip install '.[{name}]'."
        ) from error
