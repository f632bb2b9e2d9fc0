"""Small Gymnasium environments for tests."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    """Four cells; the actions go left, stay and go right. Walking out on the right pays 10, and is worth 7 in all."""

    def __init__(self, first_cell=0, first_action=0, slip=0.0, stated_slip=0.0):
        self.observation_space = spaces.Discrete(4, start=first_cell)
        self.action_space = spaces.Discrete(3, start=first_action)
        self.P, self._truth = self._table(stated_slip), self._table(slip)

    def _table(self, slip):
        first, middle = int(self.observation_space.start), int(self.action_space.start) + 1

        def outcomes(cell, move):
            out = cell + move == first + 4
            return [
                (1 - slip, min(max(cell + move, first), first + 3), 10 if out else -1, out),
                (slip, cell, -1, False),
            ]

        return {cell: {middle + move: outcomes(cell, move) for move in (-1, 0, 1)} for cell in range(first, first + 4)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.observation_space.start)
        return self.cell, {}

    def step(self, action):
        meant, slipped = self._truth[self.cell][action]
        _, self.cell, reward, over = meant if self.np_random.random() < meant[0] else slipped
        return self.cell, reward, over, False, {}


class Masked(gymnasium.Env):
    """A free step, then a choice of 100, -1 or -2 with the first masked."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(3)
    P = {0: {a: [(1.0, 1, 0, False)] for a in range(3)}, 1: {a: [(1.0, 1, (100, -1, -2)[a], True)] for a in range(3)}}

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {"action_mask": [1, 1, 1]}

    def step(self, action):
        [(_, self.at, reward, over)] = self.P[self.at][action]
        return self.at, reward, over, False, {"action_mask": np.array([0, 1, 1], np.int8)}


class Forever(gymnasium.Env):
    """Pays 1 at every step. With `grows`, it shows the number of steps."""

    observation_space, action_space = spaces.Discrete(10**9), spaces.Discrete(1)

    def __init__(self, grows=False, reward=1):
        self.grows, self.reward, self.count = grows, reward, 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.count += self.grows
        return self.count, self.reward, False, False, {}
