"""Data frames: putting states beside figures, showing them, and writing CSV."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from hierarq.errors import checked_path

if TYPE_CHECKING:
    import pandas as pd


def frame(variables: Mapping[str, Any], figures: Mapping[str, Any]) -> "pd.DataFrame":
    """Columns of state variables, then of figures. A variable named like a figure gets a suffix."""
    import pandas as pd

    return pd.DataFrame(
        {**{name + "_variable" * (name in figures): each for name, each in variables.items()}, **figures}
    )


def columns(names: Sequence[str], rows: Sequence[Any]) -> dict[str, list[Any]]:
    return {name: [row[field] for row in rows] for field, name in enumerate(names)}


def objects(values: Sequence[Any]) -> np.ndarray:
    """An array that holds each value as it is, even a tuple."""
    return np.fromiter(values, object, len(values))


def html(tables: Mapping[str, Any]) -> str:
    """For a notebook: each text, and under it its rows if it has any."""
    import pandas as pd

    shown = {text: pd.DataFrame(rows) for text, rows in tables.items()}
    return "".join(
        f"<p>{escape(text)}</p>" + ("" if rows.empty else rows.to_html(index=False, max_rows=60))
        for text, rows in shown.items()
    )


def plain_text(tables: Mapping[str, Any]) -> str:
    """The same as `html`, for a terminal."""
    import pandas as pd

    shown = {text: pd.DataFrame(rows) for text, rows in tables.items()}
    return "\n".join(
        text + ("" if rows.empty else f"\n{rows.to_string(index=False, max_rows=60)}\n") for text, rows in shown.items()
    )


def write_csv(table: "pd.DataFrame", path: str | Path | IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{column: table[column].map(_as_text) for column in text})
    safe.rename(columns=_as_text).to_csv(path if hasattr(path, "write") else checked_path("path", path), index=False)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
