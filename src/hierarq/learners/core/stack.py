"""The call stack: down from the task in control to an action, and back up with its result."""

from hierarq.describe.call_tree import NONE
from hierarq.jit import inline, int64, rarely, uint64
from hierarq.learners.core.cache import release
from hierarq.learners.core.choice import ENDING_TOSS, toss
from hierarq.learners.core.control import EXPLORING, NO_EXPLORATION, SEARCHING
from hierarq.learners.core.fair_samples import count_call, is_fair_from, is_fair_though_cut, mode_of_call
from hierarq.learners.core.free_loops import discount_of, look_for_loop, revise_discount
from hierarq.learners.core.gain import GREEDY_SHARE, count_step, weigh_episode
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.measured_gain import begin_measuring, measure_step
from hierarq.learners.core.search import is_time_to_search, least_tried
from hierarq.learners.core.step import Feedback, NewCall, Step
from hierarq.tables.tree import ROOT


@inline
def act(learner: Learner, state: int) -> int:
    """Let each task choose, from the one in control down to an action. NONE if a task has nothing to call."""
    tree, control = learner.tree, learner.control
    learner.begin_step(state)
    while True:
        node = int64(ROOT if learner.flat else control.clock.node)
        frame = control.frames[node]
        if frame.mode == SEARCHING and control.settings[node].searches:
            edge = least_tried(learner.search, tree, control, state, node)
            frame.greedy_from = control.clock.step + 1
        else:
            edge = learner.choose(state, node)
        release(control.cache)
        if rarely(edge == NONE):
            return NONE
        frame.state, frame.edge = state, edge
        if learner.flat and control.edges_are_actions:
            return edge
        if learner.flat or tree.edges[uint64(edge)].child == NONE:
            return int64(tree.edges[uint64(edge)].action)
        _call(learner, state, node, edge)


@inline
def _call(learner: Learner, state: int, node: int, edge: int) -> None:
    child = int64(learner.tree.edges[uint64(edge)].child)
    _enter(learner, child, mode_of_call(learner, node, child))
    learner.begin_call(NewCall(node, state, edge, True, child))


@inline
def _enter(learner: Learner, node: int, mode: int) -> None:
    clock, frame = learner.control.clock, learner.control.frames[uint64(node)]
    frame.mode, frame.began, frame.greedy_from = mode, clock.step, 0
    frame.reward, frame.discount = 0.0, 1.0
    clock.node = node


@inline
def observe(learner: Learner, feedback: Feedback) -> None:
    """Give the learner the result of its last action."""
    reward, duration, discount, state, terminated, truncated = feedback
    control, clock = learner.control, learner.control.clock
    clock.step += 1
    if rarely(duration != 1):
        control.timing.extra_time += duration - 1
    if rarely(control.is_average):
        count_step(control.gain, reward, duration)
        if control.gain.is_measured:
            discount = measure_step(control.gain, control.earnings, reward, duration, clock.step)
        reward -= control.gain.value * duration
    may_be_free = reward >= 0 or control.free_loops.has_looped
    if rarely(may_be_free) and control.timing.is_plain_sum and learner.searches:
        discount = _discount_for_free_loops(learner, reward, NONE if terminated else state)
    _unwind(learner, Feedback(reward, duration, discount, state, terminated, truncated))
    if rarely(terminated | truncated):
        clock.episode += 1
        if not terminated:
            learner.search.progress.last_cell = 0  # the next start does not follow from it


@inline
def _discount_for_free_loops(learner: Learner, reward: float, state: int) -> float:
    control, search = learner.control, learner.search
    frame = control.frames[control.clock.node]
    choice = search.searched[search.cells[frame.state, frame.edge]]
    if len(control.identities) and state != NONE:
        state = control.identities[state]
    if reward == 0 and state != NONE and not control.free_loops.has_looped:
        look_for_loop(control.free_loops, state, control.clock.step)
    return discount_of(control.free_loops, choice, reward, state)


@inline
def _unwind(learner: Learner, feedback: Feedback) -> None:
    """Update the action, then each call that it brings to an end, then any that a time limit leaves open."""
    reward, duration, discount, state, terminated, truncated = feedback
    clock, frames = learner.control.clock, learner.control.frames
    node = int64(ROOT if learner.flat else clock.node)
    next_node = NONE if terminated else next_chooser(learner, node, state)
    child, is_fair, is_complete = int64(NONE), True, True
    while True:
        frame = frames[node]
        step = Step(
            node=node,
            state=int64(frame.state),
            edge=int64(frame.edge),
            child=child,
            reward=reward,
            discount=0.0 if terminated else discount,
            next_state=int64(frame.state) if terminated else state,
            next_node=next_node,
            ended=is_complete and node != next_node,
            exit_state=state,
            exit_discount=discount,
            duration=duration,
            is_fair=is_fair,
        )
        if is_complete:
            learner.update(step)
        else:
            learner.update_unfinished(step)
        if node == ROOT:
            break
        frame.reward += frame.discount * reward
        frame.discount *= discount
        is_complete = step.ended
        if not (is_complete or truncated):
            break
        reward, discount, child = frame.reward, frame.discount, node
        node, is_fair = _return_from(learner, child, is_complete)
        if rarely(not is_complete):
            is_fair = is_fair and is_fair_though_cut(learner, child, state)
    clock.node = node


@inline
def _return_from(learner: Learner, child: int, has_ended: bool) -> tuple[int, bool]:
    """The parent, and whether the call is a fair sample for it."""
    control, parent = learner.control, int64(uint64(learner.tree.nodes[child].parent))
    call, frame = control.frames[child], control.frames[uint64(parent)]
    frame.greedy_from = max(frame.greedy_from, call.greedy_from)
    if not learner.needs_greedy_calls(child):
        return parent, True
    count_call(learner, parent, child, has_ended)
    return parent, is_fair_from(learner, child, call.began, int64(frame.state))


@inline
def next_chooser(learner: Learner, node: int, state: int) -> int:
    """The nearest task on the stack that goes on after arriving in this state."""
    tree = learner.tree
    while node != ROOT and tree.ends[uint64(state), uint64(node)]:
        is_left_to_chance = rarely(tree.nodes[uint64(node)].stochastic_end)
        if is_left_to_chance and toss(learner.control, node, ENDING_TOSS) < tree.stays[state, node]:
            break
        node = int64(tree.nodes[uint64(node)].parent)
    return node


@inline
def begin_episode(learner: Learner) -> None:
    control, progress = learner.control, learner.search.progress
    clock, root = control.clock, control.frames[ROOT]
    if root.mode == SEARCHING:
        progress.steps += clock.step - root.began
    mode = EXPLORING
    if clock.episode >= clock.explores_until:
        mode = NO_EXPLORATION
    elif learner.searches and is_time_to_search(learner.search, clock.step):
        mode = SEARCHING
    if rarely(control.is_average):
        if mode == EXPLORING and learner.random() < GREEDY_SHARE:
            mode = NO_EXPLORATION
        weigh_episode(control.gain, clock.episode, mode == NO_EXPLORATION)
        begin_measuring(control.earnings, clock.episode, mode == NO_EXPLORATION)
    revise_discount(control.free_loops, 1 + clock.step / (1 + progress.tried))
    release(control.cache)
    _enter(learner, int64(ROOT), mode)
