"""The price of time under average reward, where each task acts for itself.

There ρ cannot follow the values. The price decides what the tasks do, several prices can each be the gain that they
lead to, and at too low a price a task never ends. So, like the solver, it comes down to the gain from above:

    ρ = (the rate that greedy episodes have earned) + K σ / H

σ is the usual size of a reward, less its time at that rate. The horizon H is the time spent for each value learned.
What lies beyond it is discounted, so that values forget the earlier prices. H grows without bound as training goes on.
"""

import math

from hierarq.jit import Record, inline, record
from hierarq.learners.core.gain import usual_duration

EARNINGS = record(
    reward="f8",  # a weighted sum, as is the time
    time="f8",
    deviation="f8",  # of the rewards from their rate, summed
    weight="f8",  # of this episode
    steps="i8",  # in this episode
    last_length="i8",  # of an episode, in steps
)
_OPTIMISM = 30  # K


@inline
def begin_measuring(earnings: Record, episode: int, is_greedy: bool) -> None:
    """Later greedy episodes count for ever more than the rest."""
    earnings.weight = (1.0 + episode) ** 2 if is_greedy else 1.0
    earnings.last_length, earnings.steps = earnings.steps, 0


@inline
def measure_step(gain: Record, earnings: Record, reward: float, duration: float, steps: int) -> float:
    """Set ρ after the last of this many steps, and give that step's discount."""
    earnings.steps += 1
    weight = earnings.weight * _taper(earnings)
    earnings.reward += weight * reward
    earnings.time += weight * duration
    if earnings.time == 0:
        return 1.0
    rate = earnings.reward / earnings.time
    earnings.deviation += abs(reward - rate * duration)
    horizon = usual_duration(gain) + gain.time / (1 + gain.values_learned)
    gain.value = rate + _OPTIMISM * (earnings.deviation / steps) / horizon
    return math.exp(-duration / horizon)


@inline
def _taper(earnings: Record) -> float:
    """0 at both ends of an episode, so that neither the way from the start nor a part of a cycle tilts the rate."""
    if earnings.last_length == 0:
        return 1.0
    share = min(earnings.steps / (earnings.last_length + 1), 1.0)
    return (share * (1 - share)) ** 2
