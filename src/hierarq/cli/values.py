"""Reading what users type: counts such as 100k, and NAME=VALUE settings. Nothing typed is run."""

import ast
import csv
import operator
import re
from typing import Any

import typer

import hierarq as hq
from hierarq.errors import SettingError, unknown

_WORDS = {"true": True, "false": False}
_SCHEDULES = ("Harmonic", "Exponential")


def count(text: str) -> int:
    try:
        number = float(str(text).lower().replace("k", "e3").replace("m", "e6"))
        if number.is_integer():
            return int(number)
    except ValueError:
        pass
    raise typer.BadParameter(f"{text!r} is not a whole number such as 5000, 100k, 2M or 1e6.")


def keywords(pairs: list[str] | None, as_labels: tuple[str, ...] = ()) -> dict[str, Any]:
    """The values of the names in `as_labels` stay text, so that 007 is not 7."""
    found: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise SettingError(f"{pair!r} has no value; write it as NAME=VALUE.")
        if name in as_labels:
            found[name] = [*found.get(name, []), *_labels(text)]
            continue
        try:
            found[name.replace("-", "_")] = _value(ast.parse(text, mode="eval").body)
        except (SyntaxError, ValueError):
            found[name.replace("-", "_")] = text
        except TypeError as error:
            raise SettingError(f"{pair}: {error}") from error
    return found


def _labels(text: str) -> list[str]:
    """One label, or a list of them in brackets."""
    if not (text.startswith("[") and text.endswith("]")):
        return [text]
    return [label.strip().strip("'") for label in next(csv.reader([text[1:-1]], skipinitialspace=True), [])]


def state_of(text: str, states: list[Any], variables: Any) -> Any:
    """The state with these values, such as x=1,y=2, that is most like the first."""
    rows = dict(zip(states, variables.rows(states), strict=True))
    first = rows[states[0]]
    pairs = [pair.strip(", ").partition("=") for pair in re.split(r"[, ]\s*(?=\w+\s*=)", text) if pair.strip(", ")]
    for name, _, typed in pairs:
        if (name := name.strip()) not in variables:
            raise SettingError(f"--state: {unknown('variable', name, variables)}")
        field = variables.index(name)
        values = dict.fromkeys(rows[each][field] for each in states)
        meant = [value for value in values if typed.replace(" ", "") in _spellings(value)]
        if not meant:
            raise SettingError(
                f"--state: among the states that fit so far, {unknown(f'value of {name}', typed, values)}"
            )
        states = [each for each in states if rows[each][field] in meant]
    return max(states, key=lambda each: sum(map(operator.eq, rows[each], first)))


def _spellings(value: Any) -> set[str]:
    texts = {str(value), repr(value), getattr(value, "name", str(value))}
    return {str(text).replace(" ", "") for text in texts} | ({str(value).lower()} if isinstance(value, bool) else set())


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Name(id=word):
            return _WORDS.get(word.lower(), word)
        case ast.Dict():
            return dict(zip(map(_value, node.keys), map(_value, node.values), strict=True))
        case ast.List():
            return list(map(_value, node.elts))
        case ast.Call(func=ast.Name(id=name)):
            if name.capitalize() not in _SCHEDULES:
                raise SettingError(unknown("schedule", name, _SCHEDULES))
            named = {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
            return getattr(hq, name.capitalize())(*map(_value, node.args), **named)
    return ast.literal_eval(node or "")
