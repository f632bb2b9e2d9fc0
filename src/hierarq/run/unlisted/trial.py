"""One seed's training on unlisted states, and the sampled value of its greedy policy."""

import math
from typing import Any, Self

import numpy as np

from hierarq.describe.compiled_simulator import TERMINATED
from hierarq.describe.programs.limits import never_acts
from hierarq.describe.randomness import STATE_WORDS, Randomness
from hierarq.errors import OutOfRoom, ProblemError
from hierarq.exact.compiled import nothing_to_call
from hierarq.jit import Array
from hierarq.jit.kernels import kernel_for, specialise
from hierarq.jit.structs import Struct
from hierarq.learners.core.control import NEEDS_REBUILD
from hierarq.learners.core.settling import Review
from hierarq.run.greedy_limit import time_that_counts
from hierarq.run.live import first_seed
from hierarq.run.loop import close_account
from hierarq.run.plan import NO_LIMIT, Plan
from hierarq.run.sampled_value import SampledTrial
from hierarq.run.unlisted.loop import learn, play
from hierarq.run.unlisted.reviews import review_by_values
from hierarq.run.unlisted.showing import ShowingTrial
from hierarq.run.unlisted.source import BETWEEN_EPISODES, MOST_STATES_PASSED, MOVED, STARTED, Source
from hierarq.run.unlisted.stepping import Stepper, fault_of_compiled
from hierarq.tables.streams import EVALUATION, WORLD, streams
from hierarq.tables.unlisted.requests import BAD_OUTCOME, DONE, ENDLESS_INSTANTS, RESET, STUCK


class UnlistedTrial(ShowingTrial, SampledTrial):
    _stepper: Stepper | None = None  # unless the simulator is compiled
    _learn: Any = None

    def __init__(self, setup: Any, plan: Plan, seed: int) -> None:
        self._randomness = Randomness()
        super().__init__(setup, plan, seed)
        self.world["stream"], self._first_seed = streams(seed, WORLD)[0], first_seed(seed, EVALUATION)
        self._time_limit = plan.time_limit or self.live.time_limit or 0
        self.allow_for_time_limit(self._time_limit)

    def bind(self) -> None:
        super().bind()
        functions = self.live.compiled.addresses if self.live.compiled else (0, 0)
        self.outcome, passed = (
            self.memory.array("outcome", 4, float),
            self.memory.array("passed", MOST_STATES_PASSED, "i4"),
        )
        ends = self.live.horizon or 0, self.live.goal.is_average
        generator = self._randomness.addresses, self._randomness.words
        self._source = Struct(Source(*functions, *generator, self.outcome, *ends, self.episode, passed))

    def fork(self) -> Self:
        twin = super().fork()
        twin._randomness, twin.episode["phase"] = Randomness(), BETWEEN_EPISODES
        twin.bind()
        return twin

    @property
    def resumable(self) -> bool:
        """An environment's own state cannot be saved."""
        return bool(self.live.compiled or self.finished or self.episode["phase"] == BETWEEN_EPISODES)

    def snapshot(self) -> dict[str, Array]:
        return {**super().snapshot(), "generator": self._randomness.words.copy()}

    def restore(self, arrays: dict[str, Array]) -> None:
        self._randomness.words[:STATE_WORDS] = arrays.pop("generator")
        super().restore(arrays)

    def close(self) -> None:
        if self._stepper:
            self._stepper.close()
        self._stepper = None

    def _rest(self) -> None:
        if self.finished or self._stop.is_set():
            self.close()

    def _compile_loop(self) -> None:
        structs = self.learner.struct, self.worlds, self._source, self.layout.struct
        self._learn = specialise(kernel_for(self.learner, learn), *structs, 0, 0, 0)
        self._play = specialise(kernel_for(self.learner, play), *structs, 0, 0, 0.0)
        self._compiled_for = type(self.learner)

    def _advance(self, last_step: int, last_episode: int) -> None:
        self._open()
        try:
            self._run_loop(last_step, last_episode)
        except OutOfRoom:
            if not self.resumable:
                self._abandon_episode()
            raise

    def _run_loop(self, last_step: int, last_episode: int) -> None:
        """An environment is left only between episodes, unless the budget is spent."""
        budget = self.plan.budget if self.plan.unit == "step" else NO_LIMIT
        clock, pause = None, last_step if self.live.compiled else budget
        while not self._stop.is_set():
            if clock is not self.clock:  # it has been bound again
                clock = self.clock
                clock["pause_at"] = pause + clock["instants"]
            request = self._learn(*self._structs, last_step, last_episode, self._time_limit)
            self._keep_new_example()
            if request == DONE and clock["pause_at"] == NEEDS_REBUILD:
                self.bind()
            elif request == DONE:
                return
            elif self._serve_loop(request):
                self._abandon_episode()

    @property
    def _structs(self) -> tuple[Any, ...]:
        return self.learner.struct, self.worlds, self._source, self.layout.struct

    def _open(self) -> None:
        if vars(self).get("_compiled_for") is not type(self.learner):
            self._compile_loop()
        if not self._stepper and not self.live.compiled:
            self._stepper, self._examples_kept = Stepper(self.slots), len(self.layout.states)
        if self._stepper:
            self._stepper.reads_endings = self.tree.pseudo_reward.shape[1] > 0

    def _keep_new_example(self) -> None:
        if self._stepper and (examples := self.layout.status["examples"]) > self._examples_kept:
            self.slots.codes.keep(self._stepper.row)
            self._examples_kept = examples

    def _serve_loop(self, request: int) -> bool:
        """Returns whether the task graph has grown."""
        stepper, slots = self._stepper, self.layout.answers.slots
        if stepper and request >= 0:
            stepper.step(request, slots, self.outcome)
        elif stepper and request == RESET:
            stepper.reset(int(self.episode["seed"]), slots)
        elif request in (STUCK, BAD_OUTCOME, ENDLESS_INSTANTS):
            raise self._fault(request)
        elif self.serve(request, stepper.row if stepper else None):
            self._open()
            return True
        return False

    def _fault(self, request: int) -> ProblemError:
        slots = self.layout.answers.slots.tolist()
        row = self._stepper.row if self._stepper else self.slots.row(slots)
        state = self.layout.state_in(slots, row)
        if request == STUCK:
            return nothing_to_call(self.call_tree, int(self.clock["node"]), state)
        if request == ENDLESS_INSTANTS:
            return never_acts(state.stop, self.live.variables, row)
        world = None if self.episode["phase"] == STARTED else self.live.state_with(row)
        return fault_of_compiled(self.live, world, int(self.episode["action"]), self.outcome)

    def _abandon_episode(self) -> None:
        """End it with no update, since the calls that were open are gone. One that has yet to act begins again."""
        if self.episode["phase"] == MOVED and (self.world["length"] or self.episode["action"] >= 0):
            has_acted = int(self.episode["action"] >= 0)
            self.clock["step"] += has_acted
            self.clock["episode"] += 1
            self.world["length"] += has_acted
            close_account(self.worlds.view(np.recarray)[0])
        self.episode["phase"] = BETWEEN_EPISODES

    def _review(self) -> Review:
        return review_by_values(self.memory, self._player()._greedy_episode, self.steps, self.learner.has_met_chance())

    def _player(self) -> Self:
        self._open()
        return self.fork()

    def _greedy_episode(self, episode: int) -> tuple[float, int]:
        live, limit = self.live, self._time_limit
        arguments = self._first_seed + episode, limit, 0.0 if limit else time_that_counts(live.gamma)
        while not self._stop.is_set() and (request := self._play(*self._structs, *arguments)) != DONE:
            self._serve_loop(request)
        if self._stop.is_set():
            return 0.0, NO_LIMIT  # a value that is cut short is never recorded
        total, time, terminated = float(self.episode["total"]), float(self.episode["time"]), self.outcome[TERMINATED]
        if time == 0 and not terminated:
            state = live.state_with(
                self._stepper.row if self._stepper else self.slots.row(self.layout.answers.slots.tolist())
            )
            raise ProblemError(f"a loop through {state!r} takes no time: each step's duration is 0.")
        total += live.gamma ** (time - 1) * self._stepper.settlement if self._stepper and self._stepper.settlement else 0.0
        self._episodes_ended += bool(terminated)
        return total / (time or math.inf) if live.goal.is_average else total, int(self.world["length"])
