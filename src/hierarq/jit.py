"""How hierarq uses Numba: cached entry points, inlined helpers, and methods on NamedTuples.

Numba's own cache misses an edit to a callee in another file. So each layer's kernels are cached
in a folder named after the source of that layer and of all that it may import.
"""

import functools
import hashlib
import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs
from numba.extending import overload_method, register_jitable

from hierarq.lowering import LeanCompiler

F = TypeVar("F", bound=Callable[..., Any])
Array = np.ndarray[Any, Any]
Record = Any  # one element of a structured array, whose fields read as attributes in a kernel
int64: Any = np.int64  # casts in kernels, where an integer of any width is an int to a type checker

_LAYERS = ["tables", "interop", "exact", "learners", "run", "cluster", "discovery"]

# Counting references to every array of an agent costs more than a learning step does.
_NO_ALLOCATION = {"_nrt": False, "error_model": "numpy", "pipeline_class": LeanCompiler}
_INLINE = {**_NO_ALLOCATION, "forceinline": True, "no_cfunc_wrapper": True}


@functools.cache
def _cache_folder(layer: str) -> str | None:
    """Where this layer's machine code is kept, or None if that place cannot be written."""
    package = Path(__file__).parent
    digest = hashlib.sha256(Path(__file__).read_bytes() + (package / "lowering.py").read_bytes())
    for name in _LAYERS[: _LAYERS.index(layer) + 1]:
        for source in sorted((package / name).rglob("*.py")):
            if b"hierarq.jit" in (text := source.read_bytes()):
                digest.update(text)
    home = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hierarq")
    folder = Path(home, f"{layer}-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


def _cached(function: F, module: str, **options: Any) -> F:
    folder = _cache_folder(module.split(".")[1]) if module.startswith("hierarq.") else None
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder or usual  # read once, as the function is decorated
    try:
        return numba.njit(cache=bool(folder), nogil=True, no_cfunc_wrapper=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


def kernel(function: F) -> F:
    """An entry point from Python that may allocate arrays."""
    return _cached(function, function.__module__, error_model="numpy")


def hot_kernel(function: F) -> F:
    """An entry point from Python that allocates nothing."""
    return _cached(function, function.__module__, **_NO_ALLOCATION)


def kernel_for(learner: Any, function: F) -> F:
    """A hot kernel for this learner. One from elsewhere gets its own, since its type would spoil the shared cache."""
    module = type(learner).__module__
    return function if module.startswith("hierarq.learners.") else _own_kernel(function, module)


@functools.cache
def _own_kernel(function: Any, module: str) -> Any:
    return _cached(function.py_func, module, **_NO_ALLOCATION)


def routine(function: F) -> F:
    """A part of a kernel that may allocate arrays."""
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)


def inline(function: F) -> F:
    """A part of a kernel that allocates nothing and is compiled into its caller."""
    return register_jitable(**_INLINE)(function)


def compiled_methods(protocol: type) -> type:
    """Let kernels call the protocol's methods on any NamedTuple whose class defines them."""

    def register(name: str, declared: Callable[..., Any]) -> None:
        @functools.wraps(declared)
        def implementation(self: Any, *_: Any) -> Any:
            return getattr(self.instance_class, name, None)

        overload_method(numba.types.BaseNamedTuple, name, jit_options=_INLINE, strict=False)(implementation)

    for name, declared in vars(protocol).items():
        if inspect.isfunction(declared) and not name.startswith("_"):
            register(name, declared)
    return protocol


def specialise(function: Any, *arguments: Any) -> Callable[..., Any]:
    """The kernel's machine code for arguments like these, to call without checking their types again.

    Working out the type of a nested NamedTuple takes longer than thousands of learning steps.
    """
    return function.compile(tuple(numba.typeof(argument) for argument in arguments))


def record(**fields: Any) -> np.dtype[Any]:
    """The dtype of a structured array, aligned for speed."""
    return np.dtype(list(fields.items()), align=True)
