"""Reading a column's cells as numbers, flags or labels. An error names the row by the frame's index."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierarq.errors import ProblemError, is_number
from hierarq.jit import Array

_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", ""], False),
}
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}  # into thousands, by each mark
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", " ": None, "\xa0": None, "\u202f": None})


def bad_cell(column: pd.Series, place: int, fault: str) -> ProblemError:
    return ProblemError(f"row {column.index[place]}: the {column.name} {fault}")


def is_blank(column: pd.Series) -> Array:
    return np.array(column.isna() | (column == ""), bool)


def labels(column: pd.Series) -> tuple[Array, list[Any]]:
    """Each cell's place among the distinct labels, or -1 for a blank; and those, in the order that they first come."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise ProblemError(f"a label in the column {column.name!r} is not hashable ({error}); use tuples.") from error
    listed = [each.item() if isinstance(each, np.generic) else each for each in distinct.tolist()]
    if "" in listed:
        listed.pop(blank := listed.index(""))
        codes = np.where(codes == blank, -1, codes - (codes > blank))
    return codes, listed


def flags(column: pd.Series) -> Array:
    """A blank is false."""
    codes, distinct = labels(column)
    meanings = [_FLAGS.get(str(each).strip().casefold()) for each in distinct]
    if None in meanings:
        place = int(np.argmax(codes == meanings.index(None)))
        raise bad_cell(column, place, f"is {distinct[codes[place]]!r}; write TRUE or FALSE, or 1 or 0.")
    return np.array([*meanings, False], bool)[codes]


def numbers(columns: Sequence[pd.Series], separator: str | None) -> list[Array]:
    """NaN for a blank. The columns share one decimal mark, and `separator` is that of the file that they came from."""
    texts = {column.name: _lines(column) for column in columns if not pd.api.types.is_numeric_dtype(column)}
    mark = _decimal_mark("\n".join(texts.values()), separator)
    return [_as_floats(column, texts.get(column.name), mark) for column in columns]


def usual_mark(separator: str | None) -> str:
    return "," if separator == ";" else "."


def _lines(column: pd.Series) -> str:
    """The cells that hold text, as one string, which is far quicker to search than each is."""
    lines = "\n".join([cell for cell in column.tolist() if isinstance(cell, str)])
    return lines if lines.isascii() else lines.translate(_TYPOGRAPHY)


def _decimal_mark(lines: str, separator: str | None) -> str:
    """The one that some number can only have as its decimal mark."""
    shown = {}
    for mark in (mark for mark in ".," if mark in lines):
        with_it_last = (found[0] for found in re.finditer(rf"^.*\{mark}[^.,\n]*$", lines, re.MULTILINE))
        if telling := next((text for text in with_it_last if not _GROUPED[mark].fullmatch(text)), None):
            shown[mark] = telling
    if len(shown) == 2:
        raise ProblemError(f"the numbers have both decimal marks, as in {shown['.']!r} and {shown[',']!r}; use one.")
    mark = next(iter(shown), usual_mark(separator))
    if not shown and (unsure := re.search(rf"^.*\{_OTHER_MARK[mark]}.*", lines, re.MULTILINE)):
        raise ProblemError(
            f"the number {unsure[0]!r} is ambiguous: its {_OTHER_MARK[mark]!r} may mark decimals or thousands. "
            f"Write decimals with {mark!r}, and thousands with no mark."
        )
    return mark


def _as_floats(column: pd.Series, lines: str | None, mark: str) -> Array:
    """Plain numbers and percentages are read in one quick pass, and then each distinct cell that is left."""
    if lines is None:
        return column.to_numpy(float, na_value=np.nan)
    values, cells = np.full(len(column), np.nan), lines.replace(mark, ".").split("\n")
    if _OTHER_MARK[mark] not in lines and len(cells) == len(column):
        values = np.fromiter(map(_plain_number, cells), float, len(cells))
    if len(unread := np.flatnonzero(np.isnan(values))):
        values[unread] = _parsed(column.iloc[unread], mark)
    return values


def _plain_number(text: str) -> float:
    """NaN for any other text."""
    try:
        return float(text[:-1]) / 100 if text[-1:] == "%" else float(text)
    except ValueError:
        return np.nan


def _parsed(column: pd.Series, mark: str) -> Array:
    codes, distinct = labels(column)
    values = np.full(len(distinct) + 1, np.nan)
    for code, cell in enumerate(distinct):
        try:
            values[code] = cell if not isinstance(cell, str) and is_number(cell) else _number(str(cell), mark)
        except (ValueError, ZeroDivisionError):
            raise bad_cell(column, int(np.argmax(codes == code)), f"is {cell!r}, which is not a number.") from None
    return values[codes]


def _number(text: str, mark: str) -> float:
    """It may be a percentage, a fraction, or in brackets as accountants write a loss."""
    text = text.translate(_TYPOGRAPHY)
    if text.startswith("(") and text.endswith(")"):
        return _number(f"-{text[1:-1]}", mark)
    if text.endswith("%"):
        return _number(text[:-1], mark) / 100
    if text.count("/") == 1:
        return int(text.partition("/")[0]) / int(text.partition("/")[2])
    whole, _, decimals = text.partition(mark)
    if _GROUPED[_OTHER_MARK[mark]].fullmatch(whole):
        whole = whole.replace(_OTHER_MARK[mark], "")
    return float(f"{whole}.{decimals}" if decimals else whole)
