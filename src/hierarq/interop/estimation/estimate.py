"""`estimate`, and the table that it makes."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hierarq.describe.domain import Domain, Outcome, with_objective
from hierarq.describe.live import Key, Live
from hierarq.describe.objective import Objective
from hierarq.describe.source_table import SourceTable
from hierarq.describe.variables import State
from hierarq.errors import ProblemError, whole_number
from hierarq.interop.estimation.survey import Survey, Tried
from hierarq.interop.frames.logs import FEW
from hierarq.sheets import objects

STEPS = 100_000
_STEPS_PER_START = 10
_STEPS_PER_PAIR, _MOST_STEPS = 40, 2_000_000


def estimate(problem: Any, steps: int = STEPS, *, seed: int = 0, gamma: float | None = None) -> Domain:
    """A domain from the counts of what happened in so many steps. Its `coverage` says how much was never tried.

    problem: a `Simulator`; or a Gymnasium environment, a function that makes one, or a `Live`.
    gamma: replaces its discount.
    """
    if isinstance(problem, Domain):
        raise ProblemError("this is a Domain already, and so needs no estimate.")
    steps, seed = whole_number("steps", steps), whole_number("seed", seed, least=0)
    live = with_objective(problem if isinstance(problem, Live) else Live(problem), gamma)
    goal, stationary = live.goal, live.with_goal(Objective(live.gamma, None, live.goal.name))
    survey = Survey(stationary, seed)
    survey.run(steps)
    survey.count_starts(steps // _STEPS_PER_START)
    table = CountedTable(survey)
    options: dict[str, Any] = {"variables": stationary.variables, "horizon": goal.horizon, "objective": goal.name}
    return Domain(table.starts, live.actions, table, goal.gamma, live.max_states, **options)


def thorough_estimate(live: Live, seed: int) -> Domain:
    """With more steps than usual, if it has more pairs than those can try."""
    domain = estimate(live, STEPS, seed=seed)
    steps = min(_STEPS_PER_PAIR * len(domain.coverage.samples), _MOST_STEPS)
    return estimate(live, steps, seed=seed) if domain.coverage.never_tried and steps > STEPS else domain


@dataclass(frozen=True, repr=False)
class Coverage:
    """How much of an estimated domain rests on few samples, or on none."""

    steps: int
    unseen_starts: float  # the chance of a start that was never seen, by Good and Turing's rule
    samples: pd.DataFrame = field(compare=False)  # state, action and samples, for each pair met, fewest first

    @property
    def few(self) -> pd.DataFrame:
        return self.samples[self.samples["samples"] < FEW]

    @property
    def never_tried(self) -> int:
        return int((self.samples["samples"] == 0).sum())

    def __repr__(self) -> str:
        pairs, few, never = len(self.samples), len(self.few), self.never_tried
        sentences = [
            f"Estimated from {self.steps:,} steps.",
            f"Of the {pairs:,} state-action pairs met, {never:,} ({never / pairs:.0%}) were never tried,",
            f"and {few:,} ({few / pairs:.0%}) have fewer than {FEW} samples.",
        ]
        if never:
            sentences.append("One that was never tried is taken to be worse than any other.")
        if self.unseen_starts >= 0.005:
            sentences.append(f"About {self.unseen_starts:.0%} of episodes would start in a state that it lacks.")
        return " ".join(sentences)


class CountedTable(SourceTable):
    """An action that was never tried ends the episode, with the worst reward seen as if paid for every state.

    Under average reward it stays where it is, and pays that once.
    """

    _noise_seed: int | None = None

    def __init__(self, survey: Survey) -> None:
        self._survey, live = survey, survey.live
        self._keys = {live.state(key): key for key in survey.states}
        self.own_actions = {action: live.action_for_user(place) for place, action in enumerate(live.actions)}
        self.time_limit, self.coverage = live.time_limit, _coverage(survey)
        resets = survey.starts.total()
        self.starts = {live.state(key): count / resets for key, count in survey.starts.items()}
        pairs = (tried for actions in survey.states.values() for tried in actions.values())
        worst = min(0.0, *(reward for tried in pairs for reward in tried.rewards.values()))
        steps = len(survey.states) if live.gamma == 1 else 1 / (1 - live.gamma)
        self._untried = (worst, False) if live.goal.is_average else (worst * steps, True)

    def __call__(self, state: State, action: Any) -> list[Outcome]:
        live = self._survey.live
        tried = self._survey.states[self._keys[state]].get(live.actions.index(action))
        if tried is None or not tried.counts:
            return [] if tried is None else [(1.0, state, *self._untried)]
        weights, shift = self._weights(tried)
        return [
            (weight / sum(weights), live.state(key), reward + shift, terminated, *[duration] * (duration != 1))
            for weight, ((key, terminated, duration), reward) in zip(weights, tried.rewards.items(), strict=True)
        ]

    def resampled(self, domain: Domain, seed: int) -> Domain | None:
        pairs = (tried for actions in self._survey.states.values() for tried in actions.values())
        if not any(tried.has_varied for tried in pairs):
            return None
        table = copy.copy(self)
        table._noise_seed = seed
        return replace(domain, step=table)

    def with_untried_worth(self, domain: Domain, worth: float) -> Domain | None:
        if not self.coverage.never_tried:
            return None
        table = copy.copy(self)
        table._untried = worth, self._untried[1]
        return replace(domain, step=table)

    def every_state(self) -> list[State]:
        return list(self._keys)

    def state_of(self, observation: Any) -> State:
        live = self._survey.live
        if observation not in live.env.observation_space or (key := live.key(observation)) not in self._survey.states:
            raise LookupError(observation)
        return live.state(key)

    def observation_of(self, state: State) -> Any:
        return self._survey.live.observation(self._keys[state])

    def _weights(self, tried: Tried) -> tuple[list[float], float]:
        """Of its outcomes; and an error in its mean reward. With noise they are as by the Bayesian bootstrap."""
        counts = list(tried.counts.values())
        if self._noise_seed is None or not tried.has_varied:
            return list(map(float, counts)), 0.0
        draw = np.random.default_rng([self._noise_seed, tried.number])
        return draw.gamma(counts).tolist(), draw.normal() * tried.squared_errors**0.5 / sum(counts)


def _coverage(survey: Survey) -> Coverage:
    live, pairs = survey.live, list[tuple[Key, int, int]]()
    for key, actions in survey.states.items():
        pairs += [(key, action, tried.counts.total()) for action, tried in actions.items()]
    keys, actions_tried, counts = zip(*sorted(pairs, key=lambda pair: pair[2]), strict=True)
    states = {key: live.state(key) for key in survey.states}
    samples = {"state": objects([states[key] for key in keys]), "action": objects(live.actions)[list(actions_tried)]}
    seen_once = sum(count == 1 for count in survey.starts.values())
    return Coverage(survey.steps, seen_once / survey.starts.total(), pd.DataFrame({**samples, "samples": counts}))
