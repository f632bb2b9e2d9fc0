"""Learning curves against the exact optima."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, NullFormatter

from hierarq.errors import SettingError
from hierarq.experiments.compare import Comparison
from hierarq.report.figures import Picture, colour, styled
from hierarq.report.text import number
from hierarq.results.result import Result
from hierarq.run.statistics import median_interval

_DASHES = ["-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2))]  # so that curves which coincide all show


@styled
def plot(runs: Result | Comparison, title: str = "") -> Picture:
    """The greedy policy's value as training goes on: the median over seeds and, from 6 seeds, its 95% interval."""
    if not isinstance(runs, Result | Comparison):
        raise SettingError(f"plot needs a result of train or compare, not {runs!r:.80}.")
    if isinstance(runs, Comparison):
        results, optima = runs.results, runs.optima.values if runs.optima else {}
    else:
        results = {runs.learner: runs}
        optima = {"optimal" if runs.setup.aim == "optimal" else "hierarchical": runs.setup.optimum}
        if runs.setup.aim == "recursive" and runs.setup.own_best:
            optima["recursive"] = runs.setup.own_best.value
    figure = Picture()
    axes = figure.subplots()
    curves = {label: median_interval(result.points["value"]) for label, result in results.items()}
    low, high = _span([*optima.values(), *(curve[0][-1] for curve in curves.values())], [c[0] for c in curves.values()])
    lines = []
    for place, (label, result) in enumerate(results.items()):
        median, below, above = (np.maximum(values, low) for values in curves[label])
        time = result.checkpoints
        axes.fill_between(time, below, above, color=colour(place), alpha=0.18, linewidth=0)
        lines += axes.plot(time, median, color=colour(place), linewidth=2.2, linestyle=_DASHES[place % len(_DASHES)])
    _mark_optima(axes, optima)
    unit, kind = "primitive steps" if result.plan.unit == "step" else "episodes", result.kind
    axes.set(xscale="log", xlabel=unit, ylabel=f"{kind} value of the greedy policy", title=title)
    axes.set_ylim(low - (high - low) / 100, high)
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
    axes.annotate("lower, or never ends", (1, low), (0, 4), ("axes fraction", "data"), "offset points", ha="right")
    figure.legend(lines, list(results), loc="outside lower center", ncols=min(len(lines), 4))
    return figure


def _span(landmarks: list[float], medians: list[np.ndarray]) -> tuple[float, float]:
    """Room for the optima and the final values. Early values can be too low to show beside them."""
    finite = [value for value in landmarks if np.isfinite(value)] or [0.0]
    top = max([*finite, *(value for median in medians for value in median if np.isfinite(value))])
    spread = max(top - min(finite), abs(top) / 2) or 1.0
    return min(finite) - spread / 2, top + spread / 6


def _mark_optima(axes: Axes, optima: Mapping[str, float]) -> None:
    names = defaultdict(list)
    for name, value in optima.items():
        if np.isfinite(value):
            names[number(value, 6)].append(name)
    for place, (shown, equal) in enumerate(names.items()):
        value = optima[equal[0]]
        axes.axhline(value, color="0.35", linewidth=0.8, zorder=1)
        # Labels go above and below by turns, because two optima are often close.
        offset, side = ((3, -3), "top") if place % 2 else ((3, 3), "bottom")
        text = f"{' = '.join(equal)}: {shown}"
        axes.annotate(text, (0, value), offset, ("axes fraction", "data"), "offset points", va=side, color="0.25")
