"""A reward machine's stages and edges, and how it moves on reading a state's labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hierarq.describe.reward_machines.formula import Formula, parse_formula
from hierarq.describe.text import text_of
from hierarq.errors import ProblemError, is_hashable, is_number, ordered

STAGE = "stage"  # the variable that a state gains
Stage = Any  # any hashable value
Labels = frozenset[str]


class MachineEdge(NamedTuple):
    source: Stage
    formula: str
    target: Stage
    reward: float


class Automaton:
    def __init__(self, first: Stage, edges: Iterable[Any], final: Iterable[Stage] = ()) -> None:
        self.first = _checked_stage(first)
        self.final = tuple(map(_checked_stage, _listed(final)))
        self.edges = tuple(map(checked_edge, ordered(edges, "edges")))
        named = [first, *(stage for edge in self.edges for stage in (edge.source, edge.target))]
        self.open_stages = tuple(stage for stage in dict.fromkeys(named) if stage not in self.final)
        self.stages = (*self.open_stages, *dict.fromkeys(self.final))
        self._leaving = defaultdict[Stage, list[tuple[Formula, MachineEdge]]](list)
        for edge in self.edges:
            self._leaving[edge.source].append((parse_formula(edge.formula), edge))
        self.labels = frozenset().union(*(formula.labels() for own in self._leaving.values() for formula, _ in own))
        if first in self.final:
            raise ProblemError(f"the first stage, {first!r}, is final, so an episode would end before it began.")
        if not self._leaving.get(first):
            raise ProblemError(f"no edge leaves the first stage, {first!r}. An edge is (from, formula, to, reward).")

    def edge_taken(self, stage: Stage, labels: Labels) -> MachineEdge:
        """The first that matches. With none, the machine stays and pays 0."""
        for formula, edge in self._leaving.get(stage, ()):
            if formula.holds(labels):
                return edge
        return MachineEdge(stage, "", stage, 0.0)

    def labels_in(self, answer: Any) -> Labels:
        """What a labelling function gave. A string is one label."""
        if isinstance(answer, str):
            if len(answer) > 1 and self.labels & set(answer) and all(len(label) == 1 for label in self.labels):
                raise ProblemError(f"it gave {answer!r}, which could be one label or several letters; return a set.")
            return frozenset([answer])
        if isinstance(answer, Mapping):
            answer = [label for label, holds in answer.items() if holds]
        labels = list(answer) if isinstance(answer, Iterable) else [answer] * (answer is not None)
        if all(isinstance(label, str) for label in labels):
            return frozenset(labels)
        raise ProblemError(f"it gave {answer!r:.80}; return a set of labels, each a string.")


def checked_edge(edge: Any) -> MachineEdge:
    if not isinstance(edge, tuple | list) or len(edge) != 4 or not isinstance(edge[1], str):
        raise ProblemError(f"an edge must be (from, formula, to, reward), with the formula a string, not {edge!r}.")
    source, formula, target, reward = edge
    if not is_number(reward):
        raise ProblemError(f"the edge {edge!r} must pay a finite number, not {reward!r}.")
    parse_formula(formula)
    return MachineEdge(_checked_stage(source), formula, _checked_stage(target), float(reward))


def _checked_stage(stage: Any) -> Stage:
    if not is_hashable(stage):
        raise ProblemError(f"the stage {stage!r} is not hashable; use a number, a string or a tuple.")
    return stage


def _listed(final: Any) -> tuple[Stage, ...]:
    return ordered(sorted(final, key=text_of) if isinstance(final, set | frozenset) else final, "final")
