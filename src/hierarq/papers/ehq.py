"""Schultink, Cavallo and Parkes, "Economic Hierarchical Q-Learning"."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from hierarq.domains.catalogue import problem
from hierarq.domains.marthi import best_return
from hierarq.exact.exits import exit_values
from hierarq.exact.optimum import Optimum
from hierarq.experiments.compare import Comparison
from hierarq.learners.catalogue import learner_class
from hierarq.learners.ehq.tables import REFERENCES
from hierarq.papers.ehq_settings import BUDGETS, LEARNERS, MARTHI_ALPHA, MARTHI_STEPS, STATED, TUNED, as_published
from hierarq.papers.findings import Finding, is_less, median_text, outcome_text, steps_text, tabulate
from hierarq.report.curves import plot
from hierarq.report.figures import Picture, colour, styled
from hierarq.report.page import Section
from hierarq.report.text import number
from hierarq.results.result import Result
from hierarq.run.sizes import table_sizes

TITLE = "Economic Hierarchical Q-learning, reproduced"
INTRODUCTION = [
    "Each table puts what Schultink, Cavallo and Parkes state beside our measurement and the exact answer. "
    "A value is the exact expected return of a seed's greedy policy; we give the median over seeds. "
    "The paper's curves are not available, so none is drawn here. Its maps are reconstructed from its text.",
    "'ehq' follows the pseudocode: the worst exit as reference point, all values starting at 0, and α and ε falling "
    "as 1/(1 + t/C). MAXQ and flat Q have schedules of the same form. 'ehq, default' is hierarq's own form at its "
    "default settings. The paper gives neither its discount nor its abstractions: we use a discount of 1, which "
    "yields its returns, and no abstraction.",
    "The paper says that Cα and Cε were tuned for convergence, and gives them for HOFuel alone. We tuned them for each "
    "learner by one search, for the most seeds at its own exact optimum and then the fewest steps, on other seeds than "
    "those reported here.",
]
DEFAULT = "ehq, default"
MARTHI_EPISODES = 200_000  # for each final value, so that its error is a quarter of 1%
_AIMS = {"q": "optimal", "maxq": "recursive", "ehq": "hierarchical"}
_CLOCKS = ("step", "episode")
_BY_STEP = (
    "The paper says that t counts time steps. At its constants, ε is then below 0.1 after 3,600 steps, before many "
    "seeds have found the long way round. Its results do appear if t counts episodes, or with constants tuned for a "
    "count of steps. We cannot tell which it used; its map, which we reconstructed, may also differ."
)
Compare = Callable[..., Comparison]


def _race(compare: Compare, name: str, learners: dict[str, dict[str, Any]]) -> Comparison:
    steps, seeds = BUDGETS[name]
    return compare(*problem(name), learners, steps=steps, seeds=seeds)


def _tuned(name: str) -> dict[str, dict[str, Any]]:
    return {learner: as_published(learner, *TUNED[name][learner]) for learner in LEARNERS}


def _section(name: str, title: str, runs: Comparison, findings: list[Finding], text: str = "") -> Section:
    result, (table, notes) = next(iter(runs.results.values())), tabulate(findings)
    constants = "; ".join(f"{learner} {alpha:,} and {epsilon:,}" for learner, (alpha, epsilon) in TUNED[name].items())
    text = f"{len(result.seeds)} seeds of {result.plan.budget:,} steps. {text}Tuned Cα and Cε: {constants}."
    return Section(name, title, text, table, plot(runs), runs.curves, notes)


def _ends_at(runs: Comparison, label: str, optimum: str, claim: str | None, why: str = "") -> Finding:
    """A claim of convergence holds if 90% of seeds get there."""
    result, value = runs.results[label], runs.solution.values[optimum]
    agrees = np.isfinite(result.steps_to_reach(value)).mean() >= 0.9 if claim else None
    return Finding(label, claim or "", outcome_text(result, value), f"{optimum}: {number(value)}", agrees, why)


def _slower(runs: Comparison) -> Finding:
    ours = "; ".join(f"{label}: {steps_text(runs.results[label])}" for label in ("ehq", "maxq", DEFAULT))
    ehq, maxq = (runs.results[label].summary()["steps_to_reach"] for label in ("ehq", "maxq"))
    return Finding("Steps to the optimum", "EHQ converges more slowly than MAXQ", ours, "", ehq > maxq)


def taxi(compare: Compare) -> Iterator[Section]:
    runs = _race(compare, "taxi", {**_tuned("taxi"), DEFAULT: {"learner": "ehq"}})
    claims = dict.fromkeys(["maxq", "ehq"], "converges to the optimal policy")
    findings = [_ends_at(runs, label, "optimal", claims.get(label)) for label in runs.results]
    yield _section("taxi", "Taxi", runs, [*findings, _slower(runs)])


def taxi_fuel(compare: Compare) -> Iterator[Section]:
    runs = _race(compare, "taxi-fuel", {**_tuned("taxi-fuel"), DEFAULT: {"learner": "ehq"}})
    optimal, hierarchical, recursive = runs.solution.values.values()
    guard = (
        "In our reconstruction Refuel ends when the tank is full, so it cannot be called at the start, where driving "
        "by the station would pay. That is the whole gap to the flat optimum, and it leaves none between the other two."
    )
    flat = _ends_at(runs, "q", "optimal", None)._replace(paper="too large to run")
    findings = [
        Finding("States", "5,500", f"{runs.solution.states:,} of those can be reached"),
        Finding(
            "The hierarchy",
            "allows the optimal policy",
            "",
            f"{number(hierarchical)} against {number(optimal)}",
            hierarchical == optimal,
            guard,
        ),
        Finding(
            "Recursive optimum",
            "slightly below the hierarchical",
            "",
            f"{number(recursive)} against {number(hierarchical)}",
            recursive < hierarchical,
            guard,
        ),
        flat,
        _ends_at(runs, "maxq", "recursive", "converges"),
        _ends_at(runs, "ehq", "hierarchical", "converges, to about MAXQ's value"),
        _ends_at(runs, DEFAULT, "hierarchical", None),
        _slower(runs),
    ]
    yield _section("taxi-fuel", "TaxiFuel (figure 3)", runs, findings)


def hofuel(compare: Compare) -> Iterator[Section]:
    stated = {f"{name}, t in {per}s": as_published(name, *STATED, per) for per in _CLOCKS for name in LEARNERS}
    tuned = {f"{name}, tuned": keywords for name, keywords in _tuned("hofuel").items()}
    runs = _race(compare, "hofuel", {**stated, **tuned, DEFAULT: {"learner": "ehq"}})
    findings = []
    for label, result in runs.results.items():
        claim = None if label == DEFAULT else "-50" if result.learner == "maxq" else "3"
        findings.append(_ends_at(runs, label, _AIMS[result.learner], claim, _BY_STEP))
    drawn = Comparison(runs.optima, {label: runs.results[label] for label in stated})
    text = "The paper's Cα = {:,} and Cε = {:,} are run on both clocks, and drawn. ".format(*STATED)
    yield _section("hofuel", "HOFuel (figure 4a)", drawn, findings, text)
    yield _subsidies(
        Comparison(runs.optima, {label: runs.results[label] for label in stated if label.startswith("ehq")})
    )


@styled
def _subsidies(runs: Comparison) -> Section:
    optimum = runs.solution.hierarchical
    assert isinstance(optimum, Optimum)
    exits, worth, _ = exit_values(optimum, optimum.call_tree.nodes_of("leave left room")[0])
    exact = pd.DataFrame([optimum.compiled.model.states[state] for state in exits]).assign(worth=worth)
    why = "An exit with a full tank cannot happen, since the step through the door uses fuel."
    findings = [Finding("Exits that can be reached", "12", "", str(len(exits)), len(exits) == 12, why)]
    figure, frames = Picture(10, 4.5), []
    for axes, (label, result) in zip(figure.subplots(1, 2, sharey=True), runs.results.items(), strict=True):
        quotes = result.subsidies.merge(exact).assign(learner=label, exact=lambda it: it.worth - worth.min())
        findings += _subsidy_findings(label, result, quotes)
        for place, ((y, fuel), each) in enumerate(quotes.groupby(["y", "fuel"])):
            median = each.groupby("step").subsidy.median()
            axes.plot(median, color=colour(int(fuel)), linestyle="-" if y else "--", label=f"y = {y}, fuel {fuel}")
            axes.plot(median.index[-1] * 1.4, each.exact.iloc[0], "<", color=colour(int(fuel)), zorder=place)
        axes.set(xscale="log", xlabel="primitive steps", ylabel="subsidy", title=label)
        frames.append(quotes.drop(columns=["stack", "worth"]))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    text = (
        "The root's subsidy for each exit of the left room, as the median over the seeds that have found it. "
        "Arrowheads mark the exact values. An error is a seed's largest at the end."
    )
    table, notes = tabulate(findings)
    return Section("subsidies", "The subsidies (figures 2 and 4b)", text, table, figure, pd.concat(frames), notes)


def _subsidy_findings(label: str, result: Result, quotes: pd.DataFrame) -> list[Finding]:
    last = quotes[quotes.step == quotes.step.max()]
    errors, is_best = (last.subsidy - last.exact).abs().round(3), np.isclose(last.exact, quotes.exact.max())
    at_best, elsewhere = (errors[rows].groupby(last.seed).max().to_numpy() for rows in (is_best, ~is_best))
    steered = np.isfinite(result.steps_to_reach())
    span = f"they run from 0 to {number(quotes.exact.max())}"
    return [
        Finding(
            label,
            "not quite the exact values, but near enough to steer the child",
            f"least subsidy {number(quotes.subsidy.min(), 3)}; {steered.sum()} of {len(steered)} seeds are steered",
            span,
            bool(errors.any() and steered.mean() >= 0.9),
            _BY_STEP,
        ),
        Finding(
            label,
            "less refined where the way is unpromising (footnote 6)",
            f"error at the best exits {median_text(at_best, 3)}; at the others {median_text(elsewhere, 3)}",
            "",
            is_less(at_best, elsewhere),
            _BY_STEP,
        ),
    ]


def references(compare: Compare) -> Iterator[Section]:
    forms = {
        "paper's form": {
            point: {**as_published("ehq", *STATED, "episode"), "reference": point} for point in REFERENCES
        },
        "default form": {point: {"learner": "ehq", "reference": point} for point in REFERENCES},
    }
    claims = {"worst": "good speed and robustness", "none": "the recursive optimum"}
    findings = []
    for form, learners in forms.items():
        runs = _race(compare, "hofuel", learners)
        for point in REFERENCES:
            claim = claims.get(point, "possible") if form == "paper's form" else None
            found = _ends_at(runs, point, "recursive" if point == "none" else "hierarchical", claim)
            findings.append(found._replace(what=f"{form}, {point}"))
    table, notes = tabulate(findings)
    text = "On HOFuel. The paper's form has the paper's constants, with t in episodes."
    yield Section("references", "The reference point (footnote 5)", text, table, notes=notes)


def table_1(compare: Compare) -> Iterator[Section]:
    claims = {
        "hamq": "hierarchical optimum; no decomposition; no abstraction",
        "maxq": "recursive optimum; decomposition; abstraction",
        **dict.fromkeys(["alispq", "hocq", "ehq"], "hierarchical optimum; decomposition; abstraction"),
    }
    runs = _race(compare, "hofuel", {learner: {} for learner in claims})
    plain, abstract = problem("taxi"), problem("dietterich-taxi")
    findings = []
    for learner, claim in claims.items():
        found = _ends_at(runs, learner, claim.split()[0], claim)
        before, after = (sum(size.used for size in table_sizes(*each, learner)) for each in (plain, abstract))
        parts = " + ".join(name for name in learner_class(learner).part_names if name != "pseudo") or "one Q"
        findings.append(found._replace(ours=f"{found.ours}. Q is {parts}; {before:,} cells, {after:,} abstracted"))
    text = (
        "Convergence on HOFuel at default settings, and the values stored for the taxi without and with Dietterich's "
        "abstraction. EHQ keeps a second agent for each child that cannot see its price, so it saves less."
    )
    yield Section("table-1", "Table 1, measured", text, tabulate(findings)[0])


def fares(compare: Compare) -> Iterator[Section]:
    steps, seeds = 20_000_000, 6
    runs = compare(
        *problem("fares-taxi"),
        ["ehq", "hocq", "alispq", "maxq"],
        steps=steps,
        seeds=seeds,
        checkpoints=np.geomspace(1e5, steps, 16).round(),
    )

    def finding(label: str, result: Result) -> Finding:
        found = _ends_at(runs, label, "hierarchical", None)
        near = steps_text(result, 0.95 * runs.solution.values["hierarchical"])
        return found._replace(ours=f"{found.ours}; steps to stay above 95% of it: {near}")

    text = (
        f"The comparison that the paper leaves for the future, on a taxi of {runs.solution.states:,} states that "
        f"can be solved exactly. {seeds} seeds of {steps:,} steps, at default settings."
    )
    table, _ = tabulate(finding(*run) for run in runs.results.items())
    yield Section("fares-taxi", "EHQ against HOCQ and ALispQ", text, table, plot(runs), runs.curves)


def marthi(compare: Compare) -> Iterator[Section]:
    steps, seeds = MARTHI_STEPS, 4
    learners = ["ehq", "hocq", "alispq", "maxq"]
    checkpoints, best = np.geomspace(1e5, steps, 9).round(), best_return()
    runs = compare(
        *problem("marthi-taxi"),
        learners,
        steps=steps,
        seeds=seeds,
        checkpoints=checkpoints,
        evaluation_episodes=MARTHI_EPISODES,
        alpha=MARTHI_ALPHA,
    )

    def finding(label: str, result: Result) -> Finding:
        near = np.count_nonzero(result.values >= best - 0.02 * abs(best))
        ours = f"{median_text(result.values, 4)}, each with a standard error of {result.standard_errors.max():.2g}"
        return Finding(
            label, "", f"{ours}; {near} of {len(result.seeds)} seeds are within 2%", f"hierarchical: {number(best)}"
        )

    plan = next(iter(runs.results.values())).plan
    text = (
        "The same comparison on the taxi of Marthi, Russell and Andre itself, with their program: three passengers on "
        f"5 x 5, and over 5 billion states. {len(plan.seeds)} seeds of {plan.budget:,} steps. A cell's α is one over "
        "one more than its errors' changes of sign, and the other settings are the defaults. "
        f"Each value is sampled, from the same {plan.evaluation_episodes:,} episodes for every learner."
    )
    table, _ = tabulate(finding(*run) for run in runs.results.items())
    yield Section(
        "marthi-taxi", "EHQ against HOCQ and ALispQ, on 5 billion states", text, table, plot(runs), runs.curves
    )


EXPERIMENTS = [taxi, taxi_fuel, hofuel, references, table_1, fares, marthi]
