"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hierarq as hq
from hierarq.cli.values import count, keywords


def _count(help: str) -> Any:
    return Option(parser=count, metavar="N", help=help)


Problem = Annotated[
    str, Argument(help="A name from `hierarq list`, gym:ID, file.py:name or file.csv.", show_default=False)
]
ProblemOptions = Annotated[
    list[str] | None, Option("--option", "-o", metavar="NAME=VALUE", help="An option of the problem.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", "-s", metavar="NAME=VALUE", help="A learner's setting: alpha=0.1, 'epsilon=Harmonic(400)', ..."),
]
Learner = Annotated[str | None, Option("--learner", "-l", help="A name from `hierarq list`.")]
Steps = Annotated[int | None, _count("Primitive actions per seed, such as 100k. The default suits the problem's size.")]
Episodes = Annotated[int | None, _count("Episodes per seed, in place of --steps.")]
Seeds = Annotated[int, _count("Train on seeds 0 to N-1.")]
Threads = Annotated[int | None, _count("The default is one per core. Results do not depend on it.")]
TimeLimit = Annotated[int | None, _count("Cut a training episode short after this many steps.")]
EvaluationEpisodes = Annotated[int | None, _count("Live, the episodes that each final value is the mean of.")]
Plot = Annotated[Path | None, Option(dir_okay=False, help="Draw the curves in this PNG, SVG or PDF file.")]
Csv = Annotated[Path | None, Option(dir_okay=False, help="Write the curves to this CSV file.")]
Map = Annotated[Path | None, Option("--map", dir_okay=False, help="A taxi's streets, drawn as in Gymnasium.")]
Gamma = Annotated[float | None, Option(help="The discount, in place of the problem's own. An environment's is 1.")]
Horizon = Annotated[
    str | None,
    Option(metavar="N", help="End each episode after this many actions, or with `env` at the environment's own limit."),
]
Live = Annotated[bool, Option("--live", help="Step the environment, with no table. Values are then sampled.")]
Out = Annotated[Path | None, Option(file_okay=False, help="Save the run in this folder. Run again to resume.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster, or on a `local` one.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out already holds.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]


PICTURES = (".png", ".svg", ".pdf")


def load(problem: str, *choices: Any) -> Any:
    """`choices` are as for `problem_options`."""
    return hq.problem(problem, **problem_options(problem, *choices))


def problem_options(
    problem: str,
    option: list[str] | None,
    map: Path | None,
    gamma: float | None,
    horizon: str | None,
    live: bool = False,
) -> dict[str, Any]:
    steps = count(horizon) if horizon and horizon[0].isdigit() else horizon
    own = keywords(option, as_labels=("starts", "terminal") if problem.lower().endswith(".csv") else ())
    return {**given(map=map and str(map), gamma=gamma, horizon=steps, live=live or None), **own}


def given(**keywords: Any) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults hold for the rest."""
    return {name: value for name, value in keywords.items() if value is not None}
