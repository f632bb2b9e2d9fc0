"""MAXQ with some views widened, which can also keep the latest target of each choice in each whole state."""

import threading
from collections.abc import Mapping
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.live import Live
from hierarq.describe.task import Root
from hierarq.jit import Array, inline, record
from hierarq.learners.core.carrying import carried_over
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.step import Chosen, Step
from hierarq.learners.maxq import Maxq
from hierarq.run.plan import Plan
from hierarq.run.unlisted.setup import UnlistedSetup
from hierarq.run.unlisted.trial import UnlistedTrial
from hierarq.tables.cells import Key, Keys

REWARD, COMPLETION = "reward", "completion"
_FEWEST_EPISODES = 1000
# `lead`: that of the greedy choice over the next best.
TARGETS = record(is_taken="?", reward="f8", completion="f8", episode="i8", greedy="i8", lead="f8")


class Place(NamedTuple):
    """A task's choices that share a view in one table."""

    task: str
    table: str
    sees: tuple[str, ...]


def places_of(call_tree: CallTree) -> dict[Place, list[int]]:
    """Each with its edges."""
    found: dict[Place, list[int]] = {}
    for number, edge in enumerate(call_tree.edges):
        views = {COMPLETION: edge.completion_view, **({REWARD: edge.reward_view} if edge.child == NONE else {})}
        for table, view in views.items():
            place = Place(call_tree.nodes[edge.node].task.name, table, tuple(reader.name for reader in view))
            found.setdefault(place, []).append(number)
    return found


_update, _learn_completion = inline(Maxq.update), inline(Maxq.learn_completion)  # compiled code has no `super`


class Probe(Maxq):
    added: Mapping[Place, tuple[str, ...]] = field(default_factory=dict)
    keeps_targets: bool = False

    def update(self, step: Step) -> None:
        self.latest.completion = np.nan
        _update(self, step)
        if self.keeps_targets and step.is_fair:
            self.keep_targets(step)

    def learn_completion(self, choice: Chosen, inner: float, outer: float) -> None:
        if np.isnan(self.latest.completion):  # the choice itself comes before any state that it passed
            self.latest.completion = inner
        _learn_completion(self, choice, inner, outer)

    def keep_targets(self, step: Step) -> None:
        kept, greedy = self.targets[self.whole_cells[step.state, step.edge]], self.greedy(step.state, step.node)
        kept.is_taken, kept.reward, kept.completion = True, step.reward, self.latest.completion
        kept.episode, kept.greedy, kept.lead = self.control.clock.episode, greedy.edge, np.inf
        for edge in self.edges(step.node):
            if edge != greedy.edge and self.tree.allowed[step.state, edge]:
                kept.lead = min(kept.lead, greedy.value - self.value(step.state, edge))

    def indexes(self, call_tree: CallTree) -> dict[str, Keys]:
        readers, indexes = call_tree.readers, super().indexes(call_tree)
        widened = {name: list(keys.per_edge) for name, keys in indexes.items()}
        for place, edges in places_of(call_tree).items():
            more = readers.view(self.added.get(place, ()), "the audit", ())
            for edge in edges if more else ():
                if key := widened[place.table][edge]:
                    widened[place.table][edge] = Key(key.group, readers.union(key.view, more))
        widened["whole"] = [
            Key(edge, readers.everything) if self.keeps_targets else None for edge in range(len(call_tree.edges))
        ]
        return {name: Keys(per_edge) for name, per_edge in widened.items()}

    @compiled_field
    def whole_cells(self) -> Array:
        return self.memory.layout.indexes["whole"].cell

    @compiled_field
    def targets(self) -> Array:
        return self.memory.by_cell("targets", "whole", TARGETS)

    @compiled_field
    def latest(self) -> Any:
        return np.zeros(1, TARGETS)[0]


def trained(live: Live, root: Root, added: Mapping[Place, tuple[str, ...]], steps: int, seed: int) -> UnlistedTrial:
    return _run(_trial(live, root, Probe(added=dict(added)), steps, seed))


def probed(old: UnlistedTrial, root: Root, steps: int) -> UnlistedTrial:
    """One that has gone on from the same tables for so many more steps, keeping its targets.

    Samples from one episode go together. So if those would be few, as when it is stuck, it first takes short ones.
    """
    learner: Any = old.learner
    has_long_episodes = old.clock["episode"] * steps < _FEWEST_EPISODES * old.steps
    in_all = 2 * steps if has_long_episodes else steps
    trial = _trial(old.live, root, Probe(added=learner.added, keeps_targets=True), in_all, old.seed + 1)
    trial.meet(old.observations())
    carried_over(old.learner, trial.learner)
    if has_long_episodes:
        trial.cut_episodes_after(max(steps // _FEWEST_EPISODES, 1))
        trial.run(threading.Event(), until=steps)
        trial.cut_episodes_after(None)
    return _run(trial)


def _trial(live: Live, root: Root, learner: Probe, steps: int, seed: int) -> UnlistedTrial:
    return UnlistedTrial(UnlistedSetup(live, root, learner), Plan("step", (steps,), (seed,), None, 1), seed)


def _run(trial: UnlistedTrial) -> UnlistedTrial:
    trial.run(threading.Event())
    return trial
