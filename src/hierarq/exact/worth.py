"""What a policy is worth, under whichever objective its process has: a total of rewards, or their rate."""

from typing import NamedTuple

import numpy as np

from hierarq.exact.chain import Values, chain_values
from hierarq.exact.gain import LongRun, differential_choice_values, long_run_values
from hierarq.exact.optimise import choice_values
from hierarq.exact.process import Process
from hierarq.jit import Array

Worth = Values | LongRun


class Figures(NamedTuple):
    """By point. They differ only under average reward, where they are the gain and the bias."""

    earned: Array  # what the objective counts
    ahead: Array  # what choices are compared by


def worth_of(process: Process, policy: Array) -> Worth:
    return (long_run_values if len(process.duration) else chain_values)(process, policy.astype(np.int32))


def figures(worth: Worth) -> Figures:
    return (
        Figures(worth.gain.value, worth.bias.value) if isinstance(worth, LongRun) else Figures(worth.value, worth.value)
    )


def q_values(process: Process, worth: Worth) -> Array:
    """By choice."""
    if isinstance(worth, LongRun):
        return differential_choice_values(process, worth)
    return choice_values(process, worth.value)


def paying_point(worth: Worth) -> int:
    """One on a loop that makes a total infinite, or -1."""
    return -1 if isinstance(worth, LongRun) else worth.paying
