"""The audit, and its findings in words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hierarq.auditing import costs
from hierarq.auditing.safety import Safety, Smallest
from hierarq.auditing.verdicts import Abstraction, Verdicts
from hierarq.describe.domain import Domain
from hierarq.describe.task import Root
from hierarq.describe.variables import State
from hierarq.errors import SettingError, whole_number
from hierarq.exact.compiled import Compiled
from hierarq.exact.optimum import hierarchical_optimum, recursive_optimum
from hierarq.exact.solve import Solution, solution_of
from hierarq.learners.catalogue import make_learner
from hierarq.run.sizes import TableSize, sizes_of
from hierarq.sheets import html, plain_text
from hierarq.tables.explore import model_of
from hierarq.tables.situations import model_and_root

if TYPE_CHECKING:
    from hierarq.auditing.sampled.audit import SampledAudit


@dataclass(frozen=True, repr=False)
class Audit(Verdicts):
    solution: Solution
    cost: float  # the flat optimum less the hierarchical one
    forbidden: costs.Forbidden | None
    gap: float  # the hierarchical optimum less the recursive one
    exits: list[costs.Exit]
    abstractions: list[Abstraction]  # one for each `sees` that hides something
    smallest: list[Smallest]
    sizes: list[TableSize]  # under MAXQ
    dead_ends: list[State]
    endless: list[costs.Endless]

    def report(self) -> dict[str, list[dict[str, Any]]]:
        """Each finding as a sentence, with the rows of a table that goes with it."""
        values = ", ".join(f"{name} {value:.10g}" for name, value in self.solution.values.items())
        parts: dict[str, list[dict[str, Any]]] = {
            f"{self.solution.states:,} states. {self.solution.measure}: {values}.": []
        }
        parts[self._cost_text()] = []
        if self.gap:
            text = f"Tasks that act for themselves, as under MAXQ, lose {self.gap:.6g}. These subsidies close the gap:"
            exits = sorted(self.exits, key=lambda each: (each.recursive == each.hierarchical, not each.recursive))
            parts[text] = [_exit_row(each) for each in exits]
        else:
            parts["Tasks that act for themselves lose nothing, so no subsidy is needed."] = []
        parts |= self.verdicts()
        stored = f"MAXQ stores {sum(size.used for size in self.sizes):,} values. The smallest safe `sees` found:"
        parts[stored] = [{**each._asdict(), "sees": ", ".join(each.sees) or "nothing"} for each in self.smallest]
        for task, state, count, never in self.endless:
            parts[f"Task {task!r} {'can' if never else 'may'} never end from {state!r}{_and_more(count)}."] = []
        if self.dead_ends:
            parts[f"The episode cannot end from {self.dead_ends[0]!r}{_and_more(len(self.dead_ends))}."] = []
        elif not self.endless:
            parts["There is no dead end, and no task that may never end."] = []
        return {**parts, self.solution.estimated: []} if self.solution.estimated else parts

    def _cost_text(self) -> str:
        if not self.forbidden:
            return f"The hierarchy costs {self.cost:.6g}." if self.cost else "The hierarchy costs nothing."
        _, stack, state, action, _ = self.forbidden
        where = f"In {state!r}, {' > '.join(stack)} cannot take the best action, {action!r}."
        return f"The hierarchy costs {self.cost:.6g}. {where}"

    def __repr__(self) -> str:
        return plain_text(self.report())

    def _repr_html_(self) -> str:
        return html(self.report())


def _and_more(count: int) -> str:
    return f" and {count - 1:,} more" * (count > 1)


def _exit_row(exit: costs.Exit) -> dict[str, Any]:
    takers = ", ".join(name for name in ("recursive", "hierarchical") if getattr(exit, name))
    return {"task": " > ".join(exit.stack[1:]), "exit": repr(exit.state), "subsidy": exit.subsidy, "taken by": takers}


def audit(domain: Any, root: Root = None, *, steps: int | None = None, seed: int = 0) -> "Audit | SampledAudit":
    """Check a hierarchy and its abstractions exactly, over all reachable states.

    A `Simulator` or a live environment is first estimated from so many `steps`. If its states are too many for that,
    each `sees` is tested on samples instead, and `steps` is for each time that MAXQ is trained.
    """
    steps = None if steps is None else whole_number("steps", steps)
    if isinstance(domain, Domain):
        if steps:
            raise SettingError("steps is for a simulator or a live environment; a Domain's audit is exact.")
        return audit_of_table(domain, root)
    from hierarq.auditing.sampled.audit import sampled_audit  # these import Gymnasium, and pandas
    from hierarq.describe.live import Live
    from hierarq.interop.estimation.census import has_many_states
    from hierarq.interop.estimation.estimate import estimate, thorough_estimate

    live = domain if isinstance(domain, Live) else Live(domain)
    if has_many_states(live, steps):
        return sampled_audit(live, root, steps, whole_number("seed", seed, least=0))
    return audit_of_table(estimate(live, steps, seed=seed) if steps else thorough_estimate(live, seed), root)


def audit_of_table(domain: Domain, root: Root) -> Audit:
    flat, compiled = Compiled(model_of(domain)), Compiled(*model_and_root(domain, root))
    optimal, hierarchical = hierarchical_optimum(flat), hierarchical_optimum(compiled)
    recursive = recursive_optimum(compiled)
    safety = Safety(hierarchical, recursive, domain, root)
    cost, gap = costs.shortfall(optimal.value, hierarchical.value), costs.shortfall(hierarchical.value, recursive.value)
    return Audit(
        solution_of(domain, root, optimal, hierarchical, recursive),
        cost,
        costs.forbidden(optimal, hierarchical) if cost else None,
        gap,
        list(costs.exits(hierarchical, recursive, safety.by_node)) if gap else [],
        list(safety.abstractions()),
        [safety.smallest(task) for task in compiled.call_tree.task_names],
        sizes_of(compiled, make_learner("maxq", {})),
        costs.dead_ends(flat),
        list(costs.endless(compiled)),
    )
