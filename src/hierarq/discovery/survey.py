"""What exploring has shown so far: a learned domain, the best way through it, and what depends on what."""

from collections import Counter, namedtuple
from typing import Any

import numpy as np

from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.text import text_of
from hierarq.describe.variables import STEPS_LEFT, State
from hierarq.discovery.conditions import action_sources
from hierarq.errors import ProblemError
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimum import hierarchical_optimum
from hierarq.learners.scout.effects import ENDED, FIRST_CHANGE, inputs_of
from hierarq.learners.scout.imagination import Imagination
from hierarq.learners.scout.predictions import GUESSED
from hierarq.run.trial import Trial
from hierarq.tables.answers import repeatable
from hierarq.tables.explore import model_of

_MOST_GAMMA = 1 - 1e-6  # so that a wrong guess at a loop does not make the learned domain unsolvable


def _refuse_lookalikes(variables: tuple[str, ...], states: list[State]) -> None:
    """The result is written as source, which can name a value only by its text."""
    for name, values in zip(variables, map(set, zip(*states, strict=True)), strict=True):
        text, count = Counter(map(text_of, values)).most_common(1)[0]
        if count > 1:
            raise ProblemError(
                f"discover cannot write a guard on {name!r}: {count} of its values all read as {text}. "
                "Use strings, enum members or frozen dataclasses, or give their class a __repr__."
            )


class Survey:
    def __init__(self, trial: Trial) -> None:
        learner: Any = trial.learner
        layout, history = trial.layout, learner.history
        self.variables, self.actions = layout.call_tree.readers.variables, layout.call_tree.actions
        self.goal, self.action_sources = trial.memory.goal, action_sources(self.actions)
        seen = history.seen["row"][: history.totals["states"]]
        _refuse_lookalikes(self.variables, layout.call_tree.readers.rows(layout.states[row] for row in seen))
        imagination = learner.imagine().world
        self._effects, self.domain = imagination.effects, self._learned_domain(imagination)
        self.model = model_of(self.domain)
        self.optimum = hierarchical_optimum(Compiled(self.model))
        transitions, size = self.model.transitions, len(self.model.states)
        # One entry for each outcome of each action in each state; the target of an ending is the state itself.
        outcomes = transitions.outcomes[: transitions.first[-2]]
        self.source, self.action = np.divmod(
            np.repeat(np.arange(size * len(self.actions)), np.diff(transitions.first[:-1])), len(self.actions)
        )
        self.ends, self.chance = outcomes["terminated"], transitions.probability[: len(outcomes)]
        self.target = np.where(self.ends, self.source, outcomes["next"])
        self.codes = layout.coding(self.model.states)[:, : len(self.variables)]
        self.changes = self.codes[self.source] != self.codes[self.target]
        if STEPS_LEFT in self.variables:  # that time passes, or runs out, is no action's doing
            clock = self.variables.index(STEPS_LEFT)
            self.changes[:, clock], self.ends = False, self.ends & (self.codes[self.source, clock] != 1)
        compiled, picks = self.optimum.compiled, self.optimum.picks
        on_the_way = compiled.walk(self.model.starts, picks).number[:, 0] > 0
        self.is_best = on_the_way[self.source] & (picks.edges[self.source, 0] == self.action)
        can_end = compiled.episode_can_end
        self.is_baffled = bool(not can_end[self.model.starts].all() and (self.goal.may_be_unbounded or can_end.any()))

    def _learned_domain(self, imagination: Imagination) -> Domain:
        predicted, seen = imagination.predicted, imagination.seen
        kind: Any = namedtuple("Learned", self.variables)  # type: ignore[misc]
        codes = predicted.codes[: imagination.size, : len(self.variables)].tolist()
        states = [kind._make(map(imagination.layout.coding.value, row)) for row in codes]
        numbers = {state: number for number, state in reversed(list(enumerate(states)))}
        first, is_blind = predicted.first.tolist(), (predicted.knowledge < GUESSED).tolist()
        outcomes = predicted.outcomes[: first[len(states) * len(self.actions)]].tolist()
        chances, columns = predicted.probability.tolist(), {name: column for column, name in enumerate(self.actions)}
        durations = np.maximum(predicted.duration, 1 - _MOST_GAMMA).tolist()  # or a wrong guess may be a timeless loop
        worst_reward = float(imagination.history.outcomes["reward"].min())
        # An action that is seldom available in the states seen is not assumed to be so in others.
        shares = predicted.available[:seen].mean(axis=0)
        scarce = shares < shares.max() / 3

        @repeatable
        def step(state: State, action: Any) -> list[Outcome]:
            pair = numbers[state] * len(columns) + columns[action]
            if numbers[state] >= seen and scarce[columns[action]]:
                return []
            if is_blind[pair] and first[pair] < first[pair + 1]:
                return [(1.0, state, worst_reward, False)]
            rows = range(first[pair], first[pair + 1])
            return [
                (chances[i], state if over else states[to], paid, over, durations[i])
                for i in rows
                for paid, to, over, _ in [outcomes[i]]
            ]

        starts = {states[number] for number in np.flatnonzero(imagination.history.seen["is_start"])}
        chances_of = {state: 1 / len(starts) for state in states if state in starts}
        gamma = 1.0 if self.goal.is_average else min(self.goal.gamma, _MOST_GAMMA)
        return Domain(chances_of, self.actions, step, gamma, objective=self.goal.name)

    def causes(self, actions: list[int], variables: list[int], with_reward: bool = True) -> list[int]:
        """These variables, and all that the actions' effects on them, on the reward and on ending depend on."""
        found, reward_link = set(variables), FIRST_CHANGE + len(self.variables)
        while True:
            links = {ENDED, *([reward_link] * with_reward), *(FIRST_CHANGE + variable for variable in found)}
            more = {cause for action in actions for link in links for cause in inputs_of(self._effects, action, link)}
            if more <= found:
                return sorted(found)
            found |= more

    def values(self, states: Any, variables: list[int]) -> list[tuple[Any, ...]]:
        """The distinct values that these variables take together in these states, in order."""
        states = np.unique(states)
        firsts = np.unique(self.codes[states][:, variables], axis=0, return_index=True)[1]
        return [tuple(self.model.states[state][each] for each in variables) for state in states[firsts]]
