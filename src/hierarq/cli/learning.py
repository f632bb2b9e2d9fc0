"""The commands that train."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hierarq as hq
from hierarq.cli import options
from hierarq.cli.options import given
from hierarq.cli.output import Output, check_destination, output, progress_bar, unused_path
from hierarq.cli.values import keywords

app = typer.Typer()


@app.command()
def train(
    problem: options.Problem,
    learner: options.Learner = None,
    steps: options.Steps = None,
    episodes: options.Episodes = None,
    seeds: options.Seeds = 10,
    threads: options.Threads = None,
    ray: options.Ray = None,
    time_limit: options.TimeLimit = None,
    evaluation_episodes: options.EvaluationEpisodes = None,
    setting: options.Settings = None,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    horizon: options.Horizon = None,
    live: options.Live = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    plot: options.Plot = None,
    csv: options.Csv = None,
    reuse: Annotated[Path | None, typer.Option(file_okay=False, help="Start tasks from this saved run's.")] = None,
    reuse_task: Annotated[list[str] | None, typer.Option(help="Only these, such as 'navigate *'.")] = None,
    freeze: Annotated[list[str] | None, typer.Option(help="A reused task that must keep its choices.")] = None,
    ledger: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw EHQ's ledger in this file.")] = None,
    decentralised: Annotated[bool, typer.Option("--decentralised", help="Give each EHQ agent a process.")] = False,
    json: options.Json = False,
) -> None:
    """Train one learner over many seeds."""
    from hierarq.report.text import report, summary_table

    check_destination(ledger, *options.PICTURES)
    check_destination(plot, *options.PICTURES)
    check_destination(csv)
    chosen = given(
        learner=learner, steps=steps, episodes=episodes, seeds=seeds, threads=threads, ray=ray, time_limit=time_limit
    )
    chosen |= given(evaluation_episodes=evaluation_episodes)
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma, horizon, live)
        with progress_bar("Training") as progress:
            chosen |= given(decentralised=decentralised, reuse=reuse, reuse_tasks=reuse_task, freeze=freeze)
            run = hq.train(
                domain,
                root,
                **{**chosen, **keywords(setting), "out": out, "overwrite": overwrite, "progress": progress},
            )
        result.document = {"shortfall": run.shortfall, "values": run.values, "steps": run.steps, "seconds": run.seconds}
        result.document |= run.summary()
        result.shown = [f"{problem}: {run.steps:,} steps in {run.seconds:.2f} s", summary_table([run.summary()])]
        if run.shortfall:
            result.shown.insert(0, run.shortfall)
        if run.remarks:
            result.document["remarks"] = run.remarks
        if run.kind == "estimated":
            result.document["estimated"] = str(domain.coverage)
            result.shown.append(str(domain.coverage))
        if run.kind == "sampled":
            result.document["standard_errors"] = run.standard_errors
        if reuse:
            result.document["reused"] = rows = run.reused.to_dict("records")
            result.shown += report({f"Reused from {reuse}:": rows})
        if run.traffic:
            result.document["per_episode"] = run.traffic
            result.shown.append("Per episode: {messages:,.0f} messages, {bytes:,.0f} bytes.".format(**run.traffic))
        _write(run, problem, plot, csv, result)
        if ledger:
            hq.plot_ledger(run).savefig(ledger)


@app.command()
def compare(
    problem: options.Problem,
    learner: Annotated[
        list[str] | None,
        typer.Option("--learner", "--learners", "-l", help="Repeat it, or use commas. The default is q,maxq,ehq."),
    ] = None,
    steps: options.Steps = None,
    episodes: options.Episodes = None,
    seeds: options.Seeds = 100,
    threads: options.Threads = None,
    ray: options.Ray = None,
    time_limit: options.TimeLimit = None,
    evaluation_episodes: options.EvaluationEpisodes = None,
    setting: options.Settings = None,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    horizon: options.Horizon = None,
    live: options.Live = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    plot: options.Plot = None,
    csv: options.Csv = None,
    json: options.Json = False,
) -> None:
    """Train several learners, and show them against the exact optima in a table and a plot."""
    from hierarq.report.text import solution_table, summary_table

    check_destination(plot, *options.PICTURES)
    check_destination(csv)
    names = ",".join(learner).replace(",", " ").split() if learner else None
    chosen = given(
        learners=names, steps=steps, episodes=episodes, seeds=seeds, threads=threads, ray=ray, time_limit=time_limit
    )
    chosen |= given(evaluation_episodes=evaluation_episodes)
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma, horizon, live)
        with progress_bar("Training") as progress:
            runs = hq.compare(
                domain,
                root,
                **{**chosen, **keywords(setting), "out": out, "overwrite": overwrite, "progress": progress},
            )
        summaries, solution = runs.summaries(), runs.optima
        result.document = {"shortfalls": runs.shortfalls}
        result.shown = [f"{label}: {text}" for label, text in runs.shortfalls.items()]
        if solution:
            result.document |= {"states": solution.states, **solution.values}
            result.shown += [f"{problem}: {solution.states:,} states", solution_table(solution)]
        result.document["learners"] = summaries
        result.shown.append(summary_table(summaries))
        _write(runs, problem, plot or (None if json else unused_path(problem, ".png")), csv, result)


@app.command()
def tune(
    problem: options.Problem,
    learner: options.Learner = "ehq",
    trials: Annotated[int, typer.Option(help="How many settings to try.")] = 50,
    steps: options.Steps = None,
    episodes: options.Episodes = None,
    seeds: Annotated[int, typer.Option(help="Tune on this many seeds, and report on as many others.")] = 10,
    threads: options.Threads = None,
    ray: options.Ray = None,
    time_limit: options.TimeLimit = None,
    evaluation_episodes: options.EvaluationEpisodes = None,
    setting: options.Settings = None,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    horizon: options.Horizon = None,
    live: options.Live = False,
    json: options.Json = False,
) -> None:
    """Search a learner's settings, and report the best on seeds that were not tuned on."""
    from hierarq.report.text import summary_table

    chosen = given(
        learner=learner, steps=steps, episodes=episodes, seeds=seeds, threads=threads, ray=ray, time_limit=time_limit
    )
    chosen |= given(evaluation_episodes=evaluation_episodes)
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma, horizon, live)
        with progress_bar("Tuning") as progress:
            found = hq.tune(domain, root, **{**chosen, **keywords(setting), "trials": trials, "progress": progress})
        seed_lists = {"tuning_seeds": found.tuning_seeds, "report_seeds": found.tuned.seeds}
        typed = {name: repr(value) for name, value in found.settings.items()}
        result.document = {"settings": typed, **seed_lists, "learners": found.summaries()}
        result.shown = ["On seeds that were not tuned on:", summary_table(found.summaries())]
        result.text = (
            " ".join(f'--set "{name}={value}"' for name, value in typed.items()) or "The defaults won."
        ) + "\n"


def _write(runs: Any, title: str, plot: Path | None, csv: Path | None, result: Output) -> None:
    if csv:
        runs.to_csv(csv)
        result.shown.append(f"Curves: {csv}")
    if plot:
        try:
            hq.plot(runs, title=title).savefig(plot)
            result.shown.append(f"Plot: {plot}")
        except OSError as error:
            typer.echo(f"warning: the plot was not written: {error}", err=True)
