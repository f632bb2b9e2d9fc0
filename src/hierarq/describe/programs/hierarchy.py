"""The task graph that a hierarchy with programs in it becomes.

- A program is a task that ends when its frame is gone. Its children are its options, the actions that it takes with
  no choice, and all that it calls. Guards open only those that its frame stands at.
- A `Task` calls a program through a task named like the call, whose first step is the instant one that starts it.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from hierarq.describe.actions import Actions, name_of
from hierarq.describe.call_tree import checked_root
from hierarq.describe.programs.called_tasks import entry_of
from hierarq.describe.programs.controller import GO_ON, Controller
from hierarq.describe.programs.frames import Doing, Frame, Option
from hierarq.describe.programs.language import Program, ProgramCall
from hierarq.describe.programs.sees import Sight
from hierarq.describe.programs.shape import Shape, shapes_of
from hierarq.describe.programs.situation import SituationVariables, TaskNames, situation_variables
from hierarq.describe.programs.views import Views
from hierarq.describe.reading import reading, reading_row
from hierarq.describe.task import Action, Call, Market, Offered, Task, fields_of, tasks_under
from hierarq.errors import ProblemError


class Hierarchy(NamedTuple):
    root: Task
    variables: SituationVariables
    actions: Actions  # the world's, and then the options


def hierarchy_of(controller: Controller) -> Hierarchy:
    builder = _Builder(controller)
    root = controller.root
    task = builder.user_task(root) if isinstance(root, Task) else builder.program_task(root.program.name, is_root=True)
    choices = (call.choice for each in tasks_under(checked_root(task, ())) for call in each.calls)
    options = dict.fromkeys(choice for choice in choices if isinstance(choice, Option))
    return Hierarchy(task, builder.variables, Actions([*controller.actions, *options]))


class _Builder:
    def __init__(self, controller: Controller) -> None:
        self.controller, self.world = controller, controller.variables
        self.task_names = TaskNames(stop.path for stop in controller.met.examples.values())
        self.shapes = shapes_of(controller, self.task_names)
        for program in _first_programs(controller, self.shapes.values()):
            self.shapes.setdefault(program.name, Shape(program))
        self.variables = situation_variables(self.world, self.task_names, sorted(self.shapes))
        self.views = Views(controller.met, self.shapes, self.variables)
        self._tasks: dict[tuple[type, str], Task | None] = {}  # None while it is being made

    def program_task(self, name: str, is_root: bool = False) -> Task:
        return self._made((Program, name), lambda: self._new_program_task(name, is_root))

    def user_task(self, task: Task) -> Task:
        """It sees no program's memory, and so serves every caller."""
        return self._made((Task, task.name), lambda: self._new_user_task(task))

    def _made(self, key: tuple[type, str], make: Callable[[], Task]) -> Task:
        if key not in self._tasks:
            self._tasks[key] = None
            self._tasks[key] = make()
        if (task := self._tasks[key]) is None:
            cycle = [name for (_, name), each in self._tasks.items() if each is None]
            raise ProblemError(f"a task and a program call each other in a cycle: {' -> '.join([*cycle, key[1]])}.")
        return task

    def _new_user_task(self, task: Task) -> Task:
        calls = []
        for call in task.calls:
            child = call.child
            if isinstance(child, Task | ProgramCall):
                child = self.user_task(child) if isinstance(child, Task) else self._starter(child)
            calls.append(Call(child, call.when, call.sees, call.shares))
        if isinstance(task, Market):
            return Market(task.name, [call.child for call in calls], task.rule)
        return Task(**{**fields_of(task), "children": calls, "sees": self.world if task.sees is None else task.sees})

    def _starter(self, call: ProgramCall) -> Task:
        def make() -> Task:
            callee, controller = self.program_task(call.program.name), self.controller.copy()
            starts = reading_row(self.world, lambda row: not controller.would_return_at_once(call, row))
            sees = [*self.views.world_read_by(callee), *self.views.memory_under(callee)]
            return Task(call.name, [entry_of(call), callee], callee.until, sees, starts=starts)

        return self._made((ProgramCall, call.name), make)

    def _new_program_task(self, name: str, is_root: bool) -> Task:
        shape, memory = self.shapes[name], self.variables.memory[name]
        guard = functools.cache(lambda test, *given: reading([memory], functools.partial(test, *given)))
        sees, calls, callees = self.views.default(name), dict[Any, Call](), dict[str, list[Task]]()
        for key in shape.callees:
            callee = self.user_task(key) if isinstance(key, Task) else self.program_task(key)
            written_as = key.name if isinstance(key, Task) else self.shapes[key].program.name
            shown = [] if isinstance(key, Task) else self.views.shown_to_callers(key)
            calls[key] = Call(callee, guard(_is_calling, written_as), [*sees, *shown, *self.views.memory_under(callee)])
            callees.setdefault(written_as, []).append(callee)
        for offer in shape.offers:
            view, point = self.views.of_offer(name, offer, callees), f"{offer.option.label} (line {shape.lines[offer]})"
            calls[offer] = Call(Offered(offer.option, view, point), guard(_offers, offer.sight), view)
        children = [calls[key] for key in sorted(calls, key=lambda key: (shape.orders[key], calls[key].name))]
        external = self.views.external(name)  # it stands as the task's own `sees`, so each child needs the default
        for action in sorted(shape.actions or [GO_ON] * (not calls), key=name_of):
            when = guard(_goes_on if action is GO_ON else _acts)
            children.append(Call(Action(action, sees), when, sees) if external else Call(action, when))
        until = None if is_root else reading([memory], lambda frame: frame is None)
        return Task(name, children, until, external or sees)


def _first_programs(controller: Controller, shapes: Iterable[Shape]) -> list[Program]:
    """The root, and those that tasks call. They are tasks whether or not they have run yet."""
    root = controller.root
    tasks = [callee for shape in shapes for callee in shape.callees if isinstance(callee, Task)]
    tasks += [root] if isinstance(root, Task) else []
    children = [root, *(call.child for top in tasks for task in tasks_under(top) for call in task.calls)]
    return [child.program for child in children if isinstance(child, ProgramCall)]


def _is_calling(callee: str, frame: Frame | None) -> bool:
    """A task is called where the program stops for it. A program is so wherever it is running."""
    if frame is None or frame.callee != callee:
        return False
    return frame.doing is (Doing.CALLING if isinstance(frame.request, Task) else Doing.WAITING)


def _offers(sight: Sight | None, frame: Frame | None) -> bool:
    return frame is not None and frame.doing is Doing.CHOOSING and (frame.seeing and frame.seeing.sight) == sight


def _acts(frame: Frame | None) -> bool:
    return frame is not None and frame.doing is Doing.ACTING


def _goes_on(frame: Frame | None) -> bool:
    if frame is None:
        return False
    return frame.doing is (Doing.WAITING if isinstance(frame.request, Task) else Doing.CALLING)
