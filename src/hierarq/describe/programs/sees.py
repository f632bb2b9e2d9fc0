"""What a choice's table is indexed by: state variables, the program's own variables, and functions of both."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from hierarq.describe.programs.execution import Fault, Place
from hierarq.describe.programs.language import Choose
from hierarq.describe.programs.snapshot import Snapshots
from hierarq.describe.reading import Reader, names_read_by
from hierarq.describe.task import checked_sees
from hierarq.describe.variables import Variables
from hierarq.errors import ProblemError, is_hashable


class Feature(NamedTuple):
    name: str
    reads: tuple[str, ...]  # the state variables
    is_variable: bool  # whether it is simply one of those


class Sight(NamedTuple):
    """The form of a `sees`, which is the same in every machine state at one yield."""

    features: tuple[Feature, ...]
    reads_memory: bool


class Seeing(NamedTuple):
    """A `sees` in one machine state."""

    sight: Sight
    functions: tuple[Callable[..., Any], ...]  # by feature: its value, from those of the state variables that it reads
    memory: dict[str, Any]  # the program's variables that it names


def seeing_of(
    choice: Choose, generator: Any, kept: dict[str, Any], variables: Variables, place: Place
) -> Seeing | None:
    """`kept` are the generator's variables that are part of its memory. A state variable hides one of the same name."""
    if choice.sees is None:
        return None
    own = {name: value for name, value in generator.gi_frame.f_locals.items() if name not in variables}
    where = f"{place}: the `sees` of {choice.label!r}"
    try:
        given = checked_sees(choice.sees, str(place)) or ()
        memory = {name: own[name] for each in given for name in names_read_by(each, where) if name in own}
        readers = [Reader(each, Variables([*variables, *(memory or own)]), where) for each in given]
    except ProblemError as error:
        raise Fault(str(error)) from None
    for name in memory.keys() - kept.keys():
        raise Fault(f"{where} reads {name!r}, which nothing else does. Write that `sees` inside the program.")
    features = [_feature(reader, variables) for reader in readers]
    reads_memory = bool(memory) or any(_closes_over(each, generator) for each in given)
    functions = [_bound(reader, feature, memory) for reader, feature in zip(readers, features, strict=True)]
    return Seeing(Sight(tuple(features), reads_memory), tuple(functions), memory)


def _feature(reader: Reader, variables: Variables) -> Feature:
    reads = tuple(name for name in reader.reads if name in variables)
    return Feature(reader.name, reads, not reader.derived and bool(reads))


def _closes_over(feature: Any, generator: Any) -> bool:
    names = getattr(getattr(feature, "__code__", None), "co_freevars", ())
    return not set(names).isdisjoint(generator.gi_code.co_cellvars)


def _bound(reader: Reader, feature: Feature, memory: dict[str, Any]) -> Callable[..., Hashable]:
    def value(*values: Any) -> Hashable:
        named = {**memory, **dict(zip(feature.reads, values, strict=True))}
        inputs = [named[name] for name in reader.reads]
        if reader.derived:
            return reader.answer(inputs)
        return inputs[0] if is_hashable(inputs[0]) else Snapshots()(inputs[0])

    return value
