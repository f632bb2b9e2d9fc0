"""The compiled entry points. Each is written once, and compiled for each class of learner."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, hot_kernel, inline, int64, rarely, record, uint64
from hierarq.jit.bits import scrambled
from hierarq.jit.intrinsics import keep_loops_rolled
from hierarq.learners.core.control import NEEDS_REBUILD, default_time_limit
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.stack import act, begin_episode, next_chooser, observe
from hierarq.learners.core.step import Feedback
from hierarq.run.counterfactuals import share_live, share_on_table
from hierarq.tables.model import Transitions
from hierarq.tables.successors import Successors, draw_first_state, draw_step
from hierarq.tables.tree import ROOT, edges_of
from hierarq.tables.walk import Walk, first_asked, follow

LEARN, ACT, TERMINATED, TRUNCATED, INSTANT = 1, 2, 4, 8, 16
REBUILD = -2  # in place of an action: bind the learner again to larger arrays, and ask once more

WORLD = record(
    stream="u8",
    state="u4",
    states_met="u4",  # on a table, as is the next
    drawn="i8",  # the last outcome
    has_begun="?",  # the episode
    length="i8",  # of the episode so far
    gain="f8",  # its discounted return so far
    discount="f8",
    returns="f8",  # summed over all finished episodes
    returns_per_step="f8",  # likewise
)


@inline
def _arrive(world: Record, is_met: Array, state: int) -> None:
    if rarely(not is_met[uint64(state)]):
        is_met[uint64(state)] = True
        world.states_met += 1


@inline
def account(world: Record, clock: Record, reward: float, discount: float, is_instant: bool) -> None:
    if rarely(is_instant):  # it counts towards no limit
        clock.instants += 1
        clock.pause_at += clock.pause_at > 0
        return
    world.length += 1
    world.gain += world.discount * reward
    # A discount that sank to the subnormal numbers would slow every later step.
    world.discount = max(world.discount * discount, 1e-100)


@inline
def close_account(world: Record) -> None:
    world.returns += world.gain
    world.returns_per_step += world.gain / world.length
    world.length, world.gain, world.discount = 0, 0.0, 1.0
    world.has_begun = False


@hot_kernel
def advance(
    learner: Learner,
    worlds: Array,
    is_met: Array,
    transitions: Transitions,
    successors: Successors,
    counterparts: Array,
    last_episode: int,
    time_limit: int,
) -> bool:
    """Learn on a domain's table until the clock's `pause_at`, or this episode. False if a task could not choose.

    A time limit of 0 is the default one, for the states met so far: no learner may know how many there are.
    """
    keep_loops_rolled()
    world, clock = worlds[0], learner.control.clock
    state, limit = int64(world.state), time_limit or default_time_limit(0, 0)
    while clock.step < clock.pause_at and clock.episode < last_episode:
        if not world.has_begun:
            state, world.has_begun = draw_first_state(transitions, successors, world), True
            _arrive(world, is_met, state)
            begin_episode(learner)
        while clock.step < clock.pause_at:
            action = act(learner, state)
            if rarely(action == NONE):
                world.state = state
                return False
            drawn = draw_step(transitions, successors, state, action, world)
            if learner.counterfactual and rarely(len(counterparts) > 0):
                share_on_table(learner, transitions, counterparts[state], state * transitions.actions + action, world)
            reward, duration, discount, state, terminated, is_instant = drawn
            truncated = False
            if rarely(world.length + 1 >= limit) and not is_instant:
                limit = time_limit or default_time_limit(world.states_met, clock.longest_call)
                truncated = world.length + 1 >= limit
            if not terminated:
                _arrive(world, is_met, state)
            account(world, clock, reward, discount, is_instant)
            observe(learner, Feedback(reward, duration, discount, state, terminated, truncated))
            if rarely(terminated | truncated):
                close_account(world)
                break
    world.state = state
    return True


@hot_kernel
def live_step(
    learner: Learner, worlds: Array, reward: float, duration: float, state: int, flags: int, others: Array
) -> int:
    """One call for each step of a live environment: learn from the last action, and choose the next."""
    keep_loops_rolled()
    world, terminated, truncated = worlds[0], flags & TERMINATED > 0, flags & TRUNCATED > 0
    if flags & LEARN:
        gamma = learner.control.timing.gamma
        discount = gamma if duration == 1 else gamma**duration
        account(world, learner.control.clock, reward, discount, flags & INSTANT > 0)
        if learner.counterfactual and len(others) > 0:
            share_live(learner, others, duration, discount)
        observe(learner, Feedback(reward, duration, discount, state, terminated, truncated))
        if terminated or truncated:
            close_account(world)
        if learner.control.clock.pause_at == NEEDS_REBUILD:
            return REBUILD
    if flags & ACT and not world.has_begun:
        world.has_begun = True
        begin_episode(learner)
    return act(learner, state) if flags & ACT else 0


@hot_kernel
def greedy_step(learner: Learner, last: int, state: int, polling: bool) -> int:
    return greedy_edge(learner, last, state, polling)


@inline
def greedy_edge(learner: Learner, last: int, state: int, polling: bool) -> int:
    """The greedy policy's primitive edge, given the node that took the last one. NONE if a task is stuck."""
    clock = learner.control.clock
    clock.salt = scrambled(clock.salt + uint64(1))  # for fresh tosses; this is only ever a copy of the learner
    node = int64(ROOT)
    if last != NONE:
        node = next_chooser(learner, first_asked(learner.tree, last, state, polling), state)
    while True:
        edge = learner.greedy(state, node).edge
        if edge == NONE or learner.tree.edges[edge].child == NONE:
            clock.node = node
            return edge
        node = int64(learner.tree.edges[edge].child)


@hot_kernel
def follow_greedy(learner: Learner, transitions: Transitions, starts: Array, walk: Walk) -> None:
    keep_loops_rolled()
    follow(learner, transitions, learner.tree, starts, walk)


@hot_kernel
def appraise(learner: Learner, node: int, states: Array, greedy: Array, parts: Array, visits: Array) -> None:
    """For each state: the greedy edge, and each open choice's parts and visits."""
    keep_loops_rolled()
    for place in range(len(states)):
        state = int64(states[place])
        greedy[place] = learner.greedy(state, node).edge
        for slot, edge in enumerate(edges_of(learner.tree, node)):
            if learner.value(state, edge) > -np.inf:
                parts[place, slot, 0], parts[place, slot, 1], parts[place, slot, 2] = learner.parts(state, edge)
                visits[place, slot] = learner.tally(state, edge).visits
