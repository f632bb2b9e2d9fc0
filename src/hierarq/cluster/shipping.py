"""Packing a problem for workers that do not have the user's files."""

import contextlib
import functools
import io
import sys
from collections.abc import Iterator
from typing import Any

import cloudpickle

from hierarq.errors import ProblemError, extra
from hierarq.source import is_users_own

_CACHED = type(functools.cache(len))


def pack(cargo: Any) -> bytes:
    """Installed modules go by name, and the user's own code by value."""
    rays_pickler = extra("ray.cloudpickle", "ray")

    class Packer(rays_pickler.CloudPickler):  # type: ignore[name-defined]
        def reducer_override(self, each: Any) -> Any:
            if type(each) is _CACHED:
                return functools.cache, (each.__wrapped__,)
            return super().reducer_override(each)

    try:
        with _own_code_by_value(rays_pickler), _own_code_by_value(cloudpickle):  # `to_gymnasium` uses the second
            Packer(packed := io.BytesIO()).dump(cargo)
    except Exception as error:
        raise ProblemError(f"the problem cannot be sent to other processes: {error}") from error
    return packed.getvalue()


@contextlib.contextmanager
def _own_code_by_value(pickler: Any) -> Iterator[None]:
    own = [
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__dict__", {}).get("__file__")
        and is_users_own(name)
        and module.__name__ == name not in pickler.cloudpickle.list_registry_pickle_by_value()
    ]
    for module in own:
        pickler.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own:
            pickler.unregister_pickle_by_value(module)
