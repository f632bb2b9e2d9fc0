"""A domain and a hierarchy compiled together, and the checks that need every reachable state."""

from functools import cached_property

import numpy as np

from hierarq.describe.call_tree import CallTree, flat_root
from hierarq.describe.programs.situation import Situation
from hierarq.describe.task import Leaves, Task
from hierarq.errors import ProblemError
from hierarq.exact.chain import STOP
from hierarq.exact.graphs import Graph
from hierarq.exact.optimise import optimise
from hierarq.exact.process import Process, process_of
from hierarq.exact.worth import Worth, earnings, paying_point, worth_of
from hierarq.jit import Array
from hierarq.tables.model import Model
from hierarq.tables.situations import SituationModel
from hierarq.tables.tree import ROOT, build_tree
from hierarq.tables.walk import Picks, Walk, walk_from


class Compiled:
    def __init__(self, model: Model, root: Task | None = None) -> None:
        self.model = model
        self.call_tree = CallTree(root or flat_root(model.actions), model.variables, model.actions)
        self.tree = build_tree(self.call_tree, model.states, model.available, model.endings)

    def walk(
        self,
        starts: Array,
        picks: Picks | None = None,
        top: int = ROOT,
        polling: bool = False,
        allowed: Array | None = None,
    ) -> Walk:
        tree = self.tree if allowed is None else self.tree._replace(allowed=allowed)
        return walk_from(starts, self.model.transitions, tree, picks, top, polling)

    def process(self, walk: Walk, steered: bool = False) -> Process:
        process = process_of(self.model.transitions, self.tree, walk, steered)
        counts = np.diff(process.first_choice)
        if not counts.all():
            point = int(counts.argmin())
            raise nothing_to_call(self.call_tree, walk.nodes[point], self.model.states[walk.states[point]])
        return process

    @cached_property
    def reachable(self) -> Array:
        """[state, node]: whether some policy gives that node control in that state."""
        return self.walk(self.model.starts).number > 0

    def walk_values(self, walk: Walk) -> Worth:
        """The values along a walk that has one choice at each point."""
        return worth_of(self.process(walk), np.arange(walk.size[0]))

    def start_value(self, walk: Walk, worth: Worth) -> float:
        """The expected value of a walk from the domain's starts, which are its first points."""
        self.refuse_paying_loop(walk, worth)
        return float(self.model.start_probabilities @ earnings(worth)[: len(self.model.starts)])

    def refuse_paying_loop(self, walk: Walk, worth: Worth) -> None:
        if (point := paying_point(worth)) >= 0:
            raise ProblemError(
                f"a loop through {self.model.states[walk.states[point]]!r} pays reward forever, so at "
                "gamma = 1 the value is infinite. Lower gamma, end the episode on the way, or use objective='average'."
            )

    def refuse_unbounded(self) -> None:
        """Refuse a loop that pays, without solving anything in the usual case that none can."""
        outcomes = self.model.transitions.outcomes
        if self.model.goal.may_be_unbounded and ((outcomes["reward"] > 0) & ~outcomes["terminated"]).any():
            walk = self.walk(self.model.starts)
            process = self.process(walk)
            if (process.reward[Graph(process).lasting(process.leak == 0)] > 0).any():
                self.refuse_paying_loop(walk, optimise(process)[0])

    def calls(self, name: str) -> Array:
        """The states in which some policy calls this task."""
        nodes = self.tree.nodes[self.call_tree.nodes_of(name)]
        called = self.reachable[:, nodes["parent"]] & self.tree.allowed[:, nodes["via"]]
        return np.flatnonzero(called.any(axis=1))

    def subtask(self, name: str) -> tuple[Walk, Process]:
        """All that can happen during this task. The states in which it is called come first."""
        walk = self.walk(self.calls(name), top=self.call_tree.nodes_of(name)[0])
        return walk, self.process(walk)

    def check(self, polling: bool = False) -> None:
        """Refuse a task that can be left with nothing to call, or be called where it can never end."""
        self.refuse_idle(polling)
        # A program may be meant to go on for ever, and a reward machine to stay in one stage.
        staged = [node.task.name for node in self.call_tree.nodes if isinstance(node.task.until, Leaves)]
        may_last = {*self.model.variables.memory, *staged}
        for name in reversed([name for name in self.call_tree.task_names[1:] if name not in may_last]):
            for state in self.endless_calls(name)[:1]:
                raise ProblemError(
                    f"task {name!r} can never end once it is called in {self.model.states[state]!r}. Give it "
                    "children that can reach its `until`, or guard the call with Call(when=...)."
                )

    def refuse_idle(self, polling: bool = False) -> None:
        reachable = self.reachable
        if polling:
            reachable = reachable | (self.walk(self.model.starts, polling=True).number > 0)
        for node, task in enumerate(self.call_tree.nodes):
            idle = reachable[:, node] & ~self.tree.allowed[:, task.edges.start : task.edges.stop].any(axis=1)
            if idle.any():
                raise nothing_to_call(self.call_tree, node, self.model.states[idle.argmax()])

    def endless_calls(self, name: str) -> Array:
        """The states in which this task can be called but never end, through no fault of the domain's."""
        calls = self.calls(name)
        endless = calls[~can_end(self.subtask(name)[1])[: len(calls)]]
        if len(endless) == 0:
            return endless
        node = self.call_tree.nodes_of(name)[0]
        has_until = self.call_tree.nodes[node].until
        if has_until and len(endless) == len(calls):
            return endless
        if has_until and not self.episode_can_end.any():
            return endless[self._can_reach(self.tree.ends[:, node])[endless]]
        return endless[self.episode_can_end[endless]]

    def _can_reach(self, is_goal: Array) -> Array:
        """By state: whether any actions can lead from it to one of these."""
        process = self._flat_process()
        arrivals = np.add.reduceat(is_goal[process.target], process.first_link[:-1])
        return can_end(process._replace(ending=arrivals.astype(float)))

    def _flat_process(self) -> Process:
        flat = Compiled(self.model)
        return process_of(self.model.transitions, flat.tree, flat.walk(np.arange(len(self.model.states))), False)

    @cached_property
    def episode_can_end(self) -> Array:
        if isinstance(self.model, SituationModel):
            return Compiled(self.model.world).episode_can_end[self.model.world_states]
        return can_end(self._flat_process())


def can_end(process: Process) -> Array:
    return Graph(process).towards(process.ending, np.ones(len(process.edge), bool)) != STOP


def fault_in(state: object) -> str | None:
    """What has gone wrong, if this is a situation in which a program has."""
    return state.stop.fault if isinstance(state, Situation) else None


def nothing_to_call(call_tree: CallTree, node: int, state: object) -> ProblemError:
    if fault := fault_in(state):
        return ProblemError(fault)
    if call_tree.nodes[node].task.policy:
        return ProblemError(
            f"task {call_tree.nodes[node].task.name!r} has nothing to call in {state!r}: its policy gives no answer "
            "there, or names a child that is unavailable, guarded or already finished."
        )
    return ProblemError(
        f"task {call_tree.nodes[node].task.name!r} has nothing to call in {state!r}: each child is unavailable, "
        "guarded or already finished there. Add a child, loosen a `when`, or end the task there."
    )
