"""Bloch's hierarchical Soar agents for the taxicab problem: his §3, §4.3 and §5."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierarq.describe.task import Action, Task
from hierarq.domains.bloch import TANK
from hierarq.domains.catalogue import problem
from hierarq.domains.taxi import TaxiRules
from hierarq.domains.taxi_tasks import hierarchy
from hierarq.exact.solve import solve
from hierarq.experiments.compare import Comparison
from hierarq.jit import Array
from hierarq.learners.core.schedules import Exponential
from hierarq.papers.findings import Finding, count_text, is_less, mean_interval, median_text, tabulate
from hierarq.papers.taxi_plans import Profile, fixed_round, nearest_first, profile
from hierarq.report.figures import Picture, colour, styled
from hierarq.report.page import Section
from hierarq.report.text import number
from hierarq.results.result import Result
from hierarq.run.sizes import table_sizes
from hierarq.run.statistics import steps_to_stay

RUNS, TRIALS = 30, 500
DECAY, FLOOR, CLOCKS = 0.9999, 0.05, ("step", "episode")
HOT = 50  # our choice of a first temperature for Dietterich's agents; Bloch says only that it was much higher than 1
TITLE = "Bloch's taxicab agents, reproduced"
INTRODUCTION = [
    "Each table puts what Bloch states beside our measurement and the exact answer. His curves are not available, so "
    "none is drawn here, and the map is reconstructed. The agents are his: SARSA at each level with α = 0.3, no "
    "discount, values that start at 0, and Boltzmann exploration from a temperature of 1 down to 0.05.",
    f"Every agent has his stated decay of {DECAY}, at every node; he says that his nodes' temperatures differ, but not "
    "how. He says that it decays at each time step, and also that it nears its floor in the final episodes. Over "
    "50,000 episodes only a decay at each episode does that, so each agent is run on both clocks.",
    "The uninformed root has his one table for TryGet. He does not say which stand it then tries, so we run two "
    "rules: any that is left, at random, and the nearest.",
    f"As in the paper, {RUNS} runs each end with {TRIALS} episodes without exploration; we leave learning on in them. "
    "Rewards per step are averaged in both of his ways: per trial, which his §5 uses, and pooled over all steps.",
]
STATED = {  # §3: steps, pooled, per trial
    "informed-infinite": (11.45, 0.75, 1.09),
    "informed-finite": (13.20, 0.52, 0.93),
    "uninformed-infinite": (17.01, 0.18, 0.59),
    "uninformed-finite": (23.87, -0.16, -0.09),
}
EPISODES = {
    "informed-infinite": 3000,
    "informed-finite": 50_000,
    "uninformed-infinite": 5000,
    "uninformed-finite": 50_000,
}


class Agent(NamedTuple):
    label: str
    stated: float | None  # its reward per step in §5; None where he says that it fails
    options: dict[str, Any]  # of the problem


def _searchers(label: str, stated: float, **options: Any) -> list[Agent]:
    return [Agent(f"{label}, {rule} stand", stated, {**options, "try_get": rule}) for rule in ("any", "nearest")]


_FLAT = {"agent": "flat"}
RESULTS = {  # §5: the optimum, and the agents
    "informed-infinite": (1.10, [Agent("flat", 1.09, _FLAT), Agent("hierarchical", 1.10, {})]),
    "informed-finite": (0.93, [Agent("flat", 0.16, _FLAT), Agent("hierarchical", 0.58, {})]),
    "uninformed-infinite": (0.58, [Agent("flat", 0.42, _FLAT), *_searchers("hierarchical", 0.47)]),
    "uninformed-finite": (
        0.10,
        [
            Agent("flat, fuel bands", -0.29, _FLAT),
            Agent("flat, no bands", None, {**_FLAT, "bands": False}),
            *_searchers("hierarchical, fuel bands", -0.16, bands=True),
            *_searchers("hierarchical, no bands", -0.27),
        ],
    ),
}
SIZES = {  # §4.3, by task and choice
    ("informed", "flat"): {"root north": 7500, "root pickup": 200, "root putdown": 200, "root fill": 7500},
    ("informed", "hierarchical"): {
        **{"root get": 6000, "root put": 1500, "root refuel": 7500, "get navigate R": 1, "get pickup": 100},
        **{"put putdown": 100, "refuel fill": 25, "navigate R north": 25},
    },
    ("uninformed", "flat"): {"root north": 4000, "root pickup": 50, "root putdown": 100, "root fill": 200},
    ("uninformed", "hierarchical"): {
        "root try get R": 6000,
        "root put": 1500,
        "root refuel": 7500,
        "try get R pickup": 25,
    },
}
Compare = Callable[..., Comparison]


def published_settings(per: str = "step", start: float = 1.0) -> dict[str, Any]:
    """The keywords for `train` that make a learner his agent."""
    temperature = Exponential(DECAY, start=start, floor=FLOOR, per=per)
    return {"learner": "layered-sarsa", "alpha": 0.3, "initial": 0, "temperature": temperature}


def _protocol(task: str) -> dict[str, Any]:
    episodes = EPISODES[task]
    checkpoints = np.unique(np.geomspace(10, episodes, 40).round().astype(int)).tolist()
    return {"episodes": episodes + TRIALS, "explore_for": episodes, "checkpoints": checkpoints, "seeds": RUNS}


@functools.cache
def _optimum(task: str) -> tuple[float, Profile]:
    domain, _ = problem(f"bloch-{task}")
    best = solve(domain).optimal
    return best.value, profile(domain, lambda _, state: (None, best.act(state)))


def policies(_: Compare) -> Iterator[Section]:
    by_hand: dict[str, Any] = {"uninformed-infinite": nearest_first, "uninformed-finite": fixed_round}
    why = {
        "uninformed-infinite": "Nearest-first has ties. We break them in the order R, G, Y, B; he names no rule.",
        "uninformed-finite": "We follow his steps to the letter. He adds that the order of the stands changes with "
        "the start, without saying how. The exact optimum beats either.",
    }
    findings = []
    for task, stated in STATED.items():
        best = _optimum(task)[1]
        ours = profile(problem(f"bloch-{task}")[0], by_hand[task]) if task in by_hand else best
        for name, his, mine, exact in zip(("steps", "pooled", "per trial"), stated, ours, best, strict=True):
            agrees = abs(his - mine) <= 0.00501
            findings.append(
                Finding(f"{task}, {name}", f"{his:.2f}", f"{mine:.4f}", f"{exact:.4f}", agrees, why.get(task, ""))
            )
    text = "'Ours' is the policy that he describes, followed exactly over every start. 'Exact' is the optimal policy."
    table, notes = tabulate(findings)
    yield Section(
        "policies", "The four tasks (§3)", text, table.rename(columns={table.columns[2]: "Ours"}), notes=notes
    )


def tables(_: Compare) -> Iterator[Section]:
    full = "Refuel ends when the tank is full, so it cannot be called there: it sees 14 levels of fuel, not 15."
    findings = []
    for (knowledge, agent), stated in SIZES.items():
        sizes = table_sizes(*problem(f"bloch-{knowledge}-finite", agent=agent, try_get="any"), "layered-sarsa")
        found = {f"{size.task} {size.choice}": size for size in sizes}
        for name, his in stated.items():
            size = found[name]
            ours = f"{size.nominal:,}, of which {size.used:,} can be reached"
            findings.append(
                Finding(
                    f"{knowledge} {agent}: {size.task} → {size.choice}", f"{his:,}", ours, "", size.nominal == his, full
                )
            )
    table, notes = tabulate(findings)
    yield Section(
        "tables",
        "The agents' tables (§4.3)",
        "Values per choice. TryGet has one table for all four stands.",
        table.iloc[:, [0, 1, 2, 4]].rename(columns={table.columns[2]: "Ours"}),
        notes=notes,
    )


def _learning(task: str, compare: Compare) -> Iterator[Section]:
    episodes, (possible, stated), (value, best) = EPISODES[task], RESULTS[task], _optimum(task)
    sample = (
        "His optimum is that of the 500 episodes that he drew, and for the uninformed tasks, of his hand-made policy."
        " His 0.10 for the last task is probably -0.10, which is what §3.4 gives that policy."
    )
    findings = [
        Finding(
            "optimum", f"{possible:.2f}", "", f"{best.per_trial:.3f}", abs(possible - best.per_trial) < 0.015, sample
        )
    ]
    runs: dict[str, Result] = {}
    for label, his, options in stated:
        learners = {f"{label}; decay per {per}": published_settings(per) for per in CLOCKS}
        results = compare(*problem(f"bloch-{task}", **options), learners, **_protocol(task)).results
        why = _ONE_FILL if (task, label) == ("uninformed-finite", "flat, fuel bands") else _UNKNOWN
        findings += [_evaluation(name, result, his, best)._replace(why=why) for name, result in results.items()]
        runs |= results
    if task == "uninformed-finite":
        findings.append(_with_a_wider_fill(compare))
    if task == "informed-infinite":
        frozen = runs["hierarchical; decay per step"].points["value"][:, -2]
        count = int(np.isclose(frozen, value).sum())
        findings.append(
            Finding(
                "hierarchical runs that are optimal throughout",
                "29 of 30",
                f"{count} of {RUNS}",
                "",
                count >= 27,
                _UNKNOWN,
            )
        )
    table, notes = tabulate(findings)
    data = _joined(runs)
    text = (
        f"Reward per step, per trial, after {episodes:,} episodes. His figure agrees if within 0.03 of our interval. "
        f"'Frozen' is the greedy policy's median exact return with learning off; the optimum is {number(value, 5)}."
    )
    title = f"{task.capitalize()} (§5.{list(EPISODES).index(task) + 1})"
    yield Section(task, title, text, table, _curves(data, best.per_trial), data, notes)


_UNKNOWN = (
    "Where a learned figure differs, we do not know the cause. His temperatures per node, the clock of their decay, "
    "his rule for the stand to try and the way that his substates ended are not given."
)
_ONE_FILL = (
    "His flat agent has one table for refuelling, which does not see the job in hand (§4.3.3), and so has ours. The "
    "last row, which is not his agent, shows how much of the gap that accounts for."
)


def _with_a_wider_fill(compare: Compare) -> Finding:
    task, label = "uninformed-finite", "flat, fuel bands, fill sees the job too; decay per episode"
    domain, root = problem(f"bloch-{task}", agent="flat")
    moving: Any = root.calls[0].child
    wider = Task(root.name, [Action("fill", moving.sees) if call.name == "fill" else call for call in root.calls])
    result = compare(domain, wider, {label: published_settings("episode")}, **_protocol(task)).results[label]
    return _evaluation(label, result, None, _optimum(task)[1])._replace(paper="", agrees=None)


def against_dietterich(compare: Compare) -> Iterator[Section]:
    task, hot = "informed-finite", published_settings(start=HOT)
    domain, flat = problem(f"bloch-{task}", agent="flat")
    pairs = {
        "flat": (flat, "Q-learning", flat, {**hot, "learner": "q"}),
        "hierarchical": (
            problem(f"bloch-{task}")[1],
            "MAXQ-Q",
            hierarchy(TaxiRules(tank=TANK)),
            {**hot, "learner": "maxq", "off_policy": False},
        ),
    }
    findings, runs = [], dict[str, Result]()
    for kind, (root, rival, rivals_root, settings) in pairs.items():
        runs |= compare(domain, root, {f"Bloch, {kind}": published_settings()}, **_protocol(task)).results
        runs |= compare(domain, rivals_root, {rival: settings}, **_protocol(task)).results
        his, theirs = runs[f"Bloch, {kind}"], runs[rival]
        arrivals, finals = [
            list(map(measure, (his, theirs))) for measure in (_episodes_to_break_even, _final_per_trial)
        ]
        speeds = f"{count_text(arrivals[0])} against {count_text(arrivals[1])}"
        ends = " against ".join("{:.2f} ({:.2f} to {:.2f})".format(*mean_interval(each)) for each in finals)
        what = f"Bloch's {kind} agent against {rival}"
        findings.append(
            Finding(f"{what}: episodes to break even", "clearly fewer", speeds, "", is_less(*arrivals), _THEIRS)
        )
        findings.append(Finding(f"{what}: final reward per step", "lower", ends, "", is_less(*finals), _THEIRS))
    text = (
        "He compares his agents with Dietterich's published curves on the informed task with finite fuel. We have "
        "neither those nor their settings, so we run Dietterich's two algorithms at Bloch's settings, with a decay per "
        f"step, but from a temperature of {HOT}. MAXQ-Q routes no rewards here, so it has to see every variable, which "
        "slows it. A run breaks even once its reward per step while learning stays above 0. A claim agrees if a "
        "one-sided Mann-Whitney test bears it out at 5%."
    )
    (table, notes), data = tabulate(findings), _joined(runs)
    figure = _curves(data, _optimum(task)[1].per_trial)
    yield Section("dietterich", "Against Dietterich's agents (§5.2)", text, table, figure, data, notes)


_THEIRS = "His comparison was with other code at other settings, so a difference here does not refute it."


def _episodes_to_break_even(result: Result) -> Array:
    points = result.points[:, :-1]
    return steps_to_stay(np.diff(points["returns_per_step"], prepend=0) > 0, points["episode"])


def _final_per_trial(result: Result) -> Array:
    return np.diff(result.points["returns_per_step"])[:, -1] / TRIALS


def _joined(runs: dict[str, Result]) -> pd.DataFrame:
    return pd.concat([result.curves.assign(learner=label) for label, result in runs.items()])


def _evaluation(label: str, result: Result, his: float | None, best: Profile) -> Finding:
    before, after = result.points[:, -2], result.points[:, -1]
    per_trial = _final_per_trial(result)
    mean, low, high = mean_interval(per_trial)
    pooled = mean_interval((after["returns"] - before["returns"]) / (after["step"] - before["step"]))
    ours = "{:.2f} ({:.2f} to {:.2f}); pooled {:.2f} ({:.2f} to {:.2f})".format(mean, low, high, *pooled)
    if (gave_up := per_trial < -1).any() and not gave_up.all():
        ours += f"; {gave_up.sum()} runs settle for running dry, and the rest average {per_trial[~gave_up].mean():.2f}"
    agrees = high < -0.5 if his is None else low - 0.03 <= his <= high + 0.03
    paper, exact = "fails" if his is None else f"{his:.2f}", f"{best.per_trial:.3f}; pooled {best.pooled:.3f}"
    return Finding(
        label, paper, f"{ours}; frozen {median_text(before['value'], 3).split(' (')[0]}", exact, agrees, _UNKNOWN
    )


@styled
def _curves(data: pd.DataFrame, optimum: float) -> Picture:
    figure = Picture(10, 4.5 + 0.12 * data.learner.nunique())
    axes = figure.subplots()
    for place, (label, rows) in enumerate(data.groupby("learner", sort=False)):
        means = rows.groupby("episode").mean_return_per_step.mean()
        axes.plot(means, color=colour(place // 2), linestyle="--" if place % 2 else "-", label=label)
    axes.axhline(optimum, color="0.35", linewidth=0.8, label="the optimal policy")
    axes.set(
        xscale="log", xlabel="episodes", ylabel="reward per step while learning, per trial", ylim=(-3, optimum + 0.2)
    )
    figure.legend(loc="outside lower center", ncols=2)
    return figure


EXPERIMENTS = [policies, tables, *(functools.partial(_learning, task) for task in EPISODES), against_dietterich]
