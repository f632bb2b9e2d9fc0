"""A domain with a horizon, under a hierarchy, as one stage for each number of steps left.

Stages differ only where the hierarchy reads `steps_left`, and only one is held at a time.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hierarq.describe.call_tree import CallTree, flat_root
from hierarq.describe.task import Task
from hierarq.describe.variables import STEPS_LEFT, Timed, Variables, with_steps_left
from hierarq.errors import LimitError
from hierarq.exact.compiled import nothing_to_call
from hierarq.exact.induction import Stage, back_up, spread, stage_of
from hierarq.exact.process import process_of
from hierarq.jit import Array
from hierarq.tables.model import Model
from hierarq.tables.tree import MAX_ENTRIES, ROOT, StateRows, Tree, build_tree, with_free_choices
from hierarq.tables.walk import ANY, walk_over

MAX_HORIZON = 10_000_000


class Stages:
    def __init__(self, model: Model, root: Task | None = None) -> None:
        self.model, self.horizon = model, model.goal.horizon or 0
        variables = Variables(with_steps_left(model.variables))  # of rows, which are quicker to make than states
        self.call_tree = CallTree(root or flat_root(model.actions), variables, model.actions)
        self.shape = len(model.states), len(self.call_tree.nodes)
        if self.horizon > MAX_HORIZON or self.horizon * np.prod(self.shape, dtype=float) > MAX_ENTRIES:
            raise LimitError(
                f"a horizon of {self.horizon:,} steps, for {self.shape[0]:,} states and {self.shape[1]:,} call stacks, "
                f"is past the limit of {MAX_HORIZON:,} steps or {MAX_ENTRIES:,} decisions. Shorten it."
            )
        self.trees = list(self._trees())  # by steps left
        self._held: dict[tuple[object, ...], Stage] = {}

    def free_picks(self) -> Array:
        """[steps left, state, node]"""
        return np.full((self.horizon + 1, *self.shape), ANY, np.min_scalar_type(-len(self.call_tree.edges)))

    def induct(self, picks: Array, top: int = ROOT, steered: bool = False) -> Iterator[Array]:
        """Settle each ANY at `top` and below. Gives the values [state, node from `top`] with 1, 2, ... steps left."""
        below = picks[:, :, top : self.call_tree.nodes[top].subtree_end]
        values = np.zeros((2, *below.shape[1:]))
        for steps_left in range(1, self.horizon + 1):
            values[1], edges = values[0], below[steps_left].astype(np.int32)
            back_up(self.stage(steps_left, top, steered), edges.ravel(), values.ravel())
            below[steps_left] = edges
            yield values[0]

    def stage(self, steps_left: int, top: int = ROOT, steered: bool = False, is_free: bool = False) -> Stage:
        """Over every state with each node from `top` down. If it `is_free`, a fixed policy's choices stand apart."""
        now, later = self.trees[steps_left], self.trees[steps_left - 1]
        if (key := (id(now), id(later), top, steered, is_free)) not in self._held:
            tree = later._replace(allowed=now.allowed, mix=now.mix)  # where a task ends is decided on arrival
            transitions, is_below = self.model.transitions, np.zeros(self.shape, bool)
            if steps_left == 1:
                transitions = transitions._replace(outcomes=transitions.outcomes.copy())
                transitions.outcomes["terminated"] = True
            is_below[:, top : self.call_tree.nodes[top].subtree_end] = True
            walk = walk_over(tree, is_below, top)
            process = process_of(transitions, with_free_choices(tree) if is_free else tree, walk, steered)
            self._held = {key: stage_of(process, walk.nodes[: walk.size[0]])}
        return self._held[key]

    @cached_property
    def reachable(self) -> Array:
        """[steps left, state, node]: whether some policy gives that node control there and then."""
        found, marks = np.zeros((self.horizon + 1, *self.shape), bool), np.zeros((2, *self.shape), bool)
        marks[0, self.model.starts, ROOT] = True
        for steps_left in range(self.horizon, 0, -1):
            spread(self.stage(steps_left), marks.ravel())
            found[steps_left], marks[0], marks[1] = marks[0], marks[1], False
        return found

    def refuse_idle(self, picks: Array) -> None:
        """Given a policy that has a choice wherever there is one."""
        if (is_idle := self.reachable & (picks == ANY)).any():
            steps_taken, state, node = map(int, np.unravel_index(is_idle[::-1].argmax(), is_idle.shape))
            raise nothing_to_call(self.call_tree, node, Timed(self.model.states[state], self.horizon - steps_taken))

    def _trees(self) -> Iterator[Tree]:
        call_tree, model = self.call_tree, self.model
        functions = [*StateRows(call_tree).predicates, *filter(None, (node.pseudo_reward for node in call_tree.nodes))]
        timed = [function for function in functions if STEPS_LEFT in function.reads]
        states, endings = (list(model.variables.rows(each)) for each in (model.states, model.endings))
        last = [(*row, 0) for row in (*states, *endings)]
        at_the_end, tree = build_tree(call_tree, [], model.available[:0], last), None
        yield at_the_end._replace(ends=np.ones(self.shape, bool), stays=np.zeros(self.shape))
        for steps_left in range(1, self.horizon + 1):
            if tree is None or timed:
                rows, ending_rows = ([(*row, steps_left) for row in each] for each in (states, endings))
                built = build_tree(call_tree, rows, model.available, ending_rows)
                tree = tree if tree and all(map(np.array_equal, tree, built)) else built
                for function in timed:
                    function.forget()
            yield tree
