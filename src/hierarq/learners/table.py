"""A table of learned values, and the one update that they all share."""

from typing import NamedTuple

from hierarq.jit import Array, Record, inline, record
from hierarq.learners.protocol import Control
from hierarq.learners.schedules import rate
from hierarq.lowering import rarely

_FORGETTING = 0.01
TALLY = record(visits="u4", reversals="u4")  # `reversals` is odd while the errors are positive


class Table(NamedTuple):
    cell: Array  # [state, edge]
    values: Array  # by cell; -inf in cell 0, so that a closed choice is never the best
    tallies: Array


@inline
def read(table: Table, edge: int, state: int) -> float:
    return table.values[table.cell[state, edge]]


@inline
def moves_on(table: Table, frame: Record, state: int) -> bool:
    """Whether an update of the frame's choice leaves the values in `state` alone."""
    return table.cell[state, frame.edge] != table.cell[frame.state, frame.edge]


@inline
def step_size(tally: Record, surprise: float, control: Control, node: int) -> float:
    """A cell's α, counting this visit and the sign of its error."""
    alpha = rate(control.alpha[node], control.clock[0], tally)
    if rarely(control.frames[node].automatic):
        control.frames[node].surprise += _FORGETTING * (abs(surprise) - control.frames[node].surprise)
    tally.visits += 1
    tally.reversals += (surprise < 0) if tally.reversals & 1 else (surprise > 0)
    return alpha


@inline
def learn(table: Table, cell: int, target: float, control: Control, node: int) -> None:
    """value ← value + α (target − value)"""
    error = target - table.values[cell]
    table.values[cell] += step_size(table.tallies[cell], error, control, node) * error


@inline
def learn_part(table: Table, cell: int, target: float, surprise: float, control: Control, node: int) -> None:
    """As `learn`, for one term of a sum. α follows the sum's error, so that noise which cancels in it still does."""
    table.values[cell] += step_size(table.tallies[cell], surprise, control, node) * (target - table.values[cell])


@inline
def guess(table: Table, cell: int, target: float) -> None:
    """Use a biased target, but only until the cell has had a sound one."""
    if rarely(table.tallies[cell].visits == 0):
        table.values[cell] = target
