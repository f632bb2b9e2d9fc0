"""What an update rule is told."""

from typing import NamedTuple

from hierarq.describe.call_tree import NONE
from hierarq.jit import inline, int64


class Feedback(NamedTuple):
    """The result of an action, as the world gives it."""

    reward: float
    duration: float
    discount: float  # γ to the power of that
    state: int
    terminated: bool
    truncated: bool


class Step(NamedTuple):
    """A choice that has run its course: one action, or a call of N actions."""

    node: int  # the task that chose, under its call stack
    state: int  # s
    edge: int  # a
    child: int  # the node that was called, or NONE for an action
    reward: float  # r, or for a call r₁ + γ r₂ + ... Under average reward each r is less the price of its time
    discount: float  # γᴺ, where N is the time taken, or 0 if the episode has ended
    next_state: int  # s′. If the episode has ended, s again: it is safe to read, and the discount cancels it
    next_node: int  # the task that chooses next, or NONE if the episode has ended
    ended: bool  # whether the task has ended
    exit_state: int  # s′ even if the episode has ended, when only a pseudo-reward can be read there
    exit_discount: float  # γᴺ even if the episode has ended, for what is paid on leaving
    duration: float  # of the last action
    is_fair: bool  # False for a call that does not show the child's greedy policy


@inline
def step_of_action(node: int, state: int, edge: int, feedback: Feedback, next_node: int) -> Step:
    """For an action that was not really taken here."""
    return Step(
        node=node,
        state=state,
        edge=edge,
        child=int64(NONE),
        reward=feedback.reward,
        discount=0.0 if feedback.terminated else feedback.discount,
        next_state=state if feedback.terminated else feedback.state,
        next_node=next_node,
        ended=node != next_node,
        exit_state=feedback.state,
        exit_discount=feedback.discount,
        duration=feedback.duration,
        is_fair=True,
    )


class NewCall(NamedTuple):
    """A call that has just been made."""

    node: int
    state: int
    edge: int
    is_fair: bool
    child: int


class Choice(NamedTuple):
    """All that a table needs of either, for a rule that updates some other choice too."""

    node: int
    state: int
    edge: int
    is_fair: bool


Chosen = Step | NewCall | Choice
