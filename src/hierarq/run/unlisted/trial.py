"""One seed's training on unlisted states, and the sampled value of its greedy policy."""

import math
from typing import Any, Self

import numpy as np

from hierarq.describe.compiled_simulator import TERMINATED, TRUNCATED
from hierarq.describe.programs.limits import never_acts
from hierarq.describe.randomness import STATE_WORDS, Randomness
from hierarq.describe.variables import Row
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
from hierarq.run.sampled_value import SampledTrial, first_returns
from hierarq.run.unlisted.loop import learn, play
from hierarq.run.unlisted.reviews import EPISODES_REVIEWED, SHARE_REVIEWED, review_by_values
from hierarq.run.unlisted.showing import ShowingTrial
from hierarq.run.unlisted.source import BETWEEN_EPISODES, MOST_STATES_PASSED, MOVED, STARTED, Source
from hierarq.run.unlisted.stepping import Stepper, fault_of_compiled
from hierarq.run.unlisted.worlds import RealWorld
from hierarq.tables.streams import EVALUATION, WORLD, streams
from hierarq.tables.unlisted.requests import BAD_OUTCOME, DONE, ENDLESS_INSTANTS, RESET, STUCK
from hierarq.tables.unlisted.sample import SAMPLE_ARRAYS, sample_on


class UnlistedTrial(ShowingTrial, SampledTrial):
    _stepper: Stepper | None = None  # unless the simulator is compiled
    _compiled_for: Any = None
    _next_fit = 0.0  # a step

    def __init__(self, setup: Any, plan: Plan, seed: int) -> None:
        self._randomness = Randomness()
        super().__init__(setup, plan, seed)
        self.world["stream"], self._first_seed = streams(seed, WORLD)[0], first_seed(seed, EVALUATION)
        self.cut_episodes_after(None)
        self.allow_for_time_limit(self._time_limit)
        if setup.reuse:
            setup.reuse.begin(self)

    def bind(self) -> None:
        super().bind()
        self.outcome = self.memory.array("outcome", 4, float)
        passed = self.memory.array("passed", MOST_STATES_PASSED, np.int32)
        actions = len(self.live.actions) if self.setup.model_class and not self.is_done_learning else 0
        self.sample = sample_on(self.memory.arrays, actions, self.slots.stop)
        taken = self.sample if self._takes_samples else sample_on({}, 0, self.slots.stop)
        self._source = Struct(Source(self._world(), self.outcome, taken, self.episode, passed))

    def cut_episodes_after(self, steps: int | None) -> None:
        """From the next one on, unless they have a lower time limit."""
        self._time_limit = min(filter(None, (self.plan.time_limit or self.live.time_limit, steps)), default=0)

    def _world(self) -> Any:
        return RealWorld.of(self.live, self._randomness)

    @property
    def _takes_samples(self) -> bool:
        return False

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
        if self.finished:
            self.layout.drop_caches()
            self.memory.arrays = {name: each for name, each in self.memory.arrays.items() if name not in SAMPLE_ARRAYS}
            self.is_done_learning = True
            self.bind()

    def _compile_loop(self) -> None:
        structs = self._structs
        self._learn = specialise(kernel_for(self.learner, learn), *structs, 0, 0, 0)
        self._compiled_for = type(self.learner), type(self._world())
        if isinstance(self._world(), RealWorld):
            self._play = specialise(kernel_for(self.learner, play), *structs, 0, 0, 0.0)

    def _advance(self, last_step: int, last_episode: int) -> None:
        self._advance_until(last_step, NO_LIMIT, last_episode)

    def _advance_until(self, last_step: int, boundary: int, last_episode: int) -> None:
        """It also stops at the first end of an episode from the step `boundary` on."""
        self._open()
        if self.steps >= self._next_fit:
            self.layout.fit_cache()
            self._next_fit = 1.25 * self.steps
        budget = self.plan.budget if self.plan.unit == "step" else NO_LIMIT
        try:
            # An environment is left only between episodes, unless the budget is spent.
            self._run_loop(budget if self._stepper else last_step, min(last_step, boundary), last_episode)
        except OutOfRoom:
            if not self.resumable:
                self._abandon_episode()
            raise

    def _run_loop(self, pause: int, last_step: int, last_episode: int) -> None:
        clock = None
        while not self._stop.is_set():
            if clock is not self.clock:  # it has been bound again
                clock = self.clock
                clock["pause_at"] = pause + clock["instants"]
            request = self._learn(*self._structs, last_step, last_episode, self._time_limit)
            if self._stepper:
                self._stepper.keep_values(self.layout.status["examples"] + self.sample.pending["taken"])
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
        world = self._world()
        if self._compiled_for != (type(self.learner), type(world)):
            self._compile_loop()
        if not self._stepper and not self.live.compiled and isinstance(world, RealWorld):
            self._stepper = Stepper(self.slots)
        if self._stepper:
            self._stepper.reads_endings = self.tree.pseudo_reward.shape[1] > 0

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

    @property
    def _present_row(self) -> Row:
        return self._stepper.row if self._stepper else self.slots.row(self.layout.answers.slots.tolist())

    def _fault(self, request: int) -> ProblemError:
        row = self._present_row
        state = self.layout.state_in(self.layout.answers.slots.tolist(), row)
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

    def greedy_returns(self, count: int, steps: float) -> list[float]:
        """Of the first episodes of evaluation: at least one, and no more once they have taken this many steps."""
        returns = first_returns(self._player()._greedy_episode, count, steps)
        if self.finished:
            self.close()
        return returns

    def _review(self) -> Review:
        returns = self.greedy_returns(EPISODES_REVIEWED, SHARE_REVIEWED * self.steps)
        return review_by_values(self.memory, returns, self.learner.has_met_chance())

    def _player(self) -> Self:
        self._open()
        return self.fork()

    def _greedy_episode(self, episode: int) -> tuple[float, int]:
        return self._play_from(self._first_seed + episode, 0)

    def _play_from(self, seed: int, longest: int) -> tuple[float, int]:
        """One greedy episode's return and length. It is cut after `longest` steps, unless that is 0."""
        live, limit = self.live, min(filter(None, (self._time_limit, longest)), default=0)
        arguments = seed, limit, 0.0 if limit else max(time_that_counts(live.gamma), self._patience)
        while not self._stop.is_set() and (request := self._play(*self._structs, *arguments)) != DONE:
            self._serve_loop(request)
        if self._stop.is_set():
            return 0.0, NO_LIMIT  # a value that is cut short is never recorded
        total, time, terminated = float(self.episode["total"]), float(self.episode["time"]), self.outcome[TERMINATED]
        if time == 0 and not terminated:
            state = live.state_with(self._present_row)
            raise ProblemError(f"a loop through {state!r} takes no time: each step's duration is 0.")
        total += (
            live.gamma ** (time - 1) * self._stepper.settlement if self._stepper and self._stepper.settlement else 0.0
        )
        if terminated:
            self._note_end(time)
        elif not self.outcome[TRUNCATED]:
            self._note_cut(time)
        return total / (time or math.inf) if live.goal.is_average else total, int(self.world["length"])
