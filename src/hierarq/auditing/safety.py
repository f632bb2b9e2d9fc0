"""Whether each `sees` is recursively and hierarchically safe (the EHQ paper's definition 5).

Unsafe: there are states that it confuses, for which no table over it gives an optimal choice in each.
Safe: each exact value that it indexes is the same in all the states that it confuses. For hierarchical
safety, also the recursive optimum's choices must be hierarchically optimal there, or each choice must fall
short of the hierarchical optimum by the same amount in all those states. Otherwise it is unproven.
"""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hierarq.auditing.conflicts import Classes, Conflict, is_constant, offset_conflicts, ranking_conflict
from hierarq.auditing.noise import AllChoices, with_noise
from hierarq.auditing.values import Choices, hierarchical_choices, recursive_choices
from hierarq.auditing.verdicts import SAFE, UNPROVEN, UNSAFE, Abstraction
from hierarq.describe.call_tree import NONE, Edge
from hierarq.describe.domain import Domain
from hierarq.describe.programs.frames import shown_choice
from hierarq.describe.reading import View, covers
from hierarq.describe.task import Action, Offered, Root
from hierarq.exact.optimum import Optimum
from hierarq.jit import Array


class Smallest(NamedTuple):
    task: str
    sees: list[str]
    values: int  # with that view
    unabstracted: int


class _Place(NamedTuple):
    """A `sees`, and the choices whose completions and rewards it indexes."""

    child: str | None
    view: View
    completions: list[int]
    rewards: list[int]


class Safety:
    def __init__(self, hierarchical: Optimum, recursive: Optimum, domain: Domain, root: Root) -> None:
        self.call_tree, self.states = hierarchical.call_tree, hierarchical.compiled.model.states
        self.readers, self.classes = self.call_tree.readers, Classes(self.states)
        choices = AllChoices(hierarchical_choices(hierarchical), recursive_choices(recursive))
        self.by_node, self.by_task = with_noise(choices, domain, root)
        self.flat = len(self.call_tree.nodes) == 1
        self.agrees = {
            node: bool(own.best[np.arange(len(own.states)), recursive.picks.edges[own.states, node] - first].all())
            for node, own in enumerate(self.by_node)
            for first in [self.call_tree.nodes[node].edges.start]
        }
        self._has_one_optimum = {task: self._chooses_alike_under_both_optima(task) for task in self.by_task}

    def _where_known(self) -> "Safety":
        """Without the states in which an estimate rests on what was never tried. Nothing there can be blamed."""
        if all(choices.is_unknown is None for choices in self.by_node):
            return self
        known = copy.copy(self)
        known.by_node = [choices.known for choices in self.by_node]
        known.by_task = {task: choices.known for task, choices in self.by_task.items()}
        return known

    def abstractions(self) -> Iterator[Abstraction]:
        known = self._where_known()
        for task in self.call_tree.task_names:
            others = self.call_tree.others_memory(self.call_tree.nodes_of(task)[0])
            places = [each for each in self._places(task) if not covers((*each.view, *others), self.readers.everything)]
            proofs = [self._proofs(task, place) for place in places]
            found = [] if all(map(all, proofs)) else list(known._conflicts(task))
            for place, proven in zip(places, proofs, strict=True):
                slots = {*place.completions, *place.rewards}
                is_cleared = known._proofs(task, place) if found and known is not self else proven
                own = [each for each in found if slots & set(each[2].slots) and not is_cleared[each[0]]]
                recursive, hierarchical = [
                    SAFE if proven[mode] else UNSAFE if any(each[0] == mode for each in own) else UNPROVEN
                    for mode in (0, 1)
                ]
                names, shown = (
                    [reader.name for reader in place.view],
                    known._shown(task, *own[-1]) if own else ((), (), None),
                )
                yield Abstraction(task, place.child, names, recursive, hierarchical, *shown)

    def smallest(self, task: str) -> Smallest:
        """Drop variables one at a time, each time the one that saves most, while both proofs hold."""
        choices, edges = self.by_task[task], self._edges(task)
        rewards = [slot for slot, edge in enumerate(edges) if edge.child == NONE]

        def size(view: View) -> int:
            classes = self.classes(view)[choices.states]
            return sum(int(np.count_nonzero(np.bincount(classes[column]))) for column in choices.is_open.T)

        view = self.readers.everything
        while view:
            fewer = sorted((view[:place] + view[place + 1 :] for place in range(len(view))), key=size)
            places = (_Place(None, each, list(range(len(edges))), rewards) for each in fewer)
            if not (safe := next((each for each in places if all(self._proofs(task, each, True))), None)):
                break
            view = safe.view
        return Smallest(task, [reader.name for reader in view], int(size(view)), int(choices.is_open.sum()))

    def _edges(self, task: str) -> list[Edge]:
        return [self.call_tree.edges[edge] for edge in self.call_tree.nodes[self.call_tree.nodes_of(task)[0]].edges]

    def _places(self, task: str) -> list[_Place]:
        node = self.call_tree.nodes[self.call_tree.nodes_of(task)[0]]
        places, choice_points = [_Place(None, node.view, [], [])], dict[tuple[str, View], _Place]()
        for slot, (call, edge) in enumerate(zip(node.task.calls, self._edges(task), strict=True)):
            narrows_reward = isinstance(call.child, Action) and call.child.sees is not None
            if isinstance(call.child, Offered):  # its options are judged together
                point = call.child.choice_point, edge.completion_view
                place = choice_points.setdefault(point, _Place(*point, [], []))
                place.completions.append(slot)
                place.rewards.extend([slot] * (not self.flat))
                continue
            if call.sees is None and not (self.flat and narrows_reward):
                places[0].completions.append(slot)
            else:
                places.append(_Place(edge.name, edge.whole_view, [slot], []))
            if edge.child == NONE and not self.flat:
                if narrows_reward:
                    places.append(_Place(edge.name, edge.reward_view, [], [slot]))
                else:
                    places[0].rewards.append(slot)
        return [*places, *choice_points.values()]

    def _proofs(self, task: str, place: _Place, as_tasks_own: bool = False) -> tuple[bool, bool]:
        """Whether the sufficient conditions hold: the recursive one, and the hierarchical one."""
        own, classes, edges = self.by_task[task], self.classes(place.view), self._edges(task)
        with np.errstate(invalid="ignore"):
            tables = [own.q] if self.flat else [own.q - own.earned, own.outer - own.earned]
            recursive = self._holds(own, tables, place.completions, classes) and all(
                self._reward_holds(task, edges[slot], place.view, as_tasks_own) for slot in place.rewards
            )
            if not place.completions:
                return recursive, recursive
            nodes = self.call_tree.nodes_of(task)
            shortfalls = {
                node: self.by_node[node].q - np.fmax.reduce(self.by_node[node].q, 1)[:, None] for node in nodes
            }
        return recursive, all(
            (recursive and self.agrees[node])
            or (
                not self.flat
                and self._holds(
                    self.by_node[node], [shortfalls[node]], place.completions, self._under(node, place.view)
                )
            )
            for node in nodes
        )

    def _under(self, node: int, view: View) -> Array:
        """The classes of states that the view confuses under one call stack, which includes the callers' memory."""
        return self.classes(self.readers.union(view, self.call_tree.callers_memory(node)))

    def _holds(self, choices: Choices, tables: list[Array], slots: list[int], classes: Array) -> bool:
        classes = classes[choices.states]
        # Where the first best choice would never end, equal values are not enough: the choice must agree too.
        first_best = choices._replace(shortfall_noise=None).best.argmax(axis=1)
        if (first_best != choices.picked).any() and not is_constant(1.0 * choices.picked, classes, 0):
            return False
        return all(is_constant(table[:, slot], classes, choices.margin) for table in tables for slot in slots)

    def _reward_holds(self, task: str, call: Edge, view: View, as_tasks_own: bool) -> bool:
        """An `Action` with its own `sees` has one table for all the tasks that give it the same."""
        is_shared = call.has_own_reward_view and not as_tasks_own
        uses = [
            (self.by_task[user], slot)
            for user in (self.call_tree.task_names if is_shared else [task])
            for slot, edge in enumerate(self._edges(user))
            if edge.action == call.action and (user == task or (edge.has_own_reward_view and edge.reward_view == view))
        ]
        rewards = np.concatenate([own.earned[:, slot] for own, slot in uses])
        classes = self.classes(view)[np.concatenate([own.states for own, _ in uses])]
        return is_constant(rewards, classes, np.concatenate([own.margin for own, _ in uses]))

    def _conflicts(self, task: str, more: View = ()) -> Iterator[tuple[int, Choices, Conflict]]:
        """Each with 0 if it is recursive, or 1. `more` is added to every view."""
        nodes, edges, own = self.call_tree.nodes_of(task), self._edges(task), self.by_task[task]
        union = self.readers.union
        whole = union(*(edge.whole_view for edge in edges)) if self.flat else self.call_tree.subtree_view(nodes[0])
        under_stacks = [(1, self.by_node[node], self._under(node, union(whole, more))) for node in nodes]
        for mode, choices, classes in [(0, own, self.classes(union(whole, more))), *under_stacks]:
            if conflict := ranking_conflict(choices, classes[choices.states]):
                yield mode, choices, conflict
        # What a choice earns counts at its exact value if its table can hold that; else its view must agree.
        views, earned = [union(edge.whole_view, more) for edge in edges], own.earned * (not self.flat)
        for slot, edge in enumerate(() if self.flat else edges):
            view = union(edge.reward_view if edge.child == NONE else self.call_tree.subtree_view(edge.child), more)
            if not is_constant(own.earned[:, slot], self.classes(view)[own.states], own.margin):
                views[slot], earned[:, slot] = union(views[slot], view), 0.0
        for conflict in offset_conflicts(own, lambda a, b: self.classes(union(views[a], views[b]))[own.states], earned):
            yield 0, own, conflict
            if self.flat or self._has_one_optimum[task]:
                yield 1, own, conflict

    def _chooses_alike_under_both_optima(self, task: str) -> bool:
        first, *others = self.call_tree.nodes_of(task)
        has_same_best = not others and np.array_equal(self.by_task[task].best, self.by_node[first].best)
        return has_same_best and all(self.agrees.values())

    def _shown(self, task: str, mode: int, choices: Choices, conflict: Conflict) -> tuple[tuple, tuple, str]:
        states = tuple(self.states[choices.states[row]] for row in conflict.rows)
        needs = tuple(shown_choice(self._edges(task)[choices.picked[row]].choice) for row in conflict.rows)
        differing = [reader for reader in self.readers.everything if len(set(reader(states))) > 1]
        left = [sum(found.classes for *_, found in self._conflicts(task, (reader,))) for reader in differing]
        return states, needs, differing[int(np.argmin(left))].name
