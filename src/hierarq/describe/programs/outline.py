"""What a hierarchy's code shows with no problem to run it on: who may call whom, and the labels of the choices."""

import dis
import gc
import inspect
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from hierarq.describe.programs.language import Program, ProgramCall
from hierarq.describe.programs.liveness import choice_labels, parameters_of
from hierarq.describe.task import Task

_DEEPEST = 3  # of the containers and plain functions that are looked into


class Box(NamedTuple):
    """A task or a program."""

    name: str
    caption: list[str]
    callees: dict[str, bool]  # by name: whether the call is guarded
    actions: dict[str, bool]  # likewise


def outline_of(root: Task | ProgramCall) -> list[Box]:
    """The root comes first. A program may call whatever its code or its arguments name."""
    boxes: dict[str, Box] = {}
    for each in (waiting := [root]):
        if _name_of(each) not in boxes:
            box, callees = _of_task(each) if isinstance(each, Task) else _of_program(each)
            boxes[box.name] = box
            waiting += callees
    return list(boxes.values())


def _name_of(each: Any) -> str:
    return each.program.name if isinstance(each, ProgramCall) else each.name


def _sees_line(sees: Any) -> list[str]:
    names = [getattr(each, "__name__", str(each)) for each in sees or ()]
    return [] if sees is None else [f"sees {', '.join(names) or 'nothing'}"]


def _of_task(task: Task) -> tuple[Box, list[Any]]:
    calls = [call for call in task.calls if isinstance(call.child, Task | ProgramCall)]
    callees = {_name_of(call.child): call.when is not None for call in calls}
    actions = {
        call.name: call.when is not None for call in task.calls if not isinstance(call.child, Task | ProgramCall)
    }
    return Box(task.name, [task.name, *_sees_line(task.sees)], callees, actions), [call.child for call in calls]


def _of_program(called: Program | ProgramCall) -> tuple[Box, list[Any]]:
    program = called.program if isinstance(called, ProgramCall) else called
    given = [*called.arguments, *called.keywords.values()] if isinstance(called, ProgramCall) else []
    code, callees = program.function.__code__, list(_callees_in([program.function, *given], _DEEPEST + 1))
    choices = [f"{label.argval}: line {label.positions and label.positions.lineno}" for label in choice_labels(code)]
    caption = [f"{program.name}({', '.join(parameters_of(code))})", *_sees_line(program.sees), *dict.fromkeys(choices)]
    actions = dict.fromkeys(_yielded_constants(code), False)
    return Box(program.name, caption, dict.fromkeys(map(_name_of, callees), False), actions), callees


def _yielded_constants(code: types.CodeType) -> Iterator[str]:
    instructions = list(dis.get_instructions(code))
    for value, use in zip(instructions, instructions[1:], strict=False):
        if use.opname == "YIELD_VALUE" and value.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            yield str(value.argval)


def _callees_in(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, Task | Program | ProgramCall):
        yield value
    elif depth:
        for part in _parts_of(value):
            yield from _callees_in(part, depth - 1)


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | dict):
        return list(value.values() if isinstance(value, dict) else value)
    if not inspect.isfunction(value):
        return []
    cells = [cell.cell_contents for cell in value.__closure__ or () if gc.get_referents(cell)]
    named = [value.__globals__[name] for name in _global_names(value.__code__) if name in value.__globals__]
    members = [vars(each).get(name) for each in named if inspect.ismodule(each) for name in value.__code__.co_names]
    return [*cells, *named, *(each for each in members if isinstance(each, Task | Program))]


def _global_names(code: types.CodeType) -> list[str]:
    inner = [name for each in code.co_consts if isinstance(each, types.CodeType) for name in _global_names(each)]
    return [*code.co_names, *inner]
