"""The picture of a hierarchy."""

import textwrap
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.call_tree import checked_root
from hierarq.describe.programs.language import ProgramCall
from hierarq.describe.programs.outline import Box, outline_of
from hierarq.report.figures import Picture, styled


class _Item(NamedTuple):
    name: str
    is_action: bool


@styled
def draw_hierarchy(root: Any) -> Picture:
    """Each task once, with what it sees, above all that it calls. A dashed line is a guarded call.

    A program is drawn from its code: its choices with their lines, and the programs, tasks and actions that it names.
    """
    boxes = {box.name: box for box in outline_of(root if isinstance(root, ProgramCall) else checked_root(root, []))}
    links = {(_Item(box.name, False), child): guarded for box in boxes.values() for child, guarded in _children(box)}
    rows, at = defaultdict(list), dict[_Item, tuple[float, float]]()
    for item, level in _levels(boxes).items():
        rows[level].append(item)
    for level, row in sorted(rows.items()):
        row.sort(key=lambda item: float(np.mean([at[up][0] for up, child in links if child == item and up in at] or 0)))
        at |= {item: ((place + 0.5) / len(row), -level) for place, item in enumerate(row)}
    figure = Picture(min(max(5, 1.35 * max(map(len, rows.values()))), 100), min(1.2 * len(rows), 100))
    axes = figure.subplots()
    for (parent, child), guarded in links.items():
        axes.plot(*zip(at[parent], at[child], strict=True), "--" if guarded else "-", color="0.6", linewidth=1)
    for item, place in at.items():
        lines = [textwrap.fill(line, 17) for line in ([item.name] if item.is_action else boxes[item.name].caption)]
        style = {"boxstyle": "round", "fc": "white" if item.is_action else "#d9ecf7", "ec": "0.4"}
        axes.text(*place, "\n".join(lines), ha="center", va="center", bbox=style, size=9)
    axes.set(xlim=(0, 1), ylim=(0.6 - len(rows), 0.4))
    axes.set_axis_off()
    return figure


def _children(box: Box) -> list[tuple[_Item, bool]]:
    callees = [(_Item(name, False), guarded) for name, guarded in box.callees.items()]
    return callees + [(_Item(name, True), guarded) for name, guarded in box.actions.items()]


def _levels(boxes: dict[str, Box]) -> dict[_Item, int]:
    """Each is below all its callers, unless the call is recursive."""
    levels: dict[_Item, int] = {}

    def place(item: _Item, callers: list[_Item]) -> None:
        if item not in callers and levels.get(item, -1) < len(callers):
            levels[item] = len(callers)
            for child, _ in [] if item.is_action else _children(boxes[item.name]):
                place(child, [*callers, item])

    place(_Item(next(iter(boxes)), False), [])
    return levels
