"""The usual text format of a reward machine. It is parsed, and nothing in it is run.

    0                                        # the first stage
    [2]                                      # the final stages
    (0,1,'f&!n',ConstantRewardFunction(0))   # each other line: from, to, formula, reward

Where no edge matches, the episode ends with 0.
"""

import ast
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hierarq.describe.reward_machines.automaton import MachineEdge, Stage, checked_edge
from hierarq.errors import LimitError, ProblemError

MAX_BYTES = 10_000_000
_CONSTANT = "ConstantRewardFunction"
_FIRST = "the first stage, such as 0"
_FINAL = "the list of final stages, such as [2]"
_EDGE = f"an edge, such as (0,1,'f&!n',{_CONSTANT}(0))"


def read_machine(path: Path) -> tuple[Stage, list[MachineEdge], list[Stage]]:
    """The first stage, the edges and the final stages. One more final stage is where no edge matches."""
    lines = _lines_of(path)
    if len(lines) < 3:
        raise ProblemError(f"{path} is too short. It needs {_FIRST}; {_FINAL}; and a line for each edge.")

    def read(place: int, wanted: str, meaning: Callable[[ast.expr], Any]) -> Any:
        number, line = lines[place]
        try:
            return meaning(ast.parse(line, mode="eval").body)
        except ProblemError as error:
            raise ProblemError(f"{path}, line {number}: {error}") from None
        except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
            raise ProblemError(f"{path}, line {number}: {line!r:.80} is not {wanted}.") from None

    first, final = read(0, _FIRST, _stage), read(1, _FINAL, _stages)
    edges = [read(place, _EDGE, _edge) for place in range(2, len(lines))]
    named = dict.fromkeys([first, *(stage for edge in edges for stage in (edge.source, edge.target))])
    failed = next(stage for stage in itertools.count(-1, -1) if stage not in named and stage not in final)
    falls = [MachineEdge(stage, "True", failed, 0.0) for stage in named if stage not in final]
    return first, edges + falls, [*final, failed]


def _lines_of(path: Path) -> list[tuple[int, str]]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LimitError(f"{path} is past the limit of {MAX_BYTES:,} bytes for a reward machine.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise ProblemError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ProblemError(f"{path} is not UTF-8 text; save it as that.") from error
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")]


def _stage(node: ast.expr) -> Stage:
    stage = ast.literal_eval(node)
    if not isinstance(stage, int | str):
        raise ValueError
    return stage


def _stages(node: ast.expr) -> list[Stage]:
    return list(map(_stage, node.elts if isinstance(node, ast.List | ast.Set | ast.Tuple) else [node]))


def _edge(node: ast.expr) -> MachineEdge:
    match node:
        case ast.Tuple(elts=[ast.Tuple() as inner]):  # the line ends in a comma
            return _edge(inner)
        case ast.Tuple(elts=[source, target, ast.Constant(value=str(formula)), reward]):
            return checked_edge((_stage(source), formula, _stage(target), _reward(reward)))
    raise ValueError


def _reward(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name), args=[amount], keywords=[]) if name == _CONSTANT:
            return ast.literal_eval(amount)
        case ast.Call(func=ast.Name(id=name)) if name != _CONSTANT:
            raise ProblemError(
                f"{name} is not a constant reward. Write {_CONSTANT}(1), and let the world pay the rest."
            )
    return ast.literal_eval(node)
