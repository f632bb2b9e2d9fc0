"""The gain and bias of one choice per point, when nothing is discounted and the process may never end.

The gain g is the reward per unit of time in the long run. The bias h is what a point earns beyond that:

    g = P g,    h = r − g τ + P h,    with h averaging 0 over the time spent in each closed class

Each closed class is cut at one point, its anchor. Its gain is then the reward of a round trip from there over the
trip's time, so a periodic chain is no harder than any other. An ending counts as a class whose gain and bias are 0.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hierarq.exact.chain import STOP, Values, chain_values, components
from hierarq.exact.optimise import TOLERANCE, choice_values
from hierarq.exact.process import Process, owners, restricted
from hierarq.jit import Array

_FIRST_LOOK = 32  # steps of the chain, to guess where it spends its time
_LONGEST_TRIP = 100  # in tours of its class. A well visited anchor needs under one


class LongRun(NamedTuple):
    gain: Values  # by point, as is the bias
    bias: Values


class Recurrence:
    """One policy's chain, cut at its anchors."""

    def __init__(self, process: Process, policy: Array) -> None:
        self.chain = restricted(process, policy)
        component = components(self.chain, np.arange(len(policy), dtype=np.int32))
        sources = np.repeat(component, np.diff(self.chain.first_link))
        leaking = np.union1d(sources[sources != component[self.chain.target]], component[self.chain.leak > 0])
        recurrent = np.flatnonzero(~np.isin(component, leaking))
        self._members = recurrent[np.lexsort((-self._early_visits()[recurrent], component[recurrent]))]
        _, self._begins, self._sizes = np.unique(component[self._members], return_index=True, return_counts=True)
        self._cut_at(self._members[self._begins])
        tours = np.add.reduceat(self.chain.duration[self._members], self._begins)
        if (self._trip_time > _LONGEST_TRIP * tours).any():  # sums over so long a trip would lose their digits
            self._cut_at(self._well_visited())

    def gain(self) -> Values:
        rate, size = self._rate(self.chain.reward), self._rate(np.abs(self.chain.reward))
        rate[np.abs(rate) <= TOLERANCE * size] = 0.0  # so that a fair loop ties with an ending
        return Values(self._on_arrival(rate), self._on_arrival(size), -1)

    def bias(self, reward: Array, rate_scale: Array) -> Values:
        """Of rewards, by point, that come to 0 in the long run, to within the rounding of a rate of this scale."""
        sums = self._until_anchor(reward)
        mean = self._on_arrival(self._rate(sums.value * self.chain.duration))
        drift = rate_scale * (self.chain.duration + self._time_to_anchor / _LONGEST_TRIP)
        return Values(sums.value - mean, sums.scale + np.abs(mean) + drift, -1)

    def _early_visits(self) -> Array:
        size = len(self.chain.edge)
        backwards = sparse.csr_array((self.chain.weight, self.chain.target, self.chain.first_link), (size, size)).T
        visits = np.ones(size)
        for _ in range(_FIRST_LOOK):
            visits = (visits + backwards @ visits) / 2
        return visits

    def _cut_at(self, anchors: Array) -> None:
        self._anchors, self._cut = anchors, np.arange(len(self.chain.edge), dtype=np.int32)
        self._cut[anchors] = STOP
        self._time_to_anchor = self._until_anchor(self.chain.duration).value
        self._trip_time = choice_values(self._paying(self.chain.duration), self._time_to_anchor)[anchors]

    def _well_visited(self) -> Array:
        """In each class, a point with at least about an equal share of the time, found by keeping the heavier half."""
        places = np.arange(len(self._members)) - np.repeat(self._begins, self._sizes)
        found, width = np.zeros(len(self._sizes), int), 1 << int(self._sizes.max() - 1).bit_length()
        while width := width // 2:
            half = (places - np.repeat(found, self._sizes)) // width
            side = np.zeros(len(self._cut))
            side[self._members] = 1.0 * (half == 1) - (half == 0)
            found += width * (self._rate(side * self.chain.duration) > 0)
        return self._members[self._begins + found]

    def _paying(self, reward: Array) -> Process:
        return self.chain._replace(reward=reward)

    def _until_anchor(self, reward: Array) -> Values:
        return chain_values(self._paying(reward), self._cut)

    def _rate(self, reward: Array) -> Array:
        """By class."""
        trip_reward = choice_values(self._paying(reward), self._until_anchor(reward).value)[self._anchors]
        return trip_reward / self._trip_time

    def _on_arrival(self, by_class: Array) -> Array:
        """By point: the expected figure of the class that it ends up in."""
        if len(by_class) == 1 and not self.chain.leak.any():
            return np.full(len(self._cut), by_class[0])
        at_anchors = np.zeros(len(self._cut))
        at_anchors[self._anchors] = by_class
        on_next_step = choice_values(self._paying(np.zeros(len(self._cut))), at_anchors)
        return at_anchors + self._until_anchor(on_next_step).value


def long_run_values(process: Process, policy: Array) -> LongRun:
    chain = Recurrence(process, policy)
    gain = chain.gain()
    return LongRun(gain, chain.bias(priced(chain.chain, gain.value).reward, gain.scale))


def priced(process: Process, price: Array | float) -> Process:
    """With each choice charged for its time, at one price or at one for each choice."""
    reward = process.reward - price * process.duration
    return process._replace(reward=np.where(np.abs(reward) > TOLERANCE * np.abs(process.reward), reward, 0.0))


def gain_changes(process: Process, gain: Values) -> Array:
    """By choice: the gain that follows it, less that of its point. 0 where only rounding parts them."""
    free, owner = process._replace(reward=np.zeros(len(process.edge))), owners(process)
    change = choice_values(free, gain.value) - gain.value[owner]
    scale = np.maximum(choice_values(free, gain.scale), gain.scale[owner])
    return np.where(np.abs(change) > TOLERANCE * scale, change, 0.0)


def differential_choice_values(process: Process, values: LongRun) -> Array:
    """r − g τ + P h. A choice that changes the gain is worth infinitely more, or less."""
    q = choice_values(priced(process, values.gain.value[owners(process)]), values.bias.value)
    change = gain_changes(process, values.gain)
    return np.where(change == 0, q, np.copysign(np.inf, change))
