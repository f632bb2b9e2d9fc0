"""Running a policy one action at a time, with its call stack."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from random import Random
from typing import Any

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.domain import State
from hierarq.errors import ProblemError, SettingError
from hierarq.exact.compiled import nothing_to_call
from hierarq.tables.model import Model, is_index
from hierarq.tables.tree import ROOT, Tree, staying
from hierarq.tables.walk import first_asked


def policy_on(model: Model, policy: Any, verb: str) -> "Policy":
    if not isinstance(policy, Policy):
        raise SettingError(f"{verb} needs an agent or an optimum, such as result.agent(0), not {policy!r:.80}.")
    return policy.on(model)


class Policy(ABC):
    """Call `reset` as each episode starts, then `act` on each state of it in turn."""

    call_tree: CallTree
    model: Model | None = None  # None on a live environment
    polling = False
    _node = NONE

    @property
    @abstractmethod
    def tree(self) -> Tree: ...

    @abstractmethod
    def _number(self, state: State) -> int: ...

    @abstractmethod
    def _edge(self, node: int, state: int) -> int: ...

    def reset(self) -> None:
        self._node = NONE

    def act(self, state: State) -> Any:
        """The name of the next primitive action. Given an imported domain's own observation, its own action."""
        chances = self.decide(self._node, state)
        [(self._node, action)] = self.random.choices(list(chances), list(chances.values()))
        source = self.model.source if self.model and is_index(state) else None
        return source.own_actions[action] if source else action

    def on(self, model: Model) -> "Policy":
        """The same policy, for the states of this domain."""
        return self

    @cached_property
    def random(self) -> Random:
        """For tasks with a stochastic policy or end."""
        return Random(0)

    @property
    def stack(self) -> list[str]:
        """The tasks that chose the last action, from the root down."""
        return self.call_tree.stack(self._node)

    def decide(self, last: int, state: State) -> dict[tuple[int, str], float]:
        """The chance of each acting node and action, given the node that took the last one (NONE at the start)."""
        number, chances, share = self._number(state), defaultdict[tuple[int, str], float](float), 1.0
        node = ROOT if last == NONE else int(first_asked(self.tree, last, number, self.polling))
        while share > 0:
            stays = float(staying(self.tree, node, number))
            for chooser, edge, chance in self._descend(node, number) if stays else ():
                if edge == NONE:
                    raise nothing_to_call(self.call_tree, chooser, state)
                chances[chooser, self.call_tree.edges[edge].name] += share * stays * chance
            share, node = share * (1 - stays), self.call_tree.nodes[node].parent
        return chances

    def descend(self, node: int, state: State) -> int:
        """The likeliest primitive edge if this node chooses here, or NONE if it never does."""
        try:
            number = self._number(state)
            runs = staying(self.tree, node, number) > 0
            return max(self._descend(node, number), key=lambda way: way[2])[1] if runs else NONE
        except ProblemError:
            return NONE

    def _descend(self, node: int, state: int) -> Iterator[tuple[int, int, float]]:
        """Each way down to a primitive edge, or to NONE where a task is stuck: the last node, the edge, the chance."""
        if self.call_tree.nodes[node].task.policy:
            chances = {edge: self.tree.mix[state, edge] for edge in self.call_tree.nodes[node].edges}
        else:
            chances = {self._edge(node, state): 1.0}
        for edge, chance in [each for each in chances.items() if each[1]] or [(NONE, 1.0)]:
            if edge == NONE or self.call_tree.edges[edge].child == NONE:
                yield node, edge, chance
            else:
                yield from (
                    (*way[:2], chance * way[2]) for way in self._descend(self.call_tree.edges[edge].child, state)
                )
