"""The limits that keep a machine finite, and the errors that name the line at fault."""

import graphlib
from collections import defaultdict
from collections.abc import Callable, Iterable

from hierarq.describe.programs.execution import Fault, Place
from hierarq.describe.programs.frames import Frame, MachineState
from hierarq.describe.programs.snapshot import MAX_PARTS
from hierarq.describe.variables import Row, Variables
from hierarq.errors import LimitError, ProblemError

MAX_MACHINE_STATES = 100_000
MAX_YIELDS = 4_000  # from the root's start to a machine state that is new
MAX_CALL_DEPTH = 50
MANY_MACHINE_STATES, MAX_GROWTHS = 2_000, 100  # past the first, the times that a memory may get larger in one run


class NotRepeatable(ProblemError):
    def __init__(self, before: MachineState, once: MachineState, again: MachineState) -> None:
        place = next(state.frames[-1].place for state in (once, again, before) if state.frames)
        if repr(once) == repr(again):
            super().__init__(
                f"{place}: it does not repeat itself. It holds a class or an object() that each run makes anew, or a "
                "Task whose functions read a variable that the program later changes."
            )
            return
        super().__init__(
            f"{place}: it does not repeat itself. Given the same answers, it came once to `{once}` and once to "
            f"`{again}`. Draw nothing at random, and change nothing outside it, its first arguments included."
        )


def never_acts(state: MachineState, variables: Variables, row: Row) -> Fault:
    place, where = state.frames[-1].place, values_text(variables, row)
    return Fault(f"{place}: at {where}, it can come back to this line for ever and never act. Give the loop an action.")


def refuse_instant_loop(
    steps: Iterable[tuple[int, int]], meaning: Callable[[int], tuple[MachineState, Row]], variables: Variables
) -> None:
    """Given the instant steps between numbered situations."""
    sorter = graphlib.TopologicalSorter[int]()
    for source, target in steps:
        sorter.add(target, source)
    try:
        sorter.prepare()
    except graphlib.CycleError as loop:
        stop, row = next(each for each in map(meaning, loop.args[1]) if each[0].frames)
        raise never_acts(stop, variables, row) from None


def values_text(variables: Variables, row: Row) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in zip(variables, row, strict=True))


def endless_recursion(place: Place) -> LimitError:
    return LimitError(
        f"{place}: calls are nested over {MAX_CALL_DEPTH} deep. End the recursion, or write it as a loop."
    )


def large_memory(place: Place) -> LimitError:
    return LimitError(
        f"{place}: its memory grows past {MAX_PARTS:,} values. If they never change, keep them in a global or a "
        "closure, not in an argument, `self` or a local variable."
    )


def endless_memory(newest: MachineState, frames: Iterable[Frame], excess: str) -> LimitError:
    """Name the running program's variable that has had the most values."""
    values = defaultdict[tuple[str, str], set[str]](set)
    for frame in frames:
        for name, text in _parts(frame).items():
            values[frame.program.name, name].add(text)
    candidates = [(frame, name) for frame in newest.frames for name in _parts(frame)]
    frame, name = max(candidates, key=lambda each: len(values[each[0].program.name, each[1]]))
    return LimitError(
        f"{frame.place}: its memory grows without end: {excess}. What grows most is {name} (now "
        f"{_parts(frame)[name]}). Bound that, or drop it."
    )


def _parts(frame: Frame) -> dict[str, str]:
    return {**{repr(name): text for name, text in frame.memory.items()}, "its arguments": frame.call}
