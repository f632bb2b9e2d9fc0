"""Training on an environment that is stepped from Python, with no table.

Episodes come in short blocks that each begin by seeding the environment, and checkpoints wait for a block's
end. So valuing the greedy policy, or resuming a run, changes nothing in what is learned.
"""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hierarq.describe.domain import State
from hierarq.describe.live import Key, Live, Mask
from hierarq.describe.outline import NONE, Outline, outline_of
from hierarq.describe.task import Task
from hierarq.errors import LimitError, ProblemError
from hierarq.exact.compiled import nothing_to_call
from hierarq.jit import Array, kernel_for, specialise
from hierarq.learners.method import Method
from hierarq.run.freezing import Frozen
from hierarq.run.loop import ACT, LEARN, REBUILD, greedy_step, live_step
from hierarq.run.plan import NO_LIMIT, Plan, default_time_limit
from hierarq.run.setup import Setup, arrange
from hierarq.run.trial import Trial
from hierarq.tables.explore import growth
from hierarq.tables.layout import Layout
from hierarq.tables.streams import EVALUATION, WORLD, streams
from hierarq.tables.tree import build_tree

# Sampling a value takes about this share of the steps since the last one, within these numbers of episodes.
_SAMPLING_SHARE = 0.02
_FEWEST, _FEWEST_AT_THE_END, _MOST = 1, 30, 5000
_STEPS_AT_THE_END = 3000
_BLOCK = 128  # steps; seeding costs as much as several of them


class LiveSetup(Setup):
    exact = False

    def __init__(self, live: Live, root: Task | None, method: Method, frozen: Frozen | None = None) -> None:
        self.live, self.method, self.frozen = live, method, frozen
        given = outline_of(live, root)
        self.outline = Outline(arrange(given, method, frozen), live.variables, live.actions)
        method.check(self.outline if method.flat else given)
        if live.make is None:
            self.most_threads = 1

    def trial(self, plan: Plan, seed: int) -> Trial:
        return LiveTrial(self, plan, seed)

    def identity(self) -> Iterator[Any]:
        env = self.live.env
        yield from (
            self.live.gamma,
            repr(env.observation_space),
            repr(env.action_space),
            str(env).partition(" at 0x")[0],
        )
        options = env.spec.kwargs if getattr(env, "spec", None) else {}
        yield sorted((k, repr(v)) for k, v in options.items() if k != "render_mode" and " at 0x" not in repr(v))


class LiveTrial(Trial):
    shares_layout = False

    def __init__(self, setup: LiveSetup, plan: Plan, seed: int) -> None:
        self.live, self._resumable = setup.live, True
        self._env: Any = None
        self._rows: dict[tuple[Key, Mask], int] = {}
        self._last_mask: dict[Key, Mask] = {}
        tree = build_tree(setup.outline, [], np.zeros((0, len(self.live.actions)), bool))
        layout = Layout(setup.outline, tree, setup.method.tables(setup.outline), setup.method.features(setup.outline))
        super().__init__(setup.method, plan, layout, seed)
        self.world["discount"], self._reuse = 1.0, setup.reuse
        if setup.reuse:
            setup.reuse.begin(self)
        self._seeds = {purpose: int(streams(seed, purpose)[0] >> 34) for purpose in (WORLD, EVALUATION)}

    def fork(self) -> "LiveTrial":
        """A copy that can meet new states, leaving this one as it is."""
        twin = copy.copy(self)
        twin.memory, twin._rows, twin._last_mask = self.memory.copy(), dict(self._rows), dict(self._last_mask)
        twin.bind()
        twin.conclude()
        return twin

    def number(self, state: State, mask: Mask = None) -> int:
        """The row of an observation. Without a mask, it keeps the one that it last came with."""
        try:
            key = self.live.key(state)
            if key not in self._last_mask and len(key) != len(self.live.key(self.live.env.observation_space.sample())):
                raise ValueError
        except (TypeError, ValueError, LookupError) as error:
            raise ProblemError(f"{state!r} is not an observation in {self.live.env.observation_space}.") from error
        mask = self._last_mask[key] = mask or self._last_mask.get(key)
        row = self._row(key, mask)
        self.conclude()
        return row

    @property
    def resumable(self) -> bool:
        return self.finished or self._resumable

    def snapshot(self) -> dict[str, Array]:
        unmasked = [-1] * len(self.live.actions)
        masks = np.array([list(mask or unmasked) for _, mask in self._rows], np.int16)
        return {**self.memory.arrays, "observations": np.array([key for key, _ in self._rows]), "masks": masks}

    def restore(self, arrays: dict[str, Array]) -> None:
        for key, mask in zip(arrays.pop("observations").tolist(), arrays.pop("masks"), strict=True):
            self._row(tuple(key), None if mask[0] < 0 else bytes(mask.tolist()))
        super().restore(arrays)

    def compile(self) -> None:
        self._learn = specialise(
            kernel_for(self.learner, live_step), self.learner, self.world, 1.0, 0.0, 0, False, False, 0
        )
        self._choose = specialise(kernel_for(self.learner, greedy_step), self.learner, 0, 0, False)

    def _rest(self) -> None:
        if self._env is not None and self.live.make and (self.finished or self._stop.is_set()):
            self._env.close()
            self._env = None

    def _row(self, key: Key, mask: Mask) -> int:
        if (row := self._rows.get((key, mask))) is None:
            if (row := len(self._rows)) == self.live.max_states:
                raise LimitError(
                    f"the environment has shown over {row:,} states, the limit of max_states. "
                    f"{growth(self.layout.states)} Bound it, or raise Live(max_states=...)."
                )
            if self.layout.add(self.live.state(key), self.live.available(mask)):
                self.bind()
            self._rows[key, mask] = row
            if self._reuse:
                self._reuse.fill(self, range(row, row + 1))
            if mask is None or any(mask):
                self._last_mask[key] = mask
        return row

    def _reset(self, seed: int | None) -> tuple[Any, int, int]:
        """The environment, the row that it starts in, and the episode's time limit."""
        env = self._env
        observation, info = env.reset(seed=seed)
        row = self._row(self.live.key(observation), self.live.mask(observation, info))
        return env, row, self.plan.time_limit or self.live.time_limit or default_time_limit(max(250, len(self._rows)))

    def _advance(self, last_step: int, last_episode: int) -> None:
        if self._env is None:
            self.compile()
            self._env = self.live.make() if self.live.make else self.live.env
        budget, block = (self.plan.budget, _BLOCK) if self.plan.unit == "step" else (NO_LIMIT, 1)
        seed: int | None
        while (step := int(self.clock["step"])) < last_step and self.clock["episode"] < last_episode:
            seed, block_end = self._seeds[WORLD] + int(self.clock["episode"]), min(step + block, budget)
            while step < block_end:
                if self._stop.is_set():
                    return
                self._resumable = False
                step, seed = step + self._train_episode(seed, budget - step), None
            self._resumable = self.world["length"][0] == 0

    def _train_episode(self, seed: int | None, steps_left: int) -> int:
        """Returns its length."""
        env, row, limit = self._reset(seed)
        learn, live, rows, stopped = self._learn, self.live, self._rows, self._stop.is_set
        gamma, actions, key_of, mask_of = live.gamma, live.own_actions, live.key, live.mask
        steered, length = self.layout.tree.pseudo_reward.shape[1] > 0, 0
        action = learn(self.learner, self.world, gamma, 0.0, row, False, False, ACT)
        while action != NONE:
            observation, reward, terminated, truncated, info = env.step(actions[action])
            length += 1
            truncated = truncated or length >= limit
            if not math.isfinite(reward := float(reward)):
                raise ProblemError(f"step({actions[action]}) in {self.layout.states[row]!r} paid {reward}.")
            if not terminated:
                seen = key_of(observation), mask_of(observation, info)
                if truncated and seen[1] and not any(seen[1]):
                    seen = seen[0], self._last_mask.get(seen[0])  # nothing is open only because time is up
                row = rows.get(seen) or self._row(*seen)
            elif steered:
                row = self._row(key_of(observation), bytes(len(actions)))
            flags = LEARN if terminated or truncated or length >= steps_left or stopped() else LEARN | ACT
            action = learn(self.learner, self.world, gamma, reward, row, bool(terminated), bool(truncated), flags)
            if action == REBUILD:
                self.bind()
                action = learn(self.learner, self.world, gamma, 0.0, row, False, False, flags & ACT)
            if flags == LEARN:
                return length
        raise nothing_to_call(self.layout.outline, int(self.clock["node"]), self.layout.states[row])

    def _greedy_value(self) -> float:
        """The mean return of some episodes. The first few show how many more it can afford."""
        checkpoint, step, twin = self.marks["checkpoints"], self.clock["step"], self.fork()
        if self.done >= self.plan.budget:
            fewest, steps = _FEWEST_AT_THE_END, max(_SAMPLING_SHARE * step, _STEPS_AT_THE_END)
        else:
            fewest, steps = _FEWEST, _SAMPLING_SHARE * (step - self.curve["step"][:checkpoint].max(initial=0))
        played = [twin._greedy_episode(episode) for episode in range(fewest)]
        count = min(int(steps / np.mean([length for _, length in played])), _MOST)
        returns = [gain for gain, _ in played + [twin._greedy_episode(episode) for episode in range(fewest, count)]]
        self._error = np.std(returns, ddof=1) / math.sqrt(len(returns)) if len(returns) > 1 else math.nan
        return float(np.mean(returns))

    def _greedy_episode(self, episode: int) -> tuple[float, int]:
        env, row, limit = self._reset(self._seeds[EVALUATION] + episode)
        if episode < _FEWEST_AT_THE_END:
            self.conclude()
        edges, live, node, total = self.layout.outline.edges, self.live, NONE, 0.0
        for step in range(limit):
            if (edge := self._choose(self.learner, node, row, self.method.polls)) == NONE:
                raise ProblemError(f"a task has nothing to call in {self.layout.states[row]!r}; give it a child there.")
            node = edges[edge].node
            observation, reward, terminated, truncated, info = env.step(live.own_actions[edges[edge].action])
            total += live.gamma**step * float(reward)
            if terminated or truncated or self._stop.is_set():
                break
            row = self._row(live.key(observation), live.mask(observation, info))
        return total, step + 1
