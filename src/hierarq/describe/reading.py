"""Reading states through the user's functions, and the views that index tables."""

import functools
import inspect
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hierarq.describe.actions import name_of
from hierarq.describe.domain import checked_distribution
from hierarq.describe.task import Feature, Sees
from hierarq.describe.variables import STEPS_LEFT, Row, State, Variables, as_variables
from hierarq.errors import ProblemError, unknown

Meaning = Callable[[Any], Any]  # turns what a user's function gives into what the tables hold


def as_chance(answer: Any) -> float:
    if isinstance(answer, numbers.Integral) or not isinstance(answer, numbers.Real):
        return float(bool(answer))
    if not 0 <= float(answer) <= 1:
        raise ProblemError(f"it gave {answer!r}; return True, False or a probability from 0 to 1.")
    return float(answer)


@dataclass(frozen=True)
class ChanceOf:
    """From a fixed policy's answer, the chance of one child."""

    slot: int
    choices: tuple[Any, ...]  # each child's: an action, or a task's name

    def __call__(self, answer: Any) -> float:
        if answer is None and None not in self.choices:
            return 0.0
        chances = checked_distribution(answer, "its answer") if isinstance(answer, Mapping) else {answer: 1.0}
        return sum(chance for choice, chance in chances.items() if self._slot_of(choice) == self.slot)

    def _slot_of(self, choice: Any) -> int:
        if choice in self.choices:
            return self.choices.index(choice)
        names = list(map(name_of, self.choices))
        if name_of(choice) not in names:
            raise ProblemError(unknown("child", choice, names))
        return names.index(name_of(choice))


class Reader:
    """A variable, or a function whose parameters name variables. It runs once per distinct input."""

    def __init__(self, feature: Feature, variables: Variables, place: str, meaning: Meaning | None = None) -> None:
        self.place, self.meaning, self.variables = place, meaning, variables
        self.feature = feature
        if isinstance(feature, str):
            self.name, self.reads, self._positional = feature, [feature], 1
        else:
            parameters = _required_parameters(feature, place)
            self.reads = [parameter.name for parameter in parameters]
            self._positional = sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters)
            name = getattr(feature, "__name__", "")
            self.name = name if name.isidentifier() else f"f({', '.join(self.reads)})"
        for variable in self.reads:
            if variable not in variables:
                raise ProblemError(f"{place}: {unknown('variable', variable, variables)}{_hint(variable, variables)}")
        positions = [variables.index(variable) for variable in self.reads]
        self._inputs = operator.itemgetter(*positions) if positions else lambda state: ()
        self._answer = functools.cache(self._call)

    @property
    def derived(self) -> bool:
        return not isinstance(self.feature, str)

    def __call__(self, states: Iterable[State]) -> list[Any]:
        return self.of_rows(self.variables.rows(states))

    def of_rows(self, rows: Iterable[Row]) -> list[Any]:
        inputs = map(self._inputs, rows)
        return list(map(self._answer, inputs) if self.derived else inputs)

    def leniently(self, rows: Sequence[Row]) -> list[Any]:
        """For the rows of states that may never happen: None wherever the function fails."""
        try:
            return self.of_rows(rows)
        except ProblemError:
            return [None] if len(rows) == 1 else [self.leniently([row])[0] for row in rows]

    @property
    def answers_kept(self) -> int:
        return self._answer.cache_info().currsize

    def forget(self) -> None:
        """Free the answers so far, where they will not be wanted again."""
        self._answer.cache_clear()

    def _call(self, inputs: Any) -> Any:
        return self.answer((inputs,) if len(self.reads) == 1 else inputs)

    def answer(self, values: Sequence[Any]) -> Any:
        """Given the values of just what it reads."""
        assert callable(self.feature)
        named = list(zip(self.reads, values, strict=True))
        try:
            answer = self.feature(*values[: self._positional], **dict(named[self._positional :]))
            answer = self.meaning(answer) if self.meaning else answer
            hash(answer)
        except Exception as error:
            if isinstance(self.meaning, ChanceOf) and isinstance(error, LookupError):
                return 0.0  # a policy need only cover the states where it runs
            where = ", ".join(f"{name}={value!r}" for name, value in named)
            cause = error if isinstance(error, ProblemError) else f"{type(error).__name__}: {error}"
            raise ProblemError(f"{self.place} failed{f' at {where}' * bool(named)}: {cause}") from error
        return answer


def reading(variables: Iterable[str], function: Callable[..., Any], name: str = "") -> Callable[..., Any]:
    """The function as a user's predicate, whose parameters name these variables."""

    def predicate(*values: Any) -> Any:
        return function(*values)

    parameters = [inspect.Parameter(each, inspect.Parameter.POSITIONAL_ONLY) for each in variables]
    vars(predicate).update(__signature__=inspect.Signature(parameters))
    predicate.__name__ = name
    return predicate


def reading_row(variables: Iterable[str], function: Callable[[Any], Any]) -> Callable[..., Any]:
    """The same for a function of a whole row, which may read little of it. It is kept as `of_row`, to be traced."""
    predicate = reading(variables, lambda *row: function(row))
    vars(predicate).update(of_row=function)
    return predicate


def names_read_by(feature: Feature, place: str) -> list[str]:
    return [feature] if isinstance(feature, str) else [each.name for each in _required_parameters(feature, place)]


def _hint(variable: str, variables: Variables) -> str:
    if variable == STEPS_LEFT:
        return " Only a problem with a horizon has that one."
    return " To name the parts of a tuple, pass `variables`." if variables == ("state",) else ""


def _required_parameters(function: Callable[..., Any], place: str) -> list[inspect.Parameter]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError as error:
        raise ProblemError(f"{place}: {function!r} has no named parameters; wrap it in a lambda.") from error
    if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
        raise ProblemError(f"{place} takes * or ** parameters; name each variable that it reads instead.")
    return [each for each in parameters if each.default is each.empty]


View = tuple[Reader, ...]


class Readers:
    """The readers of one problem, so that a function used twice runs once and equal views compare equal."""

    def __init__(self, variables: Sequence[str]) -> None:
        self.variables = as_variables(variables)
        self._known: dict[object, Reader] = {}
        self.everything: View = tuple(self.reader(name, "the state") for name in variables)

    def rows(self, states: Iterable[State]) -> list[Row]:
        return list(self.variables.rows(states))

    def reader(self, feature: Feature, place: str, meaning: Meaning | None = None) -> Reader:
        key = feature if isinstance(feature, str) else (id(feature), meaning)
        if key not in self._known:
            self._known[key] = Reader(feature, self.variables, place, meaning)
        return self._known[key]

    def view(self, sees: Sees, place: str, default: View) -> View:
        if sees is None:
            return default
        return self.union(tuple(self.reader(feature, f"{place}: sees") for feature in sees))

    def union(self, *views: View) -> View:
        """The view that tells apart what any of these does, less the features that add nothing."""
        members = {reader for view in views for reader in view}
        plain = tuple(reader for reader in self.everything if reader in members)
        derived = (each for each in self._known.values() if each in members and not covers(plain, (each,)))
        return (*plain, *derived)


def covers(wide: View, narrow: View) -> bool:
    """Whether states that `wide` confuses are sure to be confused by `narrow` too."""
    variables = {reader.name for reader in wide if not reader.derived}
    return all(reader in wide or variables.issuperset(reader.reads) for reader in narrow)
