"""The hierarchy that a reward machine implies: a subtask for each edge that leads towards a reward."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from hierarq.describe.reach import reachable
from hierarq.describe.reading import reading
from hierarq.describe.reward_machines.automaton import STAGE, Automaton, MachineEdge, Stage
from hierarq.describe.reward_machines.product import Labelled
from hierarq.describe.task import Call, Leaves, Task


def root_of(labelled: Labelled, actions: Sequence[Any], variables: Sequence[str]) -> Task:
    """In a stage with no such edge, the root acts itself. `variables` are all that a subtask sees."""
    machine, subtasks, uses = labelled.machine, [], Counter[str]()
    edges = _promising_edges(machine)
    prize = max((edge.reward for edge in edges if edge.reward > 0), default=1.0)
    for edge in edges:
        name = f"{edge.source} to {edge.target} on {''.join(edge.formula.split())}"
        uses[name] += 1
        until = Leaves(edge.source, machine.open_stages.index(edge.source))
        pseudo_reward = reading(labelled.variables, functools.partial(_prize_for, labelled, edge, prize))
        own_name = name if uses[name] == 1 else f"{name} #{uses[name]}"
        subtasks.append(Task(own_name, actions, until, variables, pseudo_reward))
    others = tuple(stage for stage in machine.open_stages if all(edge.source != stage for edge in edges))
    guard = reading([STAGE], others.__contains__)
    return Task("root", [*subtasks, *(Call(action, when=guard) for action in actions if others)])


def _prize_for(labelled: Labelled, edge: MachineEdge, prize: float, *row: Any) -> float:
    return prize if labelled.edge_taken(edge.source, row) is edge else 0.0


def _promising_edges(machine: Automaton) -> list[MachineEdge]:
    """Those that change the stage and pay, or lead to one that pays. If none pays, a final stage is the reward."""
    edges = [edge for edge in machine.edges if edge.source not in machine.final]
    goals = {edge for edge in edges if edge.reward > 0} or {edge for edge in edges if edge.target in machine.final}
    sources = defaultdict[Stage, set[Stage]](set)
    for edge in edges:
        sources[edge.target].add(edge.source)
    hopeful = reachable((edge.source for edge in goals), sources.__getitem__)
    return [edge for edge in edges if edge.source != edge.target and (edge in goals or edge.target in hopeful)]
