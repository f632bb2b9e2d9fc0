"""Training the exported agent in Soar, against a domain."""

import random
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from hierarq.describe.call_tree import NONE
from hierarq.describe.domain import Domain
from hierarq.describe.task import Task
from hierarq.describe.variables import State
from hierarq.errors import SettingError, is_number, whole_number
from hierarq.exact.compiled import Compiled
from hierarq.exact.policy import Policy
from hierarq.learners.core.control import default_time_limit
from hierarq.soar.kernel import Kernel
from hierarq.soar.rules import FINISH, Rules
from hierarq.tables.explore import model_of
from hierarq.tables.tree import ROOT, Tree


class SoarAgent(Policy):
    """An agent that lives in Soar. As a policy it is greedy on the values that Soar has learned.

    The defaults are Bloch's: the temperature is multiplied by `decay` at each step, down to `floor`.
    """

    def __init__(
        self,
        domain: Domain,
        root: Task | None = None,
        *,
        alpha: float = 0.3,
        temperature: float = 1.0,
        decay: float = 0.9999,
        floor: float = 0.05,
        seed: int = 0,
    ) -> None:
        if not (is_number(decay) and 0 < decay <= 1 and is_number(floor) and floor > 0):
            raise SettingError(f"Soar needs a decay from 0 to 1 and a floor above 0, not {decay!r} and {floor!r}.")
        self.domain, self.rules = domain, Rules(domain, root, alpha, temperature)
        self.call_tree = self.rules.call_tree
        self.model = model_of(domain)
        self._compiled = Compiled(self.model, self.call_tree.root)
        self._compiled.check()
        seed = whole_number("seed", seed, least=0)
        self._kernel, self._random = Kernel(self.rules.text, seed), random.Random(seed)
        self._temperature, self._decay, self._floor = float(temperature), float(decay), float(min(floor, temperature))
        self._running, self.steps = ROOT, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Remove the agent from Soar. It can still act on what it learned."""
        if self._kernel.is_open:
            self._values = self._kernel.learned()
            self._kernel.close()

    def train(self, episodes: int, time_limit: int | None = None) -> list[float]:
        """Learn for some more episodes, and give the return of each."""
        limit = whole_number("time_limit", time_limit or default_time_limit(len(self._compiled.model.states)))
        return [self._episode(limit) for _ in range(whole_number("episodes", episodes))]

    def _episode(self, limit: int) -> float:
        [state] = self._random.choices(list(self.domain.starts), list(self.domain.starts.values()))
        total = 0.0
        for step in range(limit):
            outcomes = [outcome[:4] for outcome in self.domain.step(state, self.choose(state))]
            [(_, state, reward, terminated)] = self._random.choices(outcomes, [outcome[0] for outcome in outcomes])
            total += self.domain.gamma**step * reward
            self.observe(reward, state, terminated)
            if terminated:
                return total
        self.abandon()
        return total

    def choose(self, state: State, only: Iterable[int] | None = None) -> Any:
        """Have Soar choose, from the task in control down to an action. `only` narrows the edges on offer."""
        self._kernel.show(self._features(state))
        allowed = self.tree.allowed[self._number(state)]
        while True:
            edges = [edge for edge in self.call_tree.nodes[self._running].edges if allowed[edge]]
            offered = {self.rules.choices[edge]: edge for edge in edges if only is None or edge in only}
            edge = self.call_tree.edges[offered[self._kernel.choose(self.rules.tasks[self._running], offered)]]
            if edge.child == NONE:
                return edge.choice
            self._running = edge.child

    def observe(self, reward: float, state: State, terminated: bool) -> None:
        """Pay the last action's reward, and finish each task that it has ended."""
        self._kernel.pay(float(reward))
        vars(self).pop("_values", None)
        while self._running != NONE and (terminated or self.tree.ends[self._number(state), self._running]):
            self._kernel.choose(self.rules.tasks[self._running], [FINISH], achieved=not terminated)
            self._leave()
        self._running, self.steps = max(self._running, ROOT), self.steps + 1
        if self._temperature > self._floor:
            self._temperature = max(self._floor, self._temperature * self._decay)
            self._kernel.command(f"decide indifferent-selection --temperature {self._temperature!r}")

    def abandon(self) -> None:
        """Cut the episode short. Switching learning off makes Soar drop the updates that are still open."""
        self._kernel.command("rl --set learning off")
        self._kernel.choose(self.rules.tasks[ROOT], [FINISH])
        while self._running != NONE:
            self._leave()
        self._running = ROOT
        self._kernel.command("rl --set learning on")

    def value(self, edge: int, state: State) -> float:
        """Soar's Q for one of the call tree's edges."""
        features = self._features(state)
        names = (self.rules.features[reader] for reader in self.call_tree.edges[edge].whole_view)
        return self._values.get(
            (self.rules.tables[edge], frozenset((name, str(features[name])) for name in names)), 0.0
        )

    @property
    def tree(self) -> Tree:
        return self._compiled.tree

    def _number(self, state: State) -> int:
        return self._compiled.model.number(state)

    def _edge(self, node: int, state: int) -> int:
        edges = [edge for edge in self.call_tree.nodes[node].edges if self.tree.allowed[state, edge]]
        return max(edges, key=lambda edge: self.value(edge, self._compiled.model.states[state]), default=NONE)

    def _leave(self) -> None:
        self._kernel.withdraw(self.rules.tasks[self._running])
        self._running = self.call_tree.nodes[self._running].parent

    def _features(self, state: State) -> dict[str, int | str]:
        return {word: self.rules.token(reader([state])[0]) for reader, word in self.rules.features.items()}

    @cached_property
    def _values(self) -> dict[Any, float]:
        return self._kernel.learned()
