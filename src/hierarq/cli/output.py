"""Where a command's output goes: results to standard output, progress to standard error."""

import contextlib
import itertools
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from hierarq.errors import SettingError


@dataclass
class Output:
    document: dict[str, Any] = field(default_factory=dict)  # for --json
    shown: list[Any] = field(default_factory=list)  # otherwise
    text: str = ""  # printed as it is, with no wrapping


@contextlib.contextmanager
def output(as_json: bool) -> Iterator[Output]:
    """Collect a command's result. Whatever a user's problem file prints meanwhile goes to standard error."""
    result = Output()
    with contextlib.redirect_stdout(sys.stderr):
        yield result
    if as_json:
        print(json.dumps(_plain(result.document), indent=2, default=repr))
    else:
        console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120)
        for part in result.shown:
            console.print(part)
        print(result.text, end="")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda share: bar.update(task, total=1, completed=share)
        bar.update(task, total=1, completed=1)


def unused_path(name: str, suffix: str) -> Path:
    """A path in this folder, named after a problem, at which nothing exists yet."""
    stem = re.sub(r"\W+", "-", name.rpartition("/")[2]).strip("-")
    paths = (Path(f"{stem}{f'-{number}' * (number > 1)}{suffix}") for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def check_destination(path: Path | None, *suffixes: str) -> None:
    """Refuse, before the work is done, a file that could not be written after it."""
    if path and not path.parent.is_dir():
        raise SettingError(f"cannot write {path}: there is no folder {path.parent}.")
    if path and suffixes and path.suffix.lower() not in suffixes:
        raise SettingError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}.")
