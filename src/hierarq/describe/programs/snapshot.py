"""Any value, or a suspended generator, as nested tuples that are equal if it will behave alike from here on."""

import contextlib
import dataclasses
import gc
import inspect
import itertools
import sys
import types
import weakref
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from hierarq.describe.programs.language import Program, ProgramCall
from hierarq.describe.programs.liveness import Yield, parameters_of, quoted_names, yield_at
from hierarq.describe.task import Task, fields_of
from hierarq.errors import HierarqError, is_hashable

MAX_PARTS = 100_000
_ITEMS_READ = 1000  # of an iterator that can only be known by using it up
_KNOWN_BY_IDENTITY = (type, types.ModuleType, types.CodeType)
_definitions: weakref.WeakKeyDictionary[Task, Hashable] = weakref.WeakKeyDictionary()


class TooLarge(Exception):
    """A snapshot has passed MAX_PARTS."""


class Suspended(NamedTuple):
    """All that a generator holds which can still matter."""

    at: Yield
    variables: dict[str, Any]
    stack: list[Any]  # its loops' iterators, any generator that it yields from, and any half-built expression


def suspended(generator: Any, state_variables: Iterable[str]) -> Suspended:
    """Its arguments always count, and so does any variable that a `sees` could name."""
    code, frame = generator.gi_code, generator.gi_frame
    has_begun = inspect.getgeneratorstate(generator) != inspect.GEN_CREATED
    at = yield_at(code, frame.f_lasti) if has_begun else Yield(0, code.co_firstlineno, frozenset())
    values = dict(frame.f_locals)
    kept = at.live.union(parameters_of(code), quoted_names(code).difference(state_variables))
    return Suspended(at, {name: values[name] for name in sorted(values) if name in kept}, _stack_of(generator, values))


def _stack_of(generator: Any, values: dict[str, Any]) -> list[Any]:
    """The garbage collector lists a generator's code, then its plain variables and its cells, and then its stack."""
    code, held = generator.gi_code, gc.get_referents(generator)
    first = max(place for place, each in enumerate(held) if each is code) + 1
    cells = {*code.co_cellvars, *code.co_freevars}
    plain = [values[name] for name in code.co_varnames if name in values and name not in cells]
    last = first + len(plain) + len(cells)
    if not {id(each) for each in plain} <= {id(each) for each in held[first:last]}:
        raise HierarqError(f"hierarq cannot read a generator's state in Python {sys.version.split()[0]}.")
    return [each for each in held[last:] if each is not None]


class Snapshots:
    """Takes those of one machine state, so that it notices where two variables hold the same list.

    constants: the ids of the cells that programs share with the code around them.
    """

    def __init__(self, state_variables: Iterable[str] = (), constants: Iterable[int] = ()) -> None:
        self.state_variables, self.constants = state_variables, set(constants)
        # By id. Each value is kept, so that its id is not used again.
        self._seen: dict[int, tuple[int, Any]] = {}  # in this frame
        self._seen_by_callers: dict[int, tuple[int, Any]] = {}
        self._used_up: dict[int, list[Any]] = {}  # the items that were read from an iterator
        self.parts = self._callers_parts = 0

    @property
    def has_used_up_iterator(self) -> bool:
        return bool(self._used_up)

    def begin_frame(self) -> None:
        """A frame must stand by itself, so it repeats the contents of all that it shares with its callers."""
        for key, (_, value) in self._seen.items():
            self._seen_by_callers.setdefault(key, (len(self._seen_by_callers), value))
        self._seen, self._callers_parts = {}, self.parts

    def __call__(self, value: Any) -> Hashable:
        kind = type(value)
        self.parts += 1 + (sys.getsizeof(value) // 64 if kind in (int, str, bytes) else 0)
        if self.parts - self._callers_parts > MAX_PARTS:
            raise TooLarge
        if kind in (int, str, bytes, type(None), object) or isinstance(value, _KNOWN_BY_IDENTITY):
            return value
        if isinstance(value, tuple):
            return self.each(value) if kind is tuple else (kind, *self.each(value))
        if isinstance(value, Task | Program | ProgramCall | types.FunctionType | types.MethodType):
            return self._of_code(value)
        if kind.__eq__ is not object.__eq__ and is_hashable(value):
            return self._of_immutable(value)
        if id(value) in self._seen:
            return "the same as", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return self._marked_if_shared(value, self._of_mutable(value))

    def _marked_if_shared(self, holder: Any, contents: Any) -> Any:
        if id(holder) not in self._seen_by_callers:
            return contents
        return "a caller's", self._seen_by_callers[id(holder)][0], contents

    def each(self, values: Iterable[Any]) -> tuple[Hashable, ...]:
        return tuple(map(self, values))

    def _of_immutable(self, value: Any) -> Hashable:
        """Finer than `==`, for which True is 1, and which may leave out a dataclass's field."""
        if dataclasses.is_dataclass(value):
            return self((type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))))
        return self(type(value)), value if value == value else "NaN"

    def _of_code(self, value: Any) -> Hashable:
        if isinstance(value, Task):
            return Task, _definition_of(value)
        if isinstance(value, ProgramCall):
            return self.each([value.program, value.arguments, tuple(value.keywords.items())])
        if isinstance(value, Program):
            return self(value.function) if value.is_made_by_program else value
        if isinstance(value, types.MethodType):
            return self.each([value.__func__, value.__self__])
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
        return value.__code__, self.each(map(self._contents, value.__closure__ or ())), self(defaults)

    def _contents(self, cell: types.CellType) -> Any:
        """A function may hold itself, or a variable that has no value yet."""
        if id(cell) in self.constants:
            return "constant", id(cell)
        if id(cell) in self._seen:
            return "the same as", self._seen[id(cell)][0]
        self._seen[id(cell)] = len(self._seen), cell
        return self._marked_if_shared(cell, gc.get_referents(cell)[0] if gc.get_referents(cell) else ())

    def _of_mutable(self, value: Any) -> Hashable:
        kind = type(value)
        if kind in (list, dict):
            return kind, *self.each(value.items() if kind is dict else value)
        if kind is set:
            return kind, frozenset(self.each(value))
        if isinstance(value, types.GeneratorType):
            return self._of_generator(value)
        if kind.__module__ != "itertools":  # which pickle ever less
            try:
                return self._of_recipe(value.__reduce_ex__(4))
            except TypeError:
                pass
        if isinstance(value, Iterator):
            if id(value) not in self._used_up:
                self._used_up[id(value)] = list(itertools.islice(value, _ITEMS_READ))
            return self.each(self._used_up[id(value)])
        return self.each(value if isinstance(value, Iterable) else (kind, id(value)))

    def _of_generator(self, generator: Any) -> Hashable:
        if generator.gi_frame is None:
            return ()
        held = suspended(generator, self.state_variables)
        return generator.gi_code, held.at.number, self(tuple(held.variables.items())), self.each(held.stack)

    def _of_recipe(self, recipe: Any) -> Hashable:
        """From how pickle would make it again. A loop over a sequence is known by what is left of that."""
        match recipe:
            case (maker, (range() | tuple() | list() | str() as items,), *rest) if maker is iter:
                left = items[rest[0] if rest and rest[0] else 0 :]
                return left if isinstance(left, range | str) else self.each(left)
            case str():
                return recipe
        maker, arguments, *rest = recipe
        return maker, self(arguments), self.each(rest[:1]), self.each(tuple(items or ()) for items in rest[1:3])


def _definition_of(task: Task) -> Hashable:
    """A program may make a task anew in each run. One that is too large to compare is known by its identity."""
    if task not in _definitions:
        _definitions[task] = id(task)  # also for any function of its own that refers to it
        with contextlib.suppress(TooLarge):
            _definitions[task] = Snapshots()(fields_of(task))
    return _definitions[task]
