"""Writing data frames as CSV."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def write_csv(frame: "pd.DataFrame", path: str | Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = frame.select_dtypes(exclude=["number", "bool"]).columns
    safe = frame.assign(**{column: frame[column].map(_as_text) for column in text})
    safe.rename(columns=_as_text).to_csv(path, index=False)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
