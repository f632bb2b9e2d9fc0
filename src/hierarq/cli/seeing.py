"""The commands that show what one agent does, and why."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hierarq as hq
from hierarq.cli import options
from hierarq.cli.options import given
from hierarq.cli.output import check_destination, output
from hierarq.cli.values import keywords, state_of

app = typer.Typer()
Run = Annotated[Path | None, typer.Option("--run", file_okay=False, help="Use this saved run, and train nothing.")]
Seed = Annotated[int | None, typer.Option(help="Whose agent to use. The default is the first.")]


def _agent(problem: Any, run: Path | None, seed: int | None, **training: Any) -> Any:
    from hierarq.tables.explore import model_of

    model_of(problem[0])  # refuses a live environment before any training
    return (hq.load(run, *problem) if run else hq.train(*problem, seeds=[seed or 0], **training)).agent(seed)


@app.command()
def explain(
    problem: options.Problem,
    state: Annotated[str, typer.Option(help="Such as x=1,y=2. Other variables are as in the first start.")] = "",
    stack: Annotated[str | None, typer.Option(help="The tasks already running, such as 'root > get'.")] = None,
    run: Run = None,
    seed: Seed = None,
    learner: options.Learner = "ehq",
    steps: options.Steps = None,
    setting: options.Settings = None,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    horizon: options.Horizon = None,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the grid's policy and subsidies.")] = None,
    json: options.Json = False,
) -> None:
    """Show, for one state, the call stack, each choice's value in its parts, and the bids and subsidies."""
    from hierarq.report.text import report
    from hierarq.tables.explore import model_of

    check_destination(plot, *options.PICTURES)
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma, horizon)
        agent = _agent((domain, root), run, seed, **given(learner=learner, steps=steps), **keywords(setting))
        at = state_of(state, model_of(domain).states, domain.variables)
        found = hq.explain(agent, at, [name.strip() for name in stack.split(">")] if stack else None)
        result.document, result.shown = vars(found), report(found.report())
        if plot:
            hq.draw_policy(domain, agent, at, found.stack[:2][-1]).savefig(plot)


@app.command()
def watch(
    problem: options.Problem,
    gif: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the episode to this GIF.")] = None,
    episode: Annotated[int, typer.Option(help="Which random episode to show.")] = 0,
    delay: Annotated[float, typer.Option(min=0, help="Seconds between steps.")] = 0.4,
    time_limit: Annotated[int, typer.Option(help="Stop watching after this many steps.")] = 200,
    run: Run = None,
    seed: Seed = None,
    learner: options.Learner = None,
    steps: options.Steps = None,
    setting: options.Settings = None,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    horizon: options.Horizon = None,
    json: options.Json = False,
) -> None:
    """Play one episode of a trained agent, with its call stack."""
    check_destination(gif, ".gif")
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma, horizon)
        agent = _agent((domain, root), run, seed, **given(learner=learner, steps=steps), **keywords(setting))
        played = hq.watch(domain, agent, seed=episode, time_limit=time_limit)
        result.document = {"steps": played.steps, "terminated": played.terminated, "return": played.total}
        if gif:
            played.gif(gif, delay)
            result.shown = [f"GIF: {gif}"]
    if not json and not gif:
        played.play(delay)
