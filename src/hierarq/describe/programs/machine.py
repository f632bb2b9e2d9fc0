"""Programs as a finite machine, whose states are found as they are needed.

A generator cannot be copied. So to try another answer at a yield, a new run is given the answers that first led there.
"""

import random
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from hierarq.describe.programs import limits
from hierarq.describe.programs.execution import Fault, Run, Told, Unavailable
from hierarq.describe.programs.frames import Doing, Frame, MachineState, frame_of, sighting_of
from hierarq.describe.programs.language import Ask
from hierarq.describe.programs.snapshot import Snapshots, TooLarge
from hierarq.describe.reading import Reader
from hierarq.describe.task import Task
from hierarq.describe.variables import Row, Variables
from hierarq.errors import ProblemError, is_hashable

_SPARE_RUNS = 8  # kept in each state
_CHECKED_STEPS, _CHECKS = 50, 8


class _Origin(NamedTuple):
    """The way by which a machine state was first reached."""

    before: MachineState
    answer: Any
    yields: int
    largest: int  # the most values that the memory has held on that way
    growths: int  # the times that this has risen


class Machine:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.idle = variables, MachineState(())
        self._frames: dict[Hashable, Frame] = {}
        self._states = {self.idle.frames: self.idle}
        self._next: dict[tuple[MachineState, Hashable], MachineState] = {}
        self._origins = {self.idle: _Origin(self.idle, None, 0, 0, 0)}
        self._answers = defaultdict[MachineState, list[Any]](list)  # those that each has been given
        self._failures: dict[tuple[MachineState, Hashable], Fault] = {}
        self._asks: dict[Hashable, Ask] = {}
        self._spare = defaultdict[MachineState, list[Run]](list)
        self._questions: dict[Ask, Reader] = {}
        self._faulty: dict[tuple[MachineState, str], MachineState] = {}
        self._lock, self._was_sent = threading.RLock(), False

    def __reduce__(self) -> tuple[Any, ...]:
        """Neither runs nor snapshots can be sent to another process. It makes them again, from the origins."""
        return Machine, (self.variables,), {"idle": self.idle, "_origins": self._origins, "_was_sent": True}

    def _recognise_states(self) -> None:
        self._states, self._was_sent = {state.frames: state for state in self._origins}, False
        for state in self._origins:
            run = self._run_to(state)
            snapshots = self._snapshots_for(run)
            for activation, frame in zip(run.stack, state.frames, strict=True):
                self._frames[sighting_of(activation, snapshots, self.variables).key] = frame

    def faulty(self, last: MachineState, fault: Fault) -> MachineState:
        """The state of having gone wrong after that one."""
        state = MachineState(last.frames, str(fault), isinstance(fault, Unavailable))
        return self._faulty.setdefault((last, str(fault)), state)

    def question(self, frame: Frame) -> Reader:
        if (ask := frame.request) not in self._questions:
            if not isinstance(ask.question, str) and not callable(ask.question):
                raise Fault(f"{frame.place}: Ask needs a function of state variables, not {ask.question!r}.")
            self._questions[ask] = Reader(ask.question, self.variables, f"{frame.place}: Ask", _told)
        return self._questions[ask]

    def after_asking(self, state: MachineState, row: Row) -> MachineState:
        try:
            reader = self.question(state.frames[-1])
            [answer] = reader.of_rows([row])
        except ProblemError as error:
            raise Fault(str(error)) from error.__cause__
        return self.after(state, answer if reader.derived else Told(answer, answer))

    def after(self, state: MachineState, answer: Any) -> MachineState:
        """The answer is an option's place, a `Told`, a `Signal`, or a `ProgramCall` that a task makes."""
        step = state, answer
        if (found := self._next.get(step)) is None:
            with self._lock:
                found = self._next[step] = self._take(state, answer)
                self._answers[state].append(answer)
                self._check_merges()
        return found

    def _take(self, state: MachineState, answer: Any) -> MachineState:
        if self._was_sent:
            self._recognise_states()
        if (state, answer) in self._failures:
            raise self._failures[state, answer].with_traceback(None)
        run = self._run_to(state)
        try:
            run.give_watched(answer)
            found, size, is_intact = self._state_of(run)
        except Fault as fault:
            self._failures[state, answer] = fault
            raise
        if found not in self._origins:
            last = self._origins[state]
            growths = last.growths + (size > last.largest)
            origin = _Origin(state, answer, last.yields + 1, max(size, last.largest), growths)
            self._check_size(found, origin)
            self._origins[found] = origin
        if is_intact and len(self._spare[found]) < _SPARE_RUNS:
            self._spare[found].append(run)
        self._check_repeats(state, answer, found)
        return found

    def _run_to(self, state: MachineState, then: Sequence[Any] = (), may_use_spare: bool = True) -> Run:
        answers = list(then)
        while state is not self.idle and not (may_use_spare and self._spare.get(state)):
            state, answer = self._origins[state][:2]
            answers.append(answer)
        run = Run() if state is self.idle else self._spare[state].pop()
        _replay(run, answers[::-1])
        return run

    def _state_of(self, run: Run) -> tuple[MachineState, int, bool]:
        """Also its size, and whether the run can go on. It cannot if a frame keeps a function that reads from it."""
        if len(run.stack) > limits.MAX_CALL_DEPTH:
            raise limits.endless_recursion(run.stack[-2].place)
        if run.stack and len(run.stack[-1].generators) > limits.MAX_CALL_DEPTH:
            raise limits.endless_recursion(run.stack[-1].place)
        snapshots, frames, is_kept = self._snapshots_for(run), [], False
        for activation in run.stack:
            try:
                sighting = sighting_of(activation, snapshots, self.variables)
            except (TooLarge, RecursionError):
                raise limits.large_memory(activation.place) from None
            if sighting.key not in self._frames:
                self._frames[sighting.key] = frame = frame_of(sighting)
                is_kept |= self._keeps_its_run(frame, snapshots.constants)
            frames.append(self._frames[sighting.key])
        if (key := tuple(frames)) not in self._states:
            self._states[key] = MachineState(key)
        return self._states[key], snapshots.parts, not (is_kept or snapshots.has_used_up_iterator)

    def _snapshots_for(self, run: Run) -> Snapshots:
        outer = [each.program.function for each in run.stack if not each.program.is_made_by_program]
        return Snapshots(self.variables, (id(cell) for each in outer for cell in each.__closure__ or ()))

    def _keeps_its_run(self, frame: Frame, constants: set[int]) -> bool:
        if frame.doing is Doing.ASKING:  # an earlier question that is just the same serves in its place
            own, key = frame.request, Snapshots(self.variables, constants)(frame.request.question)
            frame.request = self._asks.setdefault((frame.place, key), own)
            return frame.request is own
        if frame.doing is Doing.CHOOSING:
            return bool(frame.seeing and not all(feature.is_variable for feature in frame.seeing.sight.features))
        return frame.doing is Doing.CALLING and isinstance(frame.request, Task)

    def _check_size(self, newest: MachineState, origin: _Origin) -> None:
        if origin.yields > limits.MAX_YIELDS:
            excess = f"it is still new after {limits.MAX_YIELDS:,} yields"
        elif origin.growths > limits.MAX_GROWTHS and len(self._states) > limits.MANY_MACHINE_STATES:
            excess = f"it has got larger {origin.growths} times, in many ways"
        elif len(self._states) > limits.MAX_MACHINE_STATES:
            excess = f"it has over {limits.MAX_MACHINE_STATES:,} machine states"
        else:
            return
        raise limits.endless_memory(newest, self._frames.values(), excess)

    def _check_repeats(self, state: MachineState, answer: Any, found: MachineState) -> None:
        """The first steps are taken many more times, and a share of the later ones once more."""
        steps = len(self._next)
        for _ in range(_CHECKS if steps < _CHECKED_STEPS else steps % _CHECKS == 0):
            run = self._run_to(state, then=[answer], may_use_spare=False)
            if (again := self._state_of(run)[0]) is not found:
                raise limits.NotRepeatable(state, found, again)

    def _check_merges(self) -> None:
        """Now and then, see that one long run keeps to the machine. It would not if it had a memory outside itself."""
        steps, state, run = len(self._next), self.idle, Run()
        if steps > _CHECKS and steps.bit_count() > 1:
            return
        draw = random.Random(steps)
        for _ in range(_CHECKED_STEPS):
            if not self._answers[state]:
                break
            answer = draw.choice(self._answers[state])
            _replay(run, [answer])
            again, _, is_intact = self._state_of(run)
            if again is not self._next[state, answer]:
                raise limits.NotRepeatable(state, self._next[state, answer], again)
            if not is_intact:
                break
            state = again


def _replay(run: Run, answers: list[Any]) -> None:
    try:
        run.give(answers)
    except (Fault, LookupError, AttributeError) as error:
        place = run.stack[-1].place if run.stack else "a program"
        raise ProblemError(f"{place}: it does not repeat itself, given the same answers ({error}).") from error


def _told(value: Any) -> Told:
    return Told(value if is_hashable(value) else Snapshots()(value), value)
