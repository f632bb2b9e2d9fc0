"""Decision trees from a row of columns to a distribution of labels.

A node tests one column, or as a last resort several together. Each branch is a group of the values found there.
Leaves that seem to have the same distribution share it.
"""

import math
from typing import NamedTuple

import numpy as np

from hierarq.jit import Array, inline, int64, record, routine
from hierarq.learners.scout.grouping import Grouping, Labels, grouped, labels_at
from hierarq.learners.scout.hashing import bucketed, claim, mark, numbered, picked, slot, table_size
from hierarq.learners.scout.parents import contexts_of, fewest_parents, likeliest_parents, table_entries, varying

# A value never seen takes the `usual` branch, which is 0 at a leaf. That is a guess unless most values took it.
TREE_NODE = record(usual="i4", is_guess="?", first="i4", last="i4")
LABEL = record(label="i8", chance="f8", samples="f8", leaf="i8")  # those of its leaf; that leaf's first label


class Forest(NamedTuple):
    nodes: Array
    labels: Array  # a leaf's are first..last-1
    columns: Array  # likewise, those that any other node tests
    keys: Array  # of (node, value)
    children: Array  # by slot of those


class Belief(NamedTuple):
    prior: float  # the samples that it is worth
    is_sparse: bool  # whether hardly any state comes twice, so that an exact fit shows nothing


class GrowingForest(NamedTuple):
    nodes: list[tuple[int, bool, int, int]]
    labels: list[tuple[int, float, float, int]]
    columns: list[int]
    branches: list[tuple[int, int]]  # a key, and its child


@inline
def labels_for(forest: Forest, root: int, row: Array) -> tuple[Array, bool]:
    """The labels of this row's leaf, and whether reaching it took a guess."""
    number, is_guess = root, False
    while forest.nodes[number].usual:
        node, value = forest.nodes[number], int64(0)
        for column in forest.columns[node.first : node.last]:
            value += mark(column, row[column])
        place = slot(forest.keys, mark(number, value))
        is_guess |= node.is_guess and forest.keys[place] == 0
        number = int64(forest.children[place] if forest.keys[place] else node.usual)
    return forest.labels[forest.nodes[number].first : forest.nodes[number].last], is_guess


@routine
def new_forest() -> GrowingForest:
    """Its node 0 is the tree of no samples. The other lists begin with an entry that is never read, for its type."""
    zero = int64(0)
    return GrowingForest([(zero, zero > 0, zero, zero)], [(zero, 0.0, 0.0, zero)], [zero], [(mark(zero, zero), zero)])


@routine
def finished(growing: GrowingForest) -> Forest:
    nodes, labels = np.empty(len(growing.nodes), TREE_NODE), np.empty(len(growing.labels), LABEL)
    for place in range(len(nodes)):
        node = nodes[place]
        node.usual, node.is_guess, node.first, node.last = growing.nodes[place]
    for place in range(len(labels)):
        entry = labels[place]
        entry.label, entry.chance, entry.samples, entry.leaf = growing.labels[place]
    columns = np.empty(len(growing.columns), np.int64)
    for place in range(len(columns)):
        columns[place] = growing.columns[place]
    keys = np.zeros(table_size(len(growing.branches)), np.int64)
    children = np.zeros(len(keys), np.int64)
    for key, child in growing.branches:
        children[claim(keys, key)] = child
    return Forest(nodes, labels, columns, keys, children)


@routine
def grow(
    forest: GrowingForest, table: Array, rows: Array, target: int, counts: Array, belief: Belief, tested: Array
) -> int:
    """A tree for one column of the table [column, row], from those before it. Returns its root.

    Where those columns determine the label, the tree fits exactly, on as few of them as it can. Otherwise it splits
    only where that is more probable than not. `tested[column, row]` is set for each column that a row's path tests.
    """
    if len(rows) == 0:
        return 0
    numbers, kinds = numbered(picked(table[target], rows))
    root = len(forest.nodes)
    forest.nodes.append((int64(0), root < 0, len(forest.labels), len(forest.labels) + 1))
    if kinds == 1:
        forest.labels.append((table[target, rows[0]], 1.0, 0.0, len(forest.labels)))
        return root
    order = bucketed(numbers, kinds)[0]
    rows, numbers = picked(rows, order), picked(numbers, order)
    parents = varying(table, rows, np.arange(len(table)) < target)
    is_random = belief.is_sparse or table_entries(contexts_of(table, rows, parents), numbers) == 0
    if not is_random:
        parents = fewest_parents(table, rows, numbers, parents)
    labels = _weighted(numbers, kinds, counts, rows, is_random, belief.prior)
    is_used = np.zeros(len(parents), np.bool_)  # by column: whether a split so far tests it
    waiting, leaves = [(root, np.arange(len(rows)))], np.full(len(rows), root)
    while waiting:
        node, places = waiting.pop()
        own_rows = picked(rows, places)
        columns, grouping = _best_split(table, own_rows, labels_at(labels, places), parents, is_used, is_random)
        if len(grouping.sizes) == 0:
            continue
        first_child = _add_split(forest, node, columns, contexts_of(table, own_rows, columns), grouping)
        for column in range(len(columns)):
            if columns[column]:
                is_used[column] = True
                for row in own_rows:
                    tested[column, row] = True
        order, first = bucketed(grouping.groups, len(grouping.sizes))
        order = picked(places, order)
        for group in range(len(grouping.sizes)):
            for at in range(first[group], first[group + 1]):
                leaves[order[at]] = first_child + group
            if numbers[order[first[group]]] != numbers[order[first[group + 1] - 1]]:  # they are in order of label
                waiting.append((first_child + group, order[first[group] : first[group + 1]]))
    _add_leaves(forest, leaves, picked(table[target], rows), labels, is_random)
    return root


@routine
def _weighted(numbers: Array, kinds: int, counts: Array, rows: Array, is_random: bool, prior: float) -> Labels:
    """Where nothing is random, seeing a row again tells nothing."""
    weights, shares, total = np.empty(len(rows)), np.zeros(kinds), 0.0
    for place in range(len(rows)):
        weights[place] = counts[rows[place]] if is_random else 1.0
        total += weights[place]
    for place in range(len(rows)):
        shares[numbers[place]] += weights[place] / total
    return Labels(numbers, weights, shares, prior)


@routine
def _best_split(
    table: Array, rows: Array, labels: Labels, parents: Array, is_used: Array, is_random: bool
) -> tuple[Array, Grouping]:
    """The columns to test, and the groups of their values. There are no groups if this should be a leaf."""
    chosen, best = parents, Grouping(rows[:0], rows[:0], 0.0)
    candidates, count = varying(table, rows, parents), 0
    for is_candidate in candidates:
        count += is_candidate
    # The price of naming a column, and that of the Bayesian information criterion, so that false splits become rare.
    highest = math.log(count + 1) + math.log(labels.weights.sum()) / 2 if is_random else -np.inf
    for column in range(len(candidates) + 1):
        if column < len(candidates) and candidates[column]:
            columns = np.arange(len(candidates)) == column
        elif column == len(candidates) and count > 1 and len(best.sizes) == 0:
            columns = likeliest_parents(table, rows, labels, candidates, is_used) if is_random else candidates
        else:
            continue
        grouping = grouped(contexts_of(table, rows, columns), labels, is_random)
        if len(grouping.sizes) > 1 and grouping.score > highest:
            chosen, best, highest = columns, grouping, grouping.score
    return chosen, best


@routine
def _add_split(forest: GrowingForest, node: int, columns: Array, values: Array, grouping: Grouping) -> int:
    """Returns its first child."""
    first_child, first_column, usual, sizes = len(forest.nodes), len(forest.columns), 0, grouping.sizes
    for column in range(len(columns)):
        if columns[column]:
            forest.columns.append(column)
    for group in range(len(sizes)):
        forest.nodes.append(forest.nodes[0])
        usual = group if sizes[group] > sizes[usual] else usual
    numbers, count = numbered(values)
    added = 0
    for place in range(len(values)):
        if numbers[place] == added:
            forest.branches.append((mark(node, values[place]), first_child + grouping.groups[place]))
            added += 1
    forest.nodes[node] = first_child + usual, 2 * sizes[usual] < count, first_column, len(forest.columns)
    return first_child


@routine
def _add_leaves(forest: GrowingForest, leaves: Array, targets: Array, labels: Labels, is_random: bool) -> None:
    """`leaves` and `targets` are each row's node and label."""
    groups, count = labels.numbers, len(labels.shares)
    if is_random:
        grouping = grouped(leaves, labels, is_random)
        groups, count = grouping.groups, len(grouping.sizes)
    order, first = bucketed(groups, count)
    for group in range(count):
        begin, end, first_label = first[group], first[group + 1], len(forest.labels)
        total, weight = 0.0, 0.0
        for at in range(begin, end):
            total += labels.weights[order[at]]
        for at in range(begin, end):
            weight += labels.weights[order[at]]
            if at + 1 == end or targets[order[at + 1]] != targets[order[at]]:
                forest.labels.append((targets[order[at]], weight / total, total, first_label))
                weight = 0.0
        for at in range(begin, end):
            forest.nodes[leaves[order[at]]] = int64(0), first_label < 0, first_label, len(forest.labels)
