"""Learning what a child's greedy policy does, although the child explores.

A call in which nothing happened to explore shows the greedy policy, but such calls lean to the
short ones. That matters only where outcomes vary. There the parent asks beforehand, for a share
of its calls, that nothing explore, and learns from those alone.
"""

from hierarq.describe.outline import NONE
from hierarq.jit import Record, inline
from hierarq.learners.protocol import Learner
from hierarq.tables.streams import uniform

_NOISY = 8  # changes of sign in a cell's error
_HUSHED_SHARE = 1 / 3


@inline
def hush_sometimes(agent: Learner, node: int, child: int, tally: Record) -> None:
    if tally.reversals >= _NOISY and uniform(agent.control.frames[node]) < _HUSHED_SHARE:
        agent.control.frames[child].hushed = True


@inline
def is_fair_from(agent: Learner, child: int, step: int, tally: Record) -> bool:
    """Whether the child's call, from this step to its end, is a fair sample for the cell with this tally."""
    run = agent.control.frames[child]
    return run.greedy_from <= step and (run.hushed or tally.reversals < _NOISY)


@inline
def is_fair(agent: Learner, child: int, tally: Record) -> bool:
    """The same for a whole choice, which may be a primitive one."""
    return child == NONE or is_fair_from(agent, child, agent.control.frames[child].began, tally)
