"""A CSV file as a frame, indexed by the row numbers that a spreadsheet shows."""

import contextlib
import csv
import io
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from hierarq.errors import ProblemError
from hierarq.interop.frames.cells import is_blank, usual_mark
from hierarq.interop.frames.columns import FIGURES, OPTIONAL, REQUIRED, meaning_of

SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 100
_MISFIT = "its rows do not line up with its header. Put quotes around any cell that holds a {!r}."


def read_csv(path: Path) -> tuple[pd.DataFrame, str]:
    """The rows under the header, and their separator."""
    try:
        text = unicodedata.normalize("NFC", path.read_text("utf-8-sig"))  # an accent can be typed in two ways
    except UnicodeDecodeError as error:
        raise ProblemError(f"it is not UTF-8 ({error.reason}); save it as CSV UTF-8.") from error
    except OSError as error:
        raise ProblemError(f"it cannot be read: {error.strerror}.") from error
    titles, separator, headings = _header(text)
    body = text.split("\n", titles + 1)[-1].encode() if text.count("\n") > titles else b""
    rows = _rows(body, separator, headings)
    rows.index += titles + 2
    for row in rows.index[~is_blank(rows.pop(len(headings)))][:1]:
        raise ProblemError(f"row {row}: {_MISFIT.format(separator)}")
    rows = pd.DataFrame({place: _stripped(column) for place, column in rows.items()}).set_axis(headings, axis=1)
    is_header = rows.iloc[:, 0] == headings[0].strip()  # as where files have been joined
    is_header[is_header] = (rows[is_header] == [heading.strip() for heading in headings]).all(axis=1)
    return rows[~is_header], separator


def _rows(body: bytes, separator: str, headings: list[str]) -> pd.DataFrame:
    """With one column more, for rows that end in a separator. pandas reads plain numbers far quicker than text."""
    places = range(len(headings) + 1)
    options = {"sep": separator, "names": places, "skip_blank_lines": False, "skipinitialspace": True}
    figures = {place: [""] for place, heading in enumerate(headings) if meaning_of(heading) in FIGURES}
    with contextlib.suppress(ValueError):
        kinds = {place: float if place in figures else object for place in places}
        numbers = {"decimal": usual_mark(separator), "na_values": figures, "keep_default_na": False}
        return _aligned(pd.read_csv(io.BytesIO(body), dtype=kinds, **numbers, **options), separator)
    try:
        return _aligned(pd.read_csv(io.BytesIO(body), dtype=object, na_filter=False, **options), separator)
    except pd.errors.ParserError as error:
        raise ProblemError(f"{_MISFIT.format(separator)} Counting below the header: {str(error).strip()}") from error


def _aligned(rows: pd.DataFrame, separator: str) -> pd.DataFrame:
    """pandas takes the first cells for an index if the first row has too many."""
    if len(rows) and not isinstance(rows.index, pd.RangeIndex):
        raise ProblemError(_MISFIT.format(separator))
    return rows


def _header(text: str) -> tuple[int, str, list[str]]:
    """The line that names the most of our columns: the lines before it, its separator and its headings."""
    best, most = None, 1
    for number, line in enumerate(text.split("\n", _MOST_TITLE_ROWS)[:_MOST_TITLE_ROWS]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True), [])
            if (named := len({*REQUIRED, *OPTIONAL}.intersection(map(meaning_of, cells)))) > most:
                best, most = (number, separator, cells), named
    if not best:
        raise ProblemError(f"it has no header; its first row must name the columns {', '.join(REQUIRED)}.")
    return best


def _stripped(column: pd.Series) -> pd.Series:
    if column.dtype != object:
        return column
    return pd.Series(np.fromiter(map(str.strip, column.to_numpy()), object, len(column)), column.index, object)
