"""An agent that was trained with programs on a live environment: there, and on that environment's table."""

from typing import Any

from hierarq.describe.live import Live, Mask
from hierarq.describe.programs.situation import Situation
from hierarq.describe.variables import State
from hierarq.exact.policy import Policy
from hierarq.exact.program_policy import ProgramPolicy
from hierarq.jit import Array
from hierarq.results.agent import Agent
from hierarq.results.live_agent import TableAsLive
from hierarq.run.program_trial import ProgramTrial
from hierarq.tables.model import Model


class _Situations:
    """A trial's, for what a user shows it."""

    mask: Mask = None  # that of the observation about to be shown

    def __init__(self, trial: ProgramTrial, table: TableAsLive | None = None) -> None:
        self.trial, self.table = trial, table

    @property
    def states(self) -> list[Situation]:
        return self.trial.states

    @property
    def instants(self) -> Array:
        return self.trial.instants

    def first(self, state: State) -> int:
        return self.trial.number(*self._shown(state))

    def after(self, row: int, choice: Any, state: State) -> int:
        return self.trial.after(row, choice, *self._shown(state))

    def world_action(self, row: int, choice: Any) -> Any:
        return self.trial.live.actions[self.trial.world_action(row, choice)]

    def _shown(self, state: State) -> tuple[Any, Mask]:
        return self.table.shown(state) if self.table else (state, self.mask)


class LiveProgramAgent(ProgramPolicy):
    """It takes the environment's own observations and gives its own actions."""

    situations: _Situations

    def __init__(self, trial: Any, live: Live) -> None:
        super().__init__(Agent(trial, None), _Situations(trial), None)
        self.live, self.horizon = live, live.horizon

    def reset(self) -> None:
        super().reset()
        self.situations.trial.begin_episode()

    def act(self, state: Any, action_mask: Any = None) -> Any:
        """Without a mask, an observation keeps the one that it last came with."""
        self.situations.mask = self.live.mask(state, {"action_mask": action_mask})
        try:
            return self.live.action_for_user(self.live.actions.index(super().act(state)))
        finally:
            self.situations.mask = None

    def on(self, model: Model) -> Policy:
        return _OnTable(self.situations.trial.fork(), TableAsLive(self.live, model))


class _OnTable(ProgramPolicy):
    def __init__(self, trial: Any, table: TableAsLive) -> None:
        super().__init__(Agent(trial, None), _Situations(trial, table), table.model)
        self.table_as_live, self.horizon = table, table.horizon

    def decide(self, last: Any, state: State) -> dict[tuple[Any, Any], float]:
        return self.table_as_live.renamed(super().decide(last, state))
