"""Training on an environment that is stepped from Python, with no table.

Episodes come in short blocks that each begin by seeding the environment, and checkpoints wait for a block's
end. So valuing the greedy policy, or resuming a run, changes nothing in what is learned.
"""

import copy
import math
from contextlib import ExitStack
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.live import Key, Live, Mask
from hierarq.describe.reward_machines.live import COUNTERFACTUALS
from hierarq.describe.task import Task
from hierarq.describe.variables import State
from hierarq.errors import ProblemError
from hierarq.exact.compiled import nothing_to_call
from hierarq.jit import Array
from hierarq.jit.kernels import kernel_for, specialise
from hierarq.learners.core.binding import fill_new_cells
from hierarq.learners.core.control import default_time_limit
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.notes import Notes
from hierarq.run.counterfactuals import COUNTERFACTUAL, Seen, live_counterfactuals
from hierarq.run.freezing import Frozen
from hierarq.run.loop import ACT, LEARN, REBUILD, TERMINATED, TRUNCATED, greedy_step, live_step
from hierarq.run.observations import Observations, empty_layout, listed
from hierarq.run.plan import NO_LIMIT, Plan
from hierarq.run.sampled_value import final_value, rough_value
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.tables.streams import EVALUATION, WORLD, streams

_BLOCK = 128  # steps; seeding costs as much as several of them
_NO_OTHERS = np.zeros(0, COUNTERFACTUAL)


class LiveSetup(Setup):
    def __init__(self, live: Live, root: Task | None, learner: Learner, frozen: Frozen | None = None) -> None:
        super().__init__(live, root, learner, frozen)
        self.call_tree = self.call_tree_for(learner.arrange(self.guarded))
        self.learner = learner.specialised(self.call_tree)
        if live.make is None:
            self.most_threads = 1

    def trial(self, plan: Plan, seed: int) -> Trial:
        return LiveTrial(self, plan, seed)


def first_seed(seed: int, purpose: int) -> int:
    """What the environment is given for this seed's first episode of training, or of evaluation."""
    return int(streams(seed, purpose)[0] >> 34)


def episode_limit(plan: Plan, live: Live, states: int) -> int:
    """For a greedy episode, which may pass many states that training never met."""
    return plan.time_limit or live.time_limit or default_time_limit(max(250, states))


class LiveTrial(Trial):
    _episodes_ended = 0  # of the greedy ones that it has played, before the time limit

    def __init__(self, setup: LiveSetup, plan: Plan, seed: int) -> None:
        self.live, self.seen, self._resumable = setup.live, Observations(setup.live), True
        self._env: Any = None
        self._closing = ExitStack()
        learner, call_tree = setup.learner, setup.call_tree
        layout = empty_layout(call_tree, learner.indexes(call_tree), learner.features(call_tree))
        layout.stages, self._counterfactuals = setup.stages, dict[Any, Array]()
        super().__init__(learner, plan, layout, seed, self.live.goal)
        self._reuse = setup.reuse
        if limit := plan.time_limit or self.live.time_limit:
            self.learner.control.free_loops["within_limit"] = 1 - 1 / limit  # a step uses up that share of the time
        if setup.reuse:
            setup.reuse.begin(self)
        self._seeds = {purpose: first_seed(seed, purpose) for purpose in (WORLD, EVALUATION)}

    def fork(self) -> "LiveTrial":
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

    def notes(self) -> Notes:
        ended = self.memory.arrays.get("evaluation")
        return super().notes() | ({} if ended is None else {"evaluation": {"ended": ended}})

    def meet(self, observations: dict[str, Array]) -> None:
        for key, mask in listed(observations):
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
        return self._row(self.live.key(observation), self.live.mask(observation, info))

    def _advance(self, last_step: int, last_episode: int) -> None:
        if self._env is None:
            self._compile_loop()
            self._env = self._closing.enter_context(self.live.opened())
        budget, block = (self.plan.budget, _BLOCK) if self.plan.unit == "step" else (NO_LIMIT, 1)
        seed: int | None
        while (step := int(self.clock["step"])) < last_step and self.clock["episode"] < last_episode:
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
        limit = given_limit or default_time_limit(0, 0)
        learn, env, live, rows, stopped = self._learn, self._env, self.live, self.seen.rows, self._stop.is_set
        step, key_of, mask_of, duration_in = live.step, live.key, live.mask, live.duration
        reads_endings = self.layout.tree.pseudo_reward.shape[1] > 0 or self.layout.stages > 0
        length, others = 0, _NO_OTHERS
        action = learn(self.learner.struct, self.worlds, 0.0, 1.0, row, ACT, _NO_OTHERS)
        while action != NONE:
            observation, reward, terminated, truncated, info = step(env, action)
            length += 1
            if length >= limit:
                limit = given_limit or default_time_limit(len(rows), int(self.clock["longest_call"]))
                truncated = truncated or length >= limit
            if not math.isfinite(reward):
                raise ProblemError(f"step({live.own_actions[action]}) in {self.layout.states[row]!r} paid {reward}.")
            if self.layout.stages:
                others = self._other_stages(row, (key_of(observation), mask_of(observation, info)), info, truncated)
            if not terminated:
                seen = key_of(observation), mask_of(observation, info)
                if truncated and seen[1] and not any(seen[1]):
                    seen = seen[0], self.seen.last_mask.get(seen[0])  # nothing is open only because time is up
                row = rows.get(seen) or self._row(*seen)
            elif reads_endings:
                row = self._row(key_of(observation), bytes(len(live.actions)))
            flags = LEARN if terminated or truncated or length >= steps_left or stopped() else LEARN | ACT
            ending = TERMINATED if terminated else TRUNCATED if truncated else 0
            action = learn(self.learner.struct, self.worlds, reward, duration_in(info), row, flags | ending, others)
            if action == REBUILD:
                self.bind()
                action = learn(self.learner.struct, self.worlds, 0.0, 1.0, row, flags & ACT, _NO_OTHERS)
            if flags == LEARN:
                return length
        raise nothing_to_call(self.layout.call_tree, int(self.clock["node"]), self.layout.states[row])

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

    def _greedy_value(self) -> float:
        step, player = int(self.clock["step"]), self.fork()
        play, player._episodes_ended = player._greedy_episode, 0
        if self.is_trained:
            value, self._error = final_value(play, step, self.plan.evaluation_episodes)
            self.memory.array("evaluation", 1, int)[0] = player._episodes_ended
        else:
            last_step = self.curve["step"][: self.marks["checkpoints"]].max(initial=0)
            value, self._error = rough_value(play, step - last_step)
        return value

    def _greedy_episode(self, episode: int) -> tuple[float, int]:
        if self._stop.is_set():
            return 0.0, NO_LIMIT  # a value that is cut short is never recorded
        row = self._reset(self._seeds[EVALUATION] + episode)
        limit = episode_limit(self.plan, self.live, len(self.seen.rows))
        edges, live, node, rows = self.layout.call_tree.edges, self.live, NONE, 0
        total, time, steps = 0.0, 0.0, 0
        while steps < limit:
            if rows < len(self.seen.rows):
                self.conclude()
                rows = len(self.seen.rows)
            if (edge := self._choose(self.learner.struct, node, row, self.traits.polls)) == NONE:
                raise ProblemError(f"a task has nothing to call in {self.layout.states[row]!r}; give it a child there.")
            node = edges[edge].node
            observation, reward, terminated, truncated, info = live.step(self._env, edges[edge].action)
            total, time, steps = total + live.gamma**time * reward, time + live.duration(info), steps + 1
            self._episodes_ended += bool(terminated)
            if terminated or truncated or self._stop.is_set():
                break
            row = self._row(live.key(observation), live.mask(observation, info))
        if time == 0 and steps == limit and not terminated:
            raise ProblemError(f"a loop through {self.layout.states[row]!r} takes no time: each step's duration is 0.")
        return total / (time or math.inf) if live.goal.is_average else total, steps
