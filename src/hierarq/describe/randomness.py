"""The NumPy generator that a simulator is given. Compiled code can seed it, save it and draw from it."""

import ctypes

import numpy as np

from hierarq.jit import Array, hot_kernel, inline, uint64
from hierarq.jit.bits import GOLDEN_RATIO, scrambled

STATE_WORDS = 5  # of NumPy's SFC64: three of state, a counter, and a half word that is left over


class Randomness:
    def __init__(self) -> None:
        self.generator = np.random.Generator(np.random.SFC64(0))
        own = self.generator.bit_generator.ctypes
        self.words = np.ctypeslib.as_array((ctypes.c_uint64 * STATE_WORDS).from_address(own.state_address))
        draws = own.next_uint64, own.next_uint32, own.next_double
        self.addresses = np.array([own.state_address, *(ctypes.cast(each, ctypes.c_void_p).value for each in draws)])

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Randomness, ()

    def seed(self, seed: int) -> None:
        _seed(self.words, seed)


@inline
def seed_words(words: Array, seed: int) -> None:
    bits = scrambled(uint64(seed))
    for place in range(3):
        bits += GOLDEN_RATIO
        words[place] = scrambled(bits)
    words[3], words[4] = 1, 0


@hot_kernel
def _seed(words: Array, seed: int) -> None:
    seed_words(words, seed)
