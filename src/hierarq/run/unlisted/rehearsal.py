"""Planning by rehearsal, as in Dyna (Sutton, 1990), for a learner that has a model.

Now and then a copy of the learner trains in a model of the steps so far. Then the copy and the learner both play the
same real episodes, which count as steps, and the copy takes over only if it clearly earns more.
So a wrong model costs little.
"""

from typing import Any, Self

import numpy as np

from hierarq.errors import LimitError, ProblemError
from hierarq.jit import record
from hierarq.learners.core.carrying import lasting_records
from hierarq.run.plan import NO_LIMIT
from hierarq.run.sampled_value import FEWEST_AT_THE_END
from hierarq.run.unlisted.growing import OWN_RECORDS
from hierarq.run.unlisted.source import BETWEEN_EPISODES
from hierarq.run.unlisted.trial import UnlistedTrial
from hierarq.tables.unlisted.sample import fill_answers, steps_in

_ROUNDS = record(last="i8", held="i8", won="i8")  # `last`: how much of the budget was spent when the last one began
_SHARE_COMPARED = 0.04  # of the steps so far, for the real episodes of a round
_GROWTH = 4  # of the steps from one round to the next
_FEWEST_STEPS = 25_000  # before the first
_PER_STEP, _PER_CELL = 8, 32  # imagined steps: the less of these two
_FIRST_SEED = 2**30 + 2**28  # between those of evaluation and of training
_CLEARLY = 2  # standard errors
_MOST_FAULTS = 1000


class RehearsingTrial(UnlistedTrial):
    _model: Any = None  # in a copy that is rehearsing
    _faults = 0

    def bind(self) -> None:
        self.rounds = self.memory.record("rounds", _ROUNDS)
        super().bind()

    def _world(self) -> Any:
        return self._model or super()._world()

    @property
    def _takes_samples(self) -> bool:
        return self.setup.model_class is not None and not self._model and not self.is_done_learning

    def _advance(self, last_step: int, last_episode: int) -> None:
        """It stops between episodes for each round."""
        due = self._next_round()
        in_steps = self.plan.unit == "step"
        self._advance_until(
            last_step, due if in_steps else NO_LIMIT, last_episode if in_steps else min(last_episode, due)
        )
        if self.done >= due and not self.is_trained and self.episode["phase"] == BETWEEN_EPISODES:
            self._hold_round()

    def _next_round(self) -> int:
        """The last comes just before the budget's end."""
        due, fewest = self.plan.budget / (1 + _SHARE_COMPARED), _FEWEST_STEPS if self.plan.unit == "step" else 1
        if self.rounds["last"] >= int(due) or due < fewest:
            return NO_LIMIT
        while due / _GROWTH >= max(fewest, self.rounds["last"] + 1):
            due /= _GROWTH
        return int(due)

    def _hold_round(self) -> None:
        began, rehearsed = self.done, self._rehearsed()
        if self._stop.is_set():
            return
        is_better = rehearsed is not None and self._loses_to(rehearsed)
        if rehearsed and is_better:
            rehearsed.memory.arrays |= lasting_records(self.memory, OWN_RECORDS)
            self.memory, self.setup = rehearsed.memory, rehearsed.setup
            self._unbound, self.call_tree = rehearsed._unbound, rehearsed.call_tree
            self.bind()
        self.rounds["last"], self.rounds["held"] = began, self.rounds["held"] + 1
        self.rounds["won"] += is_better

    def _rehearsed(self) -> Self | None:
        """None if the model leads where the user's functions fail, or the copy runs out of room."""
        twin = self.copy()
        steps = min(_PER_STEP * self.steps, _PER_CELL * self.learner.index_of(self.learner.main_table).size)
        try:
            twin._model = twin._learned_model()
            twin._stepper = None
            twin.bind()
            while (step := twin.steps) < self.steps + steps and not self._stop.is_set():
                last_step = min(self.steps + steps, step + 2**16)
                twin._advance_until(last_step, NO_LIMIT, NO_LIMIT)
        except (ProblemError, LimitError):
            return None
        twin._model, twin._stepper = None, self._stepper
        twin.bind()
        return twin

    def _learned_model(self) -> Any:
        layout, questions = self.layout, self.layout.questions.about_the_world(self.slots.variables)
        steps, done = steps_in(self.sample, len(questions)), np.zeros(1, np.int64)
        states = steps.before[steps.action < len(self.live.actions)]  # the starts come last, and have no state before
        layout.aside(lambda: fill_answers(layout.struct, states, questions, steps.answers, done), may_add=True)
        return self.setup.model_class.of(steps, questions, len(self.live.actions))

    def _serve_loop(self, request: int) -> bool:
        """In a model, a state that cannot really be ends its episode."""
        if not self._model:
            return super()._serve_loop(request)
        try:
            return super()._serve_loop(request)
        except ProblemError:
            self._faults += 1
            if self._faults > _MOST_FAULTS:
                raise
            return True

    def _loses_to(self, rival: Self) -> bool:
        """Clearly, on the same episodes."""
        players, leads = (self._player(), rival._player()), list[float]()
        left = int(_SHARE_COMPARED * self.steps)
        left = min(left, self.plan.budget - self.steps) if self.plan.unit == "step" else left
        longest = max(left // FEWEST_AT_THE_END, 1)  # so that one which is stuck does not have them all
        while left >= 2 * min(longest, self._time_limit or longest):
            seed = _FIRST_SEED + self.steps % 2**27
            (own, own_steps), (other, other_steps) = (each._play_from(seed, longest) for each in players)
            if self._stop.is_set():
                return False
            leads.append(other - own)
            left -= own_steps + other_steps
            self.clock["step"] += own_steps + other_steps
        return len(leads) >= FEWEST_AT_THE_END and np.mean(leads) > _CLEARLY * np.std(leads) / len(leads) ** 0.5
