"""Under a reward machine, a model-based learner's counts with the machine taken out, so that another can be put in."""

from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reward_machines.automaton import STAGE
from hierarq.describe.reward_machines.product import Labelled
from hierarq.describe.text import text_of
from hierarq.describe.variables import Row, State
from hierarq.errors import ProblemError
from hierarq.learners.core.counts import Counts
from hierarq.learners.core.notes import Columns, Notes

STEPS, STATES = "world_steps", "world_states"
_STEP = [("before", "i8"), ("action", "i8"), ("after", "i8"), ("ended", "?"), ("count", "i8")]
_STEP += [("reward", "f8"), ("duration", "f8")]
_SAMPLE = [("state", "i8"), ("action", "i8"), ("next_state", "i8"), *_STEP[4:]]


def world_notes(history: Counts, call_tree: CallTree, states: list[State], labelled: Labelled) -> Notes:
    """`states` go on to those that only end episodes."""
    variables, steps, numbers = call_tree.readers.variables, dict[Any, Any](), dict[Row, int]()
    column, rows = variables.index(STAGE), call_tree.readers.rows(states)
    outcomes = history.outcomes[1 : history.totals["outcomes"] + 1]
    for pair, next_seen, exit, *sample in outcomes[["pair", "next", "exit", "count", "reward", "duration"]].tolist():
        seen, action = divmod(pair, history.actions)
        arrival = exit if next_seen == NONE else history.seen["row"][next_seen]
        if arrival == NONE:
            continue
        before, after = rows[history.seen["row"][seen]], rows[arrival]
        edge = labelled.edge_taken(before[column], after[:column])
        is_final = edge.target in labelled.machine.final
        ends = [numbers.setdefault(row[:column] + row[column + 1 :], len(numbers)) for row in (before, after)]
        key, (count, reward, duration) = (ends[0], action, ends[1]), sample
        # The stage in which the machine does least shows best what the world did.
        interference = is_final, abs(edge.reward)
        if key not in steps or interference < steps[key][0]:
            steps[key] = interference, (*key, next_seen == NONE and not is_final, count, reward - edge.reward, duration)
    table = np.array([step for _, step in steps.values()], _STEP)
    texts = np.array([list(map(text_of, row)) for row in numbers], str).reshape(len(numbers), len(variables) - 1)
    return {STEPS: {name: table[name] for name, _ in _STEP}, STATES: {"values": texts}}


def with_machine(steps: Columns, worlds: list[Row | None], labelled: Labelled) -> tuple[Columns, list[Row]]:
    """Each step as a sample for each open stage, and the rows of the states that those number."""
    machine, column, numbers, samples = labelled.machine, len(labelled.variables), dict[Row, int](), []

    def number(world: Row, stage: Any) -> int:
        return numbers.setdefault((*world[:column], stage, *world[column:]), len(numbers))

    for before, action, after, ended, count, reward, duration in zip(
        *(steps[n].tolist() for n, _ in _STEP), strict=True
    ):
        source, target = worlds[before], worlds[after]
        if action == NONE or source is None or target is None or not _has_labels(labelled, target[:column]):
            continue
        for stage in machine.open_stages:
            edge = labelled.edge_taken(stage, target[:column])
            arrival = NONE if ended or edge.target in machine.final else number(target, edge.target)
            samples.append((number(source, stage), action, arrival, count, reward + edge.reward, duration))
    table = np.array(samples, _SAMPLE)
    return {name: table[name] for name, _ in _SAMPLE}, list(numbers)


def _has_labels(labelled: Labelled, row: Row) -> bool:
    """An old run's state may be none of this world's."""
    try:
        labelled.labels_of(row)
    except ProblemError:
        return False
    return True
