"""The commands about a problem and its hierarchy."""

from pathlib import Path
from typing import Annotated

import typer

import hierarq as hq
from hierarq.cli import options
from hierarq.cli.output import check_destination, output
from hierarq.cli.values import count
from hierarq.errors import SettingError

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
    horizon: options.Horizon = None,
    json: options.Json = False,
) -> None:
    """Work out the optimal, hierarchically optimal and recursively optimal values exactly."""
    from hierarq.report.text import solution_table

    with output(json) as result:
        solution = hq.solve(*options.load(problem, option, map, gamma, horizon))
        result.document = {"states": solution.states, **solution.values, "time_limit": None}
        result.document |= options.given(estimated=solution.estimated)
        if solution.within_time_limit is not None:
            result.document["within_time_limit"] = {"steps": solution.time_limit, "optimal": solution.within_time_limit}
        result.shown = [f"{problem}: {solution.states:,} states", solution_table(solution)]


@app.command()
def audit(
    problem: options.Problem,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    horizon: options.Horizon = None,
    steps: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="With no table, the samples to use.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the hierarchy in this file.")] = None,
    json: options.Json = False,
) -> None:
    """Find what a hierarchy costs, which subsidies it needs, and which abstractions are unsafe."""
    from hierarq.report.text import report

    check_destination(plot, *options.PICTURES)
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma, horizon)
        found = hq.audit(domain, root, steps=steps)
        findings = {**vars(found), "unsafe": found.unsafe, "unproven": found.unproven}
        if solution := findings.pop("solution", None):
            result.document = {"states": solution.states, **solution.values, **findings}
            result.document |= options.given(estimated=solution.estimated)
        else:
            result.document = {"kind": "sampled", **findings}
        result.shown = report(found.report())
        if plot:
            hq.draw_hierarchy(root).savefig(plot)


@app.command()
def discover(
    problem: options.Problem,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the hierarchy to this Python file.")] = None,
    overwrite: options.Overwrite = False,
    steps: Annotated[int | None, typer.Option(parser=count, metavar="N", help="The most experience to use.")] = None,
    seed: int = 0,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    horizon: options.Horizon = None,
    live: options.Live = False,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the hierarchy in this file.")] = None,
    json: options.Json = False,
) -> None:
    """Find a hierarchy from experience, and write it as Python."""
    from hierarq.discovery.discover import problem_file

    check_destination(out, ".py")
    check_destination(plot, *options.PICTURES)
    if out and out.exists() and not overwrite:
        raise SettingError(f"{out} exists; choose another name, or pass --overwrite.")
    with output(json) as result:
        root = hq.discover(
            options.load(problem, option, map, gamma, horizon, live)[0], seed=seed, **options.given(steps=steps)
        )
        source = problem_file(root, problem, options.problem_options(problem, option, map, gamma, horizon, live))
        values = root.audit.solution.values if root.audit else {}
        found = {"steps": root.steps, "summary": root.summary, "flat": not root.subtasks}
        result.document = {**found, **values, "source": source}
        verdict = [
            f"{root.summary} Found in {root.steps:,} steps.",
            *(list(root.audit.report())[:3] if root.audit else []),
        ]
        if out:
            out.write_text(source, "utf-8")
            result.shown = [*verdict, f"Use it as the problem {out}:problem"]
        else:
            print(*verdict, sep="\n")  # to standard error, so that the output is the file
            result.text = source
        if plot:
            hq.draw_hierarchy(root).savefig(plot)
