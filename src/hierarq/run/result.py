"""What a training run leaves: values, curves, subsidies and agents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarq.errors import SettingError
from hierarq.jit import Array
from hierarq.run.agent import Agent, LiveAgent, stack_label
from hierarq.run.ledger import ledger_of
from hierarq.run.legacy import Legacy, choice_record, layout_record
from hierarq.run.plan import Plan
from hierarq.run.setup import Setup
from hierarq.run.statistics import median_interval, steps_to_reach
from hierarq.run.store import CURVES, Store, atomic, describe
from hierarq.run.trial import Trial
from hierarq.sheets import columns, frame, html, write_csv

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    learner: str
    setup: Setup
    plan: Plan
    trials: Sequence[Trial]
    seconds: float

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.plan.seeds

    @property
    def exact(self) -> bool:
        """False for a live environment, whose values are the means of sampled episodes, within its time limit."""
        return self.setup.exact

    @cached_property
    def points(self) -> Array:
        """[seed, checkpoint]: records of step, episode and value."""
        return np.stack([trial.curve for trial in self.trials])

    @property
    def values(self) -> Array:
        """For each seed, the expected return of its greedy policy at the end."""
        return self.points["value"][:, -1].copy()

    @property
    def standard_errors(self) -> Array:
        """Of `values`: 0 where they are exact."""
        return self.points["error"][:, -1].copy()

    @property
    def steps(self) -> int:
        """The primitive actions taken, by all seeds together."""
        return int(self.points["step"][:, -1].sum())

    def agent(self, seed: int | None = None) -> Agent:
        """The agent of one seed, by default the first."""
        if seed is not None and seed not in self.seeds:
            raise SettingError(
                f"there is no seed {seed!r} in this run; its seeds go from {min(self.seeds)} to {max(self.seeds)}."
            )
        trial: Any = self.trials[0 if seed is None else self.seeds.index(seed)]
        return Agent(trial) if self.exact else LiveAgent(trial.fork())

    def steps_to_reach(self, optimum: float | None = None) -> Array:
        """For each seed, the step from which its value stays within 1% of the optimum; inf if it does not.

        The default is the hierarchical optimum, or for a flat learner the optimum of all.
        """
        optimum = self.setup.optimum if optimum is None else optimum
        return steps_to_reach(self.points["value"], self.points["step"], optimum, self.setup.largest_reward)

    def summary(self, optimum: float | None = None) -> dict[str, Any]:
        values, steps = self.values, self.steps_to_reach(optimum)
        finite = values[np.isfinite(values)]
        return {
            "learner": self.learner,
            "seeds": len(values),
            "exact": self.exact,
            **dict(zip(("median", "low", "high"), map(float, median_interval(values)), strict=True)),
            "finite_share": len(finite) / len(values),
            "finite_mean": float(finite.mean()) if len(finite) else np.nan,
            "optimum": self.setup.optimum if optimum is None else optimum,
            "reached": int(np.isfinite(steps).sum()) if self.exact or optimum is not None else None,
            "steps_to_reach": float(median_interval(steps)[0]),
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
        if not self.exact:
            figures["standard_error"] = points["error"].ravel()
        return pd.DataFrame({"learner": self.learner, "seed": np.repeat(self.seeds, points.shape[1]), **figures})

    @cached_property
    def subsidies(self) -> "pd.DataFrame":
        """EHQ's subsidy for each exit discovered, at each checkpoint. Empty for other learners."""
        import pandas as pd

        outline = self.trials[0].layout.outline
        stacks = np.array([stack_label(outline, node) for node in range(len(outline.nodes))])
        frames = []
        for trial in self.trials:
            quotes = trial.subsidies
            exits = columns(outline.readers.variables, [trial.layout.states[state] for state in quotes["state"]])
            when = {"seed": trial.seed, "step": trial.curve["step"][quotes["checkpoint"]]}
            frames.append(frame(exits, {**when, "stack": stacks[quotes["child"]], "subsidy": quotes["subsidy"]}))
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
        if "traffic" not in self.trials[0].memory.arrays:
            return None
        totals = np.sum([trial.memory.arrays["traffic"] for trial in self.trials], axis=0) / max(
            self.points["episode"][:, -1].sum(), 1
        )
        return dict(zip(("messages", "bytes"), totals.tolist(), strict=True))

    @cached_property
    def reused(self) -> "pd.DataFrame":
        """For each task of the first seed, what `reuse` matched, what it did not, and why."""
        import pandas as pd

        return pd.DataFrame(self.setup.reuse.report(self.trials[0]) if self.setup.reuse else [])

    def legacies(self) -> dict[int, Legacy]:
        layouts = {id(trial.layout): trial.layout for trial in self.trials}
        records = {key: layout_record(layout) for key, layout in layouts.items()}
        return {
            trial.seed: Legacy(records[id(trial.layout)], {**trial.memory.arrays, "choices": choice_record(trial)})
            for trial in self.trials
        }

    def to_csv(self, path: str | Path) -> None:
        """Write `curves`."""
        write_csv(self.curves, path)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write settings, curves and tables, for `hq.load`."""
        store = Store.claim(folder, describe(self.learner, self.setup, self.plan), overwrite)
        for trial in self.trials:
            store.save(trial)
        self.finish(store)

    def finish(self, store: Store) -> None:
        if not (store.folder / CURVES).exists():
            with atomic(store.folder / CURVES) as file:
                write_csv(self.curves, file)

    def _repr_html_(self) -> str:
        return html({repr(self): [self.summary()]})

    def __repr__(self) -> str:
        kind = "exact" if self.exact else "sampled"
        size = f"{len(self.seeds)} seeds of {self.plan.budget:,} {self.plan.unit}s"
        return f"Result({self.learner!r}, {size}, median {kind} value {median_interval(self.values)[0]:.6g})"
