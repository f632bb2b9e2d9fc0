"""What a policy is worth, under whichever objective its process has: a total of rewards, or their rate."""

import numpy as np

from hierarq.exact.chain import Values, chain_values
from hierarq.exact.gain import Recurrence
from hierarq.exact.optimise import choice_values
from hierarq.exact.process import Process
from hierarq.jit import Array

Worth = Values | Recurrence


def worth_of(process: Process, policy: Array) -> Worth:
    return (Recurrence if len(process.duration) else chain_values)(process, policy.astype(np.int32))


def earnings(worth: Worth) -> Array:
    """By point: what the objective counts, which is the return or the gain."""
    return (worth.gain if isinstance(worth, Recurrence) else worth).value


def point_values(worth: Worth) -> Array:
    """By point: what choices are compared by, which is the return or the bias."""
    return (worth.bias if isinstance(worth, Recurrence) else worth).value


def q_values(process: Process, worth: Worth) -> Array:
    """By choice."""
    return worth.choice_values(process) if isinstance(worth, Recurrence) else choice_values(process, worth.value)


def paying_point(worth: Worth) -> int:
    """One on a loop that makes a total infinite, or -1."""
    return -1 if isinstance(worth, Recurrence) else worth.paying
