"""A problem's actions: the user's own values, each with a name for labels and saved files."""

import enum
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from hierarq.describe.text import text_of
from hierarq.errors import ProblemError, is_hashable, ordered


def name_of(action: Any) -> str:
    if isinstance(action, str):
        return action
    if isinstance(action, enum.Enum) and action.name:
        return action.name
    return text_of(action).replace(", )", ")")


class Actions(tuple[Any, ...]):
    @cached_property
    def names(self) -> tuple[str, ...]:
        """A string is its own name. Any other value that would share one, as 1 would with "1", gets a number."""
        names, uses = [], Counter(action for action in self if isinstance(action, str))
        for action in self:
            name = name_of(action)
            uses[name] += not isinstance(action, str)
            names.append(name if isinstance(action, str) or uses[name] == 1 else f"{name} #{uses[name]}")
        return tuple(names)

    @cached_property
    def _places(self) -> dict[Any, int]:
        by_name = {name: place for place, name in enumerate(self.names)}
        return by_name | {action: place for place, action in enumerate(self)}

    def place(self, action: Any) -> int | None:
        """That of the action with this value, or else with this name."""
        place = self._places.get(action)
        return self._places.get(name_of(action)) if place is None else place


def as_actions(actions: Iterable[Any]) -> Actions:
    return actions if isinstance(actions, Actions) else Actions(actions)


def checked_actions(actions: Any) -> Actions:
    values = ordered(actions, "actions")
    if not values:
        raise ProblemError("actions is empty; name at least one action.")
    for value in values:
        if not is_hashable(value):
            raise ProblemError(f"actions: {value!r} is not hashable; use a string, a number or a tuple.")
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        raise ProblemError(f"actions: {value!r} is listed {count} times; list it once.")
    return Actions(values)
