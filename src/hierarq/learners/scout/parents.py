"""The columns that a label depends on."""

import numpy as np

from hierarq.jit import Array, routine
from hierarq.learners.scout.grouping import Labels, grouped
from hierarq.learners.scout.hashing import mark, numbered


@routine
def varying(table: Array, rows: Array, candidates: Array) -> Array:
    """Whether each column of the table is a candidate, and has two values in these rows."""
    found = np.zeros(len(table), np.bool_)
    for column in range(len(table)):
        if not candidates[column]:
            continue
        for row in rows:
            if table[column, row] != table[column, rows[0]]:
                found[column] = True
                break
    return found


@routine
def contexts_of(table: Array, rows: Array, parents: Array) -> Array:
    """For each row, the hash of its values in these columns."""
    contexts = np.zeros(len(rows), np.int64)
    for column in range(len(parents)):
        if parents[column]:
            _include(contexts, table, rows, column, 1)
    return contexts


@routine
def table_entries(contexts: Array, labels: Array) -> int:
    """How many contexts there are, or 0 if one of them has two labels."""
    numbers, count = numbered(contexts)
    known, label_of = 0, np.empty(count, np.int64)
    for place in range(len(numbers)):
        if numbers[place] == known:
            label_of[known] = labels[place]
            known += 1
        elif label_of[numbers[place]] != labels[place]:
            return 0
    return count


@routine
def fewest_parents(table: Array, rows: Array, labels: Array, candidates: Array) -> Array:
    """Drop each column that the others can do without, from the first or from the last: whichever leaves less."""
    best, fewest, whole = candidates, len(rows) + 1, contexts_of(table, rows, candidates)
    for backwards in range(2):
        parents, contexts, entries = candidates.copy(), whole.copy(), len(rows)
        for turn in range(len(parents)):
            column = len(parents) - 1 - turn if backwards else turn
            if parents[column]:
                _include(contexts, table, rows, column, -1)
                left = table_entries(contexts, labels)
                if left:
                    parents[column], entries = False, left
                else:
                    _include(contexts, table, rows, column, 1)
        if entries < fewest:
            best, fewest = parents, entries
    return best


@routine
def likeliest_parents(table: Array, rows: Array, labels: Labels, candidates: Array, is_used: Array) -> Array:
    """For a label that is left to chance: drop each column without which the others' groups are more probable.

    While contexts have few samples, dropping any column helps. So those that the tree already uses come last.
    """
    parents, contexts = candidates.copy(), contexts_of(table, rows, candidates)
    is_random = len(rows) > 0  # always so. For a literal, Numba would compile `grouped` a second time
    highest = grouped(contexts, labels, is_random).score
    left = 0
    for is_parent in parents:
        left += is_parent
    for turn in range(2 * len(parents)):
        is_second_pass, column = divmod(turn, len(parents))
        if parents[column] and is_used[column] == is_second_pass and left > 2:
            _include(contexts, table, rows, column, -1)
            grouping = grouped(contexts, labels, is_random)
            if grouping.score > highest and len(grouping.sizes) > 1:
                parents[column], highest, left = False, grouping.score, left - 1
            else:
                _include(contexts, table, rows, column, 1)
    return parents


@routine
def _include(contexts: Array, table: Array, rows: Array, column: int, sign: int) -> None:
    for place in range(len(rows)):
        contexts[place] += sign * mark(column, table[column, rows[place]])
