"""A problem named `gym:ID`."""

import contextlib
import functools
import io
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from hierarq.describe.domain import Domain
from hierarq.describe.live import Live
from hierarq.describe.task import Root
from hierarq.errors import HierarqError, ProblemError, extra, has_parameter
from hierarq.interop.gym_table import tabulate

_MINIGRID = "MiniGrid-"


def gym_problem(name: str, options: dict[str, Any], goal: dict[str, Any], live: bool) -> tuple[Domain | Live, Root]:
    """Its table if it has a true one, and otherwise the environment, which remembers why.

    Those of the `goal` options that its constructor takes are moved to its own.
    """
    if name.rpartition(":")[2].startswith(_MINIGRID):
        return _minigrid(name, options, live)
    naming = {key: options.pop(key) for key in ("variables", "actions") if key in options}
    with _naming_faults(name), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        maker = getattr(gymnasium.registry.get(name.rpartition(":")[2]), "entry_point", None)
        maker = load_env_creator(maker) if isinstance(maker, str) else maker
        options |= {key: goal.pop(key) for key in list(goal) if has_parameter(maker, key)}
        stepped = Live(functools.partial(gymnasium.make, name, **options), **naming)
    try:
        return stepped if live else tabulate(stepped), None
    except ProblemError as error:
        stepped.why_no_table = str(error)
        return stepped, None


def _minigrid(name: str, options: dict[str, Any], live: bool) -> tuple[Domain | Live, Root]:
    with contextlib.redirect_stdout(io.StringIO()):  # pygame greets whoever imports it
        extra("minigrid", "minigrid")
    from hierarq.domains.minigrid import minigrid_problem

    with _naming_faults(name):
        return minigrid_problem(
            functools.partial(gymnasium.make, f"minigrid:{name.rpartition(':')[2]}", **options), live
        )


@contextlib.contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except HierarqError:
        raise
    except Exception as error:
        cause = str(error).partition(" was raised from")[0]
        raise ProblemError(f"gym:{name}: {type(error).__name__}: {cause}") from error
