"""Average reward: a learner pays for time at its own estimate ρ of the gain, and discounts nothing.

Each rule is told r − ρ τ in place of r, which makes it its own differential form. ρ follows the values, as in
Differential Q-learning (Wan, Naik and Sutton, 2021):

    ρ ← ρ + η Δ,    for each change Δ in any value

Values rise while ρ is too low and fall while it is too high, so they can rest only where it is right. η is such that
ρ has caught up by the time that each value has changed once.

One ρ cannot be right for two closed classes, so it must be that of the class where the greedy policy lives. Then a
trap that exploring falls into only sinks in value. So some episodes explore nothing, and the rest soon lose their
weight. Where tasks act for themselves, ρ comes from `measured_gain` instead.
"""

from hierarq.jit import Record, inline, record

GAIN = record(
    value="f8",  # ρ
    is_measured="?",
    weight="f8",  # of this episode's changes, from 0 to 1
    values_learned="i8",
    time="f8",  # summed over its steps, as are the rest
    weighted_time="f8",
    squared_time="f8",
    absolute_reward="f8",
)
GREEDY_SHARE = 1 / 4  # of the episodes that do not search


@inline
def weigh_episode(gain: Record, episode: int, is_greedy: bool) -> None:
    """Step sizes fall as 1 / n where there is chance, but not in a trap, so its weight must fall faster."""
    gain.weight = 1.0 if is_greedy else 1 / (1 + episode) ** 2


@inline
def count_step(gain: Record, reward: float, duration: float) -> None:
    gain.time += duration
    gain.weighted_time += gain.weight * duration
    gain.squared_time += duration**2
    gain.absolute_reward += abs(reward)


@inline
def usual_duration(gain: Record) -> float:
    """Of the step that a random moment falls in."""
    return gain.squared_time / gain.time


@inline
def follow_change(gain: Record, change: float) -> None:
    if gain.time > 0 and not gain.is_measured:
        changes_that_count = max(gain.values_learned * gain.weighted_time / gain.time, 1)
        gain.value += gain.weight * change / (changes_that_count * usual_duration(gain))
