"""Planning by rehearsal, as in Dyna (Sutton, 1990): training in a model that is learned from the steps so far."""

import copy
import math
from typing import Any, Self

import numpy as np

from hierarq.describe.call_tree import NONE, first_with_same_stack
from hierarq.errors import LimitError, ProblemError
from hierarq.run.plan import NO_LIMIT
from hierarq.run.unlisted.stand_ins import SwitchingTrial
from hierarq.tables.unlisted.sample import fill_answers, steps_in

_PER_STEP, _PER_CELL = 8, 32  # imagined steps: the less of these two
_MOST_FAULTS = 1000


class RehearsingTrial(SwitchingTrial):
    _model: Any = None  # in a copy that is rehearsing
    _faults = 0

    def _world(self) -> Any:
        return self._model or super()._world()

    @property
    def _takes_samples(self) -> bool:
        return self.setup.model_class is not None and not self._model and not self.is_done_learning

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
