"""Running a policy one action at a time, with its call stack."""

from abc import ABC, abstractmethod

from hierarq.describe.domain import State
from hierarq.describe.outline import NONE, Outline
from hierarq.errors import ProblemError
from hierarq.exact.compiled import nothing_to_call
from hierarq.tables.tree import ROOT, Tree
from hierarq.tables.walk import next_node


class Policy(ABC):
    """Call `reset` as each episode starts, then `act` on each state of it in turn."""

    outline: Outline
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

    def act(self, state: State) -> str:
        """The name of the next primitive action."""
        self._node, action = self.decide(self._node, state)
        return action

    @property
    def stack(self) -> list[str]:
        """The tasks that chose the last action, from the root down."""
        return self.outline.stack(self._node)

    def decide(self, last: int, state: State) -> tuple[int, str]:
        """The node that acts and its action, given the node that took the last one (NONE at the start)."""
        number = self._number(state)
        node = ROOT if last == NONE else int(next_node(self.tree, last, number, ROOT, self.polling))
        node, edge = self._descend(node, number)
        if edge == NONE:
            raise nothing_to_call(self.outline, node, state)
        return node, self.outline.edges[edge].name

    def descend(self, node: int, state: State) -> int:
        """The primitive edge that follows if this node chooses here, or NONE if it never does."""
        try:
            number = self._number(state)
            return NONE if self.tree.ends[number, node] else self._descend(node, number)[1]
        except ProblemError:
            return NONE

    def _descend(self, node: int, state: int) -> tuple[int, int]:
        while (edge := self._edge(node, state)) != NONE and self.outline.edges[edge].child != NONE:
            node = self.outline.edges[edge].child
        return node, edge
