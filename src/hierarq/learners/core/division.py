"""What a learner provides if each of its tasks can be kept in a process of its own."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

Send = Callable[[int, int, int, int], float]  # to a task: a request, about a node and a state


class Member(Protocol):
    """One task's agent, or the world, which only passes control between them. It can be pickled until it is started."""

    learner: Any

    def start(self, send: Send) -> None: ...

    def stack(self) -> bytes:
        """The call stack, which goes with each request and each answer."""

    def take(self, stack: bytes) -> None: ...

    def serve(self, request: int, node: int, state: int) -> float: ...


class Division(Protocol):
    @property
    def world(self) -> Member: ...

    @property
    def agents(self) -> Sequence[Member]:
        """By task."""

    def gather(self, agents: Sequence[Any]) -> None:
        """Copy what these have learned into the whole learner."""
