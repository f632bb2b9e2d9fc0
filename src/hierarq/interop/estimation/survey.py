"""Trying every action in every state about as often, and counting what happens.

It goes where the least has been tried, by the rule of `learners.core.search`, and takes no notice of rewards.
"""

import math
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hierarq.describe.live import Key, Live
from hierarq.errors import LimitError, ProblemError

Arrival = tuple[Key, bool, float]  # the next state, whether the episode ended, and the duration
_SHORTEST_EPISODE = 200  # steps, before one that does not end is cut; or as many as there are states


@dataclass
class Tried:
    """One action in one state."""

    number: int  # a random one, to seed any noise
    counts: Counter[Arrival] = field(default_factory=Counter)
    rewards: dict[Arrival, float] = field(default_factory=dict)  # the means
    squared_errors: float = 0.0  # of the rewards from those, summed
    cost: int = 0

    @property
    def has_varied(self) -> bool:
        return len(self.counts) > 1 or self.squared_errors > 0

    def count(self, arrival: Arrival, reward: float) -> None:
        self.counts[arrival] += 1
        mean = self.rewards.get(arrival, reward)
        self.rewards[arrival] = mean + (reward - mean) / self.counts[arrival]
        self.squared_errors += (reward - mean) * (reward - self.rewards[arrival])


class Survey:
    def __init__(self, live: Live, seed: int) -> None:
        self.live, self.steps, self._draw = live, 0, random.Random(seed)
        self.starts = Counter[Key]()
        self.states: dict[Key, dict[int, Tried]] = {}  # each with the actions that have been available there
        self._last: Tried | None = None  # whose cost waits for the next choice
        self._last_new_step = 0  # at which it tried something for the first time

    @property
    def has_found_all(self) -> bool:
        """Whether it has found nothing new for as long as it took to find the rest."""
        return self.steps > 2 * max(self._last_new_step, _SHORTEST_EPISODE)

    def run(self, steps: int) -> None:
        """Until it has taken so many in all."""
        with self.live.opened() as env:
            while self.steps < steps:
                self._episode(env, steps)

    def count_starts(self, count: int) -> None:
        """Up to so many, since long episodes show too few."""
        with self.live.opened() as env:
            for _ in range(count - self.starts.total()):
                self._start(env)

    def _start(self, env: Any) -> tuple[Key, list[int]]:
        observation, info = env.reset(seed=self._draw.getrandbits(31))
        self.starts[key := self.live.key(observation)] += 1
        return key, self._meet(key, observation, info)

    def _episode(self, env: Any, last_step: int) -> None:
        live, (key, actions), began = self.live, self._start(env), self.steps
        while self.steps < min(last_step, began + max(_SHORTEST_EPISODE, len(self.states))):
            if not actions:
                raise ProblemError(f"no action is available in {live.state(key)!r}, where the episode goes on.")
            action = self._least_tried(self.states[key], actions)
            observation, reward, terminated, truncated, info = live.step(env, action)
            if not math.isfinite(reward):
                raise ProblemError(f"step({live.own_actions[action]}) in {live.state(key)!r} paid {reward}.")
            self.steps, tried, key = self.steps + 1, self.states[key][action], live.key(observation)
            self._last_new_step = self._last_new_step if tried.counts else self.steps
            tried.count((key, terminated, live.duration(info)), reward)
            actions = [] if terminated else self._meet(key, observation, info)
            if terminated:
                return
            if truncated:
                break
        if self._last:  # the next start does not follow from it
            self._last.cost = 1 + min((self.states[key][action].cost for action in actions), default=self._last.cost)
        self._last = None

    def _meet(self, key: Key, observation: Any, info: Any) -> list[int]:
        """The actions that are available."""
        if key not in self.states and len(self.states) == self.live.max_states:
            raise LimitError(f"it has shown over {len(self.states):,} states, the limit of max_states.")
        known, mask = self.states.setdefault(key, {}), self.live.mask(observation, info)
        actions = np.flatnonzero(self.live.available(mask)).tolist() if mask else list(range(len(self.live.actions)))
        known.update({action: Tried(self._draw.getrandbits(63)) for action in actions if action not in known})
        return actions

    def _least_tried(self, known: dict[int, Tried], actions: list[int]) -> int:
        least = min(known[action].cost for action in actions)
        action = self._draw.choice([action for action in actions if known[action].cost == least])
        if self._last:
            self._last.cost = 1 + least
        self._last = known[action]
        return action
