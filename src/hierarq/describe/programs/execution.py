"""Running a stack of generators, one answer at a time. A generator cannot be copied, so a machine needs many runs."""

import copy
import enum
import inspect
import itertools
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hierarq.describe.programs.language import Choose, Program, ProgramCall, is_program_running
from hierarq.describe.programs.liveness import outer_assignments
from hierarq.errors import HierarqError, ProblemError, ordered

MAX_EVENTS = 5_000_000  # of tracing a program's own code, from one yield to the next
_MOST_FINAL_YIELDS = 100


class Fault(ProblemError):
    """An error that a program makes in some state. It counts only if the hierarchy can get there."""


class Unavailable(Fault):
    """It takes an action that is not available. An option that leads straight there is not offered."""


class Signal(enum.Enum):
    """Answers besides an option's place, what was asked, or a `ProgramCall` that a task makes."""

    GO_ON = enum.auto()  # an action or a task is over; or a called program is to start
    TASK_BEGUN = enum.auto()


@dataclass(frozen=True, slots=True)
class Told:
    """The answer to an `Ask`. Answers are compared by the key, since the value may be a list."""

    key: Any
    value: Any = field(compare=False)


class Place(NamedTuple):
    program: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"program {self.program!r}, line {self.line} of {Path(self.file).name}"


class Activation:
    """One call of a program."""

    __slots__ = ("program", "generator", "request", "is_waiting")

    def __init__(self, program: Program, generator: Any) -> None:
        self.program, self.generator = program, generator
        self.request: Any = None  # what it last yielded
        self.is_waiting = False  # whether the program or task that it called has begun

    @property
    def generators(self) -> list[Any]:
        """Its own, and any of the user's that it yields from. The last holds the yield."""
        found = [self.generator]
        while isinstance(inner := found[-1].gi_yieldfrom, types.GeneratorType) and not _is_our_own(inner):
            found.append(inner)
        return found

    @property
    def place(self) -> Place:
        generator = self.generators[-1]
        line = generator.gi_frame.f_lineno if generator.gi_frame else generator.gi_code.co_firstlineno
        return Place(self.program.name, generator.gi_code.co_filename, line)


def _is_our_own(generator: Any) -> bool:
    return generator.gi_code is ProgramCall.__iter__.__code__


class Run:
    """With an empty stack, no program is running."""

    def __init__(self) -> None:
        self.stack: list[Activation] = []

    def give(self, answers: list[Any]) -> None:
        token = is_program_running.set(True)
        try:
            for answer in answers:
                self._give(answer)
        finally:
            is_program_running.reset(token)

    def give_watched(self, answer: Any) -> None:
        """The same for a step that has never been taken, and so may never reach a yield. A debugger is left alone."""
        if sys.gettrace() is not None:
            return self.give([answer])
        sys.settrace(_line_limit())
        try:
            self.give([answer])
        finally:
            sys.settrace(None)

    def _give(self, answer: Any) -> None:
        if type(answer) is ProgramCall:
            return self._start(answer.afresh())
        top = self.stack[-1]
        if type(answer) is int:
            self._resume(top.request.options[answer])
        elif type(answer) is Told:
            self._resume(answer.value if answer.key is answer.value else copy.deepcopy(answer.value))
        elif answer is Signal.TASK_BEGUN:
            top.is_waiting = True
        elif type(top.request) is ProgramCall:
            self._start(top.request)
        else:
            self._resume(None)

    def _start(self, call: ProgramCall) -> None:
        try:
            generator = call.start()
        except TypeError as error:
            raise Fault(f"{self.stack[-1].place if self.stack else 'a call of a program'}: {error}.") from error
        if not call.program.is_made_by_program:
            _refuse_outer_assignment(call.program)
        if self.stack:
            self.stack[-1].is_waiting = True
        self.stack.append(Activation(call.program, generator))
        self._resume(None)

    def _resume(self, value: Any) -> None:
        """Until some program yields, or one returns to a task. An exception goes to each caller in turn."""
        error: Exception | None = None
        while True:
            top = self.stack[-1]
            try:
                top.request = top.generator.send(value) if error is None else top.generator.throw(error)
                top.is_waiting = False
                if type(top.request) is Choose:
                    _list_options(top)
                return
            except StopIteration as returned:
                value, error = returned.value, None
            except Fault:
                raise
            except Exception as raised:
                if raised is not error:
                    error, fault = raised, _fault_for(top.program, raised)
            self.stack.pop()
            if not self.stack or type(self.stack[-1].request) is not ProgramCall:
                if error is None:
                    return
                raise fault from error

    def __del__(self) -> None:
        """Python would complain of each `finally` that yields."""
        for activation in self.stack:
            for _ in range(_MOST_FINAL_YIELDS):
                try:
                    activation.generator.close()
                    break
                except Exception:
                    continue


def _list_options(activation: Activation) -> None:
    """In a request of its own, since the user's may be yielded again."""
    label, options, sees = activation.request.label, activation.request.options, activation.request.sees
    if type(options) not in (list, tuple, range):
        try:
            activation.request = Choose(label, ordered(options, f"the options of {label!r}"), sees)
        except ProblemError as error:
            raise Fault(f"{activation.place}: {error}") from None


def _refuse_outer_assignment(program: Program) -> None:
    code = program.function.__code__
    for assignment in outer_assignments(code):
        place = Place(program.name, code.co_filename, getattr(assignment.positions, "lineno", code.co_firstlineno))
        raise ProblemError(
            f"{place}: it assigns {assignment.argval!r}, which is outside it, and so it does not repeat itself. "
            "Keep that in a variable of its own, and pass or return it."
        )


def _fault_for(program: Program, error: Exception) -> Fault:
    code = program.function.__code__
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code is code]
    place = Place(program.name, code.co_filename, lines[-1] if lines else code.co_firstlineno)
    return Fault(
        f"{place}: {error}" if isinstance(error, HierarqError) else f"{place}: {type(error).__name__}: {error}"
    )


def _line_limit() -> Callable[..., Any]:
    """A trace function that counts the lines that generators run. A plain function may take as long as it needs."""
    lines = itertools.count()

    def on_line(*_: Any) -> Any:
        if next(lines) > MAX_EVENTS:
            raise ProblemError("this loop never acts: it has run for millions of instructions with no `yield`.")
        return on_line

    def on_call(frame: types.FrameType, *_: Any) -> Any:
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR and frame.f_code.co_name != "<genexpr>"
        if is_generator and sys.version_info < (3, 12):
            frame.f_trace_opcodes = True  # there a loop of one instruction begins no new line
        return on_line if is_generator else None

    return on_call
