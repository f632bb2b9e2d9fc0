"""Finding a grid in a domain: two whole-number variables that steps move between neighbouring cells."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from hierarq.describe.variables import State
from hierarq.errors import ProblemError, ordered, unknown
from hierarq.tables.model import Model

MOST_CELLS = 250_000


class Grid:
    """Walls stand between neighbouring cells that no step joins. The second variable runs up, unless it is a row."""

    def __init__(self, model: Model, fields: tuple[int, int]) -> None:
        self.variables = model.variables
        self.fields, self.names = fields, [model.variables[field] for field in fields]
        self.places = np.array([self.cell(state) for state in [*model.states, *model.endings]])
        self.low, self.high = self.places.min(axis=0), self.places.max(axis=0)
        self.cells = set(map(tuple, self.places.tolist()))
        first, outcomes = model.transitions.first, model.transitions.outcomes
        sources = np.repeat(np.arange(len(model.states)), np.diff(first[: -1 : len(model.actions)]))
        self.steps = np.unique(np.hstack([self.places[sources], self.places[outcomes["next"][: first[-2]]]]), axis=0)
        self.joined = {frozenset({(x, y), (to_x, to_y)}) for x, y, to_x, to_y in self.steps.tolist()}
        self.rows_run_down = "row" in self.names[1].lower()

    def cell(self, state: State) -> tuple[int, int]:
        row = self.variables.row(state)
        return row[self.fields[0]], row[self.fields[1]]

    def is_open(self, cell: tuple[int, int], other: tuple[int, int]) -> bool:
        return frozenset({cell, other}) in self.joined

    @property
    def fit(self) -> float:
        """The share of moves that go to a neighbour, if there are moves along both axes."""
        moves = np.abs(self.steps[:, 2:] - self.steps[:, :2])
        near = moves[moves.sum(axis=1) == 1]
        fits = near.any(axis=0).all() and np.prod(self.high - self.low + 1.0) <= MOST_CELLS
        return len(near) / moves.any(axis=1).sum() if fits else 0.0

    def draw(self, axes: Axes) -> None:
        walls = [
            [(x + (dx - dy) / 2, y + (dy - dx) / 2), (x + (dx + dy) / 2, y + (dy + dx) / 2)]
            for x, y in self.cells
            for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1))
            if not self.is_open((x, y), (x + dx, y + dy))
        ]
        axes.add_collection(LineCollection(walls, colors="0.2", linewidths=2, capstyle="round"))
        across, up = zip(self.low - 0.6, self.high + 0.6, strict=True)
        axes.set(xlim=across, ylim=up[::-1] if self.rows_run_down else up, xlabel=self.names[0], ylabel=self.names[1])
        axes.set(aspect="equal", frame_on=False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))

    def text(self, state: State) -> str:
        """The cells near this state, with @ where it is."""
        here = self.cell(state)
        xs, ys = (
            range(max(low, at - 15), min(high, at + 15) + 1)
            for low, high, at in zip(self.low, self.high, here, strict=True)
        )
        step, lines = -1 if self.rows_run_down else 1, []
        for y in ys[::-step]:
            marks = ["@" if (x, y) == here else "." if (x, y) in self.cells else "#" for x in xs]
            lines += [
                "|" + "".join(m + " |"[not self.is_open((x, y), (x + 1, y))] for x, m in zip(xs, marks, strict=True))
            ]
            lines += [" " + " ".join(" -"[not self.is_open((x, y), (x, y - step))] for x in xs)]
        return "\n".join([" " + " ".join("-" * len(xs)), *lines])


def find_grid(model: Model, axes: Sequence[str] | None = None) -> Grid | None:
    def is_whole(value: Any) -> bool:
        return isinstance(value, int | np.integer) and not isinstance(value, bool) and abs(int(value)) < 2**31

    rows = list(model.variables.rows([*model.states, *model.endings]))
    whole = [field for field in range(len(model.variables)) if all(is_whole(row[field]) for row in rows)]
    if axes is not None:
        axes = ordered(axes, "axes")
        names = {model.variables[field]: field for field in whole}
        for name in set(axes) - names.keys():
            raise ProblemError(f"axes: {unknown('whole-number variable', name, names)}")
        if len(axes) != 2:
            raise ProblemError(f"axes must name two variables, not {axes!r}.")
        return Grid(model, (names[axes[0]], names[axes[1]]))
    for across, up in itertools.combinations(whole[:6], 2):
        grid = Grid(model, (up, across) if "row" in model.variables[across].lower() else (across, up))
        if grid.fit > 0.8:
            return grid
    return None
