"""Bai and Russell (2017), on learning with hierarchies of machines and their internal transitions."""

from collections.abc import Callable, Iterator
from typing import Any

from hierarq.describe.task import Task
from hierarq.domains.grid import MOVES
from hierarq.domains.taxi_programs import GYM_STANDS, bai_russell_taxi
from hierarq.experiments.compare import Comparison
from hierarq.jit import Array
from hierarq.papers.findings import Finding, is_less, mean_interval, tabulate
from hierarq.report.curves import plot
from hierarq.report.page import Section
from hierarq.results.result import Result

TITLE = "HAMQ-INT, reproduced"
INTRODUCTION = [
    "Bai and Russell's program on Gymnasium's Taxi in the rain, at their settings: α = 0.125, γ = 1, ε = 0.01, "
    "values that start at 0, and episodes cut at 128 steps. MAXQ-Q runs Dietterich's task graph with no abstraction.",
    "Each figure is the mean return in training, exploring included. Theirs are from the results that they released, "
    "for that one episode of 200 runs. Ours are over the episodes within a thirty-second of it, on either side. Two "
    "figures agree if their intervals overlap.",
]
EPISODES = (1024, 2048, 4096, 8192, 65536)
PUBLISHED = {  # each mean, and the half-width of its interval
    "HAMQ-INT": ((-15.4, 4.3), (0.1, 1.3), (2.4, 0.8), (2.4, 0.7), (3.1, 0.8)),
    "HAMQ": ((-53.9, 7.0), (-16.6, 4.4), (2.0, 1.0), (2.6, 0.8), (3.2, 0.8)),
    "MAXQ-Q": ((-46.6, 6.4), (-15.6, 4.5), (-6.8, 4.2), (-0.9, 3.0), (2.1, 2.2)),
}
_SETTINGS = {"alpha": 0.125, "epsilon": 0.01, "initial": 0}
_HAMS = {"HAMQ-INT": {"learner": "hamq"}, "HAMQ": {"learner": "hamq", "skip_internal": False}}
Compare = Callable[..., Comparison]


def _window(episode: int) -> tuple[int, int]:
    """The checkpoints around an episode. A window that ended there would lag where the curve is steep."""
    return episode - episode // 32, episode + episode // 32


_CHECKPOINTS = sorted({end for power in range(17) for end in _window(2**power)})
_PLAN: dict[str, Any] = {"episodes": _CHECKPOINTS[-1], "checkpoints": _CHECKPOINTS, "seeds": 50, "time_limit": 128}


def _task_graph() -> Task:
    def navigate(stand: int) -> Task:
        return Task(f"navigate {stand}", list(MOVES), until=lambda x, y: (x, y) == GYM_STANDS[stand])

    drives = list(map(navigate, GYM_STANDS))
    get = Task("get", ["pickup", *drives], until=lambda passenger: passenger not in GYM_STANDS)
    put = Task("put", ["putdown", *drives], until=lambda passenger: passenger in GYM_STANDS)
    return Task("root", [get, put])


def _returns(result: Result, episode: int) -> Array:
    """By seed."""
    _, last = _window(episode)
    return result.curves.query(f"episode == {last}").mean_return.to_numpy()


def _section(name: str, title: str, runs: Comparison, why: str = "") -> Section:
    findings = []
    for label, result in runs.results.items():
        for episode, (theirs, margin) in zip(EPISODES, PUBLISHED[label], strict=True):
            mean, low, high = mean_interval(_returns(result, episode))
            ours, agrees = f"{mean:.1f} ({low:.1f} to {high:.1f})", low - margin <= theirs <= high + margin
            findings.append(Finding(f"{label}, episode {episode:,}", f"{theirs} ± {margin}", ours, "", agrees, why))
    if runs.results.keys() == _HAMS.keys():
        skipping, plain = (_returns(runs.results[label], EPISODES[0]) for label in _HAMS)
        findings.append(Finding("HAMQ-INT against HAMQ", "it learns faster", "", "", is_less(plain, skipping)))
    table, notes = tabulate(findings)
    text = f"{len(result.seeds)} seeds. The optimum is {runs.solution.optimal.value:.6f}."
    return Section(name, title, text, table, plot(runs), runs.curves, notes)


def programs(compare: Compare) -> Iterator[Section]:
    runs = compare(*bai_russell_taxi(root_chooses=False), _HAMS, **_PLAN, **_SETTINGS)
    yield _section("get-then-put", "The program in their code: get, then put", runs)
    runs = compare(*bai_russell_taxi(), _HAMS, **_PLAN, **_SETTINGS)
    why = "A root that chooses must also learn not to put before it has got, and their code's root has no choice."
    yield _section("get-or-put", "With a root that chooses between get and put", runs, why)


def task_graph(compare: Compare) -> Iterator[Section]:
    learners = {"MAXQ-Q": {"learner": "maxq", "off_policy": False}}
    runs = compare(bai_russell_taxi()[0], _task_graph(), learners, **_PLAN, **_SETTINGS)
    yield _section("maxq", "MAXQ-Q", runs)


EXPERIMENTS = [programs, task_graph]
