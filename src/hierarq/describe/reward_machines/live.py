"""A reward machine on an environment that is stepped."""

import contextlib
import functools
from typing import Any

import gymnasium
from gymnasium.spaces import Discrete

from hierarq.describe.environment import checked_step
from hierarq.describe.live import Key, Live
from hierarq.describe.objective import Objective
from hierarq.describe.reward_machines.automaton import STAGE, Labels
from hierarq.describe.reward_machines.product import Labelled
from hierarq.describe.variables import Row
from hierarq.errors import ProblemError

COUNTERFACTUALS = "counterfactuals"  # in `info`
_MOST_REMEMBERED = 2**16  # states, whose labels it need not work out again
Moves = tuple[tuple[int, float, bool], ...]  # from each open stage: the next one's place, the reward, whether it ends


class MachineEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An observation is the world's, and the stage's place in `machine.stages`."""

    def __init__(self, env: Any, world: Live, reward_machine: Labelled) -> None:
        self.env = env  # the base class would take only a subclass of its own Env
        self._action_space = self._metadata = self._cached_spec = None
        stages = Discrete(len(reward_machine.machine.stages))
        self._observation_space = gymnasium.spaces.Tuple([env.observation_space, stages])
        self.reward_machine, self._world, self._stage = reward_machine, world, 0
        self._labels: dict[Key, Labels] = {}
        self._moves: dict[Labels, Moves] = {}

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._stage = 0
        return (observation, self._stage), self._with_mask(observation, info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        observation, reward, terminated, truncated, info = checked_step(self.env.step(action))
        moves = self._moves_into(observation)
        self._stage, paid, is_final = moves[self._stage]
        info = {**self._with_mask(observation, info), COUNTERFACTUALS: (reward, terminated, moves)}
        return (observation, self._stage), reward + paid, terminated or is_final, truncated, info

    def _with_mask(self, observation: Any, info: Any) -> dict[str, Any]:
        has_mask = isinstance(observation, dict) and "action_mask" in observation
        return {"action_mask": observation["action_mask"], **info} if has_mask else info

    def _moves_into(self, observation: Any) -> Moves:
        key, machine = self._world.key(observation), self.reward_machine.machine
        if (labels := self._labels.get(key)) is None:
            if len(self._labels) == _MOST_REMEMBERED:
                self._labels.clear()
            labels = self._labels[key] = self.reward_machine.labels_of(self._world.row(observation))
        if labels not in self._moves:
            edges = [machine.edge_taken(stage, labels) for stage in machine.open_stages]
            moves = [(machine.stages.index(edge.target), edge.reward, edge.target in machine.final) for edge in edges]
            self._moves[labels] = tuple(moves)
        return self._moves[labels]


class MachineLive(Live):
    def __init__(self, world: Live, labelled: Labelled) -> None:
        self.world, self.labelled = world.with_goal(Objective()), labelled
        self._stage_entry = len(self.world.entries)
        env = self._new_env if world.make else MachineEnv(world.env, self.world, labelled)
        names = [*labelled.variables, STAGE], self._values, world.actions
        super().__init__(env, world.gamma, *names, world.max_states, horizon=world.horizon, objective=world.goal.name)

    def action_for_user(self, action: int) -> Any:
        return self.world.action_for_user(action)

    def in_stage(self, key: Key, place: int) -> Key:
        return *key[: self._stage_entry], place, *key[self._stage_entry + 1 :]

    def observation_of(self, state: Row) -> tuple[Any, int]:
        """The reverse of `decode`, for the state of a table. Raises a LookupError if there is none."""
        *values, stage = state
        seen = self._observations[tuple(values)] if self.world.decode else self.world.observation(tuple(values))
        return seen, self.labelled.machine.stages.index(stage)

    @functools.cached_property
    def _observations(self) -> dict[Row, int]:
        space, found = self.world.env.observation_space, dict[Row, int]()
        for number in range(space.start, space.start + space.n) if isinstance(space, Discrete) else ():
            with contextlib.suppress(ProblemError):
                found[self.world.state((number,))] = number
        return found

    def _new_env(self) -> MachineEnv:
        assert self.world.make
        return MachineEnv(self.world.make(), self.world, self.labelled)

    def _values(self, observation: tuple[Any, int]) -> Row:
        seen, stage = observation
        return *self.world.row(seen), self.labelled.machine.stages[stage]
