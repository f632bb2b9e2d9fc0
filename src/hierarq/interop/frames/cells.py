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
    return np.asarray(column.isna() | (column == ""), bool)


def labels(column: pd.Series) -> tuple[Array, list[Any]]:
    """Each cell's place among the distinct labels, or -1 for a blank; and those, in the order that they first come."""
    try:
        codes, distinct = pd.factorize(column.mask(is_blank(column)))
    except TypeError as error:
        raise ProblemError(f"a label in the column {column.name!r} is not hashable ({error}); use tuples.") from error
    return codes, [each.item() if isinstance(each, np.generic) else each for each in distinct.tolist()]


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
    coded = [None if pd.api.types.is_numeric_dtype(column) else labels(column) for column in columns]
    texts = [each.translate(_TYPOGRAPHY) for own in coded if own for each in own[1] if isinstance(each, str)]
    mark, found = _decimal_mark(texts, separator), []
    for column, own in zip(columns, coded, strict=True):
        found.append(_parsed(column, *own, mark) if own else column.to_numpy(float, na_value=np.nan))
    return found


def _decimal_mark(texts: list[str], separator: str | None) -> str:
    """The one that some number can only have as its decimal mark."""
    shown: dict[str, str] = {}
    for mark in ".,":
        last = (text for text in texts if text.rfind(mark) > text.rfind(_OTHER_MARK[mark]))
        if telling := next((text for text in last if not _GROUPED[mark].fullmatch(text)), None):
            shown[mark] = telling
    if len(shown) == 2:
        raise ProblemError(f"the numbers have both decimal marks, as in {shown['.']!r} and {shown[',']!r}; use one.")
    mark = next(iter(shown), "," if separator == ";" else ".")
    if not shown and (unsure := next((text for text in texts if _OTHER_MARK[mark] in text), None)):
        raise ProblemError(
            f"the number {unsure!r} is ambiguous: its {_OTHER_MARK[mark]!r} may mark decimals or thousands. "
            f"Write decimals with {mark!r}, and thousands with no mark."
        )
    return mark


def _parsed(column: pd.Series, codes: Array, distinct: list[Any], mark: str) -> Array:
    values = np.full(len(distinct) + 1, np.nan)
    for code, cell in enumerate(distinct):
        try:
            values[code] = cell if not isinstance(cell, str) and is_number(cell) else _number(str(cell), mark)
        except (ValueError, ZeroDivisionError):
            raise bad_cell(column, int(np.argmax(codes == code)), f"is {cell!r}, which is not a number.") from None
    return values[codes]


def _number(text: str, mark: str) -> float:
    """It may be a percentage or a fraction."""
    if mark == "." and "," not in text and text.isascii() and "%" not in text and "/" not in text:
        return float(text)
    text = text.translate(_TYPOGRAPHY)
    if text.endswith("%"):
        return _number(text[:-1], mark) / 100
    if text.count("/") == 1:
        return int(text.partition("/")[0]) / int(text.partition("/")[2])
    whole, _, decimals = text.partition(mark)
    if _GROUPED[_OTHER_MARK[mark]].fullmatch(whole):
        whole = whole.replace(_OTHER_MARK[mark], "")
    return float(f"{whole}.{decimals}" if decimals else whole)
