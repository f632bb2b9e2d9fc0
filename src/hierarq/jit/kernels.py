"""Cached entry points, inlined helpers, and methods on NamedTuples.

Numba's own cache misses an edit to a callee in another file. So kernels are cached in a folder
named after the whole package's source.
"""

import functools
import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import filelock
import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache
from numba.extending import overload_method, register_jitable

from hierarq.jit.parts import PartCompiler
from hierarq.source import source_digest

F = TypeVar("F", bound=Callable[..., Any])
Array = np.ndarray[Any, Any]
Record = Any  # one element of a structured array, whose fields read as attributes in a kernel
int64: Any = np.int64  # casts in kernels, where an integer of any width is an int to a type checker
uint64: Any = np.uint64  # an index of this type is not checked for being negative

# Counting references to every array of an agent costs more than a learning step does.
_NO_ALLOCATION = {"_nrt": False, "error_model": "numpy"}
_PART = {"pipeline_class": PartCompiler, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
INLINE = {**_NO_ALLOCATION, **_PART, "forceinline": True}


@functools.cache
def _cache_folder() -> str | None:
    """Where the machine code is kept, or None if that place cannot be written."""
    home = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hierarq")
    folder = Path(home, source_digest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


class _SharedCache(FunctionCache):
    """Numba numbers a function's cache files with no lock, so two processes could give one file to two signatures."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._lock():
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with self._lock():
            super().save_overload(signature, code)

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(Path(self.cache_path, "lock"))


def _cached(function: F, module: str, **options: Any) -> F:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    if module.startswith("hierarq.") and (folder := _cache_folder()):
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder  # read once, as the cache is made
        try:
            dispatcher._cache = _SharedCache(function)
        finally:
            numba.config.CACHE_DIR = usual
    return dispatcher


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
    return register_jitable(error_model="numpy", **_PART)(function)


def inline(function: F) -> F:
    """A part of a kernel that allocates nothing and is compiled into its caller."""
    return register_jitable(**INLINE)(function)


def out_of_line(function: F) -> F:
    """The same for a part that is large and seldom runs. Its caller is quicker without a copy of it."""
    return register_jitable(**{**INLINE, "forceinline": False})(function)


def compiled_methods(protocol: type) -> type:
    """Let kernels call the protocol's methods on any NamedTuple whose class defines them."""

    def register(name: str, declared: Callable[..., Any]) -> None:
        @functools.wraps(declared)
        def implementation(self: Any, *_: Any) -> Any:
            return getattr(self.instance_class, name, None)

        overload_method(numba.types.BaseNamedTuple, name, jit_options=INLINE, strict=False)(implementation)

    for name, declared in vars(protocol).items():
        if inspect.isfunction(declared) and not name.startswith("_"):
            register(name, declared)
    return protocol


def specialise(function: Any, *arguments: Any) -> Callable[..., Any]:
    """The kernel's machine code for arguments like these, to call without checking their types again."""
    return function.compile(tuple(numba.typeof(argument) for argument in arguments))


def record(**fields: Any) -> np.dtype[Any]:
    """The dtype of a structured array, aligned for speed."""
    return np.dtype(list(fields.items()), align=True)
