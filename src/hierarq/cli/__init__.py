"""The command line: argument parsing, with no logic of its own.

Commands reach the library through `hierarq`'s lazy names, so that `--help` loads none of it.
"""

import sys
import warnings
from typing import Annotated

import typer

from hierarq.cli import learning, papers, problems, seeing
from hierarq.errors import HierarqError
from hierarq.garbage import fewer_collections

app = typer.Typer(
    help="Tabular hierarchical reinforcement learning: exact optima and compiled learners.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (problems, learning, seeing, papers):
    app.add_typer(commands.app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hierarq {version('hierarq')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    try:
        with fewer_collections(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            app(arguments, prog_name="hierarq")
    except (HierarqError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
