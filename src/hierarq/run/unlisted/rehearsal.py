"""Planning by rehearsal, as in Dyna (Sutton, 1990), for a learner that has a model.

Now and then a copy of the learner trains in a model of the steps so far. Then the copy and the learner both play the
same real episodes, which count as steps, and the copy takes over only if it clearly earns more.
So a wrong model costs little. Where two learners can stand in, the other enters in the same way.
"""

import copy
import math
from typing import Any, Self

import numpy as np

from hierarq.describe.call_tree import NONE, first_with_same_stack
from hierarq.errors import LimitError, ProblemError
from hierarq.jit import Array, record
from hierarq.learners.core.carrying import forget_last_choice, lasting_records
from hierarq.run.plan import NO_LIMIT
from hierarq.run.sampled_value import FEWEST_AT_THE_END
from hierarq.run.unlisted.growing import OWN_RECORDS
from hierarq.run.unlisted.source import BETWEEN_EPISODES
from hierarq.run.unlisted.trial import UnlistedTrial
from hierarq.tables.unlisted.sample import SAMPLE_ARRAYS, fill_answers, steps_in

_ROUNDS = record(last="i8", held="i8", won="i8")  # `last`: how much of the budget was spent when the last one began
_SHARE_COMPARED = 0.04  # of the steps so far, for the real episodes of a round
_GROWTH = 4  # of the steps from one round to the next
_FEWEST_STEPS = 25_000  # before the first
_PER_STEP, _PER_CELL = 8, 32  # imagined steps: the less of these two
_FIRST_SEED = 2**30 + 2**28  # between those of evaluation and of training
_CONFIDENCE = 0.975
_MOST_FAULTS = 1000
_STAND_IN = "stand_in"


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
        began, rivals = self.done, [rival for rival in (self._rehearsed_copy(), self._rehearsed_challenger()) if rival]
        entrants = [self, *rivals]
        place, steps = self._race(entrants) if rivals else (0, 0)
        if self._stop.is_set():
            return  # so that the round is held again, and a resumed run is the same
        self.clock["step"] += steps
        if place:
            self._give_way_to(entrants[place])
        self.rounds["last"], self.rounds["held"] = began, self.rounds["held"] + 1
        self.rounds["won"] += place > 0

    def _give_way_to(self, winner: Self) -> None:
        winner.memory.arrays |= lasting_records(self.memory, set(OWN_RECORDS) - set(SAMPLE_ARRAYS))
        self.memory, self.setup = winner.memory, winner.setup
        self._unbound, self.call_tree = winner._unbound, winner.call_tree
        self.bind()
        forget_last_choice(self.learner)

    @property
    def _cells(self) -> int:
        return self.learner.index_of(self.learner.main_table).size

    def _rehearsed_copy(self) -> Self | None:
        twin = self.copy()
        return twin if twin._rehearse(self.steps) else None

    def _rehearsed_challenger(self) -> Self | None:
        """The next stand-in, from nothing. It is given up once it has too many cells to learn in its steps."""
        place = (self.setup.stand_in + 1) % len(self.setup.stand_ins)
        if place == self.setup.stand_in or len(self.call_tree.nodes) == 1:
            return None
        twin = copy.copy(self)
        twin.memory = self.memory.copy(shares_tables=True)
        try:
            twin._begin_again_as(place)
        except LimitError:
            return None
        return twin if twin._rehearse(self.steps, most_cells=_PER_STEP * self.steps / _PER_CELL) else None

    def _begin_again_as(self, stand_in: int) -> None:
        """It keeps its sample of steps, but nothing that it has learned."""
        old_call_tree, old_arrays = self.call_tree, self.memory.arrays
        self._empty_tables_for(self.setup.with_stand_in(stand_in))
        self.memory.arrays = {name: old_arrays[name] for name in OWN_RECORDS if name in old_arrays}
        nodes = np.array([*first_with_same_stack(old_call_tree, self.call_tree), NONE])
        self.memory.arrays["sample_steps"]["node"] = nodes[self.memory.arrays["sample_steps"]["node"]]
        self._next_fit = 0.0
        self.bind()

    def _rehearse(self, real_steps: int, most_cells: float = math.inf) -> bool:
        """False if the model leads where the user's functions fail, or there are too many cells."""

        def train_until(end: int) -> None:
            while self.steps < end and self._cells <= most_cells and not self._stop.is_set():
                self._advance_until(min(end, self.steps + 2**16), NO_LIMIT, NO_LIMIT)

        stepper = self._stepper
        try:
            self._model, self._stepper = self._learned_model(), None
            self.bind()
            train_until(real_steps)  # one that begins from nothing has to catch up
            train_until(real_steps + min(_PER_STEP * real_steps, _PER_CELL * self._cells))
        except (ProblemError, LimitError):
            return False
        self._model, self._stepper = None, stepper
        self.bind()
        return self._cells <= most_cells

    def _grow(self) -> None:
        """A model knows tasks and questions by their numbers, which have now changed."""
        super()._grow()
        if self._model:
            self._model = self._learned_model()
            self.bind()

    def _learned_model(self) -> Any:
        layout, questions = self.layout, self.layout.questions.about_the_world(self.slots.variables)
        steps, done = steps_in(self.sample, len(questions)), np.zeros(1, np.int64)
        states = steps.before[steps.action < len(self.live.actions)]  # the starts come last, and have no state before
        layout.aside(lambda: fill_answers(layout.struct, states, questions, steps.answers, done), may_add=True)
        tasks = np.array([*first_with_same_stack(self.call_tree, self.call_tree), NONE])
        masks = np.arange(self.slots.variables, self.slots.stop)
        read = np.union1d(layout.slots_read[layout.slots_read < self.slots.variables].astype(int), masks)
        return self.setup.model_class.of(steps, read, questions, tasks, len(self.live.actions))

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

    def _race(self, entrants: list[Self]) -> tuple[int, int]:
        """On the same real episodes. Returns the winner's place, and the steps that they all took."""
        most = int(_SHARE_COMPARED * self.steps)
        most = min(most, self.plan.budget - self.steps) if self.plan.unit == "step" else most
        longest = max(most // FEWEST_AT_THE_END, 1)  # so that one which is stuck does not have them all
        players, episodes, spent = [each._player() for each in entrants], [], 0
        while most - spent >= len(players) * min(longest, self._time_limit or longest):
            seed = _FIRST_SEED + (self.steps + spent) % 2**27
            episodes.append([each._play_from(seed, longest) for each in players])
            spent += sum(length for _, length in episodes[-1])
        returns, lengths = np.reshape(episodes, (-1, len(players), 2)).T
        winner = 0
        for rival in range(1, len(players)) if len(episodes) > 1 else ():
            had_time = (lengths[rival] + lengths[winner]).mean() <= longest  # or else too many were cut to tell
            if had_time and _is_clearly_positive(returns[rival] - returns[winner]):
                winner = rival
        return winner, spent

    def observations(self) -> dict[str, Array]:
        return {**super().observations(), _STAND_IN: np.array([self.setup.stand_in])}

    def meet(self, observations: dict[str, Array]) -> None:
        self._become(observations.get(_STAND_IN))
        super().meet(observations)

    def snapshot(self) -> dict[str, Array]:
        return {**super().snapshot(), _STAND_IN: np.array([self.setup.stand_in])}

    def restore(self, arrays: dict[str, Array]) -> None:
        self._become(arrays.pop(_STAND_IN))
        super().restore(arrays)

    def _become(self, stand_in: Array | None) -> None:
        """That of a saved seed. One that is reused under another hierarchy may have had more of them."""
        if stand_in is not None and 0 < stand_in[0] < len(self.setup.stand_ins):
            self._begin_again_as(int(stand_in[0]))


def _is_clearly_positive(leads: Array) -> bool:
    """By Student's t."""
    from scipy.special import stdtrit  # slow to import

    return bool(leads.mean() > stdtrit(len(leads) - 1, _CONFIDENCE) * leads.std(ddof=1) / len(leads) ** 0.5)
