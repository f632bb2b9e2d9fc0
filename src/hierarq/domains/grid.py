"""What the grid problems share. x runs to the right and y runs up."""

from typing import NamedTuple

Cell = tuple[int, int]


class Place(NamedTuple):
    x: int
    y: int


MOVES: dict[str, Cell] = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
