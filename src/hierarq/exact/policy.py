"""Running a policy one action at a time, with its call stack."""

import functools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from random import Random
from typing import Any

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.domain import Domain
from hierarq.describe.variables import STEPS_LEFT, State, Timed
from hierarq.errors import ProblemError, SettingError, whole_number
from hierarq.exact.compiled import nothing_to_call
from hierarq.jit import Array
from hierarq.tables.explore import model_of, stationary_model_of
from hierarq.tables.model import Model
from hierarq.tables.tree import ROOT, Tree, staying
from hierarq.tables.walk import first_asked


def policy_on(domain: Domain, policy: Any, verb: str) -> "Policy":
    if not isinstance(policy, Policy):
        raise SettingError(f"{verb} needs an agent or an optimum, such as result.agent(0), not {policy!r:.80}.")
    counts_steps = STEPS_LEFT in policy.call_tree.readers.variables
    if policy.horizon and policy.horizon != domain.horizon:
        raise SettingError(f"this policy is for a horizon of {policy.horizon}, but the domain's is {domain.horizon}.")
    return policy.on(model_of(domain) if counts_steps and not policy.model else stationary_model_of(domain))


def _same(action: Any) -> Any:
    return action


class Policy(ABC):
    """Call `reset` as each episode starts, then `act` on each state of it in turn."""

    call_tree: CallTree
    model: Model | None = None  # None on a live environment
    horizon: int | None = None
    polling = False
    _node = NONE
    _steps = 0  # since `reset`
    _acting: "Policy | None" = None  # the one that answered for the root's last choice

    @property
    @abstractmethod
    def tree(self) -> Tree: ...

    @abstractmethod
    def _number(self, state: State) -> int: ...

    @abstractmethod
    def _edge(self, node: int, state: int) -> int: ...

    def _q(self, node: int, state: int) -> Array:
        """By the node's choices. NaN where one is not open."""
        raise SettingError(f"a {type(self).__name__} does not show its values this way.")

    def _answering(self, state: State, node: int) -> "Policy | None":
        """The policy that knows this state: itself, or one like it from other starts. None if episodes end there."""
        return self

    def reset(self) -> None:
        self._node, self._steps = NONE, 0

    def act(self, state: State) -> Any:
        """The next primitive action. Given an imported domain's own observation, its own action."""
        if self._steps == self.horizon:
            raise ProblemError(f"all {self.horizon} steps of the horizon are used; call reset() as an episode starts.")
        at = self._with_steps(state, self._steps_left)
        if self._node in (NONE, ROOT):
            self._acting = self._answering(at, ROOT)
        chances = (self._acting or self).decide(self._node, at)
        [(self._node, action)] = self.random.choices(list(chances), list(chances.values()))
        self._steps += 1
        return self._own_action(state, action)

    def action_of(self, state: State, steps_left: int | None = None, stack: Sequence[str] | None = None) -> Any:
        """The primitive action that it is likeliest to take, asked as for `q`. Unlike `act`, this remembers nothing."""
        at, node, own = self._question(state, steps_left, stack)
        ways = list((own or self)._descend(node, (own or self)._number(at)))
        chooser, edge, _ = max(ways, key=lambda way: way[2])
        if edge == NONE:
            raise nothing_to_call(self.call_tree, chooser, at)
        return self._own_action(state, self.call_tree.edges[edge].choice)

    def q(self, state: State, steps_left: int | None = None, stack: Sequence[str] | None = None) -> dict[Any, float]:
        """The value of each choice that is open in this state: an action, or a task by its name.

        steps_left: under a horizon; the default is as many as there can be.
        stack: the tasks that are running, whose last one chooses. The default is the root alone.
        """
        at, node, own = self._question(state, steps_left, stack)
        return own.q_at(node, own._number(at), at, functools.partial(self._own_action, state)) if own else {}

    def q_at(self, node: int, number: int, state: State, as_given: Callable[[Any], Any] = _same) -> dict[Any, float]:
        """`q`, for a state whose row is known."""
        if self._edge(node, number) == NONE:
            raise nothing_to_call(self.call_tree, node, state)
        found: dict[Any, float] = {}
        for place, value in zip(self.call_tree.nodes[node].edges, self._q(node, number).tolist(), strict=True):
            edge = self.call_tree.edges[place]
            choice = as_given(edge.choice) if edge.child == NONE else edge.choice
            if not math.isnan(value):
                found[choice] = max(value, found.get(choice, value))
        return found

    def value_of(self, state: State, steps_left: int | None = None, stack: Sequence[str] | None = None) -> float:
        """The value of its own choice, asked as for `q`. Under average reward it is the bias."""
        at, node, own = self._question(state, steps_left, stack)
        return own.value_at(node, own._number(at), at) if own else 0.0

    def value_at(self, node: int, number: int, state: State) -> float:
        chances, first = self._choices(node, number), self.call_tree.nodes[node].edges.start
        if NONE in chances:
            raise nothing_to_call(self.call_tree, node, state)
        q = self._q(node, number)
        return float(sum(chance * q[edge - first] for edge, chance in chances.items()))

    def gain_of(self, state: State) -> float:
        raise SettingError("only an optimum under objective='average' has a gain for each state.")

    def _question(
        self, state: State, steps_left: int | None, stack: Sequence[str] | None
    ) -> "tuple[State, int, Policy | None]":
        if steps_left is not None and whole_number("steps_left", steps_left, least=0) > (self.horizon or -1):
            raise SettingError(f"steps_left is {steps_left}, but the horizon is {self.horizon}.")
        at, node = self._with_steps(state, steps_left), self.call_tree.node_at(stack) if stack else ROOT
        return at, node, None if steps_left == 0 else self._answering(at, node)

    @property
    def _steps_left(self) -> int | None:
        return self.horizon and self.horizon - self._steps

    def _with_steps(self, state: State, steps_left: int | None) -> State:
        return Timed(state, int(steps_left)) if steps_left and not isinstance(state, Timed) else state

    def _own_action(self, state: State, action: Any) -> Any:
        return self.model.action_for(state, action) if self.model else action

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

    @property
    def trace(self) -> list[str]:
        """Under programs: each choice that led to the last action, and the line that took it."""
        return []

    def decide(self, last: int, state: State) -> dict[tuple[int, Any], float]:
        """The chance of each acting node and action, given the node that took the last one (NONE at the start)."""
        return self.decide_at(last, self._number(state), state)

    def decide_at(self, last: int, number: int, state: State) -> dict[tuple[int, Any], float]:
        chances, share = defaultdict[tuple[int, Any], float](float), 1.0
        node = ROOT if last == NONE else int(first_asked(self.tree, last, number, self.polling))
        while share > 0:
            stays = float(staying(self.tree, node, number))
            for chooser, edge, chance in self._descend(node, number) if stays else ():
                if edge == NONE:
                    raise nothing_to_call(self.call_tree, chooser, state)
                chances[chooser, self.call_tree.edges[edge].choice] += share * stays * chance
            share, node = share * (1 - stays), self.call_tree.nodes[node].parent
        return chances

    def first_move(self, node: int, state: State) -> tuple[str, int] | None:
        """If this node chooses here, the task likeliest to act and its action's place. None if it never does."""
        try:
            number = self._number(state)
            if staying(self.tree, node, number) == 0:
                return None
            chooser, edge, _ = max(self._descend(node, number), key=lambda way: way[2])
        except ProblemError:
            return None
        return None if edge == NONE else (self.call_tree.nodes[chooser].task.name, self.call_tree.edges[edge].action)

    def _choices(self, node: int, state: int) -> dict[int, float]:
        """The chance of each edge, or of NONE if the task is stuck."""
        if not self.call_tree.nodes[node].task.policy:
            return {self._edge(node, state): 1.0}
        chances = {edge: self.tree.mix[state, edge] for edge in self.call_tree.nodes[node].edges}
        return {edge: chance for edge, chance in chances.items() if chance} or {NONE: 1.0}

    def _descend(self, node: int, state: int) -> Iterator[tuple[int, int, float]]:
        """Each way down to a primitive edge, or to NONE where a task is stuck: the last node, the edge, the chance."""
        for edge, chance in self._choices(node, state).items():
            if edge == NONE or self.call_tree.edges[edge].child == NONE:
                yield node, edge, chance
            else:
                yield from (
                    (*way[:2], chance * way[2]) for way in self._descend(self.call_tree.edges[edge].child, state)
                )
