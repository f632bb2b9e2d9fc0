"""What a learner does about loops that cost nothing, when the discount is 1.

Going round such a loop is worth just as much as going on. So a greedy policy could go round for ever, and the
loop would keep any value that chance had given it. Once it has met one, and a reward that is worth going on for,
a learner discounts the steps that pay nothing, by an amount that falls as the error in its values does.
"""

import math

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Record, inline, record, uint64
from hierarq.jit.bits import scrambled

FREE_LOOPS = record(
    within_limit="f8",  # the discount of a step that costs nothing, where the return counts only up to a time limit
    loss="f8",  # 1 − the discount of a step that pays nothing
    has_gained="?",
    has_wage="?",  # a gain that did not end the episode
    has_varied="?",  # whether any choice has had two outcomes, or a fixed policy could give it them
    has_looped="?",
    last_step="i8",  # of the latest run of steps that paid nothing,
    length="i8",  # its length,
    landmark="i8",  # and a state on it
)
_VARIES = 2**32 - 1  # in place of the one outcome that a choice has had
# A step that goes astray by chance seldom holds a loop together, and the safest way often takes many of them.
_SHARE_UNDER_CHANCE = 1 / 16


@inline
def discount_of(loops: Record, choice: Record, reward: float, state: int) -> float:
    """For a step that led to this state, or to NONE at the episode's end."""
    varies = _note_outcome(choice, reward, state)
    loops.has_varied |= varies
    loops.has_gained |= reward > 0
    if state == NONE or reward < 0:
        return 1.0
    if reward > 0:
        loops.has_wage = True
        return loops.within_limit
    discount = 1 - (loops.loss * _SHARE_UNDER_CHANCE if varies else loops.loss)
    # A sure prize that it has collected lies within the limit, and is worth no less for being far.
    time_matters = loops.has_varied or loops.has_wage
    return min(discount, loops.within_limit) if time_matters else discount


@inline
def _note_outcome(choice: Record, reward: float, state: int) -> bool:
    """Whether the choice has now had more than one outcome. It keeps a hash of its first, which is never 0."""
    outcome = np.uint32(scrambled(np.float64(reward + 0.0).view(np.uint64) + uint64(state)) | uint64(1))
    choice.outcome = outcome if choice.outcome == 0 or choice.outcome == outcome else _VARIES
    return choice.outcome == _VARIES


@inline
def look_for_loop(loops: Record, state: int, step: int) -> None:
    """Brent's method: move the landmark each time that the run doubles, and see whether it comes again."""
    loops.length = loops.length + 1 if loops.last_step == step - 1 else 1
    loops.last_step, loops.has_looped = step, loops.length > 1 and state == loops.landmark
    if loops.length & (loops.length - 1) == 0:
        loops.landmark = state


@inline
def revise_discount(loops: Record, tries: float) -> None:
    """As an episode begins. `tries` is the mean number of times that a choice has been tried.

    Under chance the loss must outweigh noise. With none, it need only wear down a value that has gone stale.
    """
    loops.length = 0
    if loops.has_gained and loops.has_looped:
        loops.loss = 0.5 / (math.sqrt(tries) if loops.has_varied else tries)
