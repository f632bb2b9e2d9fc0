"""How many greedy episodes to play for a policy's value, where there is no table to work it out from."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from hierarq.jit import record
from hierarq.learners.core.notes import Columns, Notes
from hierarq.run.greedy_limit import NEGLIGIBLE_DISCOUNT
from hierarq.run.trial import Trial

Play = Callable[[int], tuple[float, int]]  # from an episode's number, its return and its length

FEWEST_AT_THE_END = 30
_SHARE_ON_THE_WAY = 0.02  # of the steps since the last checkpoint
_WANTED_ERROR = 0.01  # of a final value, as a share of it: the margin by which an optimum counts as reached
_MOST_EPISODES = 20_000
_FIRST_STEPS, _MOST_STEPS, _MOST_SHARE = 3000, 30_000, 0.25  # the last is of the steps trained, if that is more
_PATIENCE = 20  # times the mean of those that ended. An end that comes by chance all but never takes longer
_EVALUATION = record(ended="i8", cut="i8")  # of the episodes behind a final value


class Sample(NamedTuple):
    mean: float
    error: float


class _Episodes:
    def __init__(self, play: Play) -> None:
        self._play, self.returns, self.steps = play, list[float](), 0

    def play_up_to(self, count: float, steps: float = math.inf) -> None:
        while len(self.returns) < count and self.steps < steps:
            gain, length = self._play(len(self.returns))
            self.returns.append(gain)
            self.steps += length

    @property
    def sample(self) -> Sample:
        count = len(self.returns)
        error = np.std(self.returns, ddof=1) / math.sqrt(count) if count > 1 else math.nan
        return Sample(float(np.mean(self.returns)), float(error))


def first_returns(play: Play, count: int, steps: float) -> list[float]:
    """At least one, and no more once they have taken this many steps."""
    episodes = _Episodes(play)
    episodes.play_up_to(1)
    episodes.play_up_to(count, steps)
    return episodes.returns


def rough_value(play: Play, steps_since_last: int) -> Sample:
    episodes = _Episodes(play)
    episodes.play_up_to(1)
    episodes.play_up_to(_MOST_EPISODES, _SHARE_ON_THE_WAY * steps_since_last)
    return episodes.sample


def final_value(play: Play, steps_trained: int, count: int | None) -> Sample:
    episodes = _Episodes(play)
    episodes.play_up_to(count or FEWEST_AT_THE_END)
    if count is None:
        episodes.play_up_to(_MOST_EPISODES, _FIRST_STEPS)
        mean, error = episodes.sample
        if error > _WANTED_ERROR * abs(mean):
            enough = len(episodes.returns) * (error / (_WANTED_ERROR * mean)) ** 2 if mean else math.inf
            episodes.play_up_to(min(enough, _MOST_EPISODES), max(_MOST_STEPS, _MOST_SHARE * steps_trained))
    return episodes.sample


class SampledTrial(Trial):
    """One whose greedy policy is valued by playing it."""

    _episodes_ended = 0  # of the greedy ones that it has played, before the time limit
    _time_of_ended = 0.0  # those took this long in all
    _episodes_cut = 0  # by the default limit, while what was left of them still counted

    def allow_for_time_limit(self, limit: int | None) -> None:
        if limit:
            self.learner.control.free_loops["within_limit"] = 1 - 1 / limit  # a step uses up that share of the time

    def _note_end(self, time: float) -> None:
        self._episodes_ended, self._time_of_ended = self._episodes_ended + 1, self._time_of_ended + time

    def _note_cut(self, time: float) -> None:
        goal, has_limit = self.memory.goal, self.plan.time_limit or self.setup.live.time_limit
        self._episodes_cut += not (has_limit or goal.is_average) and goal.gamma**time > NEGLIGIBLE_DISCOUNT

    @property
    def _patience(self) -> float:
        """The time for which a greedy episode with no limit goes on, however it may seem to be stuck."""
        return _PATIENCE * self._time_of_ended / max(self._episodes_ended, 1)

    def notes(self) -> Notes:
        if (counts := self.memory.arrays.get("evaluation")) is None:
            return super().notes()
        return super().notes() | {"evaluation": {name: counts[name].copy() for name in _EVALUATION.names or ()}}

    def go_on_from(self, progress: Columns, curve: Columns, notes: Notes) -> None:
        for name, column in notes.get("evaluation", {}).items():
            self.memory.array("evaluation", 1, _EVALUATION)[name] = column
        super().go_on_from(progress, curve, notes)

    @abstractmethod
    def _player(self) -> Self:
        """A fork."""

    @abstractmethod
    def _greedy_episode(self, episode: int) -> tuple[float, int]: ...

    def _greedy_value(self) -> float:
        step, player = self.steps, self._player()
        play = player._greedy_episode
        if self.is_trained:
            value, self._error = final_value(play, step, self.plan.evaluation_episodes)
            self.memory.array("evaluation", 1, _EVALUATION)[0] = player._episodes_ended, player._episodes_cut
        else:
            last_step = self.curve["step"][: self.marks["checkpoints"]].max(initial=0)
            value, self._error = rough_value(play, step - last_step)
        return value
