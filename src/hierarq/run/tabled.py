"""Training on a domain's tables, with the greedy policy valued exactly."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hierarq.describe.domain import Domain, State
from hierarq.describe.outline import outline_of
from hierarq.describe.task import Task
from hierarq.exact.compiled import Compiled
from hierarq.exact.solve import hierarchical_optimum
from hierarq.jit import kernel_for
from hierarq.learners.method import Method
from hierarq.run.freezing import Frozen
from hierarq.run.loop import advance, follow_greedy
from hierarq.run.plan import Plan, default_steps
from hierarq.run.setup import Setup, arrange
from hierarq.run.trial import Trial
from hierarq.tables.explore import model_of
from hierarq.tables.layout import Layout
from hierarq.tables.streams import WORLD, streams
from hierarq.tables.walk import Walk, new_walk


def lay_out(compiled: Compiled, method: Method) -> Layout:
    outline, states = compiled.outline, compiled.model.states
    layout = Layout(outline, compiled.tree, method.tables(outline), method.features(outline))
    # From any state, not only the starts, so that a trained agent can be set down anywhere.
    layout.place(states, compiled.walk(np.arange(len(states))).number > 0)
    return layout


class TableSetup(Setup):
    exact = True

    def __init__(self, domain: Domain, root: Task | None, method: Method, frozen: Frozen | None = None) -> None:
        self.method, self.model, self.frozen = method, model_of(domain), frozen
        self.states = len(self.model.states)
        outline = outline_of(domain, root)
        arranged = arrange(outline, method, frozen)
        self.given = Compiled(self.model, arranged if method.flat else outline.root)
        method.check(self.given.outline)
        self.given.check(polling=method.polls)
        self.given.refuse_unbounded()
        self.compiled = self.given if arranged is self.given.outline.root else Compiled(self.model, arranged)
        if method.outgrows or frozen:
            self.compiled.refuse_idle()
        if method.outgrows:
            self.given = self.compiled
            self.given.refuse_unbounded()
        self.outline, self.layout = self.compiled.outline, lay_out(self.compiled, method)

    def trial(self, plan: Plan, seed: int) -> Trial:
        return TableTrial(self, plan, seed)

    def identity(self) -> Iterator[Any]:
        transitions = self.model.transitions
        yield from (transitions.gamma, transitions.first, transitions.probability, *self.layout.tree[2:])
        yield from (transitions.outcomes[field] for field in ("reward", "next", "terminated"))
        yield from (index.cell for index in self.layout.indexes.values())

    @property
    def usual_steps(self) -> int:
        transitions = self.model.transitions
        is_random = transitions.first[-2] > self.model.available.sum()
        return default_steps(max(self.method.steps_per_state * self.states, 1_000_000 * is_random))

    @cached_property
    def optimum(self) -> float:
        """The best value within the hierarchy that the learner was given, or of all for a flat one."""
        return hierarchical_optimum(self.given).value

    @cached_property
    def largest_reward(self) -> float:
        return float(np.abs(self.model.transitions.outcomes["reward"]).max())


class TableTrial(Trial):
    def __init__(self, setup: TableSetup, plan: Plan, seed: int) -> None:
        super().__init__(setup.method, plan, setup.layout, seed)
        self.setup, self.time_limit = setup, plan.episode_limit(setup.states)
        self.world["stream"], self.world["discount"] = streams(seed, WORLD), 1.0
        self._walk: Walk | None = None
        self._policy, self._value = b"", np.nan
        if setup.reuse:
            setup.reuse.begin(self)

    def number(self, state: State) -> int:
        return self.setup.model.number(state)

    def _rest(self) -> None:
        self._walk, self._policy = None, b""

    def greedy_walk(self, walk: Walk | None = None) -> Walk:
        walk = walk or new_walk(self.layout.tree, polling=self.method.polls)
        kernel_for(self.learner, follow_greedy)(
            self.learner, self.setup.model.transitions, self.setup.model.starts, walk
        )
        return walk

    def _advance(self, last_step: int, last_episode: int) -> None:
        kernel_for(self.learner, advance)(
            self.learner, self.setup.model.transitions, self.world, last_step, last_episode, self.time_limit
        )

    def _greedy_value(self) -> float:
        self.conclude()
        walk = self._walk = self.greedy_walk(self._walk)
        policy = walk.edges[: walk.size[0]].tobytes()
        if policy != self._policy:
            compiled = self.setup.compiled
            self._policy, self._value = policy, compiled.start_value(walk, compiled.walk_values(walk))
        return self._value
