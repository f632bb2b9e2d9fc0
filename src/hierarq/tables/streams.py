"""Random numbers for kernels: SplitMix64, whose whole state is one field of a record."""

from typing import Any

import numpy as np

from hierarq.jit import Array, Record, inline, int64
from hierarq.jit.bits import GOLDEN_RATIO, scrambled

_KNUTH = np.uint64(6364136223846793005)
_1, _11 = map(np.uint64, (1, 11))

WORLD, LEARNER, EVALUATION, HIERARCHY = range(4)


def streams(seed: int, purpose: int, count: int = 1) -> Array:
    """Independent starting states for one seed's world, learner or evaluation."""
    return np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(count, np.uint64)


@inline
def uniform(owner: Record) -> float:
    """The next number in [0, 1) from `owner.stream`."""
    owner.stream += GOLDEN_RATIO
    return unit(scrambled(owner.stream))


@inline
def quick_uniform(owner: Record) -> float:
    """The same in half the time, from the high bits of Knuth's linear congruential generator."""
    return unit(quick_bits(owner))


@inline
def quick_bits(owner: Record) -> Any:
    owner.stream = owner.stream * _KNUTH + _1
    return owner.stream


@inline
def unit(bits: Any) -> float:
    return int64(bits >> _11) * 2.0**-53
