"""The parts of the programs that have been met so far. The task graph is made from these alone."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from hierarq.describe.programs.frames import Doing, MachineState, Option, Path


@dataclass
class Met:
    stops: set[MachineState] = field(default_factory=set)
    examples: dict[Hashable, MachineState] = field(default_factory=dict)  # a stop for each call, option and action
    asked: set[tuple[str, str]] = field(default_factory=set)  # a program, and a variable that it has asked about
    leads: set[tuple[Path, Option, str | None]] = field(default_factory=set)  # an option, and the callee that follows

    def __len__(self) -> int:
        """It grows only when the task graph may have to."""
        return len(self.examples) + len(self.asked) + len(self.leads)

    def copy(self) -> "Met":
        return Met(set(self.stops), dict(self.examples), set(self.asked), set(self.leads))

    def noted(self, stop: MachineState) -> MachineState:
        if stop not in self.stops and stop.frames:
            self.stops.add(stop)
            for part in _parts_of(stop):
                self.examples.setdefault(part, stop)
        return stop

    def covers(self, stop: MachineState) -> bool:
        """Whether the task graph has all that this stop needs."""
        return stop in self.stops or not stop.frames or all(part in self.examples for part in _parts_of(stop))


def _parts_of(stop: MachineState) -> list[Hashable]:
    top = stop.frames[-1]
    places = tuple((frame.program.name, frame.number, frame.callee) for frame in stop.frames)
    sight, action = top.seeing and top.seeing.sight, top.request if top.doing is Doing.ACTING else None
    return [(places, top.doing, sight, choice) for choice in top.options or [action]]
