"""Mixing the bits of a 64-bit word, as SplitMix64 does."""

from typing import Any

import numpy as np

from hierarq.jit.kernels import inline

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # its multiples spread evenly over 64 bits
_MIX_1, _MIX_2 = map(np.uint64, (0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_27, _30, _31 = map(np.uint64, (27, 30, 31))


@inline
def scrambled(bits: Any) -> Any:
    bits = (bits ^ (bits >> _30)) * _MIX_1
    bits = (bits ^ (bits >> _27)) * _MIX_2
    return bits ^ (bits >> _31)
