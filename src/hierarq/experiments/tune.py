"""Searching a learner's settings with Optuna, and judging the best on seeds that the search did not see."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.cluster.connection import one_connection
from hierarq.describe.task import Root
from hierarq.errors import SettingError, check_progress, extra, whole_number
from hierarq.experiments.setups import as_problem
from hierarq.experiments.train import train
from hierarq.learners.catalogue import setting_names
from hierarq.learners.core.schedules import Harmonic
from hierarq.results.result import Result
from hierarq.run.threads import Progress
from hierarq.sheets import html


@dataclass(frozen=True)
class Tuning:
    settings: dict[str, Any]  # the best found: keywords for `train`
    tuned: Result  # with those, on seeds that were not tuned on
    default: Result  # without them, on the same seeds
    tuning_seeds: tuple[int, ...]

    def summaries(self) -> list[dict[str, Any]]:
        return [{**getattr(self, label).summary(), "learner": label} for label in ("tuned", "default")]

    def _repr_html_(self) -> str:
        return html({f"{self.settings}, on seeds that were not tuned on:": self.summaries()})


@one_connection
def tune(
    domain: Any,
    root: Root = None,
    learner: str = "ehq",
    *,
    trials: int = 50,
    seeds: int = 10,
    gamma: float | None = None,
    target: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Tuning:
    """Find the settings with which 90% of seeds reach the optimum soonest; live, with the highest values throughout.

    trials: how many settings to try. The first are the defaults.
    seeds: how many to tune on, from 0 up. As many more give the report.
    target: a value to come within 1% of, or pass, in place of the optimum.
    options: keywords for `train`. A setting given here is held fixed.
    """
    check_progress(progress)
    free = [name for name in setting_names(learner) if name in _SPACES and name not in options]
    if "temperature" in options and "epsilon" in free:
        free.remove("epsilon")
    if not free:
        raise SettingError(f"learner {learner!r} has no settings left to tune.")
    if "out" in options:
        raise SettingError("tune saves nothing; save the result's `.tuned` run instead.")
    optuna, domain = extra("optuna", "tune"), as_problem(domain, gamma)
    trials, count = whole_number("trials", trials), whole_number("seeds", seeds)
    first = train(domain, root, learner, seeds=count, **options)
    values = np.abs(first.points["value"][np.isfinite(first.points["value"])])
    scale = max(_largest_reward(first), abs(first.setup.optimum)) if first.setup.exact else np.median(values)
    best, lowest = dict[str, Any](), _loss(first, target)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    for done in range(1, trials):
        trial = study.ask()
        settings = {name: _SPACES[name](trial, float(scale) if 0 < scale < math.inf else 1.0) for name in free}
        study.tell(trial, loss := _loss(train(domain, root, learner, seeds=count, **options, **settings), target))
        if loss < lowest:
            best, lowest = settings, loss
        if progress:
            progress(done / (trials + 1))
    runs = [train(domain, root, learner, seeds=range(count, 2 * count), **options, **each) for each in (best, {})]
    return Tuning(best, runs[0], runs[1], first.seeds)


def _largest_reward(result: Result) -> float:
    return float(np.abs(result.setup.model.transitions.outcomes["reward"]).max())


def _loss(result: Result, target: float | None) -> float:
    if not result.setup.exact:
        return -float(result.points["value"].mean())
    # A seed that has not arrived counts by how far off it is, so that the search has a slope to follow.
    optimum, steps = result.setup.optimum, result.steps_to_reach()
    if target is not None:
        optimum, steps = target, result.steps_to_pass(target)
    with np.errstate(invalid="ignore"):
        away = np.arctan(np.nan_to_num(optimum - result.values) / (abs(optimum) or 1))
    logs = np.where(np.isfinite(steps), np.log(steps), np.log(result.points["step"][:, -1]) + 1 + away)
    return float(np.quantile(logs, 0.9, method="inverted_cdf") + logs.mean() / 4)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _alpha(trial: Any, _: float) -> Any:
    per = trial.suggest_categorical("alpha", ["always 1", "constant", "visit", "reversal"])
    if per in ("visit", "reversal"):
        return Harmonic(_rounded(trial.suggest_float("alpha c", 1, 300, log=True)), per=per)
    return 1.0 if per == "always 1" else _rounded(trial.suggest_float("alpha value", 0.01, 1, log=True))


def _epsilon(trial: Any, _: float) -> Any:
    if trial.suggest_categorical("epsilon", ["none", "falling"]) == "none":
        return 0.0
    start = _rounded(trial.suggest_float("epsilon start", 0.01, 1, log=True))
    return Harmonic(_rounded(trial.suggest_float("epsilon c", 1, 10_000, log=True)), start=start, per="visit")


def _initial(trial: Any, scale: float) -> float | None:
    kind = trial.suggest_categorical("initial", ["none", "zero", "given"])
    if kind == "given":
        return _rounded(scale * trial.suggest_float("initial value", -0.5, 1.5))
    return 0.0 if kind == "zero" else None


_SPACES = {
    "alpha": _alpha,
    "beta": lambda trial, scale: _rounded(scale * trial.suggest_float("beta", 1e-4, 1, log=True)),
    "epsilon": _epsilon,
    "initial": _initial,
    "known": lambda trial, _: trial.suggest_int("known", 1, 1000, log=True),
    "off_policy": lambda trial, _: trial.suggest_categorical("off_policy", [True, False]),
}
