"""A CSV file as a frame of text, indexed by the row numbers that a spreadsheet shows."""

import csv
import io
import itertools
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from hierarq.errors import ProblemError
from hierarq.interop.frames.columns import OPTIONAL, REQUIRED, meaning_of

SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 100


def read_csv(path: Path) -> tuple[pd.DataFrame, str]:
    """The rows under the header, and their separator."""
    try:
        text = unicodedata.normalize("NFC", path.read_text("utf-8-sig"))  # an accent can be typed in two ways
    except UnicodeDecodeError as error:
        raise ProblemError(f"it is not UTF-8 ({error.reason}); save it as CSV UTF-8.") from error
    except OSError as error:
        raise ProblemError(f"it cannot be read: {error.strerror}.") from error
    titles, separator, headings = _header(text)
    body = text.split("\n", titles)[-1]
    misfit = f"its rows do not line up with its header. Put quotes around any cell that holds a {separator!r}."
    try:
        options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
        # One column more, for rows that end in a separator.
        rows = pd.read_csv(io.StringIO(body), sep=separator, names=range(len(headings) + 1), **options)
    except pd.errors.ParserError as error:
        raise ProblemError(f"{misfit} Counting from the header, pandas says: {str(error).strip()}") from error
    for place in np.flatnonzero(rows.pop(len(headings)).to_numpy() != "")[:1]:
        raise ProblemError(f"row {titles + place + 1}: {misfit}")
    rows = rows.iloc[1:].apply(_stripped).set_axis(headings, axis=1)
    rows.index += titles + 1
    is_header = rows.iloc[:, 0] == headings[0].strip()  # as where files have been joined
    is_header[is_header] = (rows[is_header] == [heading.strip() for heading in headings]).all(axis=1)
    return rows[~is_header], separator


def _header(text: str) -> tuple[int, str, list[str]]:
    """The line that names the most of our columns: the lines before it, its separator and its headings."""
    best, most = None, 1
    for number, line in enumerate(itertools.islice(io.StringIO(text), _MOST_TITLE_ROWS)):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True), [])
            if (named := len({*REQUIRED, *OPTIONAL}.intersection(map(meaning_of, cells)))) > most:
                best, most = (number, separator, cells), named
    if not best:
        raise ProblemError(f"it has no header; its first row must name the columns {', '.join(REQUIRED)}.")
    return best


def _stripped(column: pd.Series) -> pd.Series:
    return pd.Series(np.fromiter(map(str.strip, column.to_numpy()), object, len(column)), column.index, object)
