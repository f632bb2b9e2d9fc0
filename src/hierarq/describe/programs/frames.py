"""A machine state: for each running program, the yield that it is at and its memory."""

import enum
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hierarq.describe.actions import name_of
from hierarq.describe.programs.execution import Activation, Fault, Place
from hierarq.describe.programs.language import Ask, Choose, Program, ProgramCall, call_text, misuse_of
from hierarq.describe.programs.liveness import parameters_of
from hierarq.describe.programs.sees import Seeing, seeing_of
from hierarq.describe.programs.snapshot import Snapshots, Suspended, suspended
from hierarq.describe.task import Task
from hierarq.describe.text import short_text_of
from hierarq.describe.variables import Variables
from hierarq.errors import is_hashable


class Doing(enum.Enum):
    ASKING = "asks"
    CHOOSING = "chooses"
    ACTING = "takes"
    CALLING = "calls"
    WAITING = "waits for"  # the program or task that it has called


@dataclass(frozen=True)
class Option:
    """An action of the task that a program becomes."""

    label: str
    key: Hashable
    text: str = field(compare=False)
    value: Any = field(compare=False, default=None)

    def __repr__(self) -> str:
        return f"{self.label}: {self.text}".replace("{", "[").replace("}", "]") if self.label else self.text


def shown_choice(choice: Any) -> Any:
    """For a table or a report: an option as text, with its label. Any other choice is as the user wrote it."""
    return repr(choice) if isinstance(choice, Option) else choice


@dataclass(eq=False, repr=False)
class Frame:
    """One program's part of a machine state. A machine makes each once, so they are compared by identity."""

    program: Program
    place: Place
    number: int  # of the yield
    doing: Doing
    request: Any
    call: str  # the program's name, with its arguments as they now are
    memory: dict[str, str]  # the texts of its other live variables and its loops
    seeing: Seeing | None = None
    options: dict[Option, int] = field(default_factory=dict)  # each one's first place in the list

    @property
    def callee(self) -> str | None:
        """The name of the program or task that it is calling or waiting for."""
        if isinstance(self.request, ProgramCall):
            return self.request.program.name
        return self.request.name if isinstance(self.request, Task) else None

    def _text(self, where: str) -> str:
        memory = "".join(f", {name}={text}" for name, text in self.memory.items())
        subject = self.request.label if self.doing is Doing.CHOOSING else self.callee or name_of(self.request)
        return f"{self.call} {self.doing.value}{f' {subject}' * (self.doing is not Doing.ASKING)} at {where}{memory}"

    def __repr__(self) -> str:
        """As it is saved, with no line number that an edit elsewhere could change."""
        return self._text(f"yield {self.number}").replace("{", "[").replace("}", "]")

    def __str__(self) -> str:
        return self._text(f"line {self.place.line}")


Path = tuple[str | None, ...]  # the running programs' names, with None wherever tasks stand between them


class MachineState:
    def __init__(self, frames: tuple[Frame, ...], fault: str | None = None, is_blocked: bool = False) -> None:
        self.frames = frames
        self.fault = fault  # if the programs have gone wrong here, and so can do nothing
        self.is_blocked = is_blocked  # whether that is only because an action is not available
        self.path: Path = tuple(name for frame in frames for name in _path_through(frame))

    def __repr__(self) -> str:
        return " > ".join(map(str, self.frames)) or "no program is running"


def _path_through(frame: Frame) -> list[str | None]:
    return [frame.program.name, None] if isinstance(frame.request, Task) else [frame.program.name]


class Sighting(NamedTuple):
    """An activation as it stands. Its key is quick to compare, and a `Frame` is made only for a new one."""

    key: Hashable
    activation: Activation
    held: Suspended
    parts: dict[str, Hashable]  # the snapshots of its variables and its stack
    seeing: Seeing | None
    option_keys: tuple[Hashable, ...]


def sighting_of(activation: Activation, snapshots: Snapshots, variables: Variables) -> Sighting:
    program, request, generator = activation.program, activation.request, activation.generator
    snapshots.begin_frame()
    held = suspended(generator, variables)
    if not program.is_made_by_program:
        for name in generator.gi_code.co_freevars:
            held.variables.pop(name, None)
    parts = {name: snapshots(value) for name, value in held.variables.items()}
    parts |= {f"loop {place}": snapshots(each) for place, each in enumerate(held.stack, 1)}
    seeing, option_keys = None, tuple[Hashable, ...]()
    asked: Hashable
    if isinstance(request, Choose):
        inner = activation.generators[-1]
        kept = held.variables if inner is generator else suspended(inner, variables).variables
        seeing = seeing_of(request, inner, kept, variables, activation.place)
        option_keys = tuple(Snapshots(variables, snapshots.constants)(option) for option in request.options)
        asked = request.label, option_keys, snapshots(seeing and (tuple(request.sees or ()), seeing.memory))
    elif activation.is_waiting:
        asked = snapshots(request.program if isinstance(request, ProgramCall) else request)
    else:
        asked = snapshots(request.question if isinstance(request, Ask) else request)
    code = generator.gi_code if program.is_made_by_program else program
    key = code, held.at.number, activation.is_waiting, type(request) is Ask, asked, tuple(parts.items())
    return Sighting(key, activation, held, parts, seeing, option_keys)


def frame_of(sighting: Sighting) -> Frame:
    activation, held = sighting.activation, sighting.held
    program, request, place = activation.program, activation.request, activation.place
    parameters = parameters_of(activation.generator.gi_code)
    call = call_text(program.name, [(name, held.variables.get(name)) for name in parameters])
    values = {**held.variables, **{f"loop {place}": each for place, each in enumerate(held.stack, 1)}}
    memory = {
        name: _text_of_part(value, sighting.parts[name])
        for name, value in values.items()
        if name not in parameters and not callable(value)
    }
    frame = Frame(program, place, held.at.number, _doing(activation), request, call, memory, sighting.seeing)
    if isinstance(request, Choose):
        _check_choice(request, place)
        for slot, (key, value) in enumerate(zip(sighting.option_keys, request.options, strict=True)):
            frame.options.setdefault(Option(request.label, key, _text_of_option(value), value), slot)
    return frame


def _doing(activation: Activation) -> Doing:
    request = activation.request
    if isinstance(request, ProgramCall | Task):
        return Doing.WAITING if activation.is_waiting else Doing.CALLING
    if isinstance(request, Ask | Choose):
        return Doing.ASKING if isinstance(request, Ask) else Doing.CHOOSING
    if misuse := misuse_of(request):
        raise Fault(f"{activation.place}: {misuse}")
    if not is_hashable(request):
        raise Fault(f"{activation.place} yields {request!r:.80}, not an action, Ask, Choose, called program or Task.")
    return Doing.ACTING


def _check_choice(choice: Choose, place: Place) -> None:
    if not isinstance(choice.label, str) or not choice.label:
        raise Fault(f"{place}: Choose needs a label first, as in Choose('move', MOVES), not {choice.label!r:.80}.")
    if not choice.options:
        raise Fault(f"{place}: the choice {choice.label!r} has no options.")


def _text_of_option(value: Any) -> str:
    if isinstance(value, Task | Program):
        return value.name
    return name_of(value) if isinstance(value, str | enum.Enum) else short_text_of(value)


def _text_of_part(value: Any, snapshot: Hashable) -> str:
    """An iterator is shown by what it has left."""
    if isinstance(snapshot, range):
        return short_text_of(
            tuple(snapshot) if len(snapshot) < 4 else range(snapshot[0], snapshot[-1] + 1, snapshot.step)
        )
    return short_text_of(snapshot if isinstance(value, Iterator) else value)
