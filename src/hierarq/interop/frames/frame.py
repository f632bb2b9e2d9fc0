"""A Domain from a data frame, or from a CSV file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hierarq.describe.domain import MAX_STATES, Domain, Outcome, checked_starts, sums_to_one
from hierarq.describe.objective import AVERAGE, TOTAL
from hierarq.describe.source_table import SourceTable
from hierarq.describe.variables import State
from hierarq.errors import ProblemError
from hierarq.interop.frames.csv_file import read_csv
from hierarq.interop.frames.logs import Coverage, counted
from hierarq.interop.frames.steps import Steps, steps_of
from hierarq.sheets import objects


def from_frame(
    frame: pd.DataFrame | str | Path,
    gamma: float = 1.0,
    starts: Any = None,
    *,
    terminal: Any = None,
    variables: Sequence[str] | None = None,
    horizon: int | None = None,
    objective: str = TOTAL,
) -> Domain:
    """A domain with a row for each outcome. The columns are state, action, next, probability and reward.

    frame: a DataFrame, or the path of a CSV file. It may also have `terminated` and `duration`. With no `probability`
        its rows are logged steps, which are counted; `domain.coverage` then says how many pairs have few samples.
    starts: a state, a list or a dict of probabilities. The default is uniform over the states that have rows.
    terminal: states that end an episode.
    variables, horizon, objective: as for a `Domain`.
    """
    if not isinstance(frame, pd.DataFrame | str | Path):
        raise ProblemError(f"from_frame needs a pandas DataFrame or the path of a CSV file, not {frame!r:.80}.")
    try:
        rows, separator = (frame, None) if isinstance(frame, pd.DataFrame) else read_csv(Path(frame).expanduser())
        table = _FrameTable(steps_of(rows, terminal, separator, objective == AVERAGE))
        options: dict[str, Any] = {"variables": variables, "horizon": horizon, "objective": objective}
        return Domain(table.starts(starts), table.actions, table, gamma, max(len(rows), MAX_STATES), **options)
    except ProblemError as error:
        if isinstance(frame, pd.DataFrame):
            raise
        raise ProblemError(f"{frame}: {error}") from error


class _FrameTable(SourceTable):
    def __init__(self, steps: Steps) -> None:
        self._states, self.actions = steps.states, steps.actions
        self.own_actions = {action: action for action in self.actions}
        self._columns = {action: column for column, action in enumerate(self.actions)}
        if "probability" in steps.rows:
            rows = _checked_table(steps).sort_values("pair", kind="stable")
        else:
            rows = counted(steps.rows)
            self.coverage = _coverage(steps, rows)
        self._acted_in = rows["state"].unique().tolist()
        pairs, firsts = np.unique(rows["pair"], return_index=True)
        self._spans = dict(zip(pairs.tolist(), map(slice, firsts.tolist(), [*firsts[1:].tolist(), None]), strict=True))
        names = ["probability", "next", "reward", "terminated", *["duration"] * int((rows["duration"] != 1).any())]
        rows = rows.assign(next=pd.Series(objects(self._states.listed)[rows["next"]], rows.index, object))
        self._outcomes = [rows[name].tolist() for name in names]  # by column

    def __call__(self, state: State, action: Any) -> list[Outcome]:
        code = self._states.code(state)
        span = None if code is None else self._spans.get(code * len(self.actions) + self._columns[action])
        return list(zip(*[column[span] for column in self._outcomes], strict=True)) if span else []

    def starts(self, given: Any) -> dict[State, float]:
        labels, acted_in = self._states.listed, set(self._acted_in)
        if given is None:
            return checked_starts([labels[code] for code in self._acted_in])
        chances = checked_starts(given if isinstance(given, Mapping) else self._states.one_or_more(given))
        codes = {label: self._states.known("start", label) for label in chances}
        for label in (label for label, code in codes.items() if code not in acted_in):
            raise ProblemError(f"starts: the rows show no way on from {label!r}.")
        return {labels[codes[label]]: chance for label, chance in chances.items()}

    def every_state(self) -> list[State]:
        return [self._states.listed[code] for code in self._acted_in]

    def state_of(self, observation: int) -> State:
        if (code := self._states.code(observation)) is None:
            raise LookupError(observation)
        return self._states.listed[code]

    def observation_of(self, state: State) -> int:
        return state


def _checked_table(steps: Steps) -> pd.DataFrame:
    """Without its outcomes of probability 0."""
    rows = steps.rows
    groups = rows.groupby("pair")["probability"]
    totals = groups.transform("sum").to_numpy()
    for place in np.flatnonzero(~sums_to_one(totals, groups.transform("size").to_numpy()))[:1]:
        state, action = steps.states.listed[rows["state"].iloc[place]], steps.actions[rows["action"].iloc[place]]
        raise ProblemError(
            f"row {rows.index[place]}: the probabilities of {action!r} in {state!r} sum to {totals[place]:.9g}, not 1."
        )
    return rows[rows["probability"] > 0]


def _coverage(steps: Steps, outcomes: pd.DataFrame) -> Coverage:
    if outcomes.empty:
        raise ProblemError(
            "every logged step leads to a state from which the log shows no way on. Mark where episodes end, in a "
            "`terminated` column or with `terminal`."
        )
    pairs = outcomes.groupby(["state", "action"])["samples"].sum().sort_values(kind="stable").reset_index()
    not_logged, total = pairs["state"].nunique() * len(steps.actions) - len(pairs), int(pairs["samples"].sum())
    labels = {"state": steps.states.listed, "action": steps.actions}
    samples = pairs.assign(**{name: objects(listed)[pairs[name]] for name, listed in labels.items()})
    return Coverage(total, len(steps.rows) - total, not_logged, samples)
