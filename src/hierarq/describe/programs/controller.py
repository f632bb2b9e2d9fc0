"""The machine in a state of the world: where it stops, and the moves that it has there."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hierarq.describe.actions import Actions
from hierarq.describe.call_tree import NONE
from hierarq.describe.programs.called_tasks import CalledTasks
from hierarq.describe.programs.execution import Fault, Signal, Unavailable
from hierarq.describe.programs.frames import Doing, MachineState, Option, Path
from hierarq.describe.programs.language import ProgramCall
from hierarq.describe.programs.limits import never_acts, values_text
from hierarq.describe.programs.machine import Machine
from hierarq.describe.programs.met import Met
from hierarq.describe.task import Task
from hierarq.describe.variables import Row, Variables
from hierarq.errors import unknown

GO_ON = Option("", Signal.GO_ON, "go on")  # the instant step of a program that has no choice to make
Resumption = tuple[Path, MachineState]  # with the state that an action led to, all that decides the next stop


class Here(NamedTuple):
    """All that the programs can know of a state."""

    row: Row
    available: Sequence[bool]  # by action


class Move(NamedTuple):
    choice: Any  # an `Option`, or one of the world's actions
    action: int  # the place of the world's action, or NONE for an instant step
    after: MachineState  # the stop that an instant step leads to. After an action it has yet to go on to one

    def resumption(self, stop: MachineState) -> Resumption:
        """Of an action that was taken at this stop."""
        return stop.path, self.after


class Controller:
    """A *stop* is a machine state in which a learner is asked: a choice, an action, or a task that is running.

    It notes all that it meets, from which `hierarchy` makes the task graph.
    """

    def __init__(self, root: ProgramCall | Task, variables: Variables, actions: Actions) -> None:
        self.root, self.variables, self.actions = root, variables, actions
        self.machine, self.tasks = Machine(variables), CalledTasks(variables, actions)
        self.met = Met()
        self._direct_moves: dict[tuple[MachineState, int], Move] = {}  # options that act with no question on the way

    def copy(self) -> "Controller":
        """One that notes things of its own."""
        twin = copy.copy(self)
        twin.met = self.met.copy()
        return twin

    def start(self, here: Here) -> MachineState:
        return self.stop_after(self.machine.idle, self.machine.idle, here)

    def stop_after(self, last: MachineState, state: MachineState, here: Here, answer: Any = None) -> MachineState:
        """The stop that follows the last one, once the machine is in this state and has had any answer."""
        return self.met.noted(self._stop_after(last, state, here, answer))

    def moves(self, stop: MachineState, here: Here) -> list[Move]:
        moves = [move for choice in self.choices(stop) if (move := self.move(stop, choice, here))]
        return [move for move in moves if not move.after.is_blocked] or moves

    def choices(self, stop: MachineState) -> Iterable[Any]:
        """All that may be open at this stop, in any state."""
        if stop.fault:
            return ()
        if task := self._running_task(stop):
            actions = [self.actions[action] for action in self.tasks.actions_under(task)]
            return *actions, *self.tasks.entries_under(task), GO_ON
        if not stop.frames:  # the episode has ended
            return ()
        top = stop.frames[-1]
        return top.options or [self._action_at(stop).choice if top.doing is Doing.ACTING else GO_ON]

    def move(self, stop: MachineState, choice: Any, here: Here) -> Move | None:
        """None if that choice is not open here."""
        if task := self._running_task(stop):
            return self._move_of_tasks(stop, task, choice, here)
        top = stop.frames[-1]
        if top.doing is Doing.CHOOSING:
            return self._move_by(stop, choice, top.options[choice], here)
        if top.doing is Doing.ACTING:
            return self._action_at(stop)
        return Move(GO_ON, NONE, self.stop_after(stop, stop, here, Signal.GO_ON))

    def would_return_at_once(self, call: ProgramCall, row: Row) -> bool:
        """Then a task cannot call it."""
        try:
            return not self._run_on(None, self.machine.after(self.machine.idle, call), Here(row, ())).frames
        except Fault:
            return False

    def _stop_after(self, last: MachineState, state: MachineState, here: Here, answer: Any) -> MachineState:
        try:
            state = state if answer is None else self.machine.after(state, answer)
            return state if state.fault else self._run_on(last, state, here)
        except Fault as fault:
            return self.machine.faulty(last, fault)

    def _run_on(self, last: MachineState | None, state: MachineState, here: Here) -> MachineState:
        """With no last stop, it goes only as far as the first return of the outermost program."""
        passed, depth = set[MachineState](), len(state.frames)
        while state not in passed:
            passed.add(state)
            depth = min(depth, len(state.frames))
            if not state.frames:
                if last is None or isinstance(self.root, Task):
                    return state
                state = self.machine.after(state, self.root)
                continue
            top = state.frames[-1]
            if top.doing is Doing.ASKING:
                state = self.machine.after_asking(state, here.row)
                self.met.asked.update((top.program.name, name) for name in self.machine.question(top).reads if last)
            elif top.doing is Doing.CALLING and not self._stops_at_call(last, depth, state, here):
                state = self.machine.after(state, Signal.GO_ON)
            else:
                if top.doing is Doing.ACTING and last:
                    self._check_action(state, here)
                return state
        raise never_acts(next(each for each in (state, *passed) if each.frames), self.variables, here.row)

    def _stops_at_call(self, last: MachineState | None, depth: int, state: MachineState, here: Here) -> bool:
        """A program that has just returned is called again only after an instant step, so that its end can be seen."""
        top = state.frames[-1]
        if isinstance(top.request, Task):
            return self.tasks.can_begin(top.request, here.row, top.place)
        has_returned = last.frames[max(depth, 1) :] if last else ()
        return any(frame.program.name == top.callee for frame in has_returned)

    def _check_action(self, state: MachineState, here: Here) -> None:
        top = state.frames[-1]
        if (action := self.actions.place(top.request)) is None:
            raise Fault(f"{top.place}: {unknown('action', top.request, self.actions.names)}")
        if not here.available[action]:
            where = values_text(self.variables, here.row)
            raise Unavailable(
                f"{top.place}: it takes {top.request!r} at {where}, where that is not available. Ask first."
            )

    def _action_at(self, stop: MachineState) -> Move:
        action = self.actions.place(stop.frames[-1].request)
        assert action is not None
        try:
            return Move(self.actions[action], action, self.machine.after(stop, Signal.GO_ON))
        except Fault as fault:  # which is none if the action ends the episode
            return Move(self.actions[action], action, self.machine.faulty(stop, fault))

    def _move_by(self, stop: MachineState, option: Option, place: int, here: Here) -> Move:
        """An option that its own program follows with an action is one move with that action."""
        if (move := self._direct_moves.get((stop, place))) and here.available[move.action]:
            return move
        after = self._stop_after(stop, stop, here, place)
        if not after.fault and after.path == stop.path and after.frames[-1].doing is Doing.ACTING:
            move = self._action_at(after)._replace(choice=option)
            if after is self.machine.after(stop, place):
                self._direct_moves[stop, place] = move
            return move
        if len(after.path) > len(stop.path):
            self.met.leads.add((stop.path, option, after.frames[len(stop.frames) - 1].callee))
        return Move(option, NONE, self.met.noted(after))

    def _running_task(self, stop: MachineState) -> Task | None:
        task = stop.frames[-1].request if stop.frames else self.root
        return task if isinstance(task, Task) else None

    def _move_of_tasks(self, stop: MachineState, task: Task, choice: Any, here: Here) -> Move | None:
        """By this task or any below it. The learner's call stack says which of them is in control."""
        has_begun = not stop.frames or stop.frames[-1].doing is Doing.WAITING
        if choice is GO_ON:
            may_end = stop.frames and has_begun and self.tasks.may_end(task, here.row)
            return Move(GO_ON, NONE, self.stop_after(stop, stop, here, Signal.GO_ON)) if may_end else None
        waiting = stop if has_begun else self.machine.after(stop, Signal.TASK_BEGUN)
        if not isinstance(choice, Option):
            action = self.actions.place(choice)
            assert action is not None
            return Move(choice, action, waiting) if here.available[action] else None
        if not self.tasks.may_enter(task, choice, here.row) or self.would_return_at_once(choice.value, here.row):
            return None
        return Move(choice, NONE, self.stop_after(stop, waiting, here, choice.value))
