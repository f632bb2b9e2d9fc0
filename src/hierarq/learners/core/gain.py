"""Average reward: a learner pays for time at its own estimate ρ of the gain, and discounts nothing.

Each rule is told r − ρ τ in place of r, which makes it its own differential form. ρ follows the values, as in
Differential Q-learning (Wan, Naik and Sutton, 2021):

    ρ ← ρ + η Δ,    for each change Δ in any value

Values rise while ρ is too low and fall while it is too high, so they can rest only where it is right. With n values and a
usual duration τ, η is 1 / (τ √n). 1 / τ would suit a policy that uses one of the values, and 1 / (τ n) one that uses all.

One ρ cannot be right for two closed classes, so it must be that of the class where the greedy policy lives. Then a
trap that exploring falls into only sinks in value. So some episodes explore nothing, and the rest soon lose their say.
"""

import math

from hierarq.jit import Record, inline, record

GAIN = record(
    value="f8",  # ρ
    values_learned="i8",
    say="f8",  # of this episode's changes, from 0 to 1
    time="f8",  # summed over its steps, as are the next two
    squared_time="f8",
    absolute_reward="f8",
)
_GREEDY_SHARE = 1 / 4  # of the episodes that do not search


@inline
def is_greedy_episode_due(chance: float) -> bool:
    return chance < _GREEDY_SHARE


@inline
def weigh_episode(gain: Record, episode: int, is_greedy: bool) -> None:
    """Step sizes fall as 1 / n where there is chance, but not in a trap, so its say must fall faster."""
    gain.say = 1.0 if is_greedy else 1 / (1 + episode) ** 2


@inline
def less_price_of_time(gain: Record, reward: float, duration: float) -> float:
    gain.time += duration
    gain.squared_time += duration**2
    gain.absolute_reward += abs(reward)
    return reward - gain.value * duration


@inline
def follow_change(gain: Record, change: float) -> None:
    if gain.time > 0:
        usual_duration = gain.squared_time / gain.time  # of the step that a random moment falls in
        gain.value += gain.say * change / (math.sqrt(max(gain.values_learned, 1)) * usual_duration)
