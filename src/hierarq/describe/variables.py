"""A state's variables: their names, and how to read them from each kind of state."""

import copy
import dataclasses
import keyword
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from hierarq.errors import ProblemError, ordered

State = Any  # any hashable value
Row = tuple[Any, ...]  # the values of a state's variables
STEPS_LEFT = "steps_left"


class Timed(NamedTuple):
    """A state under a horizon."""

    state: State
    steps_left: int

    def __repr__(self) -> str:
        return f"{self.state!r} with steps_left={self.steps_left}"


class Variables(tuple[str, ...]):
    """The names. These states are tuples, and so are their own rows."""

    kind: Any  # the states' class
    memory: Mapping[str, str] = {}  # under programs: by task, the variable that holds its frame

    def __new__(cls, names: Iterable[str], kind: Any = tuple) -> Self:
        variables = super().__new__(cls, names)
        variables.kind = kind
        return variables

    @property
    def stationary(self) -> "Variables":
        """Less any `steps_left` that a horizon added."""
        return self

    @property
    def world(self) -> "Variables":
        """Less any programs' memories."""
        return self

    def rows(self, states: Iterable[State]) -> Iterable[Row]:
        return states

    def row(self, state: State) -> Row:
        [row] = self.rows([state])
        return row

    def state_like(self, example: State, row: Iterable[Any]) -> State:
        """The state of the example's kind that has this row."""
        return tuple(row) if self.kind is tuple else self.kind._make(row)

    def misfit(self, state: State) -> str | None:
        """Why this cannot be a state, or None."""
        if self.kind is not tuple:
            return None if type(state) is self.kind else f"is not a {self.kind.__name__}"
        fits = isinstance(state, tuple) and len(state) == len(self)
        return None if fits else f"is not a tuple of the {len(self)} variables {', '.join(self)}"


class _Fields(Variables):
    """Of a dataclass."""

    def rows(self, states: Iterable[State]) -> Iterable[Row]:
        values = map(operator.attrgetter(*self), states)
        return values if len(self) > 1 else zip(values)

    def state_like(self, example: State, row: Iterable[Any]) -> State:
        state = copy.copy(example)
        for name, value in zip(self, row, strict=True):
            object.__setattr__(state, name, value)
        return state


class _Whole(Variables):
    """The state is its one variable."""

    def rows(self, states: Iterable[State]) -> Iterable[Row]:
        return zip(states)

    def state_like(self, example: State, row: Iterable[Any]) -> State:
        return next(iter(row))

    def misfit(self, state: State) -> None:
        return None


class _WithStepsLeft(Variables):
    """Of `Timed` states. Its `kind` is the variables of the states within."""

    @property
    def stationary(self) -> Variables:
        return self.kind

    def rows(self, states: Iterable[State]) -> Iterable[Row]:
        timed = list(states)
        rows = self.kind.rows([each.state for each in timed])
        return [(*row, each.steps_left) for row, each in zip(rows, timed, strict=True)]


def as_variables(names: Iterable[str]) -> Variables:
    return names if isinstance(names, Variables) else Variables(names)


def with_steps_left(variables: Variables) -> Variables:
    if STEPS_LEFT in variables:
        raise ProblemError(f"a horizon adds the variable {STEPS_LEFT!r}, which the state already has. Drop one.")
    return _WithStepsLeft([*variables, STEPS_LEFT], variables)


def identifiers(names: Iterable[str]) -> list[str]:
    """Names that a predicate can use as parameters."""
    plain = [re.sub(r"\W", "_", name) for name in names]
    return [f"v_{name}" if not name[:1].isalpha() else name + "_" * keyword.iskeyword(name) for name in plain]


def is_named_tuple(state: State) -> bool:
    return isinstance(state, tuple) and hasattr(state, "_fields")


def variables_of(state: State, given: Iterable[str] | None) -> Variables:
    """Those of every state like this one, given the user's names, or those of a domain that is being copied."""
    kind, is_copied = type(state), isinstance(given, Variables)
    given = given.stationary if isinstance(given, Variables) else given
    names = None if given is None else ordered(given, "variables")
    if is_named_tuple(state):
        own = Variables(state._fields, kind)
    elif fields := _compared_fields(state):
        own = _Fields(fields, kind)
    elif names is None:
        return _Whole(["state"])
    else:
        _check_names(names)
        is_whole = len(names) == 1 and not (isinstance(state, tuple) and len(state) == 1)
        return _Whole(names) if is_whole else Variables(names)
    if names not in (None, own) and not is_copied:
        raise ProblemError(f"variables is {list(names or ())}, but a {kind.__name__} has its own: {list(own)}.")
    return own


def _compared_fields(state: State) -> list[str]:
    """None of them if the state is no dataclass, or if its fields do not decide which state it is."""
    if not dataclasses.is_dataclass(type(state)) or not state.__dataclass_params__.eq:
        return []
    return [field.name for field in dataclasses.fields(state) if field.compare]


def _check_names(names: tuple[str, ...]) -> None:
    for name in names:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name[0] == "_":
            raise ProblemError(f"variables: {name!r} cannot name a function's parameter; use a word such as 'x'.")
        if names.count(name) > 1:
            raise ProblemError(f"variables: {name!r} is listed {names.count(name)} times; list it once.")
