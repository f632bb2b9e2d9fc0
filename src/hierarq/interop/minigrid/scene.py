"""Reading a MiniGrid's full state as variables, and putting a state back.

The variables are `x`, `y` and `direction`; `carrying`, an object's name or None; `ahead`, the kind of thing in front
of the agent; each object's place under its name, with its `_color`, and a door's `_state`; and then whichever of
`walls`, `lava` and `mission` differ between layouts.
"""

import functools
from collections import Counter, namedtuple
from collections.abc import Iterable, Iterator
from typing import Any

from hierarq.describe.variables import State
from hierarq.errors import ProblemError

Cell = tuple[int, int]
CARRIED = "carried"
_SCENERY = {"wall": "walls", "lava": "lava"}  # it never moves, and is no object
_KINDS = ("key", "door", "ball", "box", "goal")
_STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # by direction: east, south, west, north


def bearing(x: int, y: int, direction: int, target: Cell) -> Cell:
    """How far the target is in front of the agent, and how far to its right."""
    (east, south), right, down = _STEPS[direction], target[0] - x, target[1] - y
    return right * east + down * south, down * east - right * south


def rough_bearing(x: int, y: int, direction: int, target: Cell) -> tuple[int, ...]:
    """The same, where all distances from 2 up look alike. Far cells are seldom visited, and need the same moves."""
    return tuple(min(max(distance, -2), 2) for distance in bearing(x, y, direction, target))


class Scene:
    """One episode's grid, just after `reset`. The objects of a kind are `door`, `door_2`..., locked ones first."""

    def __init__(self, env: Any) -> None:
        self.env, self.grid = env, env.grid
        placed = list(self._placed())
        things = [thing for _, thing in placed if thing.type in _KINDS]
        things += [thing.contains for thing in things if thing.contains]
        counts, self.objects = Counter[str](), dict[str, Any]()
        for thing in sorted(things, key=lambda thing: (_KINDS.index(thing.type), not getattr(thing, "is_locked", 0))):
            counts[thing.type] += 1
            self.objects[thing.type if counts[thing.type] == 1 else f"{thing.type}_{counts[thing.type]}"] = thing
        self._names = {id(thing): name for name, thing in self.objects.items()}
        self._cells = [(cell, thing) for cell, thing in placed if id(thing) in self._names]
        self.layout: dict[str, Any] = {
            name: frozenset(cell for cell, thing in placed if thing.type == kind) for kind, name in _SCENERY.items()
        }
        self.layout["mission"] = env.mission

    def values(self) -> dict[str, Any]:
        env, (x, y), direction = self.env, map(int, self.env.agent_pos), int(self.env.agent_dir)
        ahead = self.grid.get(x + _STEPS[direction][0], y + _STEPS[direction][1])
        found = {"x": x, "y": y, "direction": direction, "carrying": self._names.get(id(env.carrying))}
        found |= {"ahead": ahead and _description(ahead), **self.layout, **self._places()}
        for name, thing in self.objects.items():
            found[f"{name}_color"] = str(thing.color)
            if thing.type == "door":
                found[f"{name}_state"] = _door_state(thing)
        return found

    def put(self, state: State) -> None:
        env = self.env
        for cell, thing in list(self._placed()):
            if id(thing) in self._names:
                self.grid.set(*cell, None)
        for name, thing in self.objects.items():
            if isinstance(place := getattr(state, name), tuple):
                self.grid.set(*place, thing)
            thing.cur_pos = place if isinstance(place, tuple) else (-1, -1)
            if thing.type == "door":
                thing.is_open, thing.is_locked = (
                    getattr(state, f"{name}_state") == each for each in ("open", "locked")
                )
        env.agent_pos, env.agent_dir = (state.x, state.y), state.direction
        env.carrying, env.step_count = self.objects.get(state.carrying), 0

    def _placed(self) -> Iterator[tuple[Cell, Any]]:
        width = self.grid.width
        return (((place % width, place // width), thing) for place, thing in enumerate(self.grid.grid) if thing)

    def _may_have_appeared(self) -> bool:
        """Whether any object is neither where it was last found, nor carried."""
        return len(self._cells) + (self.env.carrying is not None) != len(self.objects)

    def _places(self) -> dict[str, Any]:
        """A cell; or "carried"; or the name of the box that it is in; or None, for a box that has been opened."""
        if any(self.grid.get(*cell) is not thing for cell, thing in self._cells) or self._may_have_appeared():
            self._cells = [(cell, thing) for cell, thing in self._placed() if id(thing) in self._names]
        places: dict[int, Any] = {id(thing): cell for cell, thing in self._cells}
        places[id(self.env.carrying)] = CARRIED
        for name, thing in self.objects.items():
            if thing.contains and id(thing) in places:
                places[id(thing.contains)] = name
        return {name: places.get(id(thing)) for name, thing in self.objects.items()}


def _door_state(door: Any) -> str:
    return "open" if door.is_open else "locked" if door.is_locked else "closed"


def _description(thing: Any) -> str:
    return f"{_door_state(thing)} door" if thing.type == "door" else thing.type


class StateReader:
    """The variables that these scenes need between them. An object that a layout lacks has None for each."""

    def __init__(self, scenes: Iterable[Scene]) -> None:
        objects, layouts = dict[str, str](), list[dict[str, Any]]()
        for scene in scenes:
            objects |= {name: thing.type for name, thing in scene.objects.items()}
            layouts.append(scene.layout)
        self._objects, names = set(objects), ["x", "y", "direction", "carrying", "ahead"]
        for name in sorted(objects, key=lambda name: (_KINDS.index(objects[name]), len(name), name)):
            names += [name, f"{name}_color", *[f"{name}_state"] * (objects[name] == "door")]
        names += [name for name in layouts[0] if len({layout[name] for layout in layouts}) > 1]
        self.names = tuple(names)

    def __call__(self, scene: Scene) -> State:
        for name in scene.objects.keys() - self._objects:
            raise ProblemError(f"this layout has a {name}, which none of those that were sampled had.")
        return _state_class(self.names)._make(map(scene.values().get, self.names))


@functools.cache
def _state_class(names: tuple[str, ...]) -> Any:
    return namedtuple("State", names)
