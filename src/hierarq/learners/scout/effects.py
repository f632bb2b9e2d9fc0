"""What each action does, as a chain of decision trees.

The links say whether it is available, whether the episode ends, how each variable changes, and the reward. Each tests
only those features, and earlier links, that experience shows to matter. So what an action did in one state carries
over to all that agree on them. The tree for the reward is shared by all actions, and can test the next state. So is
the tree for the duration, where there are durations.
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, inline, int64, kernel, routine
from hierarq.learners.scout.hashing import bucketed, claim, holds, mark, numbered, picked, table_size
from hierarq.learners.scout.samples import Samples
from hierarq.learners.scout.trees import Belief, Forest, finished, grow, new_forest
from hierarq.tables.codes import NAMED

AVAILABLE, ENDED, FIRST_CHANGE = range(3)  # the links. After the changes comes the reward
STAYS = 0  # a change is twice a difference, or one more than twice a new value


class Columns(NamedTuple):
    """Where each part of a sample stands in its row. The features come first."""

    action: int
    ended: int
    changes: int  # the first of one for each variable, as is the next
    next_values: int
    reward: int


class Effects(NamedTuple):
    forest: Forest
    columns: Columns
    roots: Array  # [action, link]
    duration_root: int  # NONE if each step takes 1
    tested: Array  # [action, link, column]: whether it matters to that action
    most_outcomes: Array  # by action: of any one pair
    values: Array  # keys of each (feature, value) seen


@inline
def columns_for(features: int, variables: int) -> Columns:
    changes = features + 2
    return Columns(features, features + 1, changes, changes + variables, changes + 2 * variables)


@inline
def changed(value: int, change: int) -> int:
    return change >> 1 if change & 1 else value + (change >> 1)


@kernel
def learn_effects(samples: Samples, variables: int, belief: Belief) -> Effects:
    outcomes, (seen, actions) = samples.outcomes, samples.available.shape
    columns, links = columns_for(samples.codes.shape[1], variables), FIRST_CHANGE + variables + 1
    roots, most_outcomes = np.zeros((actions, links), np.int64), np.zeros(actions, np.int64)
    tested, forest = np.zeros((actions, links, columns.reward + 1), np.bool_), new_forest()
    table, counts = _table_of(samples, columns)
    masks, ones, everywhere = np.zeros((len(table), seen), np.int64), np.ones(seen), np.arange(seen)
    for state in range(seen):
        for feature in range(columns.action):
            masks[feature, state] = samples.codes[state, feature]
    paths, mask_paths = np.zeros(table.shape, np.bool_), np.zeros(masks.shape, np.bool_)

    order, first = bucketed(table[columns.action], actions)
    for action in range(actions):
        rows = order[first[action] : first[action + 1]]
        endings, split = bucketed(picked(table[columns.ended], rows), 2)
        going_on = picked(rows, endings[: split[1]])
        most_outcomes[action] = _most_outcomes(outcomes, rows)
        for state in range(seen):
            masks[columns.action, state] = samples.available[state, action]
        for link in range(links - 1):
            if link == AVAILABLE:
                roots[action, link] = grow(forest, masks, everywhere, columns.action, ones, belief, mask_paths)
                _collect(mask_paths, everywhere, tested[action, link])
            else:
                if link >= FIRST_CHANGE:
                    _write_changes(table, going_on, columns, link - FIRST_CHANGE)
                own = rows if link == ENDED else going_on
                roots[action, link] = grow(forest, table, own, columns.action + link, counts, belief, paths)
                _collect(paths, rows, tested[action, link])

    root = grow(forest, table, order, columns.reward, counts, belief, paths)
    is_timed = _write_durations(table, outcomes, columns)
    duration_root = grow(forest, table, order, columns.reward, counts, belief, paths) if is_timed else int64(NONE)
    for action in range(actions):
        roots[action, -1] = root
        _collect(paths, order[first[action] : first[action + 1]], tested[action, -1])
    return Effects(finished(forest), columns, roots, duration_root, tested, most_outcomes, _values(samples.codes))


@routine
def _table_of(samples: Samples, columns: Columns) -> tuple[Array, Array]:
    """[column, sample], less the changes; and each sample's count."""
    table, counts = np.zeros((columns.reward + 1, len(samples.outcomes)), np.int64), np.empty(len(samples.outcomes))
    for row in range(len(counts)):
        sample = samples.outcomes[row]
        for feature in range(columns.action):
            table[feature, row] = samples.codes[sample.state, feature]
        for variable in range(columns.reward - columns.next_values if sample.next != NONE else 0):
            table[columns.next_values + variable, row] = samples.codes[sample.next, variable]
        table[columns.action, row], table[columns.ended, row] = sample.action, sample.next == NONE
        table[columns.reward, row], counts[row] = np.float64(sample.reward + 0.0).view(np.int64), sample.count
    return table, counts


@routine
def _write_durations(table: Array, outcomes: Array, columns: Columns) -> bool:
    """In place of the rewards. False if all are 1."""
    is_timed = False
    for row in range(len(outcomes)):
        table[columns.reward, row] = np.float64(outcomes[row].duration).view(np.int64)
        is_timed |= outcomes[row].duration != 1
    return is_timed


@routine
def _write_changes(table: Array, rows: Array, columns: Columns, variable: int) -> None:
    """A number's change is a difference, unless more values have led to its new value than have moved by that."""
    befores, afters = picked(table[variable], rows), picked(table[columns.next_values + variable], rows)
    moves, differences = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for place in range(len(rows)):
        moves[place], differences[place] = mark(0, befores[place]) + afters[place], afters[place] - befores[place]
    (moves, _), (by_difference, count), (by_value, _) = numbered(moves), numbered(differences), numbered(afters)
    difference_uses, value_uses, known = np.zeros(count, np.int64), np.zeros(len(rows), np.int64), 0
    for place in range(len(rows)):
        if moves[place] == known:
            difference_uses[by_difference[place]] += 1
            value_uses[by_value[place]] += differences[place] != 0
            known += 1
    for place in range(len(rows)):
        is_number = max(befores[place], afters[place]) < NAMED
        is_usual = difference_uses[by_difference[place]] >= value_uses[by_value[place]]
        is_difference = differences[place] == 0 or (is_number and is_usual)
        change = 2 * differences[place] if is_difference else 2 * afters[place] + 1
        table[columns.changes + variable, rows[place]] = change


@routine
def _most_outcomes(outcomes: Array, rows: Array) -> int:
    states = np.empty(len(rows), np.int64)
    for place in range(len(rows)):
        states[place] = outcomes[rows[place]].state
    numbers, count = numbered(states)
    kinds, most = np.zeros(count, np.int64), int64(0)
    for number in numbers:
        kinds[number] += 1
        most = max(most, kinds[number])
    return most


@routine
def _values(codes: Array) -> Array:
    marks = np.empty(codes.size, np.int64)
    for place in range(codes.size):
        state, feature = divmod(place, codes.shape[1])
        marks[place] = mark(feature, codes[state, feature])
    keys = np.zeros(table_size(numbered(marks)[1]), np.int64)
    for place in range(len(marks)):
        claim(keys, marks[place])
    return keys


def inputs_of(effects: Effects, action: int, link: int) -> set[int]:
    """The features that a link depends on, itself or through earlier links."""
    columns, found = effects.columns, set()
    for column in np.flatnonzero(effects.tested[action, link]).tolist():
        if column >= columns.next_values:
            variable = column - columns.next_values
            found |= {variable} | inputs_of(effects, action, FIRST_CHANGE + variable)
        elif column != columns.action:
            found |= {column} if column < columns.action else inputs_of(effects, action, column - columns.action)
    return found


@inline
def has_value(effects: Effects, feature: int, value: int) -> bool:
    return holds(effects.values, mark(feature, value))


@inline
def _collect(paths: Array, rows: Array, tested: Array) -> None:
    """Note the columns on these rows' paths, and clear those for the next tree."""
    for column in range(len(tested)):
        for row in rows:
            tested[column] |= paths[column, row]
            paths[column, row] = False
