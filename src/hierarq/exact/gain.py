"""The gain and bias of one choice per point, when nothing is discounted and the process may never end.

The gain g is the reward per unit of time in the long run. The bias h is what a point earns beyond that:

    g = P g,    h = r − g τ + P h,    with h averaging 0 over the time spent in each closed class

Each closed class is cut at one point, its anchor. Its gain is then the reward of a round trip from there over the
trip's time, so a periodic chain is no harder than any other. An ending counts as a class whose gain and bias are 0.
"""

from functools import cached_property

import numpy as np

from hierarq.errors import LimitError
from hierarq.exact.chain import STOP, Values, chain_values, components
from hierarq.exact.optimise import TOLERANCE, choice_values
from hierarq.exact.process import Process, by_link, owners, restricted, without_rewards
from hierarq.jit import Array, hot_kernel, kernel

_FIRST_LOOK = 32  # steps of the chain, to guess where it spends its time
_LONGEST_TRIP = 100  # in tours of its class. A well visited anchor needs under one
_LONGEST_TIME = 1e100  # so that a sum of such sums cannot overflow
TOO_SLOW = (
    "some parts of this problem take so long to reach from others that rounding would decide its gain. "
    "Use a discount, or make its rarest events less rare."
)


class Recurrence:
    """One policy's chain, cut at its anchors."""

    def __init__(self, process: Process, policy: Array) -> None:
        self.policy, self._chain = policy, restricted(process, policy)
        component = self._component = components(self._chain, np.arange(len(policy), dtype=np.int32))
        sources = by_link(self._chain, component)
        leaking = np.union1d(sources[sources != component[self._chain.target]], component[self._chain.leak > 0])
        recurrent = self._is_recurrent = ~np.isin(component, leaking)
        members = np.flatnonzero(recurrent)
        self._members = members[np.lexsort((-_early_visits(self._chain)[members], component[members]))]
        _, self._begins, self._sizes = np.unique(component[self._members], return_index=True, return_counts=True)
        self._cut_at(self._members[self._begins])
        tours = np.add.reduceat(self._chain.duration[self._members], self._begins)
        if (self._trip_time > _LONGEST_TRIP * tours).any():  # sums over so long a trip would lose their digits
            with np.errstate(invalid="ignore"):
                self._cut_at(self._well_visited())
        # The chance of reaching a part that is so slow to leave would underflow, however much time it gets.
        if not (self._time_to_anchor[self._members] < _LONGEST_TIME).all():
            raise LimitError(TOO_SLOW)

    @cached_property
    def gain(self) -> Values:
        return Values(self._expected(*self._gain_range), self._on_arrival(self._class_scales), -1)

    @cached_property
    def bias(self) -> Values:
        return self.bias_of(priced(self._chain, self.gain.value).reward, self.gain.scale)

    @property
    def has_bias(self) -> bool:
        """False if from some point it takes too long to reach a class for any sum on the way to be worked out."""
        return bool((self._time_to_anchor < _LONGEST_TIME).all())

    def bias_of(self, reward: Array, rate_scale: Array) -> Values:
        """Of rewards, by point, that come to 0 in the long run, to within the rounding of a rate of this scale."""
        is_far = ~(self._time_to_anchor < _LONGEST_TIME)
        sums = chain_values(self._paying(reward), np.where(is_far, STOP, self._cut).astype(np.int32))
        mean = self._on_arrival(self._rate(sums.value * self._chain.duration))
        drift = rate_scale * (self._chain.duration + np.where(is_far, 0.0, self._time_to_anchor) / _LONGEST_TRIP)
        bias = np.where(is_far, np.copysign(np.inf, reward), sums.value - mean)
        return Values(bias, sums.scale + np.abs(mean) + drift, -1)

    def gain_changes(self, process: Process) -> Array:
        """By choice of a process over the same points: the sign of what it does to the gain, if the policy follows it.

        However small a chance is, it adds up in a loop. So a choice also counts as better if the worst class that it
        can lead to is as good as its point's best, and another is better; and as worse likewise.
        """
        free, owner, gain = without_rewards(process), owners(process), self.gain
        margin = TOLERANCE * np.maximum(choice_values(free, gain.scale), gain.scale[owner])
        change = choice_values(free, gain.value) - gain.value[owner]
        lowest, highest = self._gain_range
        worst_after, best_after = -_highest_target(process, -lowest), _highest_target(process, highest)
        is_better = (worst_after >= highest[owner] - margin) & (best_after > highest[owner] + margin)
        is_worse = (best_after <= lowest[owner] + margin) & (worst_after < lowest[owner] - margin)
        return 1 * (is_better | (change > margin)) - (is_worse | (change < -margin))

    def reaches_higher(self, process: Process) -> Array:
        """By choice: whether it can lead to a point with a higher gain than its own point's, or to a higher class."""
        (_, highest), owner, margin = self._gain_range, owners(process), TOLERANCE * self.gain.scale
        to_point = _highest_target(process, self.gain.value) > (self.gain.value + margin)[owner]
        to_class = _highest_target(process, highest) > (highest + margin)[owner]
        return to_point | to_class

    def choice_values(self, process: Process) -> Array:
        """r − g τ + P h. A choice that changes the gain is worth infinitely more, or less."""
        q = choice_values(priced(process, self.gain.value[owners(process)]), self.bias.value)
        change = self.gain_changes(process)
        return np.where(change == 0, q, np.copysign(np.inf, change))

    def usual_reward(self, process: Process) -> float:
        """In size: that of a step in its classes, or else the least that there is."""
        sizes = np.abs(process.reward)
        in_classes = self._class_scales.max(initial=0) * self._chain.duration.mean()
        return float(max(in_classes, sizes[sizes > 0].min(initial=sizes.max())))

    @cached_property
    def _class_scales(self) -> Array:
        return self._rate(np.abs(self._chain.reward))

    @cached_property
    def _class_gains(self) -> Array:
        """A fair loop comes to exactly 0, so that it ties with an ending."""
        rates = self._rate(self._chain.reward)
        return np.where(np.abs(rates) > TOLERANCE * self._class_scales, rates, 0.0)

    @cached_property
    def _gain_range(self) -> tuple[Array, Array]:
        return self._range(self._class_gains)

    def _cut_at(self, anchors: Array) -> None:
        self._anchors, self._cut = anchors, np.arange(len(self._chain.edge), dtype=np.int32)
        self._cut[anchors] = STOP
        self._time_to_anchor = chain_values(self._paying(self._chain.duration), self._cut).value
        self._trip_time = choice_values(self._paying(self._chain.duration), self._time_to_anchor)[anchors]

    def _well_visited(self) -> Array:
        """In each class, a point with at least about an equal share of the time, found by keeping the heavier half."""
        places = np.arange(len(self._members)) - np.repeat(self._begins, self._sizes)
        found, width = np.zeros(len(self._sizes), int), 1 << int(self._sizes.max() - 1).bit_length()
        while width := width // 2:
            half = (places - np.repeat(found, self._sizes)) // width
            side = np.zeros(len(self._cut))
            side[self._members] = 1.0 * (half == 1) - (half == 0)
            found += width * (self._rate(side * self._chain.duration) > 0)
        return self._members[self._begins + found]

    def _paying(self, reward: Array) -> Process:
        return self._chain._replace(reward=reward)

    def _rate(self, reward: Array) -> Array:
        """By class."""
        within_classes = chain_values(
            self._paying(reward), np.where(self._is_recurrent, self._cut, STOP).astype(np.int32)
        )
        return choice_values(self._paying(reward), within_classes.value)[self._anchors] / self._trip_time

    def _highest(self, by_class: Array) -> Array:
        """By point: the highest figure of any class that it can end up in."""
        found = np.full(self._component.max() + 1, -np.inf)
        found[self._component[self._chain.leak > 0]], found[self._component[self._anchors]] = 0.0, by_class
        _pass_back(self._chain, self._component, np.argsort(self._component), found)
        return found[self._component]

    def _range(self, by_class: Array) -> tuple[Array, Array]:
        return -self._highest(-by_class), self._highest(by_class)

    def _on_arrival(self, by_class: Array) -> Array:
        """By point: the expected figure of the class that it ends up in."""
        return self._expected(*self._range(by_class))

    def _expected(self, lowest: Array, highest: Array) -> Array:
        """The same, given each point's range. In a class the two agree."""
        if (is_sure := highest - lowest <= TOLERANCE * np.abs(highest)).all():
            return highest
        known, unsure = np.where(is_sure, highest, 0.0), np.where(is_sure, STOP, self._cut).astype(np.int32)
        if not self.has_bias:
            time_to_decide = chain_values(self._paying(self._chain.duration), unsure).value
            if not time_to_decide.max() < _LONGEST_TIME:
                raise LimitError(TOO_SLOW)
        on_next_step = choice_values(without_rewards(self._chain), known)
        return known + chain_values(self._paying(on_next_step), unsure).value


@kernel
def _early_visits(chain: Process) -> Array:
    """By point, from an even spread. It is only a guess, so each sweep moves half of each share in place."""
    visits = np.ones(len(chain.edge))
    for _ in range(_FIRST_LOOK):
        for point in range(len(visits)):
            moving = visits[point] = visits[point] / 2
            for link in range(chain.first_link[point], chain.first_link[point + 1]):
                visits[chain.target[link]] += moving * chain.weight[link]
    return visits


@hot_kernel
def _pass_back(chain: Process, component: Array, last_first: Array, highest: Array) -> None:
    """Give each component the highest figure of any that it leads to."""
    for point in last_first:
        for link in range(chain.first_link[point], chain.first_link[point + 1]):
            highest[component[point]] = max(highest[component[point]], highest[component[chain.target[link]]])


def _highest_target(process: Process, by_point: Array) -> Array:
    """By choice."""
    found = np.where(process.leak > 0, 0.0, -np.inf)
    np.maximum.at(found, by_link(process, np.arange(len(found))), by_point[process.target])
    return found


def priced(process: Process, price: Array | float) -> Process:
    """With each choice charged for its time, at one price or at one for each choice."""
    reward = process.reward - price * process.duration
    return process._replace(reward=np.where(np.abs(reward) > TOLERANCE * np.abs(process.reward), reward, 0.0))
