"""Giving a learner one seed's arrays."""

import copy

import numpy as np

from hierarq.jit.structs import Struct
from hierarq.learners.core.cache import new_cache
from hierarq.learners.core.control import (
    AUTOMATIC_BOLTZMANN,
    CLOCK,
    FIXED_POLICY,
    FRAME,
    TASK_SETTINGS,
    TIMING,
    Control,
)
from hierarq.learners.core.free_loops import FREE_LOOPS
from hierarq.learners.core.gain import GAIN
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.measured_gain import EARNINGS
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.search import new_search
from hierarq.tables.layout import Layout
from hierarq.tables.streams import HIERARCHY, LEARNER, streams


def bound(unbound: Learner, memory: Memory) -> Learner:
    """A copy that works on this memory. It must be made again whenever the memory's arrays have moved."""
    learner = copy.copy(unbound)
    learner.memory, learner.tree = memory, memory.layout.tree
    learner.control = _control(learner, memory)
    learner.searches = bool(learner.control.settings["searches"].any())
    searched_index = learner.index_names[learner.main_table] if learner.searches else None
    learner.search = new_search(memory, searched_index, learner.late_search)
    learner.prepare()
    if learner.tables:
        learner.main = learner.tables[learner.main_table]
    learner.struct = Struct(learner)
    fill_new_cells(learner)
    return learner


def _control(learner: Learner, memory: Memory) -> Control:
    layout = memory.layout
    settings, is_fixed = np.zeros(len(layout.tree.nodes), TASK_SETTINGS), layout.tree.nodes["fixed"]
    learner.configure(settings, layout.call_tree)
    settings["rule"][is_fixed], settings["searches"][is_fixed] = FIXED_POLICY, False
    [stream], [salt] = streams(memory.seed, LEARNER), streams(memory.seed, HIERARCHY)
    goal = memory.goal
    may_choose_to_end = any(node.until and not node.task.policy for node in layout.call_tree.nodes)
    tasks_act_for_themselves = learner.aim == "recursive" and may_choose_to_end
    return Control(
        clock=memory.record("clock", CLOCK, stream=stream, salt=salt, explores_until=learner.exploring_episodes),
        cache=new_cache(memory, by_state=_choices_are_local(learner, layout)),
        timing=memory.record("timing", TIMING, gamma=goal.gamma, is_plain_sum=goal.is_plain_sum),
        gain=memory.record("gain", GAIN, is_measured=tasks_act_for_themselves),
        earnings=memory.record("earnings", EARNINGS),
        free_loops=memory.record("free_loops", FREE_LOOPS, within_limit=1.0, has_varied=is_fixed.any()),
        frames=memory.by_node("frames", FRAME),
        settings=settings,
        identities=layout.identities,
        edges_are_actions=np.array_equal(layout.tree.edges["action"], np.arange(len(layout.tree.edges))),
        is_average=goal.is_average,
        tracks_errors=goal.is_average or bool((settings["rule"] == AUTOMATIC_BOLTZMANN).any()),
    )


def _choices_are_local(learner: Learner, layout: Layout) -> bool:
    """Whether only an update in a state can change the greedy choices there."""
    if not learner.values_are_local or layout.is_live or layout.tree.nodes["fixed"].any():
        return False
    return not any(layout.indexes[name].confuses_states for name in learner.index_names.values())


def fill_new_cells(learner: Learner, first_row: int = 0) -> None:
    """Give their initial values to the cells that the states from this row on have just got."""
    if not learner.control.settings["initial"].any():
        return
    layout, filled = learner.memory.layout, learner.memory.array("filled_cells", len(learner.tables), np.int64)
    for place, (name, table) in enumerate(learner.tables.items()):
        index = layout.indexes[learner.index_names[name]]
        if filled[place] < index.size:
            cells, edges = index.cells_from(max(filled[place], 1), first_row)
            table.values[cells] = learner.initial_values(name)[learner.tree.edges["node"][edges]]
            filled[place] = index.size
