"""The `Task`s that programs call or are called by, as the controller needs them."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from hierarq.describe.actions import Actions
from hierarq.describe.call_tree import checked_root
from hierarq.describe.programs.execution import Fault, Place
from hierarq.describe.programs.frames import Option
from hierarq.describe.programs.language import ProgramCall
from hierarq.describe.programs.snapshot import Snapshots, TooLarge
from hierarq.describe.reading import Meaning, Readers, as_chance
from hierarq.describe.task import Predicate, Task, tasks_under
from hierarq.describe.variables import Row, Variables
from hierarq.errors import ProblemError


class _Contents(NamedTuple):
    """Of a task and all the tasks below it."""

    actions: list[int]
    entries: dict[Option, list[Predicate | None]]  # each with the guards of its calls


def entry_of(call: ProgramCall) -> Option:
    """The instant step by which a task starts this program."""
    return Option("start", call.name, call.name, call)


class CalledTasks:
    """A program may make its tasks anew in each run, so they are known by name."""

    def __init__(self, variables: Variables, actions: Actions) -> None:
        self.actions, self.readers = actions, Readers(variables)
        self._named: dict[str, Any] = {}
        self._contents: dict[Task, _Contents] = {}

    def known(self, task: Task) -> Task:
        """The first that had its name."""
        self._contents_of(task)
        return self._named[task.name]

    def actions_under(self, task: Task) -> list[int]:
        return self._contents_of(task).actions

    def entries_under(self, task: Task) -> Iterable[Option]:
        """An entry's value is its call."""
        return self._contents_of(task).entries

    def may_enter(self, task: Task, entry: Option, row: Row) -> bool:
        guards = self._contents_of(task).entries[entry]
        return any(self._answer(when, row, f"the call of {entry.text!r}", bool, True) for when in guards)

    def can_begin(self, task: Task, row: Row, place: Place) -> bool:
        """False if it has nothing left to do, so that its caller goes on at once."""
        chance_of_ending = self._chance_of_ending(task, row)
        if task.starts is None:
            return chance_of_ending < 1
        if self._answer(task.starts, row, f"task {task.name!r}: starts", bool, True):
            return True
        raise Fault(f"{place}: it calls task {task.name!r} at {row!r}, where that task's `starts` does not hold.")

    def may_end(self, task: Task, row: Row) -> bool:
        return self._chance_of_ending(task, row) > 0

    def _chance_of_ending(self, task: Task, row: Row) -> float:
        return self._answer(self.known(task).until, row, f"task {task.name!r}: until", as_chance, 0.0)

    def _answer(self, function: Predicate | None, row: Row, place: str, meaning: Meaning, default: Any) -> Any:
        return default if function is None else self.readers.reader(function, place, meaning).of_rows([row])[0]

    def _contents_of(self, task: Task) -> _Contents:
        if task not in self._contents:
            tasks = tasks_under(checked_root(task, self.actions))
            calls = [call for each in tasks for call in each.calls]
            program_calls = [call for call in calls if isinstance(call.child, ProgramCall)]
            for each in tasks:
                self._register(each.name, each)
            entries: dict[Option, list[Predicate | None]] = {}
            for call in program_calls:
                entries.setdefault(entry_of(self._register(call.name, call.child)), []).append(call.when)
            places = (
                self.actions.place(call.choice) for call in calls if not isinstance(call.child, Task | ProgramCall)
            )
            actions = sorted({place for place in places if place is not None})  # the call tree refuses any other
            self._contents[task] = _Contents(actions, entries)
        return self._contents[task]

    def _register(self, name: str, value: Task | ProgramCall) -> Any:
        first = self._named.setdefault(name, value)
        if first is not value and _definition(first) != _definition(value):
            kind = "tasks" if isinstance(value, Task) else "calls of programs"
            raise ProblemError(f"two different {kind} are named {name!r}. Rename one, or share one object.")
        return first


def _definition(value: Task | ProgramCall) -> Hashable:
    try:
        return Snapshots()(value)
    except TooLarge:
        return id(value)
