"""The task graph that a hierarchy with programs in it becomes.

- A program is a task that ends when its frame is gone. Its children are its options, the actions that it takes with
  no choice, and all that it calls. Guards open only those that its frame stands at.
- A `Task` calls a program through a task named like the call, whose first step is the instant one that starts it.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from hierarq.describe.actions import Actions
from hierarq.describe.call_tree import checked_root
from hierarq.describe.programs.called_tasks import entry_of
from hierarq.describe.programs.controller import GO_ON, Controller
from hierarq.describe.programs.frames import Doing, Frame, Option
from hierarq.describe.programs.language import Program, ProgramCall
from hierarq.describe.programs.sees import Sight
from hierarq.describe.programs.shape import Offer, Shape, shapes_of
from hierarq.describe.programs.situation import SituationVariables, TaskNames, situation_variables
from hierarq.describe.reading import names_read_by, reading
from hierarq.describe.task import Action, Call, Feature, Market, Offered, Task, checked_sees, fields_of, tasks_under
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
    options = sorted({choice for choice in choices if isinstance(choice, Option)}, key=builder.order.__getitem__)
    return Hierarchy(task, builder.variables, Actions([*controller.actions, *options]))


class _Builder:
    def __init__(self, controller: Controller) -> None:
        self.controller, self.world = controller, controller.variables
        self.task_names = TaskNames(stop.path for stop in controller.met.examples.values())
        self.shapes = shapes_of(controller, self.task_names)
        for program in _first_programs(controller, self.shapes.values()):
            self.shapes.setdefault(program.name, Shape(program))
        self.variables = situation_variables(self.world, self.task_names, sorted(self.shapes))
        self.order: dict[Option, int] = {}
        self._tasks: dict[str, Task | None] = {}  # None while it is being made
        self._features: dict[tuple[str, Sight], list[Feature]] = {}

    def program_task(self, name: str, is_root: bool = False) -> Task:
        return self._made(name, lambda: self._new_program_task(name, is_root))

    def user_task(self, task: Task) -> Task:
        """It sees no program's memory, and so serves every caller."""
        return self._made(f"task {task.name}", lambda: self._new_user_task(task))

    def _made(self, key: str, make: Callable[[], Task]) -> Task:
        if key not in self._tasks:
            self._tasks[key] = None
            self._tasks[key] = make()
        if (task := self._tasks[key]) is None:
            cycle = [name.removeprefix("task ") for name, each in self._tasks.items() if each is None]
            raise ProblemError(f"a task and a program call each other in a cycle: {' -> '.join([*cycle, key])}.")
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
            starts = reading(self.world, lambda *row: not controller.would_return_at_once(call, row))
            sees = [*self._world_read_by(callee), *self._memory_under(callee)]
            return Task(call.name, [self._option(entry_of(call)), callee], callee.until, sees, starts=starts)

        return self._made(call.name, make)

    def _new_program_task(self, name: str, is_root: bool) -> Task:
        shape, memory = self.shapes[name], self.variables.memory[name]
        guard = functools.cache(lambda test, *given: reading([memory], functools.partial(test, *given)))
        own_sees = checked_sees(shape.program.sees, f"program {name!r}")
        sees = [*(self.world if own_sees is None else own_sees), memory]
        calls: list[tuple[Any, Call]] = []
        callees = {
            key: self.user_task(key) if isinstance(key, Task) else self.program_task(key) for key in shape.callees
        }
        for key, callee in callees.items():
            when = guard(_is_calling, key.name if isinstance(key, Task) else self.shapes[key].program.name)
            calls.append((key, Call(callee, when, [*sees, *self._memory_under(callee)])))
        for offer in shape.offers:
            view = self._sees_of(name, offer, sees, callees)
            point = f"{offer.option.label} (line {min(shape.lines[offer])})"
            calls.append(
                (offer, Call(Offered(self._option(offer.option), view, point), guard(_offers, offer.sight), view))
            )
        for action in shape.actions or [GO_ON] * (not calls):
            calls.append((action, Call(self._option(action), guard(_goes_on) if action is GO_ON else guard(_acts))))
        orders = {**shape.callees, **shape.offers, **shape.actions}
        calls.sort(key=lambda each: (orders.get(each[0], ()), each[1].name))
        until = None if is_root else reading([memory], lambda frame: frame is None)
        return Task(name, [call for _, call in calls], until, sees)

    def _option(self, choice: Any) -> Any:
        if isinstance(choice, Option):
            self.order.setdefault(choice, len(self.order))
        return choice

    def _sees_of(self, name: str, offer: Offer, default: list[Feature], callees: dict[Any, Task]) -> list[Feature]:
        """An option that leads straight to a call holds that call's value too, and so sees all that it depends on."""
        sees = default if offer.sight is None else self._features_of(name, offer.sight)
        leads = self.controller.met.leads
        followers = {
            callee for path, option, callee in leads if option == offer.option and self.task_names(path)[-1] == name
        }
        for key, callee in callees.items():
            if (key.name if isinstance(key, Task) else self.shapes[key].program.name) in followers:
                sees = [*sees, *self._world_read_by(callee)]
        return sees

    def _features_of(self, name: str, sight: Sight) -> list[Feature]:
        if (name, sight) not in self._features:
            memory, features = self.variables.memory[name], list[Feature]()
            for place, (label, reads, is_variable) in enumerate(sight.features):
                value = functools.partial(_seen, sight, place)
                features.append(label if is_variable else reading([memory, *reads], value, label))
            self._features[name, sight] = features + [memory] * (not sight.reads_memory)
        return self._features[name, sight]

    def _memory_under(self, task: Task) -> list[str]:
        return [self.variables.memory[each.name] for each in tasks_under(task) if each.name in self.variables.memory]

    def _world_read_by(self, task: Task) -> list[str]:
        read = set[str]()
        for each in tasks_under(task):
            program = self.shapes[each.name].program.name if each.name in self.shapes else None
            read.update(variable for asker, variable in self.controller.met.asked if asker == program)
            for call in each.calls:
                rewards = (call.child.sees if isinstance(call.child, Action) else None) or ()
                features = [
                    *((each.sees or ()) if call.sees is None or not program else ()),
                    *(call.sees or ()),
                    *rewards,
                ]
                read.update(
                    name for feature in features for name in names_read_by(feature, f"task {each.name!r}: sees")
                )
        return [variable for variable in self.world if variable in read]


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


def _seen(sight: Sight, place: int, frame: Frame | None, *values: Any) -> Any:
    seeing = frame and frame.seeing
    return seeing.functions[place](*values) if seeing and seeing.sight == sight else None
