"""The commands that need no training."""

from pathlib import Path
from typing import Annotated

import typer

import hierarq as hq
from hierarq.cli import options
from hierarq.cli.output import check_destination, output

app = typer.Typer()


@app.command("list")
def list_names(json: options.Json = False) -> None:
    """Show the built-in problems, and the learners with their settings."""
    from hierarq.report.text import catalogue, catalogue_tables

    with output(json) as result:
        result.document = catalogue()
        result.shown = catalogue_tables(result.document)


@app.command()
def solve(
    problem: options.Problem,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    json: options.Json = False,
) -> None:
    """Work out the optimal, hierarchically optimal and recursively optimal values exactly."""
    from hierarq.report.text import solution_table

    with output(json) as result:
        solution = hq.solve(*options.load(problem, option, map, gamma))
        result.document = {"states": solution.states, **solution.values, "time_limit": None}
        result.shown = [f"{problem}: {solution.states:,} states", solution_table(solution)]


@app.command()
def audit(
    problem: options.Problem,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the hierarchy in this file.")] = None,
    json: options.Json = False,
) -> None:
    """Find what a hierarchy costs, which subsidies it needs, and which abstractions are unsafe."""
    from hierarq.report.text import report

    check_destination(plot, *options.PICTURES)
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma)
        found = hq.audit(domain, root)
        findings = {**vars(found), "unsafe": found.unsafe, "unproven": found.unproven}
        result.document = {"states": findings.pop("solution").states, **found.solution.values, **findings}
        result.shown = report(found.report())
        if plot:
            hq.draw_hierarchy(root).savefig(plot)
