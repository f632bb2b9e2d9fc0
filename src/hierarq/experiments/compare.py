"""Several learners on one problem, side by side with its exact optima."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from hierarq.cluster.connection import one_connection
from hierarq.describe.domain import Domain
from hierarq.describe.task import Root
from hierarq.errors import ProblemError, SettingError, check_progress, checked_path, unknown
from hierarq.exact.solve import Solution, solve
from hierarq.experiments.setups import as_problem
from hierarq.experiments.train import KEYWORDS, train
from hierarq.learners.catalogue import make_learner, setting_names
from hierarq.results.result import Result
from hierarq.run.threads import Progress
from hierarq.sheets import html, write_csv

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_RIVALS = ("q", "maxq", "ehq")


@dataclass(frozen=True, eq=False)
class Comparison:
    optima: Solution | None  # None for a live environment
    results: dict[str, Result]

    @property
    def solution(self) -> Solution:
        if self.optima is None:
            raise ProblemError("a live environment has no table, so its optima are not known.")
        return self.optima

    def summaries(self) -> list[dict[str, Any]]:
        return [{**result.summary(), "learner": label} for label, result in self.results.items()]

    @property
    def shortfalls(self) -> dict[str, str]:
        """The `shortfall` of each result that has one."""
        return {label: result.shortfall for label, result in self.results.items() if result.shortfall}

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.summaries())

    @property
    def curves(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat(
            [result.curves.assign(learner=label) for label, result in self.results.items()], ignore_index=True
        )

    def to_csv(self, path: str | Path) -> None:
        write_csv(self.curves, path)

    def _repr_html_(self) -> str:
        first = html({f"{label}: {text}": [] for label, text in self.shortfalls.items()})
        optima = self.optima._repr_html_() if self.optima else ""
        return first + optima + html({"Medians over seeds:": self.summaries()})


@one_connection
def compare(
    domain: Any,
    root: Root = None,
    learners: Iterable[str] | Mapping[str, Mapping[str, Any]] = DEFAULT_RIVALS,
    *,
    seeds: int | Iterable[int] = 100,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Train each learner on the same seeds.

    learners: their names, or a dict from a label to that run's own keywords for `train`, such as
        {"paper": {"learner": "ehq", "reference": "worst"}}. The label is the default learner.
    options: keywords for `train`. A setting goes to each learner that has it; `out` gets a folder for each.
    """
    check_progress(progress)
    runs = _runs(learners, options)
    domain = as_problem(domain, options.get("gamma"))
    solution = solve(domain, root) if isinstance(domain, Domain) else None
    seeds = list(seeds) if isinstance(seeds, Iterable) else seeds
    results = {}
    for place, (label, keywords) in enumerate(runs.items()):

        def report(share: float, place: int = place) -> None:
            if progress:
                progress((place + share) / len(runs))

        if options.get("out") is not None:
            keywords["out"] = checked_path("out", options["out"]) / quote(label, safe=" ,").replace(".", "%2E")
        results[label] = train(domain, root, **{"seeds": seeds, "progress": report, **keywords})
    return Comparison(solution, results)


def _runs(learners: Any, options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each run's keywords, with their names checked before any run starts."""
    if not isinstance(learners, Mapping):
        names = learners if isinstance(learners, Iterable) and not isinstance(learners, str) else [learners]
        learners = {str(name): {"learner": name} for name in names}
    if not learners:
        raise SettingError("learners is empty; name at least one.")
    runs, known = {}, dict.fromkeys(KEYWORDS)
    for label, own in learners.items():
        if not isinstance(label, str) or not isinstance(own, Mapping):
            raise SettingError(f"learners must map each label to a dict of keywords, not {label!r} to {own!r}.")
        learner = own.get("learner", label)
        names = [*KEYWORDS, *setting_names(learner)]
        known.update(dict.fromkeys(names))
        runs[label] = {"learner": learner, **{key: options[key] for key in options if key in names}, **own}
        make_learner(learner, {key: value for key, value in runs[label].items() if key not in KEYWORDS}, KEYWORDS)
    for key in options.keys() - known.keys():
        raise SettingError(unknown("setting", key, known))
    return runs
