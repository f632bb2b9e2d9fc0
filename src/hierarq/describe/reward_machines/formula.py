"""Formulas over labels, such as `coffee & !plant`. `!` binds tightest, then `&`, then `|`."""

import re
from collections.abc import Callable, Container
from typing import NamedTuple

from hierarq.errors import ProblemError

MAX_NESTING = 100
_TOKEN = re.compile(r"[!&|()]|[^\s!&|()]+")
_LABEL = re.compile(r"\w[\w.-]*")
_HOW = "Join labels with & and |, put ! before one that must be absent, and group with brackets."


class Formula(NamedTuple):
    operator: str  # "|", "&" or "!"; or "" for a label
    operands: tuple["Formula", ...] = ()
    label: str = ""

    def holds(self, labels: Container[str]) -> bool:
        if not self.operator:
            return self.label in labels
        truths = (operand.holds(labels) for operand in self.operands)
        if self.operator == "!":
            return not next(truths)
        return any(truths) if self.operator == "|" else all(truths)

    def labels(self) -> set[str]:
        return set().union(*(operand.labels() for operand in self.operands)) if self.operator else {self.label}


_CONSTANTS = {"True": Formula("&"), "False": Formula("|")}


def parse_formula(text: str) -> Formula:
    if not isinstance(text, str):
        raise ProblemError(f"a formula must be a string, such as 'coffee & !plant', not {text!r}.")
    parser = _Parser(text)
    formula = parser.disjunction(depth=0)
    parser.expect("")
    return formula


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = ["", *reversed(_TOKEN.findall(text))]  # the next is last, and "" is the end

    def disjunction(self, depth: int) -> Formula:
        return self._joined("|", lambda: self._joined("&", lambda: self._operand(depth)))

    def expect(self, wanted: str) -> None:
        if (token := self.tokens.pop()) != wanted:
            raise self._misplaced(token)

    def _joined(self, operator: str, operand: Callable[[], Formula]) -> Formula:
        operands = [operand()]
        while self.tokens[-1] == operator:
            self.tokens.pop()
            operands.append(operand())
        return operands[0] if len(operands) == 1 else Formula(operator, tuple(operands))

    def _operand(self, depth: int) -> Formula:
        if depth > MAX_NESTING:
            raise ProblemError(f"the formula {self.text!r:.60} is nested over {MAX_NESTING} deep.")
        token = self.tokens.pop()
        if token == "!":
            return Formula("!", (self._operand(depth + 1),))
        if token == "(":
            inner = self.disjunction(depth + 1)
            self.expect(")")
            return inner
        if not _LABEL.fullmatch(token):
            raise self._misplaced(token)
        return _CONSTANTS.get(token.capitalize(), Formula("", label=token))

    def _misplaced(self, token: str) -> ProblemError:
        fault = f"has {token!r:.40} out of place" if token else "ends too soon"
        return ProblemError(f"the formula {self.text!r:.80} {fault}. {_HOW}")
