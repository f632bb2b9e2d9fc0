"""Programs in compiled code: the stop that an action leads to, and the moves there, from traces of the controller."""

from dataclasses import dataclass
from typing import Any

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, inline, int64, rarely, record, uint64
from hierarq.tables.unlisted.answers import UNKNOWN, Answers, follow_trace
from hierarq.tables.unlisted.requests import ARRIVAL, MOVE, request

STOP = record(first="u4", last="u4")  # its choices
# After an action comes a resumption, and after an instant step a stop. Move 0 stands for none.
KNOWN_MOVE = record(action="i4", after="i4", is_blocked="?")
IDLE = 0  # the stop at which no program is running, and the resumption that starts the root


@dataclass(frozen=True)
class Moves:
    stop_slot: int  # the frames' slots follow it
    stops: Array  # none unless there are programs
    frames: Array  # [stop, program]: a code
    choices: Array  # of each stop in turn: a place among the call tree's actions
    moves: Array
    traces: Array
    by_row: Array  # [row, action]: a move
    answers: Answers

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def resume(self, resumption: int) -> None:
        stop = follow_trace(self.traces, salt_of(ARRIVAL, resumption), self.answers.slots)
        if rarely(stop == UNKNOWN):
            request(self.answers.status, ARRIVAL, resumption)
        self.answers.slots[uint64(self.stop_slot)] = max(stop, IDLE)

    def show_frames(self) -> None:
        slots = self.answers.slots
        stop = uint64(slots[uint64(self.stop_slot)])
        for program in range(self.frames.shape[1]):
            slots[uint64(self.stop_slot + 1 + program)] = self.frames[stop, uint64(program)]

    def fill(self, row: int) -> None:
        """As in `Controller.moves`, a blocked move is offered only if there is no other."""
        stop, found = self.stops[uint64(self.answers.slots[uint64(self.stop_slot)])], self.by_row[uint64(row)]
        for action in range(len(found)):
            found[action] = 0
        if not self.offer(stop.first, stop.last, found, False):
            self.offer(stop.first, stop.last, found, True)

    def offer(self, first: int, last: int, found: Array, even_if_blocked: bool) -> bool:
        has_any = False
        for choice in range(first, last):
            move = follow_trace(self.traces, salt_of(MOVE, int64(choice)), self.answers.slots)
            if rarely(move == UNKNOWN):
                request(self.answers.status, MOVE, int64(choice))
            elif move != 0 and self.choices[choice] != NONE and (even_if_blocked or not self.moves[move].is_blocked):
                found[uint64(self.choices[choice])], has_any = move, True
        return has_any


@inline
def salt_of(kind: int, number: int) -> int:
    return 2 * number + (kind == MOVE)
