"""How hierarq uses Numba."""

from hierarq.jit.intrinsics import rarely
from hierarq.jit.kernels import (
    Array,
    Record,
    compiled_methods,
    hot_kernel,
    inline,
    int64,
    kernel,
    out_of_line,
    record,
    routine,
    uint64,
)

__all__ = [
    "Array",
    "Record",
    "compiled_methods",
    "hot_kernel",
    "inline",
    "int64",
    "kernel",
    "out_of_line",
    "rarely",
    "record",
    "routine",
    "uint64",
]
