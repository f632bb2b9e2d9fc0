"""A user's own problem, from `file.py:name`."""

import hashlib
import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Any

from hierarq.describe.domain import Domain
from hierarq.describe.programs.language import ProgramCall, misuse_of
from hierarq.describe.task import Root, Task
from hierarq.errors import HierarqError, ProblemError, has_parameter, unknown


def load_problem(address: str, options: dict[str, Any], goal: dict[str, Any]) -> tuple[Any, Root]:
    """Run the file and take from it a domain or environment, a pair of that and a root, or a function giving one.

    Those of the `goal` options that the function takes are moved to its own.
    """
    file, _, name = f"{address}:".rpartition(":") if address.endswith(".py") else address.rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise ProblemError(f"there is no file {file!r}.")
    try:
        names = _run(path)
        if name not in names:
            public = [key for key in names if not key.startswith("_")]
            problems = [key for key in public if isinstance(names[key], Domain | tuple)]
            raise ProblemError(f"{file}:NAME: {unknown('name', name, problems or public)}")
        options |= {key: goal.pop(key) for key in list(goal) if has_parameter(names[name], key)}
        found = names[name](**options) if callable(names[name]) or options else names[name]
    except HierarqError:
        raise
    except Exception as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename) == path.resolve()
        ]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise ProblemError(f"{place}: {type(error).__name__}: {error}") from error
    if pair := _as_problem(found):
        return pair
    raise ProblemError(f"{address} is {found!r:.80}; it must be a Domain or Simulator, or a pair of one and its root.")


def _run(path: Path) -> dict[str, Any]:
    path = path.resolve()
    name = f"hierarq_problem_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # as for a script, so that it can import its neighbours
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(path.parent))
    return vars(module)


def _as_problem(found: Any) -> tuple[Any, Root] | None:
    domain, root = found if isinstance(found, tuple | list) and len(found) == 2 else (found, None)
    if misuse := misuse_of(root):
        raise ProblemError(misuse)
    if hasattr(domain, "reset") and hasattr(domain, "step"):
        from hierarq.describe.live import Live

        domain = Live(domain)
    is_problem = isinstance(domain, Domain) or (hasattr(domain, "why_no_table") and not isinstance(domain, type))
    return (domain, root) if is_problem and isinstance(root, Task | ProgramCall | None) else None
