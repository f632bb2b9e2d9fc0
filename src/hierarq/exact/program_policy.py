"""A policy over situations, as users meet it: it is shown plain states, and keeps the programs' memory itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from hierarq.describe.actions import Actions
from hierarq.describe.call_tree import NONE, CallTree, same_nodes
from hierarq.describe.programs.frames import Doing, Option
from hierarq.describe.programs.language import ProgramCall
from hierarq.describe.programs.situation import Situation
from hierarq.describe.task import Task
from hierarq.describe.variables import State
from hierarq.errors import ProblemError, is_hashable
from hierarq.exact.policy import Policy
from hierarq.exact.program_stacks import frames_by_task, point_of
from hierarq.jit import Array
from hierarq.tables.model import Model
from hierarq.tables.tree import ROOT, Tree


class Situations(Protocol):
    """Numbered as the policy's rows are."""

    @property
    def states(self) -> list[Situation]: ...

    @property
    def instants(self) -> Array: ...

    def first(self, state: State) -> int:
        """The one in which the root starts in this state."""

    def after(self, row: int, choice: Any, state: State) -> int:
        """The one that an action led to, given the state that it led to."""

    def world_action(self, row: int, choice: Any) -> Any: ...


@dataclass(frozen=True)
class Acted:
    """Where the programs stood as they took the last action."""

    policy: Policy  # the one that answers in this episode
    call_tree: CallTree
    node: int
    row: int
    choice: Any
    earlier: tuple[tuple[int, Any], ...] = field(compare=False)  # each instant step before it: the row and the choice


class ProgramPolicy(Policy):
    """All else is the inner policy's, such as `value` and `table()`."""

    _node: Any = NONE  # or `Acted`

    def __init__(self, inner: Policy, situations: Situations, model: Model | None) -> None:
        self.inner, self.situations, self.model, self.horizon = inner, situations, model, inner.horizon

    def __getattr__(self, name: str) -> Any:
        if name == "inner":
            raise AttributeError(name)
        return getattr(self.inner, name)

    def __repr__(self) -> str:
        return repr(self.inner)

    @property
    def tree(self) -> Tree:
        return self.inner.tree

    def _number(self, state: State) -> int:
        return self.situations.first(state)

    def _edge(self, node: int, state: int) -> int:
        return self.inner._edge(node, state)

    def decide(self, last: Any, state: State) -> dict[tuple[Any, Any], float]:
        if last == NONE:
            row, node = self._number(state), NONE
            policy = self._policy_at(row)
        else:
            row, policy = self.situations.after(last.row, last.choice, state), last.policy
            has_grown = last.call_tree is not self.call_tree
            node = same_nodes(last.call_tree, self.call_tree)[last.node] if has_grown else last.node
        chances = defaultdict[tuple[Any, Any], float](float)
        for acted, chance in self._ways(policy, node, row, ()):
            chances[acted, self.situations.world_action(acted.row, acted.choice)] += chance
        return chances

    def _ways(self, policy: Policy, last: int, row: int, earlier: tuple[Any, ...]) -> Iterator[tuple[Acted, float]]:
        """Each way through any instant steps to an action, with its chance."""
        for (node, choice), chance in policy.decide_at(last, row, self.situations.states[row]).items():
            target = self.instant_target(row, choice)
            if target == NONE:
                yield Acted(policy, self.call_tree, node, row, choice, earlier), chance
            else:
                for acted, share in self._ways(policy, node, target, (*earlier, (row, choice))):
                    yield acted, chance * share

    def instant_target(self, row: int, choice: Any) -> int:
        return int(self.situations.instants[row, self.call_tree.actions.place(choice)])

    def _policy_at(self, row: int) -> Policy:
        return self.inner._answering(self.situations.states[row], ROOT) or self.inner

    @property
    def stack(self) -> list[str]:
        return [] if self._node == NONE else self._node.call_tree.stack(self._node.node)

    @property
    def trace(self) -> list[str]:
        last, lines = self._node, list[str]()
        for row, choice in () if last == NONE else (*last.earlier, (last.row, last.choice)):
            for top in self.situations.states[row].stop.frames[-1:]:
                where = f"line {top.place.line} of {top.call}"
                lines += {Doing.CHOOSING: [f"{choice!r}, {where}"], Doing.ACTING: [where]}.get(top.doing, [])
        return lines

    def locate(self, state: State, steps_left: int | None, stack: Sequence[Any] | None) -> tuple[int, int]:
        """The row and the node that a question is about."""
        row = self._number(self._question(state, steps_left, None)[0])
        return point_of(stack, row, self.situations.states, self.call_tree, self.tree) if stack else (row, ROOT)

    def place_of(self, row: int, task: str) -> dict[str, Any]:
        """For a report: a program with its arguments, and the line that it stands at."""
        frame = frames_by_task(self.call_tree, self.situations.states[row]).get(task)
        return {"task": frame.call, "line": frame.place.line} if frame else {"task": task, "line": ""}

    def _is_over(self, state: State, steps_left: int | None) -> bool:
        return steps_left == 0 or bool(self.model and self.model.has_ended(state))

    def q(self, state: State, steps_left: int | None = None, stack: Sequence[Any] | None = None) -> dict[Any, float]:
        """By option, action, or the name of what is called. The default is where the root starts in this state."""
        if self._is_over(state, steps_left):
            return {}
        row, node = self.locate(state, steps_left, stack)
        values = self._policy_at(row).q_at(node, row, self.situations.states[row])
        return {_as_user_wrote(choice, self.call_tree.actions): value for choice, value in values.items()}

    def value_of(self, state: State, steps_left: int | None = None, stack: Sequence[Any] | None = None) -> float:
        if self._is_over(state, steps_left):
            return 0.0
        row, node = self.locate(state, steps_left, stack)
        return self._policy_at(row).value_at(node, row, self.situations.states[row])

    def action_of(self, state: State, steps_left: int | None = None, stack: Sequence[Any] | None = None) -> Any:
        return self._own_action(state, self.likeliest(*self.locate(state, steps_left, stack))[1])

    def first_move(self, node: int, state: State) -> tuple[str, int] | None:
        try:
            row, own = self.locate(state, None, self.call_tree.stack(node) if node != ROOT else None)
            chooser, action = self.likeliest(row, own)
        except ProblemError:
            return None
        return self.call_tree.nodes[chooser].task.name, self.call_tree.actions.index(action)

    def likeliest(self, row: int, node: int) -> tuple[int, Any]:
        """The node that acts, and its action."""
        acted, _ = max(self._ways(self._policy_at(row), node, row, ()), key=lambda way: way[1])
        return acted.node, self.situations.world_action(acted.row, acted.choice)

    def gain_of(self, state: State) -> float:
        return self.inner.gain_of(self.situations.states[self._number(state)])


def _as_user_wrote(choice: Any, actions: Actions) -> Any:
    """A value that is made anew in each run, or cannot be a key, goes by its name."""
    if not isinstance(choice, Option):
        return choice
    name = actions.names[actions.index(choice)].removeprefix(f"{choice.label}: ")
    return choice.value if is_hashable(choice.value) and not isinstance(choice.value, Task | ProgramCall) else name
