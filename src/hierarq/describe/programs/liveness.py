"""A generator's yields, and the variables that can still be read after each, from its bytecode."""

import dis
import functools
import inspect
import itertools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

_NEVER_FALL_THROUGH = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")
_JUMPS, _VARIABLE_ACCESS = {*dis.hasjrel, *dis.hasjabs}, {*dis.haslocal, *dis.hasfree}
_READS_EVERY_VARIABLE = {"locals", "vars", "eval", "exec"}


class Yield(NamedTuple):
    number: int  # from 1, in the order of the source, so that moving the function changes nothing
    line: int
    live: frozenset[str]


def yield_at(code: types.CodeType, offset: int) -> Yield:
    """The yield at which a generator is suspended, given its frame's `f_lasti`."""
    yields = _yields(code)
    return yields.get(offset) or yields[max(each for each in yields if each < offset)]


def parameters_of(code: types.CodeType) -> tuple[str, ...]:
    starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


@functools.cache
def quoted_names(code: types.CodeType) -> frozenset[str]:
    """The strings, and the parameters of inner functions, by which a `sees` here could read a variable."""
    labels = {instruction.offset for instruction in choice_labels(code)}
    constants = [each.argval for each in dis.get_instructions(code) if _is_constant(each) and each.offset not in labels]
    return frozenset(name for constant in constants for name in _names_in(constant))


def choice_labels(code: types.CodeType) -> Iterator[dis.Instruction]:
    """The instructions that load a string as the first argument of `Choose`."""
    instructions = [each for each in dis.get_instructions(code) if each.opname not in ("PUSH_NULL", "EXTENDED_ARG")]
    for callee, argument in zip(instructions, instructions[1:], strict=False):
        if callee.argval == "Choose" and _is_constant(argument) and isinstance(argument.argval, str):
            yield argument


@functools.cache
def outer_assignments(code: types.CodeType) -> list[dis.Instruction]:
    """Those to variables that are declared `global` or `nonlocal`."""
    return [
        each
        for each in dis.get_instructions(code)
        if each.opname == "STORE_GLOBAL" or (each.opname == "STORE_DEREF" and each.argval in code.co_freevars)
    ]


@functools.cache
def discarded_calls(code: types.CodeType) -> set[tuple[int, str]]:
    """The line and the callee's name, for each statement that is only a call."""
    found, last_names = set(), dict[tuple[int, ...], Any]()  # by where an expression starts
    for instruction, following in itertools.pairwise(dis.get_instructions(code)):
        line, column, *_ = _span(instruction)
        if instruction.opname.startswith("LOAD"):
            last_names[line, column] = instruction.argval
        elif instruction.opname.startswith("CALL") and following.opname == "POP_TOP":
            found.add((line, str(last_names.get((line, column)))))
    return found


def _is_constant(instruction: dis.Instruction) -> bool:
    return instruction.opname == "LOAD_CONST"


def _names_in(constant: Any) -> list[str]:
    if isinstance(constant, types.CodeType):
        return list(parameters_of(constant))
    if isinstance(constant, tuple):
        return [name for part in constant for name in _names_in(part)]
    return [constant] if isinstance(constant, str) else []


@functools.cache
def _yields(code: types.CodeType) -> dict[int, Yield]:
    """By offset. Python may compile one yield twice, as in the test of a `while`; both copies get one number."""
    instructions = list(dis.get_instructions(code))
    live = _live_before(code, instructions)
    spans = {each.offset: _span(each) for each in instructions if each.opname == "YIELD_VALUE"}
    numbers = {span: number for number, span in enumerate(sorted(set(spans.values())), 1)}
    return {
        offset: Yield(numbers[span], span[0], frozenset().union(*(live[at] for at in spans if spans[at] == span)))
        for offset, span in spans.items()
    }


def _span(instruction: dis.Instruction) -> tuple[int, ...]:
    place = instruction.positions or dis.Positions()
    if place.col_offset is None:  # Python was told to keep no columns
        return place.lineno or 0, instruction.offset
    return place.lineno or 0, place.col_offset, place.end_lineno or 0, place.end_col_offset or 0


def _live_before(code: types.CodeType, instructions: list[dis.Instruction]) -> dict[int, set[str]]:
    """The usual backward analysis: a variable is live if some path reads it before writing it."""
    always = {*code.co_varnames, *code.co_cellvars} if _READS_EVERY_VARIABLE & set(code.co_names) else set()
    successors, live = _successors(code, instructions), {each.offset: set(always) for each in instructions}
    has_changed = True
    while has_changed:
        has_changed = False
        for instruction in reversed(instructions):
            written, read = _accesses(instruction)
            before = read.union(*(live[offset] - written for offset in successors[instruction.offset]))
            has_changed |= not before <= live[instruction.offset]
            live[instruction.offset] |= before
    return live


def _successors(code: types.CodeType, instructions: list[dis.Instruction]) -> dict[int, list[int]]:
    handlers, found = getattr(dis.Bytecode(code), "exception_entries", ()), {}
    for instruction, following in zip(instructions, [*instructions[1:], None], strict=True):
        offsets = [each.target for each in handlers if each.start <= instruction.offset < each.end]
        if instruction.opcode in _JUMPS:
            offsets.append(instruction.argval)
        if following and not instruction.opname.startswith(_NEVER_FALL_THROUGH):
            offsets.append(following.offset)
        found[instruction.offset] = offsets
    return found


def _accesses(instruction: dis.Instruction) -> tuple[set[str], set[str]]:
    """The variables that it writes, and those whose earlier values it reads."""
    if instruction.opcode not in _VARIABLE_ACCESS:
        return set(), set()
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    if instruction.opname == "STORE_FAST_LOAD_FAST":
        return {names[0]}, {names[1]} - {names[0]}
    return (set(names), set()) if instruction.opname.startswith("STORE") else (set(), set(names))
