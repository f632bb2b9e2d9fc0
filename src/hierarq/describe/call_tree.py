"""A hierarchy unrolled into a tree, with one node for each call stack.

A shared task appears once under each of its parents. Learners share tables between such nodes,
or keep them apart, by how they key their cells. Nodes are numbered parents first, so that a
subtree is a range, and each node's edges are a range too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hierarq.describe.actions import as_actions
from hierarq.describe.programs.language import ProgramCall, misuse_of
from hierarq.describe.reading import ChanceOf, Meaning, Reader, Readers, View, as_chance
from hierarq.describe.task import Action, Call, Contractor, Leaves, Market, Predicate, Task, contract_of, tasks_under
from hierarq.errors import LimitError, ProblemError, ordered, unknown

MAX_DEPTH = 200
MAX_STACKS = 10_000
NONE = -1


@dataclass(eq=False)
class Node:
    task: Task
    parent: int
    via: int  # the parent's edge that calls it
    edges: range
    view: View
    until: Reader | None
    starts: Reader | None
    pseudo_reward: Reader | None
    subtree_end: int = 0
    height: int = 1  # the levels of tasks from this one down


@dataclass(eq=False)
class Edge:
    node: int
    table: int | str  # its place among the task's children, or the name of a table that it shares
    name: str
    choice: Any  # as the user knows it: the action itself, or the task's name
    action: int  # NONE for a call of a task
    when: Reader | None
    completion_view: View
    reward_view: View  # of a primitive
    whole_view: View  # for learners that keep one Q for the choice
    has_own_reward_view: bool  # from its `Action`, rather than its task
    chance: Reader | None = None  # under its task's fixed policy
    child: int = NONE


class CallTree:
    def __init__(self, root: Task, variables: Sequence[str], actions: Sequence[Any]) -> None:
        self.root = root
        self.actions = as_actions(actions)
        self.readers = Readers(variables)
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []
        self._unroll(root, NONE, NONE)
        self.task_names = list(dict.fromkeys(node.task.name for node in self.nodes))

    def stack(self, node: int) -> list[str]:
        """The tasks' names from the root down to this node."""
        names = []
        while node != NONE:
            names.append(self.nodes[node].task.name)
            node = self.nodes[node].parent
        return names[::-1]

    def node_at(self, stack: Sequence[str]) -> int:
        stack = [str(name) for name in ordered(stack, "stack")]
        stacks = [" > ".join(self.stack(node)) for node in range(len(self.nodes))]
        if " > ".join(stack) not in stacks:
            raise ProblemError(unknown("call stack", " > ".join(stack), stacks))
        return stacks.index(" > ".join(stack))

    def nodes_of(self, name: str) -> list[int]:
        if name not in self.task_names:
            raise ProblemError(unknown("task", name, self.task_names))
        return [number for number, node in enumerate(self.nodes) if node.task.name == name]

    def stage_of(self, node: int) -> int:
        """For a reward machine's subtask, the place of the one stage that it runs in. Otherwise NONE."""
        until = self.nodes[node].task.until
        return until.place if isinstance(until, Leaves) else NONE

    def constants(self, node: int) -> View:
        """The variables that have only one value while the node runs, so that it need not see them."""
        until = self.nodes[node].until
        return self.readers.view(until.reads, "until", ()) if until and self.stage_of(node) != NONE else ()

    def callers_memory(self, node: int) -> View:
        """Under programs, the frames of those above the node. They are part of its call stack."""
        return self._memory_of(self.stack(node)[:-1])

    def others_memory(self, node: int) -> View:
        """The frames of all programs but the node's own. No `sees` is needed to account for them."""
        return self._memory_of(self.readers.variables.memory.keys() - {self.nodes[node].task.name})

    def _memory_of(self, tasks: Iterable[str]) -> View:
        memory = self.readers.variables.memory
        return self.readers.view([memory[task] for task in tasks if task in memory], "a program", ())

    def features(self) -> View:
        """Every variable, and each derived feature that some `sees` lists."""
        views = [view for edge in self.edges for view in (edge.completion_view, edge.reward_view)]
        views += [node.view for node in self.nodes]
        return tuple(dict.fromkeys([*self.readers.everything, *(reader for view in views for reader in view)]))

    def markets(self) -> list[list[int]]:
        """For each call of a market, its bidders' nodes."""
        found = defaultdict(list)
        for number, node in enumerate(self.nodes[1:], 1):
            if isinstance(node.task, Contractor) and node.task.bidder:
                found[node.parent, node.task.bidder.call].append(number)
            elif isinstance(self.nodes[node.parent].task, Market):
                found[node.parent, NONE].append(number)
        return list(found.values())

    def children_first(self) -> list[int]:
        """One node of each task. A task's subtree is larger than any of its children's."""
        first_nodes = [self.nodes_of(name)[0] for name in self.task_names]
        return sorted(first_nodes, key=lambda node: self.nodes[node].subtree_end - node)

    def subtree_view(self, node: int) -> View:
        """All that a node's value may depend on: its own views and those of everything below it."""
        below = self.nodes[node : self.nodes[node].subtree_end]
        edges = [self.edges[edge] for each in below for edge in each.edges]
        rewards = [edge.reward_view for edge in edges if edge.action != NONE]
        return self.readers.union(*(edge.completion_view for edge in edges), *rewards)

    def _unroll(self, task: Task, parent: int, via: int) -> None:
        if len(self.nodes) == MAX_STACKS:
            raise LimitError(f"task {self.root.name!r} has over {MAX_STACKS:,} call stacks; share fewer levels.")
        number, place, calls = len(self.nodes), f"task {task.name!r}", task.calls
        node = Node(
            task,
            parent,
            via,
            edges=range(len(self.edges), len(self.edges) + len(calls)),
            view=self.readers.view(task.sees, place, self.readers.everything),
            until=self._reader(task.until, f"{place}: until", as_chance),
            starts=self._reader(task.starts, f"{place}: starts", bool),
            pseudo_reward=self._reader(task.pseudo_reward, f"{place}: pseudo_reward"),
        )
        self.nodes.append(node)
        has_subtasks = bool(task.subtasks)
        self.edges += [self._edge(number, slot, call, has_subtasks) for slot, call in enumerate(calls)]
        if task.policy:
            self._fix_choices(task, self.edges[node.edges.start :])
        for edge, call in zip(node.edges, calls, strict=True):
            if isinstance(call.child, Task):
                self.edges[edge].child = len(self.nodes)
                self._unroll(call.child, number, edge)
        node.subtree_end = len(self.nodes)
        if parent != NONE:
            self.nodes[parent].height = max(self.nodes[parent].height, node.height + 1)

    def _edge(self, number: int, slot: int, call: Call, has_subtasks: bool) -> Edge:
        node = self.nodes[number]
        place = f"task {node.task.name!r}, calling {call.name!r}"
        action = NONE if isinstance(call.child, Task) else self.actions.place(call.choice)
        if action is None:
            raise ProblemError(f"task {node.task.name!r}: {unknown('action', call.choice, self.actions.names)}")
        name, choice = (call.name, call.name) if action == NONE else (self.actions.names[action], self.actions[action])
        own_sees = call.child.sees if isinstance(call.child, Action) else None
        completion = self.readers.view(call.sees, place, node.view)
        reward = self.readers.view(own_sees, place, node.view)
        # Among subtasks, an action's `sees` speaks of its reward alone.
        whole = reward if call.sees is None and number == 0 and not has_subtasks else completion
        when = self._reader(call.when, f"{place}: when", bool)
        views = completion, reward, whole
        return Edge(number, call.shares or slot, name, choice, action, when, *views, own_sees is not None)

    def _fix_choices(self, task: Task, edges: list[Edge]) -> None:
        choices = tuple(edge.choice for edge in edges)
        for choice, count in Counter(choices).items():
            if count > 1:
                raise ProblemError(f"task {task.name!r} has a fixed policy and two children named {choice!r}.")
        for slot, edge in enumerate(edges):
            edge.chance = self._reader(task.policy, f"task {task.name!r}: policy", ChanceOf(slot, choices))

    def _reader(self, function: Predicate | None, place: str, meaning: Meaning | None = None) -> Reader | None:
        return None if function is None else self.readers.reader(function, place, meaning)


def flat_root(actions: Sequence[Any]) -> Task:
    return Task("root", actions)


def call_tree_of(problem: Any, root: Any) -> CallTree:
    """The user's root, checked, over the variables and actions of a `Domain` or a `Live`."""
    return CallTree(checked_root(root, problem.actions), problem.variables, problem.actions)


def has_programs(root: Any) -> bool:
    children = [call.child for task in tasks_under(root) for call in task.calls] if isinstance(root, Task) else [root]
    return any(isinstance(child, ProgramCall) for child in children)


def checked_root(root: Any, actions: Sequence[Any]) -> Task:
    """The user's root, or a flat one for none. Refuses cycles, clashing names and endless nesting."""
    if root is None:
        return flat_root(actions)
    if not isinstance(root, Task):
        raise ProblemError(misuse_of(root) or f"root must be a Task or a called program, not {root!r}.")
    named: dict[str, Task] = {}
    heights: dict[str, int] = {}

    def visit(task: Task, callers: list[str]) -> None:
        if named.setdefault(task.name, task) is not task:
            raise ProblemError(
                f"two different tasks are named {task.name!r}. Rename one, or share one Task object "
                "(put functools.cache on a function that makes it)."
            )
        if task.name in callers:
            raise ProblemError(f"tasks call each other in a cycle: {' -> '.join([*callers, task.name])}.")
        if len(callers) + heights.get(task.name, 1) > MAX_DEPTH:
            raise LimitError(f"task {task.name!r} is in a stack over {MAX_DEPTH} deep; use fewer levels.")
        if task.name not in heights:
            for child in task.subtasks:
                visit(child, [*callers, task.name])
            heights[task.name] = 1 + max((heights[child.name] for child in task.subtasks), default=0)

    visit(root, [])
    return root


def same_edges(old: CallTree, new: CallTree) -> list[int]:
    """For each of the old tree's edges: the new one's with the same name under the same calls, or NONE."""
    places = {path: edge for edge, path in enumerate(_paths_of_edges(new))}
    return [places.get(path, NONE) for path in _paths_of_edges(old)]


def same_nodes(old: CallTree, new: CallTree) -> list[int]:
    """Likewise. One that has gone gives way to its nearest caller that has not."""
    edges, nodes = same_edges(old, new), [0]
    for node in old.nodes[1:]:
        nodes.append(nodes[node.parent] if edges[node.via] == NONE else new.edges[edges[node.via]].child)
    return nodes


def first_with_same_stack(old: CallTree, new: CallTree) -> list[int]:
    """For each of the old tree's nodes, the first new one under the same tasks, whatever their contracts or markets."""

    def stacks(call_tree: CallTree) -> list[tuple[str, ...]]:
        markets = {node.task.name for node in call_tree.nodes if isinstance(node.task, Market)}
        whole = map(call_tree.stack, range(len(call_tree.nodes)))
        return [tuple(name for name in stack if name not in markets) for stack in whole]

    firsts = {stack: node for node, stack in reversed(list(enumerate(stacks(new))))}
    return [firsts.get(stack, NONE) for stack in stacks(old)]


def _paths_of_edges(call_tree: CallTree) -> list[tuple[Any, ...]]:
    paths, uses = list[tuple[Any, ...]](), Counter[tuple[Any, ...]]()
    for edge in call_tree.edges:
        via = call_tree.nodes[edge.node].via
        contract = None if edge.child == NONE else contract_of(call_tree.nodes[edge.child].task)
        path = (*(paths[via] if via != NONE else ()), edge.choice, contract)
        uses[path] += 1
        paths.append((*path, uses[path]))
    return paths
