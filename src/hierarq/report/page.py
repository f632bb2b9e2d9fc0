"""A report as one self-contained HTML page, with its figures and data in files beside it."""

import base64
import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from hierarq.report.figures import Picture
from hierarq.sheets import write_csv

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
h2 { margin-top: 2.5rem } img { max-width: 100% } div { overflow-x: auto }
table { border-collapse: collapse; width: 100%; margin: 1rem 0; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .35rem .6rem; border-bottom: 1px solid #ddd; vertical-align: top }
th { border-bottom: 2px solid #888 } .differs { background: #fff3d6 }
"""


@dataclass
class Section:
    name: str  # of its files
    title: str
    text: str
    table: pd.DataFrame
    figure: Picture | None = None
    data: pd.DataFrame | None = None  # behind the figure
    notes: list[str] = field(default_factory=list)


def write_page(folder: Path, title: str, introduction: Iterable[str], sections: Sequence[Section]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    parts = [_tag("h1", title), *(_tag("p", paragraph) for paragraph in introduction)]
    for section in sections:
        parts += [_tag("h2", section.title), _tag("p", section.text), _table(section.table)]
        parts += [_tag("p", note) for note in section.notes]
        write_csv(section.table, folder / f"{section.name}.csv")
        if section.data is not None:
            write_csv(section.data, folder / f"{section.name}-data.csv")
        if section.figure:
            (folder / f"{section.name}.png").write_bytes(image := section.figure._repr_png_())
            source = f"data:image/png;base64,{base64.b64encode(image).decode()}"
            parts.append(f'<img alt="{html.escape(section.title)}" src="{source}">')
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width">{_tag("title", title)}'
    page = folder / "index.html"
    page.write_text("\n".join(['<!doctype html><html lang="en">', head, f"<style>{_STYLE}</style>", *parts]), "utf-8")
    return page


def _tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"


def _table(table: pd.DataFrame) -> str:
    rows = [f"<tr>{''.join(_tag('th', name) for name in table.columns)}</tr>"]
    for row in table.itertuples(index=False):
        marked = ' class="differs"' * ("differs" in row)
        rows.append(f"<tr{marked}>{''.join(_tag('td', cell) for cell in row)}</tr>")
    return f"<div><table>{''.join(rows)}</table></div>"
