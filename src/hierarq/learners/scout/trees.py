"""Decision trees from a row of columns to a distribution of labels. A branch is a group of one column's values."""

import math
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, inline, int64, record, routine
from hierarq.learners.scout.grouping import Grouping, Labels, grouped
from hierarq.learners.scout.hashing import bucketed, claim, mark, numbered, picked, slot, table_size
from hierarq.learners.scout.parents import contexts_of, fewest_parents, table_entries, varying

LEAF, CONTEXT = -1, -2  # in place of a column. The context is all of a tree's parents together
# A value never seen takes the `usual` branch, which is `a guess` unless most values took it.
TREE_NODE = record(column="i4", usual="i4", is_guess="?", first="i4", last="i4")
LABEL = record(label="i8", chance="f8")


class Forest(NamedTuple):
    nodes: Array
    labels: Array  # a leaf's are first..last-1
    keys: Array  # of (node, value)
    children: Array  # by slot of those


class GrowingForest(NamedTuple):
    nodes: list[tuple[int, int, bool, int, int]]
    labels: list[tuple[int, float]]
    branches: list[tuple[int, int]]  # a key, and its child


@inline
def labels_for(forest: Forest, root: int, parents: Array, columns: Array) -> tuple[Array, bool]:
    """The labels of this row's leaf, and whether reaching it took a guess."""
    node, is_guess = root, False
    while forest.nodes[node].column != LEAF:
        test, value = forest.nodes[node], int64(0)
        if test.column == CONTEXT:
            for column in range(len(parents)):
                value += mark(column, columns[column]) if parents[column] else 0
        else:
            value = columns[test.column]
        place = slot(forest.keys, mark(node, value))
        is_guess |= test.is_guess and forest.keys[place] == 0
        node = int64(forest.children[place] if forest.keys[place] else test.usual)
    return forest.labels[forest.nodes[node].first : forest.nodes[node].last], is_guess


@routine
def new_forest() -> GrowingForest:
    """Its node 0 is the tree of no samples. The other lists begin with an entry that is never read, for its type."""
    zero = int64(0)
    return GrowingForest([(zero + LEAF, zero, zero > 0, zero, zero)], [(zero, 0.0)], [(mark(NONE, zero), zero)])


@routine
def finished(growing: GrowingForest) -> Forest:
    nodes, labels = np.empty(len(growing.nodes), TREE_NODE), np.empty(len(growing.labels), LABEL)
    for place in range(len(nodes)):
        node = nodes[place]
        node.column, node.usual, node.is_guess, node.first, node.last = growing.nodes[place]
    for place in range(len(labels)):
        labels[place].label, labels[place].chance = growing.labels[place]
    keys = np.zeros(table_size(len(growing.branches)), np.int64)
    children = np.zeros(len(keys), np.int64)
    for key, child in growing.branches:
        children[claim(keys, key)] = child
    return Forest(nodes, labels, keys, children)


@routine
def grow(
    forest: GrowingForest, table: Array, rows: Array, target: int, counts: Array, prior: float, tested: Array
) -> tuple[int, Array]:
    """A tree for one column of the table [column, row], from those before it. Returns its root and its parents.

    Where those columns determine the label, the tree fits exactly, on as few of them as it can. Otherwise it splits
    only where that is more probable than not. `tested[column, row]` is set for each column that a row's path tests.
    """
    if len(rows) == 0:
        return 0, np.zeros(len(table), np.bool_)
    numbers, kinds = numbered(picked(table[target], rows))
    order = bucketed(numbers, kinds)[0]
    rows, numbers = picked(rows, order), picked(numbers, order)
    parents = varying(table, rows, target if kinds > 1 else 0)
    is_random = table_entries(contexts_of(table, rows, parents), numbers) == 0
    if not is_random:
        parents = fewest_parents(table, rows, numbers, parents)
    weights, total = np.empty(len(rows)), 0.0
    for place in range(len(rows)):
        weights[place] = counts[rows[place]] if is_random else 1.0
        total += weights[place]
    root = len(forest.nodes)
    forest.nodes.append(forest.nodes[0])
    shares = np.zeros(kinds)
    for place in range(len(rows)):
        shares[numbers[place]] += prior * weights[place] / total
    everything = Labels(numbers, weights, shares, prior)
    waiting = [(root, bucketed(numbers, kinds)[0])]
    while waiting:
        node, places = waiting.pop()
        own_rows, labels = picked(rows, places), _some(everything, places)
        column, values, grouping = _best_split(table, own_rows, labels, parents, is_random)
        if column == LEAF:
            _add_leaf(forest, node, table[target], own_rows, labels)
            continue
        first_child = _add_split(forest, node, column, values, grouping)
        for each in range(len(parents)):
            for row in own_rows[: len(own_rows) * (each == column or (column == CONTEXT and parents[each]))]:
                tested[each, row] = True
        order, first = bucketed(grouping.groups, len(grouping.sizes))
        for group in range(len(grouping.sizes)):
            waiting.append((first_child + group, picked(places, order[first[group] : first[group + 1]])))
    return root, parents


@routine
def _some(labels: Labels, places: Array) -> Labels:
    """Those at these places, numbered afresh, so that the work on them is in proportion to their number."""
    numbers, kinds = numbered(picked(labels.numbers, places))
    weights, priors = np.empty(len(places)), np.empty(kinds)
    for place in range(len(places)):
        weights[place] = labels.weights[places[place]]
        priors[numbers[place]] = labels.priors[labels.numbers[places[place]]]
    return Labels(numbers, weights, priors, labels.prior)


@routine
def _best_split(
    table: Array, rows: Array, labels: Labels, parents: Array, is_random: bool
) -> tuple[int, Array, Grouping]:
    """A column, its values and their groups. The context is the last resort."""
    chosen, chosen_values, best = int64(LEAF), rows, Grouping(rows, rows, 0.0)
    if len(labels.priors) == 1:
        return chosen, chosen_values, best
    candidates = 0
    for is_parent in parents:
        candidates += is_parent
    highest = math.log(candidates + 1) if is_random else -np.inf  # the price of naming a column
    for column in range(len(parents) + 1):
        is_context = column == len(parents)
        if (chosen == LEAF and candidates > 1) if is_context else parents[column]:
            values = contexts_of(table, rows, parents) if is_context else picked(table[column], rows)
            grouping = grouped(values, labels, is_random)
            if len(grouping.sizes) > 1 and grouping.score > highest:
                chosen, chosen_values, best = CONTEXT if is_context else column, values, grouping
                highest = grouping.score
    return chosen, chosen_values, best


@routine
def _add_leaf(forest: GrowingForest, node: int, targets: Array, rows: Array, labels: Labels) -> None:
    first, total = len(forest.labels), 0.0
    for weight in labels.weights:
        total += weight
    weight = 0.0
    for place in range(len(rows)):
        weight += labels.weights[place]
        if place + 1 == len(rows) or labels.numbers[place + 1] != labels.numbers[place]:
            forest.labels.append((targets[rows[place]], weight / total))
            weight = 0.0
    forest.nodes[node] = int64(LEAF), int64(0), first < 0, first, len(forest.labels)


@routine
def _add_split(forest: GrowingForest, node: int, column: int, values: Array, grouping: Grouping) -> int:
    """Returns its first child."""
    first_child, usual, sizes = len(forest.nodes), 0, grouping.sizes
    for group in range(len(sizes)):
        forest.nodes.append(forest.nodes[0])
        usual = group if sizes[group] > sizes[usual] else usual
    numbers, count = numbered(values)
    added = 0
    for place in range(len(values)):
        if numbers[place] == added:
            forest.branches.append((mark(node, values[place]), first_child + grouping.groups[place]))
            added += 1
    forest.nodes[node] = column, first_child + usual, 2 * sizes[usual] < count, int64(0), int64(0)
    return first_child
