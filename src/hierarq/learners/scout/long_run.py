"""Planning for average reward: the highest gain in the model, and then the highest bias.

The model ends an episode where it cannot say what follows. Such an end counts as the lowest gain that there could be.
"""

from typing import NamedTuple

import numpy as np

from hierarq.exact.best_gain import optimise_gain
from hierarq.exact.chain import Values
from hierarq.exact.gain import priced
from hierarq.exact.process import Process, owners
from hierarq.jit import Array
from hierarq.learners.core.control import Control, mean_duration


class GainPlan(NamedTuple):
    """Gains are measured from `lowest_gain`, and so are the rewards of `process`."""

    process: Process
    gain: Values
    bias: Values
    policy: Array
    lowest_gain: float
    reward_size: float  # per unit of time, in its experience

    def gain_from(self, starts: Array) -> float:
        return float(self.gain.value[starts].sum() / max(len(starts), 1) + self.lowest_gain)

    def as_total(self, starts: Array, time: float) -> tuple[Process, Values, float]:
        """One number for each point: its bias, less what a lower gain than the starts' would lose over this time.

        Also gives a process that has those values, and the value of an end.
        """
        gain, usual_gain = self.gain.value, self.gain.value[starts].max(initial=-self.lowest_gain / 2)
        process, of_end = priced(self.process, gain[owners(self.process)]), -time * usual_gain
        values = np.where(gain > 0, self.bias.value + time * (gain - usual_gain), of_end)
        scale = self.bias.scale + time * np.abs(gain - usual_gain)
        return process._replace(reward=process.reward + process.ending * of_end), Values(values, scale, -1), of_end


def plan_for_gain(process: Process, is_action: Array, control: Control) -> GainPlan:
    usual_duration = mean_duration(control) or 1.0
    lowest_gain = -2 * (np.abs(process.reward).max(initial=0) or 1.0) / usual_duration
    least_duration = usual_duration / (1 + control.clock["step"])  # a few samples can make a loop seem to take no time
    durations = (
        np.maximum(process.duration, least_duration * is_action) if len(process.duration) else np.zeros(len(is_action))
    )
    process = priced(process._replace(duration=durations), lowest_gain)
    best = optimise_gain(process)
    reward_size = control.gain["absolute_reward"] / (control.gain["time"] or 1.0)
    return GainPlan(process, best.gain, best.bias, best.policy, float(lowest_gain), float(reward_size))
