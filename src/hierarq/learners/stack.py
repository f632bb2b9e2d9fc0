"""The call stack, and the part of each step that is the same for every learner."""

import math

from hierarq.describe.outline import NONE
from hierarq.jit import inline, int64
from hierarq.learners.choice import explore, recall, toss
from hierarq.learners.protocol import Caller, Learner
from hierarq.lowering import rarely
from hierarq.tables.tree import ROOT

# An optimistic learner treats a step that pays nothing as costing a little, or it could idle on
# a hope that no experience ever contradicts. See docs/learning.md.
_TOLL = 1e-100
_IMPATIENCE = 0.1
CALLED = -2
_ENDING = 1  # which of a node's tosses
FAINT_HOPE = 1e-90  # the root's, before any reward: an untried choice beats an ending that pays nothing


@inline
def hope(agent: Learner, node: int) -> float:
    return agent.control.hope[agent.tree.nodes[node].task]


@inline
def hope_overall(agent: Learner, node: int) -> float:
    """For a learner whose values run to the episode's end, past the end of the task."""
    return agent.control.hope[ROOT] if agent.control.frames[node].optimistic else hope(agent, node)


@inline
def is_over(agent: Learner, node: int, state: int, terminated: bool) -> bool:
    return terminated or has_ended(agent, node, state)


@inline
def has_ended(agent: Learner, node: int, state: int) -> bool:
    if not agent.tree.ends[state, node]:
        return False
    return not rarely(agent.tree.nodes[node].wavers) or toss(agent, node, _ENDING) >= agent.tree.stays[state, node]


@inline
def next_chooser(agent: Learner, node: int, state: int) -> int:
    while has_ended(agent, node, state):
        node = int64(agent.tree.nodes[node].parent)
    return node


@inline
def enter(agent: Learner, node: int) -> None:
    frame, clock = agent.control.frames[node], agent.control.clock[0]
    frame.began, frame.greedy_from = clock.step, 0
    frame.earned, frame.discount = 0.0, 1.0
    clock.node = node


@inline
def descend(agent: Caller, state: int) -> int:
    """Let each task choose, from the one in control down to a primitive action."""
    while True:
        action = choose(agent, state)
        if action != CALLED:
            return action


@inline
def choose(agent: Caller, state: int) -> int:
    """One choice of the task in control: an action, CALLED if a child now has control, or NONE."""
    clock = agent.control.clock[0]
    node = clock.node
    greedy, highest = recall(agent, node, state)
    if greedy == NONE:
        return NONE
    frame = agent.control.frames[node]
    frame.state, frame.edge = state, explore(agent, node, state, greedy, highest)
    if frame.edge != greedy:
        frame.greedy_from = clock.step + 1
    edge = agent.tree.edges[frame.edge]
    if edge.child != NONE:
        agent.control.frames[edge.child].hushed = frame.hushed
    agent.begin(node, state, highest)
    if edge.child == NONE:
        return int64(edge.action)
    enter(agent, int64(edge.child))
    return CALLED


@inline
def unwind(agent: Caller, earned: float, discount: float, state: int, terminated: bool) -> None:
    """Complete the primitive action, and then each call that it brings to an end."""
    clock, frames = agent.control.clock[0], agent.control.frames
    while True:
        node = clock.node
        agent.complete(node, earned, discount, state, terminated)
        frame = frames[node]
        frame.earned += frame.discount * earned
        frame.discount *= discount
        if node == ROOT or not is_over(agent, node, state, terminated):
            return
        earned, discount, clock.node = frame.earned, frame.discount, agent.tree.nodes[node].parent
        frames[clock.node].greedy_from = max(frames[clock.node].greedy_from, frame.greedy_from)


@inline
def experience(agent: Learner, reward: float, gamma: float, state: int, terminated: bool, truncated: bool) -> None:
    """Give the learner the result of its last action."""
    clock, discount = agent.control.clock[0], gamma
    clock.step += 1
    if rarely(reward > 0):
        _raise_hopes(agent, reward)
    elif rarely(reward == 0) and agent.control.frames[clock.node].optimistic:
        reward = -_TOLL
        if gamma == 1 and not terminated and agent.control.hope[ROOT] > FAINT_HOPE:
            discount = 1 - _IMPATIENCE / math.sqrt(1 + clock.episode)
    agent.observe(reward, discount, state, terminated)
    if rarely(terminated | truncated):
        if not terminated:
            agent.interrupt(state)
        clock.episode += 1
        clock.foreseen = 0
        agent.control.frames[ROOT].hushed = clock.episode >= clock.explores_until
        enter(agent, int64(ROOT))


@inline
def _raise_hopes(agent: Learner, reward: float) -> None:
    node = agent.control.clock[0].node
    while node != NONE:
        if agent.control.frames[node].optimistic:
            agent.control.hope[agent.tree.nodes[node].task] = max(hope(agent, node), reward)
        node = agent.tree.nodes[node].parent
