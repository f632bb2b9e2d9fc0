"""What a program is written with. See docs/programs.md."""

import contextvars
import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any

from hierarq.describe.programs.liveness import discarded_calls
from hierarq.describe.text import short_text_of
from hierarq.errors import ProblemError

is_program_running = contextvars.ContextVar("is_program_running", default=False)


class _Request:
    __slots__ = ()

    def __bool__(self) -> bool:
        raise ProblemError(f"{type(self).__name__}(...) gives its answer only to a `yield`; write (yield ...).")


class Ask(_Request):
    """`yield Ask(lambda x, y: ...)` gives what that function of state variables does, or the variable of that name."""

    __slots__ = ("question",)

    def __init__(self, question: str | Callable[..., Any]) -> None:
        self.question = question


class Choose(_Request):
    """`yield Choose(label, options)` gives the option that the learner picks. A tie goes to the one listed first.

    sees: the state variables, and functions of them, that index this choice's table. The default is all of them.
        The table is indexed by the program's whole memory too, unless `sees` itself reads some of that.
    """

    __slots__ = ("label", "options", "sees")

    def __init__(self, label: str, options: Iterable[Any], sees: Iterable[Any] | None = None) -> None:
        self.label, self.options, self.sees = label, options, sees


class Program:
    """A generator function under `@program`. Calling it runs nothing, and gives a `ProgramCall`."""

    def __init__(
        self,
        function: Callable[..., Any],
        sees: Iterable[Any] | None,
        external: Iterable[Any] | None,
        callers_see: Iterable[Any],
    ) -> None:
        if not inspect.isgeneratorfunction(function) or not inspect.isfunction(function):
            name = getattr(function, "__name__", function)
            raise ProblemError(f"a program must be a function with a `yield` in it, which {name!r} is not.")
        functools.update_wrapper(self, function)
        self.function, self.name = function, _name_of(function)
        self.sees, self.external, self.callers_see = sees, external, callers_see
        self.is_made_by_program = is_program_running.get()  # if not, its closure is no part of any memory

    def __call__(self, *arguments: Any, **keywords: Any) -> "ProgramCall":
        caller, name = sys._getframe(1), self.function.__name__
        if is_program_running.get() and (caller.f_lineno, name) in discarded_calls(caller.f_code):
            raise ProblemError(f"{name}(...) does nothing unless it is yielded; write yield {name}(...).")
        return ProgramCall(self, arguments, keywords)

    def __get__(self, instance: Any, _: Any = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __repr__(self) -> str:
        return f"<program {self.name}>"


def _name_of(function: Callable[..., Any]) -> str:
    """A method's has its class's before it. A factory can set `__name__`."""
    qualified = function.__qualname__.rpartition("<locals>.")[2]
    return qualified if qualified.endswith(f".{function.__name__}") else function.__name__


class ProgramCall:
    """A program with its arguments. It goes wherever a `Task` does."""

    __slots__ = ("program", "arguments", "keywords")

    def __init__(self, program: Program, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.program, self.arguments, self.keywords = program, arguments, keywords

    @property
    def name(self) -> str:
        try:
            bound = inspect.signature(self.program.function).bind(*self.arguments, **self.keywords)
        except TypeError as error:
            raise ProblemError(f"program {self.program.name!r} was called wrongly: {error}.") from None
        bound.apply_defaults()
        return call_text(self.program.name, bound.arguments.items())

    def start(self) -> Generator[Any, Any, Any]:
        return self.program.function(*self.arguments, **self.keywords)

    def afresh(self) -> "ProgramCall":
        """With its own copy of any list, so that a root can use one up and then start again."""
        keywords = {name: _own_copy(value) for name, value in self.keywords.items()}
        return ProgramCall(self.program, tuple(map(_own_copy, self.arguments)), keywords)

    def __iter__(self) -> Generator[Any, Any, Any]:
        """So that `yield from` calls it too."""
        return (yield self)

    def __repr__(self) -> str:
        return self.name


def _own_copy(value: Any) -> Any:
    return value.copy() if isinstance(value, list | dict | set | deque) else value


def call_text(name: str, arguments: Iterable[tuple[str, Any]]) -> str:
    return f"{name}({', '.join(f'{parameter}={short_text_of(value)}' for parameter, value in arguments)})"


def program(
    function: Callable[..., Any] | None = None,
    *,
    sees: Iterable[Any] | None = None,
    external: Iterable[Any] | None = None,
    callers_see: Iterable[Any] = (),
) -> Any:
    """Make a generator function a program. It yields actions, `Ask`, `Choose`, other called programs and `Task`s.

    sees: as for a `Task`. It serves wherever the program has no choice, and each `Choose` with no `sees` of its own.
    external: what can change which exit is best for anything that it calls. The default is all that it sees.
        `alispq` and `hocq` index those callees' Qe by it.
    callers_see: what decides where it ends. A program that calls it sees these too, for that call alone.
    """
    make = functools.partial(Program, sees=sees, external=external, callers_see=callers_see)
    return make if function is None else make(function)


def misuse_of(value: Any) -> str | None:
    """Why something that looks like a called program is not one."""
    if isinstance(value, Program):
        return f"the program {value.name!r} must be called, as in {value.name}()."
    if inspect.isgenerator(value) or inspect.isgeneratorfunction(value):
        return f"{value.__name__!r} is a plain generator; put @hq.program above its function, and call that."
    return None
