"""What can be reached in a small graph."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Vertex = TypeVar("Vertex")


def reachable(starts: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]) -> set[Vertex]:
    """The starts too."""
    reached, found = set[Vertex](), set(starts)
    while found:
        reached |= found
        found = {successor for vertex in found for successor in successors(vertex)} - reached
    return reached
