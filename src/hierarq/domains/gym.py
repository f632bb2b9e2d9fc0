"""A problem named `gym:ID`."""

import functools
import warnings
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from hierarq.describe.domain import Domain
from hierarq.describe.live import Live
from hierarq.errors import HierarqError, ProblemError, has_parameter
from hierarq.interop.gym_table import tabulate


def gym_problem(name: str, options: dict[str, Any], goal: dict[str, Any], live: bool) -> Domain | Live:
    """Its table if it has a true one, and otherwise the environment, which remembers why.

    Those of the `goal` options that its constructor takes are moved to its own.
    """
    naming = {key: options.pop(key) for key in ("variables", "actions") if key in options}
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            maker = getattr(gymnasium.registry.get(name.rpartition(":")[2]), "entry_point", None)
            maker = load_env_creator(maker) if isinstance(maker, str) else maker
            options |= {key: goal.pop(key) for key in list(goal) if has_parameter(maker, key)}
            stepped = Live(functools.partial(gymnasium.make, name, **options), **naming)
    except HierarqError:
        raise
    except Exception as error:
        raise ProblemError(
            f"gym:{name}: {type(error).__name__}: {str(error).partition(' was raised from')[0]}"
        ) from error
    try:
        return stepped if live else tabulate(stepped)
    except ProblemError as error:
        stepped.why_no_table = str(error)
        return stepped
