"""Reading what users type: counts such as 100k, and NAME=VALUE settings. Nothing typed is run."""

import ast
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


def keywords(pairs: list[str] | None) -> dict[str, Any]:
    found = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise SettingError(f"{pair!r} has no value; write it as NAME=VALUE.")
        try:
            found[name.replace("-", "_")] = _value(ast.parse(text, mode="eval").body)
        except (SyntaxError, ValueError):
            found[name.replace("-", "_")] = text
        except TypeError as error:
            raise SettingError(f"{pair}: {error}") from error
    return found


def state_of(text: str, states: list[Any]) -> Any:
    """The state with these values, such as x=1,y=2, that is most like the first."""
    first = states[0]
    wanted = keywords([pair.strip(", ") for pair in re.split(r"[, ]\s*(?=\w+\s*=)", text) if pair.strip(", ")])
    for name in wanted.keys() - first._fields:
        raise SettingError(f"--state: {unknown('variable', name, first._fields)}")
    found = [each for each in states if all(str(getattr(each, name)) == str(value) for name, value in wanted.items())]
    if not found:
        raise SettingError(f"--state: no reachable state has {text}. The first start is {first!r}.")
    return max(found, key=lambda each: sum(map(operator.eq, each, first)))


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
