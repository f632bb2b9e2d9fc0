"""Which calls a parent may learn from.

A call is a *fair sample* if it shows what the child's greedy policy does. Calls that merely happened not to explore
would lean to the short ones, so some calls are told beforehand to be greedy.
"""

from hierarq.jit import inline, uint64
from hierarq.learners.core.control import NO_EXPLORATION
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.table import NOISY
from hierarq.tables.tree import ROOT

_LONGEST_LEAD = 2**30  # that a frame's field holds


@inline
def mode_of_call(learner: Learner, parent: int, child: int) -> int:
    """The parent's own, unless a greedy call is due."""
    frames = learner.control.frames
    is_due = learner.needs_greedy_calls(child) and frames[uint64(child)].greedy_lead <= 0
    return NO_EXPLORATION if is_due and learner.random() < 0.5 else frames[uint64(parent)].mode


@inline
def count_call(learner: Learner, parent: int, child: int, has_ended: bool) -> None:
    """Greedy calls get 1 step in height + 1, so that each level is the lowest to explore for an equal share."""
    clock, frames = learner.control.clock, learner.control.frames
    call, height = frames[uint64(child)], learner.tree.nodes[uint64(child)].height
    length, was_greedy = clock.step - call.began, call.mode == NO_EXPLORATION
    if was_greedy and has_ended:
        clock.longest_call = max(clock.longest_call, length)
    if frames[uint64(parent)].mode != NO_EXPLORATION:  # a greedy parent tries nothing new, so its calls do not count
        lead = call.greedy_lead + (length * height if was_greedy else -length)
        call.greedy_lead = min(max(lead, -_LONGEST_LEAD), _LONGEST_LEAD)


@inline
def is_fair_from(learner: Learner, child: int, step: int, state: int) -> bool:
    """Whether the child's call is a fair sample from this step, in this state, to its end."""
    call = learner.control.frames[uint64(child)]
    if call.mode == NO_EXPLORATION:
        return True
    return call.greedy_from <= step and learner.tally(state, learner.tree.nodes[uint64(child)].via).reversals < NOISY


@inline
def is_fair_though_cut(learner: Learner, child: int, state: int) -> bool:
    """Whether a call that a time limit stopped in this state says what the whole call is worth.

    It does if the parent has a value for the rest of it, or if it took most of the episode and so may never end.
    """
    frames, now = learner.control.frames, learner.control.clock.step
    call_length, episode_length = now - frames[uint64(child)].began, now - frames[ROOT].began
    return 2 * call_length > episode_length or learner.was_tried(state, learner.tree.nodes[uint64(child)].via)
