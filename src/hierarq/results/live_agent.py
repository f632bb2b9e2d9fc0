"""An agent that was trained on a live environment: there, and on that environment's table."""

import contextlib
from typing import Any

from hierarq.describe.environment import layers
from hierarq.describe.live import Live, Mask
from hierarq.describe.reward_machines.live import MachineLive
from hierarq.describe.simulator_env import States
from hierarq.describe.variables import STEPS_LEFT, State, Timed
from hierarq.errors import ProblemError
from hierarq.exact.policy import Policy
from hierarq.interop.gym_env import DomainEnv
from hierarq.results.agent import Agent
from hierarq.run.learned import Learned
from hierarq.tables.model import Model


class LiveAgent(Agent):
    """It takes the environment's own observations and gives its own actions."""

    def __init__(self, learned: Learned, live: Live) -> None:
        super().__init__(learned, None)
        self.live, self.horizon = live, live.horizon

    def reset(self) -> None:
        super().reset()
        self.learned.begin_episode()

    def act(self, state: Any, action_mask: Any = None) -> Any:
        """Without a mask, an observation keeps the one that it last came with."""
        return self.live.action_for_user(self.choose(state, self.live.mask(state, {"action_mask": action_mask})))

    def choose(self, observation: Any, mask: Mask) -> int:
        """The place of the next action."""
        self.learned.number(self._with_steps(observation, self._steps_left), mask)
        return self.live.actions.index(super().act(observation))

    def on(self, model: Model) -> Policy:
        return _OnTable(self.learned.fork(), self.live, model)


class _OnTable(Agent):
    def __init__(self, learned: Learned, live: Live, model: Model) -> None:
        super().__init__(learned, model)
        self.table_as_live = TableAsLive(live, model)
        self.horizon = self.table_as_live.horizon

    def decide(self, last: int, state: State) -> dict[tuple[int, Any], float]:
        return self.table_as_live.renamed(super().decide(last, state))

    def _number(self, state: State) -> int:
        return self.learned.number(*self.table_as_live.shown(state))


class TableAsLive:
    """An environment's table, for an agent that knows only the environment."""

    def __init__(self, live: Live, model: Model) -> None:
        if len(live.actions) != len(model.actions):
            raise ProblemError(f"the agent has {len(live.actions)} actions, but this domain has {len(model.actions)}.")
        self.model, self.horizon = model, model.goal.horizon if STEPS_LEFT in live.variables else None
        names = live.actions if set(live.actions) == set(model.actions) else model.actions
        self._names = dict(zip(live.actions, names, strict=True))
        self._live, self._columns = live, [model.actions.index(name) for name in names]

    def renamed(self, chances: dict[tuple[Any, Any], float]) -> dict[tuple[Any, Any], float]:
        """A decision, in the table's own actions."""
        return {(node, self._names[name]): chance for (node, name), chance in chances.items()}

    def shown(self, state: State) -> tuple[Any, Mask]:
        """The observation and the mask."""
        available = self.model.available[self.model.number(state), self._columns]
        return self._observation(state), None if available.all() else available.tobytes()

    def _observation(self, state: State) -> Any:
        *_, env = layers(self._live.env)
        if self._live.horizon and isinstance(state, Timed):
            return Timed(self._observation(state.state), state.steps_left)
        if isinstance(self._live, MachineLive):
            with contextlib.suppress(LookupError, ValueError):
                return self._live.observation_of(state)
        elif isinstance(env, DomainEnv):
            return env.model.number(state)
        elif isinstance(self._live.env.observation_space, States) and state in self._live.env.observation_space:
            return state
        elif source := self.model.source:
            if self._live.env.observation_space.contains(observation := source.observation_of(state)):
                return observation
        elif isinstance(state, tuple) and len(state) == len(self._live.entries) and self._live.state(state) == state:
            return self._live.observation(state)
        raise ProblemError(
            f"the agent was trained live, and it is not known which observation {state!r} is. "
            "Make the domain with hq.from_gymnasium, from the same environment."
        )
