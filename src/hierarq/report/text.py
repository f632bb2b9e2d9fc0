"""Results as tables for the terminal."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table

if TYPE_CHECKING:
    from hierarq.exact.solve import Solution

_OPTIMA = {
    "optimal": "the best policy of all",
    "hierarchical": "the best that the hierarchy allows",
    "recursive": "each task at its own best",
}


def number(value: float, digits: int = 7) -> str:
    return f"{value + 0.0:,.{digits}g}"


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], caption: str | None = None) -> Table:
    """A heading that ends in > has its column set to the right."""
    grid = Table(box=box.SIMPLE_HEAD, caption=caption, caption_justify="left")
    for heading in headings:
        grid.add_column(
            heading.removesuffix(">"), justify="right" if heading.endswith(">") else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*map(str, row))
    return grid


def solution_table(solution: "Solution") -> Table:
    rows = [(name, number(value, 10), _OPTIMA[name]) for name, value in solution.values.items()]
    caption = f"{solution.measure}."
    if (limited := solution.within_time_limit) is not None:
        rows.append(("within the limit", number(limited, 10), f"the best in {solution.time_limit:,} steps"))
        caption = (
            "Expected returns from the start. The last is within the environment's limit; the rest have no time limit."
        )
    return table(["optimum", "value>", ""], rows, " ".join(filter(None, [caption, solution.estimated])))


def summary_table(summaries: Sequence[Mapping[str, Any]]) -> Table:
    def arrivals(reached: int | None, seeds: int, steps: float) -> list[str]:
        return ["-" if reached is None else f"{reached}/{seeds}", f"{steps:,.0f}" if math.isfinite(steps) else "-"]

    def row(summary: Mapping[str, Any]) -> list[str]:
        own = arrivals(summary["reached_own"], summary["seeds"], summary["steps_to_reach_own"])
        return [
            summary["learner"],
            number(summary["median"], 6),
            "-" if math.isnan(summary["low"]) else f"{number(summary['low'], 6)} to {number(summary['high'], 6)}",
            f"{summary['finite_share']:.0%}",
            "-" if math.isnan(summary["finite_mean"]) else number(summary["finite_mean"], 6),
            *arrivals(summary["reached"], summary["seeds"], summary["steps_to_reach"]),
            *((own if summary["aim"] == "recursive" else ["", ""]) if has_recursive else []),
        ]

    has_recursive = any(summary["kind"] != "sampled" and summary["aim"] == "recursive" for summary in summaries)
    headings = ["learner", "value>", "95% interval>", "finite>", "their mean>", "reached>", "steps>"]
    caption = (
        f"value: the median over seeds of the greedy policy's {summaries[0]['kind']} value. reached: seeds that stay "
        "within 1% of the hierarchical optimum (the flat one, for a flat learner). steps: the median to get there."
    )
    if summaries[0]["kind"] == "sampled":
        caption = "value: the median over seeds of the greedy policy's sampled value, within the time limit."
    if has_recursive:
        headings += ["recursive>", "steps>"]
        caption += " recursive: the same for the recursive optimum, where that is all that the learner aims at."
    if any(math.isnan(summary["low"]) for summary in summaries):
        caption += " An interval needs 6 seeds."
    return table(headings, map(row, summaries), caption)


def catalogue() -> dict[str, Any]:
    from hierarq.domains.catalogue import PROBLEMS
    from hierarq.learners.catalogue import LEARNERS, setting_names

    return {
        "problems": {name: problem.summary for name, problem in PROBLEMS.items()},
        "learners": {
            name: {"summary": kind.summary, "settings": setting_names(name)} for name, kind in LEARNERS.items()
        },
    }


def catalogue_tables(names: Mapping[str, Any]) -> list[Table]:
    learners = [(name, each["summary"], ", ".join(each["settings"])) for name, each in names["learners"].items()]
    return [table(["problem", ""], names["problems"].items()), table(["learner", "", "settings"], learners)]


def report(parts: Mapping[str, Sequence[Mapping[str, Any]]], most: int = 24) -> list[Any]:
    """Sentences, each with the first rows of its table."""

    def cell(value: Any) -> str:
        if isinstance(value, bool):
            return "*" * value
        return ("" if math.isnan(value) else number(round(value, 12), 6)) if isinstance(value, float) else str(value)

    shown: list[Any] = []
    for text, rows in parts.items():
        shown.append(text)
        if rows:
            headings = [name + ">" * isinstance(value, int | float) for name, value in rows[0].items()]
            more = f"and {len(rows) - most:,} more; see --json" if len(rows) > most else None
            shown.append(table(headings, ([*map(cell, row.values())] for row in rows[:most]), more))
    return shown
