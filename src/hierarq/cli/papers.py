"""The commands that serve the papers."""

from pathlib import Path
from typing import Annotated

import typer

import hierarq as hq
from hierarq.cli import options
from hierarq.cli.options import given
from hierarq.cli.output import check_destination, output, progress_bar, unused_path
from hierarq.errors import SettingError

app = typer.Typer()


@app.command()
def reproduce(
    paper: Annotated[str, typer.Argument(help="ehq, bloch, reward-machines or bai-russell.")],
    out: Annotated[Path | None, typer.Option(file_okay=False, help="The folder. The default is a new one.")] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Run a paper's experiments, and write one HTML page with its figures and CSV beside it."""
    folder = out or unused_path(f"reproduce-{paper}", "")
    if not overwrite and any(folder.glob("*")):
        raise SettingError(f"{folder} is not empty; choose another folder, or pass --overwrite.")
    with output(json) as result, progress_bar("Reproducing") as progress:
        sections = hq.reproduce(paper, folder, progress, **given(threads=threads, ray=ray))
        tables = {section.name: section.table.to_dict("records") for section in sections}
        result.document = {"page": str(folder / "index.html"), "sections": tables}
        result.shown = [f"Page: {folder / 'index.html'}"]


@app.command()
def soar(
    problem: options.Problem,
    rules: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the rules to this .soar file.")] = None,
    episodes: options.Episodes = None,
    seed: int = 0,
    option: options.ProblemOptions = None,
    map: options.Map = None,
    gamma: options.Gamma = None,
    json: options.Json = False,
) -> None:
    """Print a problem's agent as Soar-RL rules, or with --episodes, train it in the real Soar kernel."""
    check_destination(rules)
    with output(json) as result:
        domain, root = options.load(problem, option, map, gamma, None)
        text = hq.soar_rules(domain, root)
        if rules:
            rules.write_text(text, encoding="ascii")
            result.shown.append(f"Rules: {rules}")
        if episodes is None:
            result.document, result.text = {"rules": text}, "" if rules else text
            return
        with hq.SoarAgent(domain, root, seed=seed) as agent:
            returns = agent.train(episodes)
        value = hq.evaluate(domain, agent)
        result.document = {"returns": returns, "steps": agent.steps, "value": value}
        result.shown.append(f"{agent.steps:,} steps in Soar. Its greedy policy's exact value is {value:.6g}.")
