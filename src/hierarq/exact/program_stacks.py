"""Finding the situation that a user means by a state and a `stack` of programs and tasks."""

from collections.abc import Sequence
from typing import Any

from hierarq.describe.call_tree import CallTree
from hierarq.describe.programs.frames import Frame
from hierarq.describe.programs.situation import Situation
from hierarq.errors import ProblemError, ordered
from hierarq.tables.tree import Tree


def frames_by_task(call_tree: CallTree, situation: Situation) -> dict[str, Frame]:
    variables: Any = call_tree.readers.variables
    return dict(zip(variables.task_names(situation.stop.path), situation.stop.frames, strict=True))


def point_of(
    stack: Sequence[Any], beginning: int, situations: list[Situation], call_tree: CallTree, tree: Tree
) -> tuple[int, int]:
    """A row with the state of `beginning`, where the root starts, and a node. The root's own start comes first.

    A program is named alone or with its arguments, and stands at the first of its yields that fits.
    """
    wanted, state = [getattr(each, "name", each) for each in ordered(stack, "stack")], situations[beginning].state
    rows = [row for row, situation in enumerate(situations) if situation.state == state]
    fits = [
        (row, node)
        for row in rows
        for node, own in enumerate(call_tree.nodes)
        if tree.allowed[row, own.edges].any() and _is_named(wanted, call_tree, node, situations[row])
    ]
    if not fits:
        raise ProblemError(f"no episode has {' > '.join(map(str, wanted))!r} running in {state!r}.")
    fits = [fit for fit in fits if fit[0] == beginning] or fits
    frames = {fit: situations[fit[0]].stop.frames for fit in fits}
    if len(calls := sorted({" > ".join(frame.call for frame in own) for own in frames.values()})) > 1:
        raise ProblemError(f"in {state!r}, that stack could be {' or '.join(calls[:5])}. Give the arguments.")
    return min(fits, key=lambda fit: [frame.number for frame in frames[fit]])


def _is_named(wanted: list[str], call_tree: CallTree, node: int, situation: Situation) -> bool:
    """The task through which a task calls a program may be left out."""
    frames, stack = frames_by_task(call_tree, situation), call_tree.stack(node)
    if any(task in call_tree.readers.variables.memory and task not in frames for task in stack):
        return False
    starters = {caller for caller, task in zip(stack, stack[1:], strict=False) if caller.startswith(f"{task}(")}
    for tasks in (stack, [task for task in stack if task not in starters]):
        spellings = [{task, frames[task].call} if task in frames else {task} for task in tasks]
        if len(wanted) == len(tasks) and all(map(set.__contains__, spellings, wanted)):
            return True
    return False
