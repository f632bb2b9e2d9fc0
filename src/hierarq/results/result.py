"""What a training run leaves: values, curves, subsidies and agents."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarq.errors import SettingError, check_flag, checked_path
from hierarq.exact.program_policy import ProgramPolicy
from hierarq.jit import Array
from hierarq.results.agent import Agent, stack_label
from hierarq.results.ledger import ledger_of
from hierarq.results.live_agent import LiveAgent
from hierarq.results.live_program_agent import LiveProgramAgent
from hierarq.results.shortfall import shortfall_of
from hierarq.run.learned import Learned
from hierarq.run.plan import Plan
from hierarq.run.statistics import margin_of, median_interval, steps_to_reach, steps_to_stay
from hierarq.run.subject import Subject
from hierarq.sheets import columns, frame, html, write_csv
from hierarq.storage.call import Call, plan_of
from hierarq.storage.folder import CURVES, atomic
from hierarq.storage.identity import Identity, identity_of
from hierarq.storage.loaded import Loaded
from hierarq.storage.recording import record
from hierarq.storage.resuming import trial_from
from hierarq.storage.reuse import Reuse
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd


def _number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise SettingError(f"{name} must be a number, not {value!r}.")
    return float(value)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    call: Call
    setup: Subject
    trials: Sequence[Learned]
    seconds: float
    reuse: Reuse | None = None
    identity: Identity | None = None  # as it was saved
    remarks: Sequence[str] = ()  # on how the run came about

    @property
    def learner(self) -> str:
        return self.call["learner"]

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self.call)

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.plan.seeds

    @property
    def exact(self) -> bool:
        return self.kind == "exact"

    @property
    def kind(self) -> str:
        """Its values are "exact"; "estimated", from counts; or the means of "sampled" episodes."""
        if not self.setup.exact:
            return "sampled"
        return "estimated" if self.setup.problem.coverage else "exact"

    @cached_property
    def points(self) -> Array:
        """[seed, checkpoint]: records of step, episode and value. A seed that settled early repeats its last."""
        points = np.stack([trial.curve for trial in self.trials])
        return points[:, : 1 + points["step"].argmax(axis=1).max()] if self.plan.until_settled else points

    @property
    def checkpoints(self) -> list[int]:
        """The step or episode of each column of `points`."""
        return np.minimum(self.plan.checkpoints[: self.points.shape[1]], self.points[self.plan.unit].max()).tolist()

    @property
    def values(self) -> Array:
        """For each seed, the expected return of its greedy policy at the end, or under average reward its gain."""
        return self.points["value"][:, -1].copy()

    @property
    def standard_errors(self) -> Array:
        """Of `values`: 0 where they are exact."""
        return self.points["error"][:, -1].copy()

    @property
    def steps(self) -> int:
        """The primitive actions taken, by all seeds together."""
        return int(self.points["step"][:, -1].sum())

    def agent(self, seed: int | None = None) -> Any:
        """The agent of one seed, by default the first."""
        if seed is not None and seed not in self.seeds:
            raise SettingError(
                f"there is no seed {seed!r} in this run; its seeds go from {min(self.seeds)} to {max(self.seeds)}."
            )
        trial = self.trials[0 if seed is None else self.seeds.index(seed)]
        model, live = self.setup.model, self.setup.live
        if self.setup.has_programs:
            return (
                ProgramPolicy(Agent(trial, model), model, model.world)
                if model
                else LiveProgramAgent(trial.fork(), live)
            )
        return Agent(trial, model) if model else LiveAgent(trial.fork(), live)

    def steps_to_reach(self, optimum: float | None = None) -> Array:
        """For each seed, the step from which its value stays within 1% of the optimum; inf if it does not.

        The default is the hierarchical optimum, or for a flat learner the optimum of all.
        """
        best = self.setup.best
        target, scale = self.setup.optimum if optimum is None else optimum, best.absolute_return if best else 0.0
        return steps_to_reach(self.points["value"], self.points["step"], _number("optimum", target), scale)

    def steps_to_pass(self, target: float) -> Array:
        """As `steps_to_reach`, but a value above the target counts too."""
        best = self.setup.own_best
        least = _number("target", target) - margin_of(target, best.absolute_return if best else 0.0)
        return steps_to_stay(self.points["value"] >= least, self.points["step"])

    @cached_property
    def shortfall(self) -> str | None:
        """How many seeds ended short of the learner's own optimum, or never end, and what to try. None if none did."""
        return shortfall_of(self.call, self.plan, self.setup, list(self.trials), self.points[:, -1])

    def summary(self, optimum: float | None = None) -> dict[str, Any]:
        values, steps = self.values, self.steps_to_reach(optimum)
        finite, own = values[np.isfinite(values)], self.setup.own_best
        # The recursive optimum is not unique where a task is indifferent, so a seed may pass it.
        own_steps = self.steps_to_pass(own.value if own else np.nan)
        return {
            "learner": self.learner,
            "seeds": len(values),
            "exact": self.exact,
            "kind": self.kind,
            **dict(zip(("median", "low", "high"), map(float, median_interval(values)), strict=True)),
            "finite_share": len(finite) / len(values),
            "finite_mean": float(finite.mean()) if len(finite) else np.nan,
            "optimum": self.setup.optimum if optimum is None else optimum,
            "reached": int(np.isfinite(steps).sum()) if self.setup.exact or optimum is not None else None,
            "steps_to_reach": float(median_interval(steps)[0]),
            "aim": self.setup.aim,
            "own_optimum": own.value if own else np.nan,
            "reached_own": int(np.isfinite(own_steps).sum()) if own else None,
            "steps_to_reach_own": float(median_interval(own_steps)[0]),
        }

    @cached_property
    def curves(self) -> "pd.DataFrame":
        """A row for each seed and checkpoint.

        `value` is the greedy policy's. `mean_return` and `mean_return_per_step` average the training
        episodes that ended since the checkpoint before, and are NaN if none did. A sampled value also has
        its `standard_error`.
        """
        import pandas as pd

        points = self.points
        episodes = np.diff(points["episode"], prepend=0)
        figures = {name: points[name].ravel() for name in ("step", "episode", "value")}
        for name, total in (("mean_return", "returns"), ("mean_return_per_step", "returns_per_step")):
            figures[name] = (np.diff(points[total], prepend=0) / np.where(episodes, episodes, np.nan)).ravel()
        if not self.setup.exact:
            figures["standard_error"] = points["error"].ravel()
        rows = pd.DataFrame({"learner": self.learner, "seed": np.repeat(self.seeds, points.shape[1]), **figures})
        return rows.drop_duplicates(["seed", "step"], ignore_index=True) if self.plan.until_settled else rows

    @cached_property
    def subsidies(self) -> "pd.DataFrame":
        """EHQ's subsidy for each exit discovered, at each checkpoint. Empty for other learners."""
        import pandas as pd

        frames, nothing = [], dict[str, Array](subsidy=np.zeros(0))
        nothing |= dict.fromkeys(["checkpoint", "task", "state"], np.zeros(0, int))
        for trial in self.trials:
            call_tree, quotes = trial.call_tree, trial.note("subsidy_history") or nothing
            stacks = np.array([stack_label(call_tree, node) for node in range(len(call_tree.nodes))])
            rows = call_tree.readers.rows(trial.noted_states[state] for state in quotes["state"])
            exits = columns(call_tree.readers.variables, rows)
            when = {"seed": trial.seed, "step": trial.curve["step"][quotes["checkpoint"]]}
            frames.append(frame(exits, {**when, "stack": stacks[quotes["task"]], "subsidy": quotes["subsidy"]}))
        return pd.concat([each for each in frames if len(each)] or frames[:1], ignore_index=True)

    @cached_property
    def ledger(self) -> "pd.DataFrame":
        """Under EHQ, each agent's totals so far at each checkpoint. Empty for other learners.

        `surplus` is `rewards`, of its own actions, plus what it received, less what it paid. A call is
        booked when it ends, at its value when it began.
        """
        import pandas as pd

        return pd.concat(map(ledger_of, self.trials), ignore_index=True)

    @property
    def traffic(self) -> dict[str, float] | None:
        """For decentralised EHQ: the messages between processes, and their bytes, per episode."""
        if not (sent := [note for trial in self.trials if (note := trial.note("traffic"))]):
            return None
        episodes = max(self.points["episode"][:, -1].sum(), 1)
        return {name: float(sum(note[name][0] for note in sent) / episodes) for name in ("messages", "bytes")}

    @cached_property
    def reused(self) -> "pd.DataFrame":
        """For each task of the first seed, what `reuse` matched, what it did not, and why."""
        import pandas as pd

        if not self.reuse:
            return pd.DataFrame([])
        first: Any = self.trials[0]
        trial = trial_from(first.saved, self.reuse.setup, self.plan) if isinstance(first, Loaded) else first
        return pd.DataFrame(self.reuse.report(trial))

    def saved_seeds(self) -> Iterator[SavedSeed]:
        trial: Any
        for trial in self.trials:
            if not isinstance(trial, Loaded):
                yield record(trial)
            else:
                yield trial.decided()

    def to_csv(self, path: str | Path) -> None:
        """Write `curves`."""
        write_csv(self.curves, path)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write settings, curves and tables, for `hq.load`."""
        check_flag("overwrite", overwrite)
        identity = self.identity or identity_of(self.setup)
        call = {**self.call, "remarks": list(self.remarks)}
        store = Store.claim(checked_path("folder", folder), call, self.setup, identity, overwrite)
        store.upgrade(self.setup)
        for saved in self.saved_seeds():
            store.write(saved)
        self.write_curves(store.folder)

    def write_curves(self, folder: Path) -> None:
        if not (folder / CURVES).exists():
            with atomic(folder / CURVES) as file:
                write_csv(self.curves, file)

    def _repr_html_(self) -> str:
        first = {self.shortfall: list[dict[str, Any]]()} if self.shortfall else {}
        return html({**first, self._title: [self.summary()], **dict.fromkeys(self.remarks, [])})

    def __repr__(self) -> str:
        return f"{self.shortfall}\n{self._title}" if self.shortfall else self._title

    @property
    def _title(self) -> str:
        kind, spent = self.kind, self.points[self.plan.unit][:, -1]
        length = f"{spent.max():,}" if spent.min() == spent.max() else f"{spent.min():,} to {spent.max():,}"
        size = f"{len(self.seeds)} seeds of {length} {self.plan.unit}s"
        return f"Result({self.learner!r}, {size}, median {kind} value {median_interval(self.values)[0]:.6g})"
