"""What a learner does about loops that cost nothing, when the discount is 1.

Going round such a loop is worth just as much as going on. So a greedy policy could go round for ever, and the
loop would keep any value that chance had given it. Once it has met one, and a reward that is worth going on for,
a learner discounts the steps that pay nothing, by an amount that falls as the noise in its values does.
"""

import math

from hierarq.describe.call_tree import NONE
from hierarq.jit import Record, inline, record

FREE_LOOPS = record(
    within_limit="f8",  # the discount of any step that costs nothing, where the return counts only up to a time limit
    noise="f8",  # in its values, as a share of them
    has_gained="?",
    has_looped="?",
    last_step="i8",  # of the latest run of steps that paid nothing,
    length="i8",  # its length,
    landmark="i8",  # and a state on it
)
_VARIES = 2**32 - 1  # in place of the one state that a choice has led to
# A step that goes astray by chance seldom holds a loop together, and the safest way often takes many of them.
_SHARE_UNDER_CHANCE = 1 / 16


@inline
def discount_of(loops: Record, choice: Record, reward: float, state: int, step: int) -> float:
    """For a step that cost nothing and led to this state, or to NONE at the episode's end."""
    loops.has_gained |= reward > 0
    if state == NONE:
        return 1.0
    if reward > 0:
        return loops.within_limit
    if not loops.has_looped:
        _look_for_loop(loops, state, step)
    choice.leads_to = state + 1 if choice.leads_to == 0 or choice.leads_to == state + 1 else _VARIES
    loss = loops.noise * _SHARE_UNDER_CHANCE if choice.leads_to == _VARIES else loops.noise
    return min(1 - loss, loops.within_limit)


@inline
def _look_for_loop(loops: Record, state: int, step: int) -> None:
    """Brent's method: move the landmark each time that the run doubles, and see whether it comes again."""
    loops.length = loops.length + 1 if loops.last_step == step - 1 else 1
    loops.last_step, loops.has_looped = step, loops.length > 1 and state == loops.landmark
    if loops.length & (loops.length - 1) == 0:
        loops.landmark = state


@inline
def revise_discount(loops: Record, tries: float) -> None:
    """As an episode begins. `tries` is the mean number of times that a choice has been tried."""
    loops.length = 0
    if loops.has_gained and loops.has_looped:
        loops.noise = 0.5 / math.sqrt(tries)
