"""Average reward: a learner pays for time at its own estimate ρ of the gain, and discounts nothing.

Each rule is told r − ρ τ in place of r, which makes it its own differential form. ρ follows the values, as in
Differential Q-learning (Wan, Naik and Sutton, 2021):

    ρ ← ρ + η Δ,    for each change Δ in any value

Values rise while ρ is too low and fall while it is too high, so they can rest only where it is right. η is 1 over the
number of values times the usual duration. Then ρ has caught up by the time that each value has changed once.
"""

from hierarq.jit import Record, inline, record

GAIN = record(
    value="f8",  # ρ
    values_learned="i8",
    time="f8",  # summed over its steps, as are the next two
    squared_time="f8",
    absolute_reward="f8",
)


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
        gain.value += change / (max(gain.values_learned, 1) * usual_duration)
