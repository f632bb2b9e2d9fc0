"""What the controller has met, by the task that each program becomes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hierarq.describe.actions import Actions
from hierarq.describe.programs.controller import GO_ON, Controller
from hierarq.describe.programs.frames import Doing, Frame, Option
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
    """Of one task. The dicts with no values keep the order in which their keys were met."""

    program: Program
    offers: dict[Offer, None] = field(default_factory=dict)
    callees: dict[str | Task, None] = field(default_factory=dict)  # a program's task by its name, or a user's task
    actions: dict[Any, None] = field(default_factory=dict)  # those with no choice before them, or GO_ON
    orders: dict[Any, tuple[int, int]] = field(default_factory=dict)  # by offer or callee: its yield, and its place
    lines: dict[Any, int] = field(default_factory=dict)  # likewise

    def add(self, key: Offer | str | Task, frame: Frame, place: int = 0) -> None:
        """An option that comes late in any list comes late here, so that short lists keep the order of long ones."""
        kind: dict[Any, None] = self.offers if isinstance(key, Offer) else self.callees
        number, latest = self.orders.get(key, (frame.number, place))
        kind[key], self.orders[key] = None, (min(number, frame.number), max(latest, place))
        self.lines[key] = min(self.lines.get(key, frame.place.line), frame.place.line)


def shapes_of(controller: Controller, task_names: TaskNames) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    for stop in dict.fromkeys(controller.met.examples.values()):
        names = task_names(stop.path)
        for depth, (name, frame) in enumerate(zip(names, stop.frames, strict=True)):
            shape = shapes.setdefault(name, Shape(frame.program))
            if shape.program.function.__code__ is not frame.program.function.__code__:
                raise ProblemError(f"{frame.place}: another program has the same name. Rename one.")
            if isinstance(frame.request, Task):
                shape.add(controller.tasks.known(frame.request), frame)
            elif frame.doing is Doing.WAITING:
                shape.add(names[depth + 1], frame)
        _note_moves(shapes[names[-1]], stop.frames[-1], controller.actions)
    return shapes


def _note_moves(shape: Shape, top: Frame, actions: Actions) -> None:
    if top.doing is Doing.CHOOSING:
        for option, place in top.options.items():
            shape.add(Offer(option, top.seeing and top.seeing.sight), top, place)
    elif top.doing is not Doing.ACTING:
        shape.actions[GO_ON] = None
    elif (action := actions.place(top.request)) is not None:
        shape.actions[actions[action]] = None
