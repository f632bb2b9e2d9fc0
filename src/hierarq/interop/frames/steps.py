"""A frame's rows, checked, with its states and actions numbered."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierarq.errors import ProblemError, is_hashable, unknown
from hierarq.interop.frames import cells
from hierarq.interop.frames.columns import FIGURES, places_of
from hierarq.jit import Array

_RANGES = {"reward": (-np.inf, np.inf), "probability": (0.0, 1.0), "duration": (0.0, np.inf)}
_MOST_COMPARED = 1000  # labels, in the search for one that is misspelt


class Labels:
    """A label can also be given as its text, or as the number that its text spells."""

    def __init__(self, listed: list[Any]) -> None:
        self.listed = listed
        self._codes = {_text(label): code for code, label in enumerate(listed)}
        self._codes |= {label: code for code, label in enumerate(listed)}

    def code(self, label: Any) -> int | None:
        code = self._codes.get(label)
        return self._codes.get(_text(label)) if code is None else code

    def add(self, label: Any) -> int:
        if (code := self.code(label)) is None:
            code = self._codes[label] = self._codes[_text(label)] = len(self.listed)
            self.listed.append(label)
        return code

    def one_or_more(self, given: Any) -> list[Any]:
        is_label = is_hashable(given) and self.code(given) is not None
        if is_label or isinstance(given, str) or not isinstance(given, Iterable):
            return [given]
        return sorted(given, key=_text) if isinstance(given, set) else list(given)

    def known(self, kind: str, label: Any) -> int:
        code = self.code(label)
        code = self.code(unicodedata.normalize("NFC", str(label))) if code is None else code  # as a file's labels are
        if code is None:
            hint = " For several, give a list, such as [a, b]." * ("," in str(label))
            raise ProblemError(unknown(kind, label, self.listed[:_MOST_COMPARED]) + hint)
        return code


class Steps(NamedTuple):
    rows: pd.DataFrame  # with `probability` only if it is a table. A `pair` is state * actions + action
    states: Labels
    actions: list[Any]


def steps_of(frame: pd.DataFrame, terminal: Any, separator: str | None, never_ends: bool) -> Steps:
    given = {name: frame.iloc[:, place].rename(name) for name, place in places_of(frame.columns).items()}
    is_empty = cells.is_blank(given["state"])
    is_empty[is_empty] = np.all([cells.is_blank(column[is_empty]) for column in given.values()], axis=0)
    if is_empty.all():
        raise ProblemError("there are no rows.")
    given = {name: column[~is_empty] for name, column in given.items()}
    (sources, listed), (columns, actions) = (_filled_labels(given[name]) for name in ("state", "action"))
    states, acted_in = Labels(listed), len(listed)
    codes, arrivals = cells.labels(given["next"])
    targets = np.array([*map(states.add, arrivals), -1])[codes]
    ends = cells.flags(given["terminated"]) if "terminated" in given else targets < 0
    for place in np.flatnonzero((targets < 0) & ~ends)[:1]:
        raise cells.bad_cell(given["next"], place, "state is blank, but the step is not terminated.")
    if terminal is not None:
        ends |= np.isin(targets, [states.known("terminal state", label) for label in states.one_or_more(terminal)])

    rows = pd.DataFrame({"duration": 1.0, **_figures(given, separator)}, given["state"].index)
    rows = rows.assign(pair=sources * len(actions) + columns, state=sources, action=columns)
    rows = rows.assign(next=np.where(targets < 0, sources, targets), terminated=ends)
    is_unexplained = (targets >= acted_in) & ~ends & (rows.get("probability", 1.0) > 0)
    ends_are_given = "terminated" in given or terminal is not None or never_ends or bool(ends.any())
    if "probability" in given:
        _refuse_dead_ends(rows[is_unexplained], states, acted_in, ends_are_given, never_ends)
        rows["terminated"] |= is_unexplained
        return Steps(rows, states, actions)
    if separator:
        _refuse_case_twins(states.listed)
        _refuse_case_twins(actions)
    if not ends_are_given:
        _refuse_unmarked_ends(rows[is_unexplained], states)
    return Steps(rows, states, actions)


def _text(label: Any) -> str:
    """pandas turns a column of whole numbers into floats if one cell is blank, and writes them so."""
    return str(label).removesuffix(".0")


def _gist(label: Any) -> str:
    """Less its case, spacing, punctuation and leading zeros."""
    return re.sub(r"[\s_'\"]|(?<![\d.])0+(?=\d)|\.0*$", "", _text(label).casefold())


def _filled_labels(column: pd.Series) -> tuple[Array, list[Any]]:
    codes, labels = cells.labels(column)
    for place in np.flatnonzero(codes < 0)[:1]:
        hint = " If it was a label such as NA, read the file with keep_default_na=False." * pd.isna(column.iloc[place])
        raise cells.bad_cell(column, place, f"is blank.{hint}")
    return codes, labels


def _figures(given: dict[str, pd.Series], separator: str | None) -> dict[str, Array]:
    names = [name for name in FIGURES if name in given]
    figures = dict(zip(names, cells.numbers([given[name] for name in names], separator), strict=True))
    if "duration" in given:
        figures["duration"] = np.where(cells.is_blank(given["duration"]), 1.0, figures["duration"])
    for name, values in figures.items():
        low, high = _RANGES[name]
        for place in np.flatnonzero(~(np.isfinite(values) & (low <= values) & (values <= high + 1e-12)))[:1]:
            shown = "blank" if cells.is_blank(given[name])[place] else f"{values[place]:g}"
            span = f" from {low:g} {'up' if high == np.inf else f'to {high:g}'}" * (low > -np.inf)
            raise cells.bad_cell(given[name], place, f"is {shown}; it must be a finite number{span}.")
    return figures


def _refuse_dead_ends(
    arrivals: pd.DataFrame, states: Labels, acted_in: int, ends_are_given: bool, never_ends: bool
) -> None:
    """In a table that marks no ends, a state with no rows is one, unless it looks like a slip of the pen."""
    words = {_gist(label): label for label in states.listed[:acted_in]}
    spelt = [word for word in words if not any(map(str.isdigit, word))][:_MOST_COMPARED]
    for row, code in arrivals["next"].drop_duplicates()[:_MOST_COMPARED].items():
        word = _gist(label := states.listed[code])
        near = [word] if word in words else difflib.get_close_matches(word, spelt, 1, cutoff=0.75)
        if near or ends_are_given:
            hint = f" Did you mean {words[near[0]]!r}?" if near else " Give it some."
            hint += " If episodes end there, say so in a `terminated` column, or in `terminal`." * (not never_ends)
            raise ProblemError(f"row {row}: the next state {label!r} has no rows of its own.{hint}")


def _refuse_case_twins(labels: list[str]) -> None:
    """In a file's log, where no sum of probabilities would show the slip."""
    firsts: dict[str, str] = {}
    for label in labels:
        if len(label) > 1 and (first := firsts.setdefault(label.casefold(), label)) != label:
            raise ProblemError(
                f"the labels {first!r} and {label!r} differ only in case. Spell them alike, or if they really differ, "
                "read the file with pandas and pass the frame."
            )


def _refuse_unmarked_ends(arrivals: pd.DataFrame, states: Labels) -> None:
    """A log may stop anywhere once. A state where it always stops may be an end, or may only be unknown."""
    for row, code in arrivals["next"][arrivals["next"].duplicated()][:1].items():
        raise ProblemError(
            f"row {row}: the log reaches {states.listed[code]!r} more than once, and never goes on from it. "
            "If episodes end there, list it in `terminal`, or add a `terminated` column. If none ends anywhere, "
            "pass terminal=[]."
        )
