"""Learning what follows a child's greedy policy, although the child explores or is cut short.

A call in which nothing happened to explore shows the greedy policy, but such calls lean to the
short ones, and a long task has none. So the parent asks beforehand, for a share of its calls, that
nothing explore. Where outcomes vary, it learns from those alone.
"""

from typing import Protocol

from hierarq.describe.outline import NONE
from hierarq.jit import Record, compiled_methods, inline, int64
from hierarq.learners.protocol import Caller, Learner
from hierarq.tables.streams import uniform
from hierarq.tables.tree import ROOT

_NOISY = 8  # changes of sign in a cell's error
_HUSHED_SHARE = 1 / 4
_FADED = 1e-3  # a discount below which what follows no longer matters


@compiled_methods
class Resumer(Caller, Protocol):
    def resume(self, node: int, discount: float, state: int) -> None:
        """What follows the node's call is `discount` times what would follow the same call made in `state`."""


@inline
def hush_sometimes(agent: Learner, node: int, child: int) -> None:
    if uniform(agent.control.frames[node]) < _HUSHED_SHARE:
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


@inline
def cut_short(agent: Resumer, state: int) -> None:
    """Learn from the calls that a time limit leaves open. Under a discount, a child may rightly never end."""
    frames, child, discount = agent.control.frames, agent.control.clock[0].node, 1.0
    while child != ROOT:
        node = int64(agent.tree.nodes[child].parent)
        discount *= frames[child].discount
        frames[node].greedy_from = max(frames[node].greedy_from, frames[child].greedy_from)
        if agent.tree.nodes[child].open_ended:
            frames[child].greedy_from = 0  # nothing follows it, whatever it does
        if agent.tree.nodes[child].open_ended or discount < _FADED:
            agent.resume(node, 0.0, state)
        elif discount < 1 and agent.tree.allowed[state, frames[node].edge]:
            agent.resume(node, discount, state)
        child = node
