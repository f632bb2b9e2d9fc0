"""The commands that need no training."""

import typer

import hierarq as hq
from hierarq.cli import options
from hierarq.cli.output import output
from hierarq.cli.values import keywords

app = typer.Typer()


@app.command("list")
def list_names(json: options.Json = False) -> None:
    """Show the built-in problems, and the learners with their settings."""
    from hierarq.report.text import catalogue, catalogue_tables

    with output(json) as result:
        result.document = catalogue()
        result.shown = catalogue_tables(result.document)


@app.command()
def solve(problem: options.Problem, option: options.ProblemOptions = None, json: options.Json = False) -> None:
    """Work out the optimal, hierarchically optimal and recursively optimal values exactly."""
    from hierarq.report.text import solution_table

    with output(json) as result:
        solution = hq.solve(*hq.problem(problem, **keywords(option)))
        result.document = {"states": solution.states, **solution.values}
        result.shown = [f"{problem}: {solution.states:,} states", solution_table(solution)]
