"""What the controller has met, by the task that each program becomes."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hierarq.describe.programs.controller import GO_ON, Controller
from hierarq.describe.programs.frames import Doing, Frame, MachineState, Option
from hierarq.describe.programs.language import Program
from hierarq.describe.programs.sees import Sight
from hierarq.describe.programs.situation import TaskNames
from hierarq.describe.task import Task
from hierarq.errors import ProblemError


class Offer(NamedTuple):
    """An option at the choices that have its label and this `sees`."""

    option: Option
    sight: Sight | None


@dataclass
class Shape:
    """Of one task. Each dict gives the order of its keys: by the yield, and then by the place among the options."""

    program: Program
    offers: dict[Offer, tuple[int, int]] = field(default_factory=dict)
    actions: dict[Any, tuple[int, int]] = field(default_factory=dict)  # those with no choice before them, or GO_ON
    callees: dict[str | Task, tuple[int, int]] = field(default_factory=dict)  # a program's task, or a user's
    lines: dict[Any, set[int]] = field(default_factory=lambda: defaultdict(set))  # by any of those keys


def shapes_of(controller: Controller, task_names: TaskNames) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    for stop in dict.fromkeys(controller.met.examples.values()):
        names = task_names(stop.path)
        for depth, (name, frame) in enumerate(zip(names, stop.frames, strict=True)):
            shape = shapes.setdefault(name, Shape(frame.program))
            if shape.program.function.__code__ is not frame.program.function.__code__:
                raise ProblemError(f"{frame.place}: another program has the same name. Rename one.")
            if isinstance(frame.request, Task):
                _note(shape, shape.callees, controller.tasks.known(frame.request), frame)
            elif frame.doing is Doing.WAITING:
                _note(shape, shape.callees, names[depth + 1], frame)
        _note_moves(shapes[names[-1]], stop, controller)
    return shapes


def _note_moves(shape: Shape, stop: MachineState, controller: Controller) -> None:
    top = stop.frames[-1]
    if top.doing is Doing.CHOOSING:
        for option, place in top.options.items():
            _note(shape, shape.offers, Offer(option, top.seeing and top.seeing.sight), top, place)
    elif top.doing is Doing.ACTING:
        _note(shape, shape.actions, controller.actions[controller.actions.place(top.request) or 0], top)
    else:
        _note(shape, shape.actions, GO_ON, top)


def _note(shape: Shape, orders: dict[Any, tuple[int, int]], key: Any, frame: Frame, place: int = 0) -> None:
    """An option that comes late in any list comes late here, so that short lists keep the order of long ones."""
    number, latest = orders.get(key, (frame.number, place))
    orders[key] = min(number, frame.number), max(latest, place)
    shape.lines[key].add(frame.place.line)
