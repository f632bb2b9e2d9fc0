"""The compiled entry points for unlisted states. Each returns a request, and goes on from there when called again."""

from hierarq.describe.call_tree import NONE
from hierarq.describe.compiled_simulator import DURATION, REWARD, TERMINATED, TRUNCATED
from hierarq.jit import Array, Record, hot_kernel, inline, int64, out_of_line, rarely, uint64
from hierarq.jit.bits import scrambled
from hierarq.jit.intrinsics import keep_loops_rolled, keep_out_of_line
from hierarq.learners.core.control import default_time_limit
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.stack import act, begin_episode, observe
from hierarq.learners.core.step import Feedback
from hierarq.run.greedy_limit import FEWEST_STATES, MOST_STEPS, NEGLIGIBLE_DISCOUNT
from hierarq.run.loop import account, close_account, greedy_edge
from hierarq.run.unlisted.source import (
    ACTING,
    BETWEEN_EPISODES,
    CHOOSING,
    STARTED,
    Source,
    act_in_world,
    arrive,
    begin,
    count_state,
    take,
)
from hierarq.tables.tree import ROOT
from hierarq.tables.unlisted.requests import DONE, STUCK, UNFORESEEN
from hierarq.tables.unlisted.rows import ALL_CHOICES, OWN_CHOICES, RUNNING_CALLS, Rows

_FIRST_SEED, _SEED_BITS = 3 * 2**29, 29  # above those of evaluation, and within a C int
_LONG = 100  # steps, after which an episode counts the states that it passes


@hot_kernel
def learn(
    learner: Learner, worlds: Array, source: Source, rows: Rows, last_step: int, last_episode: int, time_limit: int
) -> int:
    """Until the clock's `pause_at`; or between episodes, until either of these counts."""
    keep_loops_rolled()
    world, clock, episode = worlds[0], learner.control.clock, source.episode
    while True:
        request = DONE
        if episode.phase == CHOOSING:
            if clock.step >= clock.pause_at:
                return DONE
            action = act(learner, episode.row)
            if rarely(action == NONE):
                return STUCK
            request = take(source, rows, action, int64(clock.node))
        elif episode.phase == BETWEEN_EPISODES:
            if (
                clock.step >= clock.pause_at
                or clock.step - clock.instants >= last_step
                or clock.episode >= last_episode
            ):
                return DONE
            seed = scrambled(world.stream + uint64(clock.episode)) >> uint64(64 - _SEED_BITS)
            request = begin(source, rows, _FIRST_SEED + int64(seed))
        if episode.phase == ACTING:
            request = act_in_world(source, rows)
        if request == DONE:
            request = _observe_arrival(learner, world, source, rows, time_limit)
        if rarely(request == UNFORESEEN):
            clock.step, clock.episode, world.length, episode.phase = (
                clock.step + 1,
                clock.episode + 1,
                0,
                BETWEEN_EPISODES,
            )
        elif rarely(request != DONE):
            return request


@inline
def _observe_arrival(learner: Learner, world: Record, source: Source, rows: Rows, time_limit: int) -> int:
    control, episode, outcome = learner.control, source.episode, source.outcome
    is_first, is_instant = episode.phase == STARTED, episode.action == NONE
    if rarely(world.length + 1 >= episode.limit) and not is_first and not is_instant:
        states = max(rows.status.most_keys, episode.states)
        episode.limit = time_limit or default_time_limit(states, control.clock.longest_call)
        outcome[TRUNCATED] += world.length + 1 >= episode.limit
    terminated = outcome[TERMINATED] != 0
    truncated = outcome[TRUNCATED] != 0 and not terminated
    row, node = (0, ROOT) if is_first else (_next_row(learner, episode, rows), int64(control.clock.node))
    reach = max(learner.reach, RUNNING_CALLS) if rarely(truncated) else learner.reach
    request = arrive(source, rows, row, node, reach)
    if rarely(request != DONE):
        return request
    episode.phase, episode.row = CHOOSING, row
    if is_first:
        episode.limit = time_limit or default_time_limit(0, 0)
        begin_episode(learner)
        return DONE
    if rarely(world.length >= _LONG) and world.discount > NEGLIGIBLE_DISCOUNT:  # or noise alone would prolong it
        count_state(source, rows)
    reward, duration, gamma = outcome[REWARD], outcome[DURATION], control.timing.gamma
    discount = gamma if duration == 1 else 1.0 if is_instant else _power(gamma, duration)
    if rarely(reward >= 0 or control.free_loops.has_looped):
        rows.fill_identity(row)
    account(world, control.clock, reward, discount, is_instant)
    observe(learner, Feedback(reward, duration, discount, row, terminated, truncated))
    if rarely(terminated | truncated):
        close_account(world)
        episode.phase = BETWEEN_EPISODES
    return DONE


@out_of_line
def _power(gamma: float, time: float) -> float:
    """Kept apart, or it would be worked out at every step in case it is wanted."""
    keep_out_of_line()
    return gamma**time


@inline
def _next_row(learner: Learner, episode: Record, rows: Rows) -> int:
    """They are taken in turn, but for any in which a choice that is still running was made."""
    row = episode.row + 1
    episode.has_used_all_rows |= row == len(rows.identities)
    if rarely(episode.has_used_all_rows):
        row %= len(rows.identities)
        while _is_held(learner, row):
            row = (row + 1) % len(rows.identities)
    return row


@inline
def _is_held(learner: Learner, row: int) -> bool:
    node = int64(learner.control.clock.node)
    while node != NONE and learner.control.frames[node].state != row:
        node = int64(learner.tree.nodes[node].parent)
    return node != NONE


@hot_kernel
def play(
    learner: Learner, worlds: Array, source: Source, rows: Rows, seed: int, limit: int, time_that_counts: float
) -> int:
    """One episode of the greedy policy, which `worlds[0]` is left to account for. A limit of 0 is the default one."""
    keep_loops_rolled()
    world, episode, outcome, gamma = worlds[0], source.episode, source.outcome, learner.control.timing.gamma
    while True:
        request = DONE
        if episode.phase == BETWEEN_EPISODES:
            world.length, episode.node, episode.time, episode.total = 0, NONE, 0.0, 0.0
            request = begin(source, rows, seed)
        elif episode.phase == CHOOSING:
            edge = greedy_edge(learner, episode.node, 0, learner.is_polling)
            if rarely(edge == NONE):
                return STUCK
            episode.node = learner.tree.edges[edge].node
            request = take(source, rows, int64(learner.tree.edges[edge].action), episode.node)
        if episode.phase == ACTING:
            request = act_in_world(source, rows)
        if request == DONE:
            reach = ALL_CHOICES if learner.reach == ALL_CHOICES else OWN_CHOICES
            request = arrive(source, rows, 0, max(episode.node, ROOT), reach)
        if rarely(request != DONE):
            return request
        has_acted, episode.phase = episode.phase != STARTED and episode.action != NONE, CHOOSING
        if has_acted:
            episode.total += outcome[REWARD] * (1.0 if gamma == 1 else _power(gamma, episode.time))
            episode.time, world.length = episode.time + outcome[DURATION], world.length + 1
            if (
                outcome[TERMINATED]
                or outcome[TRUNCATED]
                or _is_cut(source, rows, world.length, limit, time_that_counts)
            ):
                episode.phase = BETWEEN_EPISODES
                return DONE


@inline
def _is_cut(source: Source, rows: Rows, steps: int, limit: int, time_that_counts: float) -> bool:
    """As `GreedyLimit` has it."""
    if limit or steps < _LONG:
        return 0 < limit <= steps
    count_state(source, rows)
    has_wandered = steps >= default_time_limit(max(FEWEST_STATES, source.episode.states), 0)
    return has_wandered and (source.episode.time >= time_that_counts or steps >= MOST_STEPS)
