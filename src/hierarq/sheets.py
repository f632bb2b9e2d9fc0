"""Data frames: putting states beside figures, and writing CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def frame(variables: Mapping[str, Any], figures: Mapping[str, Any]) -> "pd.DataFrame":
    """Columns of state variables, then of figures. A variable named like a figure gets a suffix."""
    import pandas as pd

    return pd.DataFrame(
        {**{name + "_variable" * (name in figures): each for name, each in variables.items()}, **figures}
    )


def columns(names: Sequence[str], states: Sequence[Any]) -> dict[str, list[Any]]:
    return {name: [state[field] for state in states] for field, name in enumerate(names)}


def write_csv(table: "pd.DataFrame", path: str | Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{column: table[column].map(_as_text) for column in text})
    safe.rename(columns=_as_text).to_csv(path, index=False)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
