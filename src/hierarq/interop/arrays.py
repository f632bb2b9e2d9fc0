"""A Domain from dense or sparse arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hierarq.describe.domain import Domain, Outcome, checked_actions
from hierarq.errors import ProblemError, SettingError, unknown
from hierarq.jit import Array

ORDERS = {"ass": "(A, S, S), as in pymdptoolbox", "sas": "(S, A, S), as in QuantEcon"}


class Index(NamedTuple):
    state: int


def from_arrays(
    transitions: Any,
    rewards: Any,
    gamma: float = 1.0,
    starts: int | Mapping[int, float] | Sequence[float] | None = None,
    actions: Sequence[str] | None = None,
    terminal: Sequence[int] | None = None,
    order: str | None = None,
    s_indices: Sequence[int] | None = None,
    a_indices: Sequence[int] | None = None,
) -> Domain:
    """A domain with one variable, `state`. A reward of -inf marks an action that is not available.

    transitions: shaped (A, S, S), or a list of A sparse matrices, as in pymdptoolbox; or (S, A, S), as in
        QuantEcon; or QuantEcon's (L, S) with `s_indices` and `a_indices`.
    rewards: shaped (S,), (S, A), (L,), or like `transitions`.
    starts: a state, a dict or a vector of probabilities. The default is uniform over the states that are not terminal.
    terminal: the states that end an episode. The default is those where every action stays put and pays 0.
    order: "ass" or "sas", needed only where S equals A.
    """
    try:
        if s_indices is not None or a_indices is not None:
            matrix = sparse.csr_array(transitions, dtype=float, copy=True)
            states, columns = np.asarray(s_indices, int), np.asarray(a_indices, int)
        else:
            order = _order(transitions, order)
            matrix = _stacked(transitions, order)
            columns, states = np.divmod(np.arange(matrix.shape[0]), matrix.shape[1])
        matrix.sum_duplicates()
        size, count = matrix.shape[1], int(columns.max()) + 1
        if not states.shape == columns.shape == matrix.shape[:1] or min(states.min(), columns.min()) < 0:
            raise ValueError("s_indices and a_indices need one entry, from 0 up, for each row")
        rows = np.repeat(np.arange(len(states)), np.diff(matrix.indptr))
        paid = _rewards(rewards, order, rows, states, columns, matrix)
        row_of = np.full((size, count), -1)
        row_of[states, columns] = np.arange(len(states))
        if (row_of >= 0).sum() < len(states):
            raise ValueError("a pair of a state and an action is listed twice")
        is_open = np.bincount(rows, (paid != -np.inf) & (matrix.data != 0), len(states)) > 0
        row_of[states[~is_open], columns[~is_open]] = -1
        stirs = is_open[rows] & (matrix.data != 0) & ((matrix.indices != states[rows]) | (paid != 0))
        ends = np.bincount(states[rows], stirs, size) == 0
        if terminal is not None:
            ends = np.isin(np.arange(size), np.arange(size)[list(terminal)])
    except (ValueError, TypeError, IndexError) as error:
        raise ProblemError(f"the arrays do not fit together: {error}.") from error
    names = checked_actions(map(str, range(count)) if actions is None else actions)
    if len(names) != count:
        raise ProblemError(f"actions has {len(names)} names, but the arrays have {count} actions.")
    column_of, indexes = {name: place for place, name in enumerate(names)}, list(map(Index, range(size)))
    first, rows_of, over = matrix.indptr.tolist(), row_of.tolist(), ends.tolist()
    chances, targets, amounts = matrix.data.tolist(), matrix.indices.tolist(), paid.tolist()

    def step(at: Index, action: str) -> list[Outcome]:
        if over[at.state]:
            return [(1.0, at, 0.0, True)]
        row = rows_of[at.state][column_of[action]]
        entries = range(first[row], first[row + 1]) if row >= 0 else ()
        return [(chances[i], indexes[targets[i]], amounts[i], over[targets[i]]) for i in entries]

    return Domain(_starts(starts, ends), names, step, gamma, max(size, len(chances), 2_000_000))


def _is_sparse_list(arrays: Any) -> bool:
    return not sparse.issparse(arrays) and np.iterable(arrays) and any(map(sparse.issparse, arrays))


def _order(transitions: Any, order: str | None) -> str:
    if order is not None and order not in ORDERS:
        raise SettingError(unknown("order", order, ORDERS))
    if _is_sparse_list(transitions):
        return "ass"
    shape = np.shape(transitions)
    fits = [each for each in ORDERS if len(shape) == 3 and shape[each.index("s")] == shape[2] and order in (None, each)]
    if len(fits) > 1 and shape[0] > 1:
        raise ProblemError(f"transitions has shape {shape}, which is ambiguous; pass an order: {ORDERS}.")
    if not fits:
        raise ProblemError(f"transitions has shape {shape}; it must be {' or '.join(ORDERS.values())}.")
    return fits[0]


def _stacked(arrays: Any, order: str | None) -> Any:
    """A row for each action and state, in that order."""
    blocks = np.swapaxes(arrays, 0, 1) if order == "sas" and not _is_sparse_list(arrays) else arrays
    return sparse.vstack([sparse.csr_array(block, dtype=float) for block in blocks], format="csr")


def _rewards(rewards: Any, order: str | None, rows: Array, states: Array, columns: Array, matrix: Any) -> Array:
    """One for each stored transition."""
    if _is_sparse_list(rewards) or np.ndim(rewards) == 3:
        if (stacked := _stacked(rewards, order)).shape != matrix.shape:
            raise ValueError("rewards and transitions have different shapes")
        return np.asarray(stacked[rows, matrix.indices]).ravel()
    table = np.asarray(rewards.toarray() if sparse.issparse(rewards) else rewards, float)
    if table.shape == (matrix.shape[1], columns.max() + 1):
        return table[states, columns][rows]
    if table.shape == (len(states) if order is None else matrix.shape[1],):
        return (table if order is None else table[states])[rows]
    raise ValueError(f"rewards has shape {table.shape}, for {matrix.shape[1]} states and {columns.max() + 1} actions")


def _starts(starts: Any, ends: Array) -> dict[Index, float]:
    if starts is None:
        starts = ~ends / (~ends).sum() if not ends.all() else 0
    if np.ndim(starts) == 1 and len(starts) == len(ends):
        starts = dict(enumerate(np.asarray(starts).tolist()))
    chances: Mapping[Any, float] = (
        starts if isinstance(starts, Mapping) else {starts: 1.0} if np.isscalar(starts) else {}
    )
    if not chances or not all(isinstance(state, int | np.integer) and 0 <= state < len(ends) for state in chances):
        raise ProblemError(f"starts must be a state below {len(ends)}, or a dict or vector of their probabilities.")
    return {Index(int(state)): chance for state, chance in chances.items()}
