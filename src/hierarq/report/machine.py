"""The picture of a reward machine."""

import textwrap
from collections import defaultdict
from typing import Any

import numpy as np

from hierarq.describe.reward_machines.automaton import Automaton, Stage
from hierarq.errors import LimitError, ProblemError
from hierarq.report.figures import Picture, colour, styled

Point = Any  # an array of two numbers, in inches
MOST_STAGES = 200
_ACROSS, _UP = 1.9, 1.5  # inches between stages
_RADIUS = 15  # points


@styled
def draw_machine(machine: Automaton) -> Picture:
    """Stages from left to right, with the final ones ringed. Each edge has its formula, and any reward."""
    if not isinstance(machine, Automaton):
        raise ProblemError(f"draw_machine needs a RewardMachine, not {machine!r:.80}.")
    if len(machine.stages) > MOST_STAGES:
        raise LimitError(f"the machine has {len(machine.stages):,} stages, past the {MOST_STAGES} that can be drawn.")
    at, captions = _places(machine), defaultdict[tuple[Stage, Stage], list[str]](list)
    for edge in machine.edges:
        captions[edge.source, edge.target].append(edge.formula + f" / {edge.reward:g}" * (edge.reward != 0))
    low, high = np.min(list(at.values()), axis=0) - 1, np.max(list(at.values()), axis=0) + 1
    width, height = np.minimum(high - low, 100)
    figure = Picture(width, height, layout=None)
    axes: Any = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    for (source, target), lines in captions.items():
        _draw_edge(axes, at[source], at[target], "\n".join(textwrap.fill(line, 24) for line in lines))
    axes.annotate("", at[machine.first], at[machine.first] - (0.7, 0), arrowprops=_arrow(0.0, from_stage=False))
    for stage, place in at.items():
        for radius in [_RADIUS, _RADIUS - 3][: 1 + (stage in machine.final)]:
            axes.plot(*place, "o", markersize=2 * radius, color="#d9ecf7", markeredgecolor="0.3")
        axes.text(*place, str(stage), ha="center", va="center", size=9)
    axes.set_axis_off()
    return figure


def _places(machine: Automaton) -> dict[Stage, Point]:
    """A column for each number of edges from the first stage. The final stages come last."""
    depths, reached = {machine.first: 0}, [machine.first]
    for stage in reached:
        for edge in machine.edges:
            if edge.source == stage and edge.target not in depths and edge.target not in machine.final:
                depths[edge.target] = depths[stage] + 1
                reached.append(edge.target)
    columns = defaultdict[int, list[Stage]](list)
    for stage in machine.stages:
        columns[depths.get(stage, max(depths.values()) + 1)].append(stage)
    return {
        stage: np.array([depth * _ACROSS, ((len(stages) - 1) / 2 - place) * _UP])
        for depth, stages in columns.items()
        for place, stage in enumerate(stages)
    }


def _draw_edge(axes: Any, source: Point, target: Point, caption: str) -> None:
    """Only an edge to the next column is straight, so that none hides behind a stage or another edge."""
    span = target - source
    if span.any():
        bend = 0.0 if np.isclose(span[0], _ACROSS) else 0.25
        axes.annotate("", target, source, arrowprops=_arrow(bend))
        middle = source + span / 2 + bend / 2 * np.array([span[1], -span[0]])
    else:
        axes.annotate("", source + (0.12, 0.17), source + (-0.12, 0.17), arrowprops=_arrow(-2.0, False, False))
        middle = source + (0, 0.58)
    style = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"}
    axes.text(*middle, caption, ha="center", va="center", size=8, color=colour(0), bbox=style, zorder=4)


def _arrow(bend: float, from_stage: bool = True, to_stage: bool = True) -> dict[str, object]:
    ends = {"shrinkA": _RADIUS * from_stage, "shrinkB": _RADIUS * to_stage}
    return {"arrowstyle": "-|>", "color": "0.45", "connectionstyle": f"arc3,rad={bend}", **ends}
