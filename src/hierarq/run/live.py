"""Training on an environment that is stepped from Python, with no table.

Episodes come in short blocks that each begin by seeding the environment, and checkpoints wait for a block's
end. So valuing the greedy policy, or resuming a run, changes nothing in what is learned.
"""

import copy
import math
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.live import SETTLEMENT, Key, Live, Mask
from hierarq.describe.programs.controller import Controller
from hierarq.describe.reward_machines.live import COUNTERFACTUALS
from hierarq.describe.task import Root
from hierarq.describe.variables import State
from hierarq.errors import ProblemError
from hierarq.exact.compiled import fault_in, nothing_to_call
from hierarq.jit import Array
from hierarq.jit.kernels import kernel_for, specialise
from hierarq.learners.core.binding import fill_new_cells
from hierarq.learners.core.control import default_time_limit
from hierarq.learners.core.learner import Learner
from hierarq.run.counterfactuals import COUNTERFACTUAL, Seen, live_counterfactuals
from hierarq.run.freezing import Frozen
from hierarq.run.greedy_limit import GreedyLimit
from hierarq.run.loop import ACT, INSTANT, LEARN, REBUILD, TERMINATED, TRUNCATED, close_account, greedy_step, live_step
from hierarq.run.observations import Observations, empty_layout, listed
from hierarq.run.plan import NO_LIMIT, Plan
from hierarq.run.sampled_value import SampledTrial
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.tables.layout import Layout
from hierarq.tables.streams import EVALUATION, WORLD, streams

_BLOCK = 128  # steps; seeding costs as much as several of them
_NO_OTHERS = np.zeros(0, COUNTERFACTUAL)


class LiveSetup(Setup):
    def __init__(self, live: Live, root: Root, learner: Learner, frozen: Frozen | None = None) -> None:
        super().__init__(live, root, learner, frozen)
        self._as_given = learner
        self._arrange()
        if live.make is None:
            self.most_threads = 1

    def _arrange(self) -> None:
        self.call_tree = self.call_tree_for(self._as_given.arrange(self.guarded))
        self.learner = self._as_given.specialised(self.call_tree)

    def with_controller(self, controller: Controller) -> Self:
        """For programs of which more has been met."""
        twin = copy.copy(self)
        twin._follow_programs(controller)
        twin._arrange()
        return twin

    def empty_layout(self) -> Layout:
        layout = empty_layout(
            self.call_tree, self.learner.indexes(self.call_tree), self.learner.features(self.call_tree)
        )
        layout.stages = self.stages
        return layout

    def trial(self, plan: Plan, seed: int) -> Trial:
        return LiveTrial(self, plan, seed)


def first_seed(seed: int, purpose: int) -> int:
    """What the environment is given for this seed's first episode of training, or of evaluation."""
    return int(streams(seed, purpose)[0] >> 34)


class LiveTrial(SampledTrial):
    _last_chooser = NONE  # in the greedy episode that it is playing

    def __init__(self, setup: LiveSetup, plan: Plan, seed: int) -> None:
        self.setup, self.live, self._resumable = setup, setup.live, True
        self.seen, self._counterfactuals = self._no_observations(), dict[Any, Array]()
        self._env: Any = None
        self._closing = ExitStack()
        super().__init__(setup.learner, plan, setup.empty_layout(), seed, self.live.goal)
        self._reuse = setup.reuse
        self.allow_for_time_limit(plan.time_limit or self.live.time_limit)
        if setup.reuse:
            setup.reuse.begin(self)
        self._seeds = {purpose: first_seed(seed, purpose) for purpose in (WORLD, EVALUATION)}

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.memory, twin.seen = self.memory.copy(), self.seen.copy()
        twin.bind()
        twin.conclude()
        return twin

    def number(self, state: State, mask: Mask = None) -> int:
        row = self._row(*self.seen.read(state, mask))
        self.conclude()
        return row

    @property
    def resumable(self) -> bool:
        return self.finished or self._resumable

    def observations(self) -> dict[str, Array]:
        return self.seen.arrays()

    def meet(self, observations: dict[str, Array]) -> None:
        for key, mask in listed(self.live, observations):
            self._row(key, mask)

    def _compile_loop(self) -> None:
        example = self.learner.struct, self.worlds, 0.0, 1.0, 0, 0, _NO_OTHERS
        self._learn = specialise(kernel_for(self.learner, live_step), *example)
        self._choose = specialise(kernel_for(self.learner, greedy_step), self.learner.struct, 0, 0, False)

    def close(self) -> None:
        self._closing.close()
        self._env = None

    def _rest(self) -> None:
        if self.finished or self._stop.is_set():
            self.close()

    def _row(self, key: Key, mask: Mask) -> int:
        if (row := self.seen.rows.get((key, mask))) is None:
            row = len(self.seen.rows)
            if self.seen.add(self.layout, key, mask):
                self.bind()
            fill_new_cells(self.learner, row)
            if self._reuse:
                self._reuse.fill(self, range(row, row + 1))
        return row

    def _reset(self, seed: int | None) -> int:
        """The row that an episode starts in."""
        observation, info = self._env.reset(seed=seed)
        return self._first_row(self.live.key(observation), self.live.mask(observation, info))

    # Programs make the next five depend on where they stand.

    def _no_observations(self) -> Observations:
        return Observations(self.live)

    def _first_row(self, key: Key, mask: Mask) -> int:
        return self._row(key, mask)

    def _next_row(self, row: int, action: int, key: Key, mask: Mask) -> int:
        return self.seen.rows.get((key, mask)) or self._row(key, mask)

    def _ending_row(self, key: Key) -> int:
        return self._row(key, bytes(len(self.live.actions)))

    def _world_action(self, row: int, action: int) -> int:
        return action

    def _advance(self, last_step: int, last_episode: int) -> None:
        if self._env is None:
            self._compile_loop()
            self._env = self._closing.enter_context(self.live.opened())
        budget, block = (self.plan.budget, _BLOCK) if self.plan.unit == "step" else (NO_LIMIT, 1)
        seed: int | None
        while (step := self.steps) < last_step and self.clock["episode"] < last_episode:
            seed, block_end = self._seeds[WORLD] + int(self.clock["episode"]), min(step + block, budget)
            while step < block_end:
                if self._stop.is_set():
                    return
                self._resumable = False
                step, seed = step + self._train_episode(seed, budget - step), None
            self._resumable = bool(self.world["length"] == 0)

    def _train_episode(self, seed: int | None, steps_left: int) -> int:
        """Returns its length."""
        row, given_limit = self._reset(seed), self.plan.time_limit or self.live.time_limit
        env, live, layout, stopped = self._env, self.live, self.layout, self._stop.is_set
        step, key_of, mask_of, duration_in = live.step, live.key, live.mask, live.duration
        reads_endings = layout.tree.pseudo_reward.shape[1] > 0 or layout.stages > 0
        limit, length, others = given_limit or default_time_limit(0, 0), 0, _NO_OTHERS
        action = self._learn_from(0.0, 1.0, row, ACT, others)
        while action != NONE:
            if len(layout.instants) and layout.instants[row, action] != NONE:
                row = int(layout.instants[row, action])
                action = self._learn_from(0.0, 0.0, row, LEARN | ACT | INSTANT, others)
                continue
            observation, reward, terminated, truncated, info = step(env, self._world_action(row, action))
            length += 1
            if length >= limit:
                limit = given_limit or default_time_limit(len(layout.states), int(self.clock["longest_call"]))
                truncated = truncated or length >= limit
            if not math.isfinite(reward):
                own_action = live.own_actions[self._world_action(row, action)]
                raise ProblemError(f"step({own_action}) in {layout.states[row]!r} paid {reward}.")
            if layout.stages:
                others = self._other_stages(row, (key_of(observation), mask_of(observation, info)), info, truncated)
            if not terminated:
                key, mask = key_of(observation), mask_of(observation, info)
                if truncated and mask and not any(mask):
                    mask = self.seen.last_mask.get(key)  # nothing is open only because time is up
                row = self._next_row(row, action, key, mask)
            elif reads_endings:
                row = self._ending_row(key_of(observation))
            if self.memory.layout is not layout:
                self._abandon_episode()
                return length
            flags = LEARN if terminated or truncated or length >= steps_left or stopped() else LEARN | ACT
            ending = TERMINATED if terminated else TRUNCATED if truncated else 0
            action = self._learn_from(reward, duration_in(info), row, flags | ending, others)
            if flags == LEARN:
                return length
        raise nothing_to_call(layout.call_tree, int(self.clock["node"]), layout.states[row])

    def _learn_from(self, reward: float, duration: float, row: int, flags: int, others: Array) -> int:
        """Returns the next action."""
        action = self._learn(self.learner.struct, self.worlds, reward, duration, row, flags, others)
        if action != REBUILD:
            return action
        self.bind()
        return self._learn(self.learner.struct, self.worlds, 0.0, 1.0, row, flags & ACT, _NO_OTHERS)

    def _abandon_episode(self) -> None:
        """End it with no update, since the task graph has grown and the calls that were open are gone."""
        self.clock["step"] += 1
        self.clock["episode"] += 1
        self.world["length"] += 1
        close_account(self.worlds.view(np.recarray)[0])

    def _other_stages(self, row: int, after: Seen, info: Any, truncated: bool) -> Array:
        """What the step from this row would have given in each stage."""
        told = info[COUNTERFACTUALS]
        if truncated and after[1] and not any(after[1]):
            return _NO_OTHERS  # nothing is open only because time is up
        if (others := self._counterfactuals.get(step := (row, after, told))) is None:
            others = live_counterfactuals(self.live, self.seen.listed[row], after, told, self._row)
            if len(self._counterfactuals) < len(self.seen.rows) * len(self.live.actions):  # rewards may never repeat
                self._counterfactuals[step] = others
        return others

    def _player(self) -> Self:
        return self.fork()

    def _greedy_episode(self, episode: int) -> tuple[float, int]:
        if self._stop.is_set():
            return 0.0, NO_LIMIT  # a value that is cut short is never recorded
        row, self._last_chooser = self._reset(self._seeds[EVALUATION] + episode), NONE
        live, limit = self.live, GreedyLimit(self.plan, self.seen, self._patience)
        total, time, steps, rows = 0.0, 0.0, 0, 0
        while limit.allows(row, steps, time):
            if rows < len(self.seen.listed):
                self.conclude()
                rows = len(self.seen.listed)
            row, action = self._greedy_action(row)
            observation, reward, terminated, truncated, info = live.step(self._env, self._world_action(row, action))
            reward += info.get(SETTLEMENT, 0.0)
            total, time, steps = total + live.gamma**time * reward, time + live.duration(info), steps + 1
            if terminated:
                self._note_end(time)
            if terminated or truncated or self._stop.is_set():
                break
            row = self._next_row(row, action, live.key(observation), live.mask(observation, info))
        else:
            self._note_cut(time)
        if time == 0 and not terminated and not limit.allows(row, steps, time):
            raise ProblemError(f"a loop through {self.layout.states[row]!r} takes no time: each step's duration is 0.")
        return total / (time or math.inf) if live.goal.is_average else total, steps

    def _greedy_action(self, row: int) -> tuple[int, int]:
        """The row in which the greedy policy acts, after any instant steps, and its action."""
        instants, edges = self.layout.instants, self.call_tree.edges
        while (edge := self._choose(self.learner.struct, self._last_chooser, row, self.traits.polls)) != NONE:
            self._last_chooser, action = edges[edge].node, edges[edge].action
            if not len(instants) or instants[row, action] == NONE:
                return row, action
            row = int(instants[row, action])
        state = self.layout.states[row]
        raise ProblemError(fault_in(state) or f"a task has nothing to call in {state!r}; give it a child there.")
