"""A trained agent: it acts greedily, shows its values, and learns nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hierarq.describe.domain import State
from hierarq.describe.outline import NONE, Outline
from hierarq.errors import SettingError, unknown
from hierarq.exact.policy import Policy
from hierarq.jit import Array, kernel_for
from hierarq.learners.contracts import ON_TRIAL, contract_of
from hierarq.learners.hocq import HocLearner, exit_distribution
from hierarq.run.loop import appraise
from hierarq.run.trial import Trial
from hierarq.sheets import frame
from hierarq.tables.cells import ViewNumbers
from hierarq.tables.tree import Tree

if TYPE_CHECKING:
    import pandas as pd

    from hierarq.run.live import LiveTrial


class Appraisal(NamedTuple):
    greedy: Array  # [state]: an edge, or NONE
    parts: Array  # [state, choice, part]: NaN where the choice is not open
    visits: Array  # [state, choice]


class Agent(Policy):
    """Among choices of equal value it takes the one listed first."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.outline, self.polling = trial, trial.layout.outline, trial.method.polls

    @property
    def tree(self) -> Tree:
        return self.trial.layout.tree

    def _number(self, state: State) -> int:
        return self.trial.number(state)

    def _edge(self, node: int, state: int) -> int:
        return int(self.appraise(node, [state]).greedy[0])

    def appraise(self, node: int, states: Any) -> Appraisal:
        shape = len(states), len(self.outline.nodes[node].edges)
        found = Appraisal(np.empty(len(states), np.int64), np.full((*shape, 3), np.nan), np.zeros(shape, np.int64))
        kernel_for(self.trial.learner, appraise)(self.trial.learner, node, np.array(states, np.uint32), *found)
        return found

    def table(self, task: str | None = None) -> "pd.DataFrame":
        """A task's learned values (by default the root's): a row for each choice in each state that it tells apart.

        The columns are what the task sees, then `choice`, `value`, the value's parts, `visits` and
        `greedy`. A task that keeps different values for different callers also has `stack`.
        """
        import pandas as pd

        nodes = self.outline.nodes_of(task or self.outline.root.name)
        tables = [self._node_table(node) for node in nodes]
        merged = pd.concat(tables, ignore_index=True)
        distinct = merged.drop_duplicates(ignore_index=True)
        if not distinct.duplicated(list(merged.columns[: merged.columns.get_loc("choice") + 1])).any():
            return distinct
        merged.insert(
            0, "stack", np.repeat([stack_label(self.outline, n) for n in nodes], [len(t) for t in tables]), True
        )
        return merged

    def subsidies(self, node: int) -> dict[State, float]:
        """What is on offer to a node for each exit discovered."""
        quotes = self.trial.quotes()
        quotes = quotes[quotes["child"] == node]
        return {self.trial.layout.states[quote["state"]]: float(quote["subsidy"]) for quote in quotes}

    def exits(self, stack: Sequence[str], state: State, choice: str) -> dict[State, float]:
        """For `hocq`: the discounted chance of each state in which the task at the stack's end will end."""
        learner, layout = self.trial.learner, self.trial.layout
        if not isinstance(learner, HocLearner):
            raise SettingError("only the learner 'hocq' learns the distribution of exits.")
        edges = {self.outline.edges[edge].name: edge for edge in self.outline.nodes[self.outline.node_at(stack)].edges}
        if choice not in edges:
            raise SettingError(unknown("choice", choice, edges))
        exits = exit_distribution(learner, edges[choice], self._number(state))
        return {layout.states[number]: float(weight) for number, weight in exits.items()}

    def _node_table(self, node: int) -> "pd.DataFrame":
        states, method, edges = self.trial.layout.states, self.trial.method, self.outline.nodes[node].edges
        view, found = method.view(self.outline, node), self.appraise(node, np.arange(len(states)))
        rows, slots = np.nonzero(~np.isnan(found.parts[:, :, 0]))
        _, firsts = np.unique(np.array(ViewNumbers(view)(states))[rows] * len(edges) + slots, return_index=True)
        rows, slots = rows[firsts], slots[firsts]
        parts = found.parts[rows, slots]
        learned = {
            "choice": np.array([choice_label(self.outline, edge) for edge in edges])[slots],
            "value": method.total(parts),
            **dict(zip(method.part_names, parts.T, strict=False)),
            "visits": found.visits[rows, slots],
            "greedy": found.greedy[rows] == slots + edges.start,
        }
        return frame({reader.name: reader(states[row] for row in rows) for reader in view}, learned)


class LiveAgent(Agent):
    """It takes the environment's own observations and gives its own actions."""

    trial: "LiveTrial"

    def act(self, state: Any, action_mask: Any = None) -> Any:
        """Without a mask, an observation keeps the one that it last came with."""
        live = self.trial.live
        self.trial.number(state, live.mask(state, {"action_mask": action_mask}))
        return live.own_actions[live.actions.index(super().act(state))]


def choice_label(outline: Outline, edge: int) -> str:
    child = outline.edges[edge].child
    on_trial = child != NONE and contract_of(outline.nodes[child].task) == ON_TRIAL
    return outline.edges[edge].name + " (on trial)" * on_trial


def stack_label(outline: Outline, node: int) -> str:
    if outline.nodes[node].parent == NONE:
        return outline.root.name
    return f"{stack_label(outline, outline.nodes[node].parent)} > {choice_label(outline, outline.nodes[node].via)}"
