"""A trained agent: it acts greedily, shows its values, and learns nothing."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.programs.frames import shown_choice
from hierarq.describe.task import ON_TRIAL, contract_of
from hierarq.describe.variables import State
from hierarq.errors import SettingError, unknown
from hierarq.exact.policy import Policy
from hierarq.jit import Array
from hierarq.run.learned import Learned
from hierarq.sheets import frame, objects
from hierarq.tables.cells import ViewNumbers
from hierarq.tables.model import Model
from hierarq.tables.tree import Tree

if TYPE_CHECKING:
    import pandas as pd


class Agent(Policy):
    """Among choices of equal value it takes the one listed first."""

    def __init__(self, learned: Learned, model: Model | None) -> None:
        self.learned, self.model = learned, model
        self.polling, self.horizon = learned.traits.polls, model.goal.horizon if model else None

    @property
    def call_tree(self) -> CallTree:  # type: ignore[override]
        return self.learned.call_tree

    @property
    def tree(self) -> Tree:
        return self.learned.tree

    def _number(self, state: State) -> int:
        return self.learned.number(state)

    def _edge(self, node: int, state: int) -> int:
        return self.learned.greedy(node, state)

    def _q(self, node: int, state: int) -> Array:
        return self.learned.traits.total(self.learned.appraise(node, np.array([state])).parts[0])

    @property
    def gain(self) -> float:
        """Under average reward: its own estimate of the reward per unit of time."""
        if not (estimate := self.learned.note("estimate")):
            raise SettingError("only an agent that was trained under objective='average' has a gain.")
        return float(estimate["gain"][0])

    def table(self, task: str | None = None) -> "pd.DataFrame":
        """A task's learned values (by default the root's): a row for each choice in each state that it tells apart.

        The columns are what the task sees, then `choice`, `value`, the value's parts, `visits` and
        `greedy`. A task that keeps different values for different callers also has `stack`.
        """
        import pandas as pd

        nodes = self.call_tree.nodes_of(task or self.call_tree.root.name)
        listed = self.learned.listed()
        tables = [self._node_table(listed, node) for node in nodes]
        merged = pd.concat(tables, ignore_index=True)
        distinct = merged.drop_duplicates(ignore_index=True)
        if not distinct.duplicated(list(merged.columns[: merged.columns.get_loc("choice") + 1])).any():
            return distinct
        merged.insert(
            0, "stack", np.repeat([stack_label(self.call_tree, n) for n in nodes], [len(t) for t in tables]), True
        )
        return merged

    def subsidies(self, node: int) -> dict[State, float]:
        """What is on offer to a node for each exit discovered."""
        if not (offers := self.learned.note("subsidies")):
            return {}
        rows = zip(offers["task"], offers["state"], offers["subsidy"], strict=True)
        return {self.learned.noted_states[state]: float(subsidy) for task, state, subsidy in rows if task == node}

    def exits(self, stack: Sequence[str], state: State, choice: Any) -> dict[State, float]:
        """For `hocq`: the discounted chance of each state in which the task at the stack's end will end."""
        learned = self.learned.listed()
        number = self._number(state) if learned is self.learned else learned.number(state)
        if (known := self.learned.note("exit_chances")) is None:
            raise SettingError("only the learner 'hocq' learns the distribution of exits.")
        edges = {
            self.call_tree.edges[edge].choice: edge
            for edge in self.call_tree.nodes[self.call_tree.node_at(stack)].edges
        }
        if choice not in edges:
            raise SettingError(unknown("choice", choice, edges))
        own = np.flatnonzero(known["choice"] == edges[choice])
        rows = own[
            learned.alike(edges[choice], self.learned.traits.part_names.index("qe"), number, known["state"][own])
        ]
        exits = defaultdict[State, float](float)
        for exit, chance in zip(known["exit_state"][rows], known["chance"][rows], strict=True):
            exits[learned.states[exit]] += float(chance)
        return dict(exits)

    def _node_table(self, learned: Learned, node: int) -> "pd.DataFrame":
        states, traits, edges = learned.states, learned.traits, self.call_tree.nodes[node].edges
        view, found = learned.view(node), learned.appraise(node, np.arange(len(states)))
        rows, slots = np.nonzero(~np.isnan(found.parts[:, :, 0]))
        _, firsts = np.unique(np.array(ViewNumbers(view)(states))[rows] * len(edges) + slots, return_index=True)
        rows, slots = rows[firsts], slots[firsts]
        parts = found.parts[rows, slots]
        figures = {
            "choice": objects([choice_label(self.call_tree, edge) for edge in edges])[slots].tolist(),
            "value": traits.total(parts),
            **dict(zip(traits.part_names, parts.T, strict=False)),
            "visits": found.visits[rows, slots],
            "greedy": found.greedy[rows] == slots + edges.start,
        }
        return frame({reader.name: reader(states[row] for row in rows) for reader in view}, figures)


def choice_label(call_tree: CallTree, edge: int) -> Any:
    child = call_tree.edges[edge].child
    on_trial = child != NONE and contract_of(call_tree.nodes[child].task) == ON_TRIAL
    return f"{call_tree.edges[edge].name} (on trial)" if on_trial else shown_choice(call_tree.edges[edge].choice)


def stack_label(call_tree: CallTree, node: int) -> str:
    if call_tree.nodes[node].parent == NONE:
        return call_tree.root.name
    return (
        f"{stack_label(call_tree, call_tree.nodes[node].parent)} > {choice_label(call_tree, call_tree.nodes[node].via)}"
    )
