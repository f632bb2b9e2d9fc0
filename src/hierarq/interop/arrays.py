"""A Domain from dense or sparse arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hierarq.describe.actions import checked_actions
from hierarq.describe.domain import MAX_STATES, Domain, Outcome
from hierarq.describe.objective import AVERAGE, TOTAL
from hierarq.describe.source_table import SourceTable
from hierarq.errors import ProblemError, SettingError, unknown
from hierarq.jit import Array

ORDERS = {"ass": "(A, S, S), as in pymdptoolbox", "sas": "(S, A, S), as in QuantEcon"}


class Index(NamedTuple):
    state: int


class _Pairs(NamedTuple):
    """A row of `matrix` for each pair of a state and an action."""

    matrix: Any
    states: Array
    actions: Array

    @property
    def rows(self) -> Array:
        """The row of each stored transition."""
        return np.repeat(np.arange(len(self.states)), np.diff(self.matrix.indptr))


class _Rewards(NamedTuple):
    by_transition: Array
    by_pair: Array  # in expectation; for a row of zeros, what the pair is said to pay
    owner: str  # what the user gave rewards for: each "state", "pair" or "transition"
    is_of_pair: Array  # by pair: whether its reward is its own, wherever it leads


def from_arrays(
    transitions: Any,
    rewards: Any,
    gamma: float = 1.0,
    starts: int | Mapping[int, float] | Sequence[float] | None = None,
    actions: Sequence[Any] | None = None,
    terminal: Sequence[int] | None = None,
    order: str | None = None,
    s_indices: Sequence[int] | None = None,
    a_indices: Sequence[int] | None = None,
    *,
    horizon: int | None = None,
    objective: str = TOTAL,
) -> Domain:
    """A domain with one variable, `state`. A reward of -inf marks an action that is not available.

    transitions: shaped (A, S, S), or a list of A sparse matrices, as in pymdptoolbox; or (S, A, S), as in
        QuantEcon; or QuantEcon's (L, S) with `s_indices` and `a_indices`.
    rewards: shaped (S,), (S, A), (L,), or like `transitions`.
    starts: a state, a dict or a vector of probabilities. The default is uniform over the states that are not terminal.
    terminal: the states that end an episode, after paying their own reward once. The default is those whose
        rows are all zeros, and those where every action stays put and pays 0.
    order: "ass" or "sas", needed only where S equals A.
    horizon, objective: as for a `Domain`. Under average reward no state is terminal by default.
    """
    terminal = [] if terminal is None and objective == AVERAGE else terminal
    try:
        order = None if s_indices is not None or a_indices is not None else _order(transitions, order)
        pairs = _pairs(transitions, order, s_indices, a_indices)
        paid = _rewards(rewards, order, pairs)
        ends = _terminal_states(pairs, paid, terminal)
    except (ValueError, TypeError, IndexError) as error:
        raise ProblemError(f"the arrays do not fit together: {error}.") from error
    _refuse_lost_rewards(pairs, paid, ends)
    count = int(pairs.actions.max()) + 1
    names = checked_actions(map(str, range(count)) if actions is None else actions)
    if len(names) != count:
        raise ProblemError(f"actions has {len(names)} names, but the arrays have {count} actions.")
    table = _ArrayTable(pairs, paid, ends, names, range(count) if actions is None else names)
    size = max(len(ends), pairs.matrix.nnz, MAX_STATES)
    return Domain(_starts(starts, ends), names, table, gamma, size, horizon=horizon, objective=objective)


class _ArrayTable(SourceTable):
    def __init__(self, pairs: _Pairs, paid: _Rewards, ends: Array, names: Sequence[Any], own: Sequence[Any]) -> None:
        self.own_actions = dict(zip(names, own, strict=True))
        self._column = {name: place for place, name in enumerate(names)}
        self._states = list(map(Index, range(len(ends))))
        row_of = np.full((len(ends), len(names)), -1)
        row_of[pairs.states, pairs.actions] = np.where(paid.by_pair == -np.inf, -1, np.arange(len(pairs.states)))
        last_rewards = _last_rewards(pairs, paid, ends)
        still_pays = np.bincount(pairs.states, last_rewards != 0, len(ends)) > 0
        self._row_of, self._first = row_of.tolist(), pairs.matrix.indptr.tolist()
        self._chances, self._targets = pairs.matrix.data.tolist(), pairs.matrix.indices.tolist()
        self._amounts, self._last_rewards = paid.by_transition.tolist(), last_rewards.tolist()
        self._is_terminal, self._ends_on_arrival = ends.tolist(), (ends & ~still_pays).tolist()

    def __call__(self, at: Index, action: Any) -> list[Outcome]:
        states, targets, over = self._states, self._targets, self._ends_on_arrival
        if over[at.state]:
            return [(1.0, at, 0.0, True)]
        if (row := self._row_of[at.state][self._column[action]]) < 0:
            return []
        if self._is_terminal[at.state]:
            return [(1.0, at, self._last_rewards[row], True)]
        entries = range(self._first[row], self._first[row + 1])
        return [(self._chances[i], states[targets[i]], self._amounts[i], over[targets[i]]) for i in entries]

    def every_state(self) -> list[Index]:
        return self._states

    def state_of(self, observation: int) -> Index:
        return Index(observation)

    def observation_of(self, state: Index) -> int:
        return state.state


def _is_list_of_matrices(arrays: Any) -> bool:
    """One for each action, as pymdptoolbox has them."""
    if isinstance(arrays, np.ndarray):
        return arrays.dtype == object and arrays.ndim == 1 and all(np.ndim(each) == 2 for each in arrays)
    return not sparse.issparse(arrays) and np.iterable(arrays) and any(map(sparse.issparse, arrays))


def _order(transitions: Any, order: str | None) -> str:
    if order is not None and order not in ORDERS:
        raise SettingError(unknown("order", order, ORDERS))
    if _is_list_of_matrices(transitions):
        return order or "ass"
    shape = np.shape(transitions)
    fits = [each for each in ORDERS if len(shape) == 3 and shape[each.index("s")] == shape[2] and order in (None, each)]
    if len(fits) > 1 and shape[0] > 1:
        raise ProblemError(f"transitions has shape {shape}, which is ambiguous; pass an order: {ORDERS}.")
    if not fits:
        raise ProblemError(f"transitions has shape {shape}; it must be {' or '.join(ORDERS.values())}.")
    return fits[0]


def _stacked(arrays: Any, order: str | None) -> Any:
    """A row for each action and state, in that order."""
    blocks = [sparse.csr_array(each if sparse.issparse(each) else np.asarray(each, float)) for each in arrays]
    stacked = sparse.vstack(blocks, format="csr", dtype=float)
    if order == "sas":
        stacked = stacked[np.arange(stacked.shape[0]).reshape(len(blocks), -1).T.ravel()]
    if stacked.shape[0] % stacked.shape[1]:
        raise ValueError("each action needs a square matrix")
    return stacked


def _pairs(transitions: Any, order: str | None, s_indices: Any, a_indices: Any) -> _Pairs:
    if order is None:
        matrix = sparse.csr_array(transitions, dtype=float, copy=True)
        states, actions = np.asarray(s_indices, int), np.asarray(a_indices, int)
        if not (np.array_equal(states, s_indices) and np.array_equal(actions, a_indices)):
            raise ValueError("s_indices and a_indices must be whole numbers")
    else:
        matrix = _stacked(transitions, order)
        actions, states = np.divmod(np.arange(matrix.shape[0]), matrix.shape[1])
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not states.shape == actions.shape == matrix.shape[:1] or min(states.min(), actions.min()) < 0:
        raise ValueError("s_indices and a_indices need one entry, from 0 up, for each row")
    if states.max() >= matrix.shape[1]:
        raise ValueError(f"s_indices names state {states.max()}, but there are {matrix.shape[1]} columns")
    if np.bincount(states * (actions.max() + 1) + actions).max() > 1:
        raise ValueError("a pair of a state and an action is listed twice")
    return _Pairs(matrix, states, actions)


def _rewards(rewards: Any, order: str | None, pairs: _Pairs) -> _Rewards:
    size, count, rows = pairs.matrix.shape[1], pairs.actions.max() + 1, pairs.rows
    if _is_list_of_matrices(rewards) or np.ndim(rewards) == 3:
        if (stacked := _stacked(rewards, order)).shape != pairs.matrix.shape:
            raise ValueError("rewards and transitions have different shapes")
        by_transition = np.asarray(stacked[rows, pairs.matrix.indices]).ravel()
        staying = np.asarray(stacked[np.arange(len(pairs.states)), pairs.states]).ravel()
        expected = np.bincount(rows, pairs.matrix.data * by_transition, len(pairs.states))
        is_uniform = (stacked.min(axis=1).toarray() == stacked.max(axis=1).toarray()).ravel()
        by_pair = np.where(np.diff(pairs.matrix.indptr), expected, staying)
        return _Rewards(by_transition, by_pair, "transition", is_uniform)
    table = np.asarray(rewards.toarray() if sparse.issparse(rewards) else rewards, float)
    if table.shape == (size, count):
        by_pair, owner = table[pairs.states, pairs.actions], "pair"
    elif order is None and table.shape == pairs.states.shape:
        by_pair, owner = table, "pair"
    elif table.shape == (size,):
        by_pair, owner = table[pairs.states], "state"
    else:
        raise ValueError(f"rewards has shape {table.shape}, for {size} states and {count} actions")
    return _Rewards(by_pair[rows], by_pair, owner, np.full(len(by_pair), owner == "pair"))


def _terminal_states(pairs: _Pairs, paid: _Rewards, terminal: Any) -> Array:
    size, rows = pairs.matrix.shape[1], pairs.rows
    if terminal is not None:
        listed = np.arange(size)[list(terminal)]
        if isinstance(terminal, Mapping) or len(set(listed)) < len(listed):
            raise ValueError("terminal must list different states, or hold True or False for each state")
        return np.isin(np.arange(size), listed)
    sources = pairs.states[rows]
    does_something = (pairs.matrix.indices != sources) | (paid.by_transition != 0)
    is_open = paid.by_pair[rows] != -np.inf
    is_idle = np.bincount(sources, does_something & is_open, size) == 0
    has_only_closed = (np.bincount(sources, is_open, size) == 0) & (np.bincount(sources, minlength=size) > 0)
    return is_idle & ~has_only_closed


def _last_rewards(pairs: _Pairs, paid: _Rewards, ends: Array) -> Array:
    """By pair: what a terminal state has yet to pay. Where each way in pays that same amount, it has been paid."""
    owed = np.where(ends[pairs.states] & (paid.by_pair != -np.inf), paid.by_pair, 0.0)
    if paid.owner == "transition":
        targets, arrives = pairs.matrix.indices, ~ends[pairs.states[pairs.rows]] & (paid.by_transition != -np.inf)
        least, most = np.full(len(ends), np.inf), np.full(len(ends), -np.inf)
        np.minimum.at(least, targets[arrives], paid.by_transition[arrives])
        np.maximum.at(most, targets[arrives], paid.by_transition[arrives])
        is_paid = np.isclose(least[pairs.states], owed, atol=0) & np.isclose(most[pairs.states], owed, atol=0)
        owed[is_paid] = 0.0
    return owed


def _refuse_lost_rewards(pairs: _Pairs, paid: _Rewards, ends: Array) -> None:
    leads_nowhere = (np.diff(pairs.matrix.indptr) == 0) & ~ends[pairs.states]
    pays = (paid.by_pair != 0) & (paid.by_pair != -np.inf) & paid.is_of_pair
    for row in np.flatnonzero(leads_nowhere & pays)[:1]:
        raise ProblemError(
            f"action {pairs.actions[row]} in state {pairs.states[row]} pays {paid.by_pair[row]:g}, but its row of "
            "transitions is all zeros. If it is not available, give it a reward of -inf. If it ends the episode, "
            "lead it to a terminal state."
        )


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
