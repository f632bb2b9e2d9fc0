"""Short Python conditions that tell one set of values from another."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np

from hierarq.describe.actions import Actions
from hierarq.describe.text import text_of

Values = tuple[Any, ...]
Box = dict[int, list[Any]]  # for each variable that it names, the values allowed


def condition(names: Sequence[str], inside: Sequence[Values], outside: Sequence[Values]) -> tuple[list[str], str]:
    """The variables read, and an expression that holds inside and not outside. Other values fall either way."""
    rows, wanted = [*inside, *outside], set(inside)
    outside = [row for row in outside if row not in wanted]
    ranges = [_in_order({row[column] for row in rows}) for column in range(len(names))]
    boxes, left = list[Box](), list(inside)
    while left:
        boxes.append(box := _widened(left[0], outside, ranges))
        left = [row for row in left if not _holds(box, row)]
    for box in boxes:  # keep only the values that a box is needed for
        own = [
            row
            for row in inside
            if _holds(box, row) and not any(_holds(each, row) for each in boxes if each is not box)
        ]
        for column in (column for column in box if own and not _is_numeric(ranges[column])):
            box[column] = [value for value in box[column] if any(row[column] == value for row in own)]
    read = [name for column, name in enumerate(names) if any(column in box for box in boxes)]
    terms = [" and ".join(_test(names[at], box[at], ranges[at]) for at in sorted(box)) or "True" for box in boxes]
    return read, " or ".join(f"({term})" if " and " in term and len(terms) > 1 else term for term in terms) or "False"


def _widened(row: Values, outside: Sequence[Values], ranges: list[list[Any]]) -> Box:
    box = {column: [value] for column, value in enumerate(row)}
    for drop_only in (True, False):
        for column in reversed(list(box)):
            others = {each: box[each] for each in box if each != column}
            barred = {each[column] for each in outside if _holds(others, each)}
            values = ranges[column]
            if not barred:
                del box[column]
            elif not drop_only and _is_numeric(values):
                low = max((value for value in barred if value < row[column]), default=values[0] - 1)
                high = min((value for value in barred if value > row[column]), default=values[-1] + 1)
                box[column] = [value for value in values if low < value < high]
            elif not drop_only:
                box[column] = [value for value in values if value not in barred]
    return box


def _holds(box: Box, row: Values) -> bool:
    return all(row[column] in values for column, values in box.items())


def _is_numeric(values: Any) -> bool:
    return all(type(value) is int for value in values)


def _in_order(values: set[Any]) -> list[Any]:
    return sorted(values, key=None if _is_numeric(values) else text_of)


def _test(name: str, values: list[Any], known: list[Any]) -> str:
    if len(values) > 1 and _is_numeric(known):
        low, high = values[0], values[-1]
        return (
            f"{name} <= {high}"
            if low == known[0]
            else f"{name} >= {low}"
            if high == known[-1]
            else f"{low} <= {name} <= {high}"
        )
    sources = list(map(_literal, values))
    if None in sources:
        name, sources = f"hq.text_of({name})", [repr(text_of(value)) for value in values]
    return f"{name} == {sources[0]}" if len(values) == 1 else f"{name} in ({', '.join(map(str, sources))})"


def one_of(names: Sequence[str], rows: Sequence[Values]) -> str:
    """An expression that holds for exactly these values."""
    read, shown = (names[0], [row[0] for row in rows]) if len(names) == 1 else (f"({', '.join(names)})", list(rows))
    return _test(read, shown, [None])


def action_sources(actions: Actions) -> list[str]:
    """For each: Python that gives it, or else its name, which a task takes in its place."""
    return [_literal(action) or repr(name) for action, name in zip(actions, actions.names, strict=True)]


def _literal(value: Any) -> str | None:
    """Python that gives an equal value in any process, if there is any."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, frozenset | tuple):
        parts = list(map(_literal, value))
        if None in parts:
            return None
        if isinstance(value, frozenset):
            return f"frozenset([{', '.join(sorted(map(str, parts)))}])"
        return f"({', '.join(map(str, parts))}{',' * (len(parts) == 1)})"
    try:
        return repr(value) if ast.literal_eval(repr(value)) == value else None
    except (ValueError, SyntaxError):
        return None


def function(read: Sequence[str], expression: str) -> str:
    return f"lambda {', '.join(read)}: {expression}" if read else f"lambda: {expression}"
