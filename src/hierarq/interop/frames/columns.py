"""Finding a frame's columns by their headings."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

from hierarq.errors import ProblemError

REQUIRED = ("state", "action", "next", "reward")
OPTIONAL = ("probability", "terminated", "duration")
FIGURES = ("reward", "probability", "duration")
_SYNONYMS = {"nextstate": "next", "prob": "probability", "done": "terminated", "terminal": "terminated"}
# Each could stand for the column named, or for something else. Ignoring it would change the problem with no word.
_DOUBTFUL = {
    "probability": r"prob(?!lem)|chance|likelihood|^(pr?(next.*|s)?|n|counts?|weights?|freq.*)$",
    "terminated": r"done|termina|^(is)?(ends?|ended|finished|final|over)$",
    "duration": r"(?<!date)time(?!stamp|step)|elapsed|sojourn|^(dt|tau)$",
}


def meaning_of(heading: Any) -> str:
    """Case, spaces and punctuation have no say."""
    letters = re.sub(r"[\W_]", "", str(heading).casefold())
    return _SYNONYMS.get(letters, letters)


def places_of(headings: Iterable[Any]) -> dict[str, int]:
    """Where each of our columns stands. Others are ignored, unless one may be meant for a column that is missing."""
    headings = list(headings)
    meanings, places = list(map(meaning_of, headings)), dict[str, int]()
    for name in (*REQUIRED, *OPTIONAL):
        found = [place for place, meaning in enumerate(meanings) if meaning == name]
        if len(found) > 1:
            twins = " and ".join(repr(headings[place]) for place in found)
            raise ProblemError(f"the columns {twins} both stand for {name!r}; keep one.")
        places |= {name: found[0]} if found else {}
    for name in (name for name in (*REQUIRED, *OPTIONAL) if name not in places):
        others = {
            meaning: heading for meaning, heading in zip(meanings, headings, strict=True) if meaning not in places
        }
        if near := [heading for meaning, heading in others.items() if _may_mean(meaning, name)]:
            raise ProblemError(f"is the column {near[0]!r} meant as {name!r}? If so, rename it; if not, drop it.")
        if name in REQUIRED:
            raise ProblemError(f"there is no column {name!r}. The columns are: {', '.join(map(str, headings))}.")
    return places


def _may_mean(meaning: str, name: str) -> bool:
    is_misspelt = difflib.SequenceMatcher(None, meaning, name).ratio() >= 0.8
    return is_misspelt or name in meaning or bool(re.search(_DOUBTFUL.get(name, name), meaning))
