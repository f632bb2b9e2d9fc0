"""Training on a domain's tables, with the greedy policy valued exactly."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.domain import Domain
from hierarq.describe.task import Root
from hierarq.describe.variables import State
from hierarq.errors import SettingError
from hierarq.exact.compiled import Compiled
from hierarq.garbage import fewer_collections
from hierarq.jit.kernels import kernel_for
from hierarq.learners.core.learner import Learner
from hierarq.run.counterfactuals import counterparts_in
from hierarq.run.freezing import Frozen
from hierarq.run.loop import advance, follow_greedy
from hierarq.run.plan import Plan
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.tables.layout import Layout
from hierarq.tables.situations import SituationModel
from hierarq.tables.streams import WORLD, streams
from hierarq.tables.successors import Successors
from hierarq.tables.walk import Walk, new_walk


def lay_out(compiled: Compiled, learner: Learner) -> Layout:
    call_tree, states = compiled.call_tree, compiled.model.states
    layout = Layout(call_tree, compiled.tree, learner.indexes(call_tree), learner.features(call_tree))
    # From any state, not only the starts, so that a trained agent can be set down anywhere.
    beginnings = np.arange(len(states))
    if isinstance(model := compiled.model, SituationModel):
        layout.controller, layout.instants, layout.world_actions = model.controller, model.instants, model.world_actions
        layout.world_available = model.world.available[model.world_states]
        beginnings = model.beginnings[model.beginnings != NONE]
    layout.place(states, model.available, compiled.walk(beginnings).number > 0)
    return layout


class TableSetup(Setup):
    is_compiled = True

    @fewer_collections()
    def __init__(self, domain: Domain, root: Root, learner: Learner, frozen: Frozen | None = None) -> None:
        super().__init__(domain, root, learner, frozen)
        self.states, arranged = len(self.model.states), learner.arrange(self.guarded)
        outgrows = self.compiled.call_tree.root is not self.given.root
        given = Compiled(self.model, self.given.root) if outgrows else self.compiled
        given.check(polling=learner.polls)
        self.compiled.refuse_unbounded()
        self.arranged = given if arranged is self.given.root else Compiled(self.model, arranged)
        if outgrows or frozen:
            self.arranged.refuse_idle()
        self.call_tree, self.learner = self.arranged.call_tree, learner.specialised(self.arranged.call_tree)
        self.layout = lay_out(self.arranged, self.learner)
        self.layout.stages = self.stages
        self.draws, self.successors = self.model.transitions, Successors()
        if isinstance(self.model, SituationModel):
            self.draws, self.successors = self.model.world.transitions, self.model.successors()
        self.counterparts = np.zeros((0, 0), np.int32)
        if self.labelled:
            self.counterparts = counterparts_in(self.model, self.labelled.machine)

    def trial(self, plan: Plan, seed: int) -> Trial:
        return TableTrial(self, plan, seed)


class TableTrial(Trial):
    def __init__(self, setup: TableSetup, plan: Plan, seed: int) -> None:
        super().__init__(setup.learner, plan, setup.layout, seed, setup.model.goal)
        self.setup = setup
        self.world["stream"] = streams(seed, WORLD)[0]
        self._walk: Walk | None = None
        self._policy, self._value = b"", np.nan
        if setup.reuse:
            setup.reuse.begin(self)

    def number(self, state: State, mask: bytes | None = None) -> int:
        return self.setup.model.number(state)

    def _rest(self) -> None:
        self._walk, self._policy = None, b""

    def greedy_walk(self, walk: Walk | None = None) -> Walk:
        walk = walk or new_walk(self.layout.tree, polling=self.learner.polls)
        model = self.setup.model
        kernel_for(self.learner, follow_greedy)(self.learner.struct, model.transitions, model.starts, walk)
        return walk

    def _run_loop(self, learner: Learner, last_episode: int) -> bool:
        setup, learn = self.setup, kernel_for(learner, advance)
        is_met = self.memory.array("is_met", setup.states, bool)
        world = self.worlds, is_met, setup.draws, setup.successors, setup.counterparts
        return learn(learner.struct, *world, last_episode, self.plan.time_limit or 0)

    def _advance(self, last_step: int, last_episode: int) -> None:
        self.clock["pause_at"] = last_step + self.clock["instants"]
        if not self._run_loop(self.learner, last_episode):
            task, state = self.call_tree.nodes[self.clock["node"]].task.name, self.states[self.world["state"]]
            raise SettingError(f"the learner gives no open choice of task {task!r} a finite value in {state!r}.")

    def _greedy_value(self) -> float:
        self.conclude()
        walk = self._walk = self.greedy_walk(self._walk)
        policy = walk.edges[: walk.size[0]].tobytes()
        if policy != self._policy:
            compiled = self.setup.arranged
            self._policy, self._value = policy, compiled.start_value(walk, compiled.walk_values(walk))
        return self._value
