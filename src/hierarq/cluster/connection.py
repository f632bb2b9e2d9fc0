"""Connecting to Ray, or starting an instance that stays on this machine."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from hierarq.errors import SettingError, extra, whole_number

F = TypeVar("F", bound=Callable[..., Any])
LOCAL = "local"


@contextlib.contextmanager
def connected(address: str | None, cores: int | None = None) -> Iterator[Any]:
    """Ray, for as long as the block runs. A connection that is already open is used, and left open."""
    if address is None:
        yield None
        return
    if not isinstance(address, str) or not address:
        raise SettingError(f"ray must be a cluster's address, or {LOCAL!r}, not {address!r}.")
    ray = extra("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    with _confined(ray) if address == LOCAL else contextlib.nullcontext():
        try:
            if address == LOCAL:
                # A TPU, once detected, would be looked up at a cloud's metadata address.
                ray.init(LOCAL, num_cpus=cores, num_gpus=0, resources={"TPU": 0}, include_dashboard=False, **quiet)
            else:
                ray.init(address, **quiet)
        except (ConnectionError, ValueError) as error:
            raise SettingError(f"ray: cannot connect to {address!r}: {error}") from error
        try:
            yield ray
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _confined(ray: Any) -> Iterator[None]:
    """Listen on loopback alone, and do not start Ray's API server, which asks cloud metadata addresses where it is."""
    from unittest import mock

    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, settings),
        mock.patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(ray._private.node.Node, "start_api_server"),
    ):
        yield


def one_connection(function: F) -> F:
    """Let all the runs that a function makes share the connection that its keyword `ray` asks for."""

    @functools.wraps(function)
    def sharing(*arguments: Any, **keywords: Any) -> Any:
        cores = None if keywords.get("threads") is None else whole_number("threads", keywords["threads"])
        with connected(keywords.get("ray"), cores):
            return function(*arguments, **keywords)

    return cast(F, sharing)
