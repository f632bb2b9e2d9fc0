"""Sorting a column's values into groups that share a distribution of labels.

The groups have a Chinese restaurant process as their prior. Each value in turn joins the group under which its labels
are likeliest, or begins a new one.

Problems have exact zeros, so a group is taken to have an unknown number of possible labels, drawn by their overall
shares, with uniform chances among those. With γ the prior chance of only one, and (x)ₘ the rising factorial, n samples
of k labels then have this probability (Gnedin, "A species sampling model with finitely many types", 2010):

    (k − 1)! (1 − γ)ₖ₋₁ (γ)ₙ₋ₖ / [(n − 1)! (1 + γ)ₙ₋₁]  ×  Π shareᵢ nᵢ!
"""

import math
from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, inline, int64, record, routine
from hierarq.learners.scout.hashing import bucketed, numbered, picked

# `gain` and `shared` are for the value being placed, which is `compared`: its labels' log odds, and their number.
_GROUP = record(weight="f8", values="i8", kinds="i8", gain="f8", shared="i8", compared="i8")
_ENTRY = record(weight="f8", group="i8", sibling="i8")  # of one label, listed by label; 0 ends a list
_BITS = 64


class Labels(NamedTuple):
    """Those of some rows, in order of label."""

    numbers: Array  # by row, from 0 up
    weights: Array  # by row
    shares: Array  # by label: of the whole tree's weight
    prior: float  # the odds against a group having only one label


class Grouping(NamedTuple):
    groups: Array  # by row
    sizes: Array  # by group: how many values it has
    score: float  # the log of its posterior odds against one group


@routine
def labels_at(labels: Labels, places: Array) -> Labels:
    """Those at these places, numbered afresh, so that the work on them is in proportion to their number."""
    numbers, kinds = numbered(picked(labels.numbers, places))
    weights, shares = np.empty(len(places)), np.empty(kinds)
    for place in range(len(places)):
        weights[place] = labels.weights[places[place]]
        shares[numbers[place]] = labels.shares[labels.numbers[places[place]]]
    return Labels(numbers, weights, shares, labels.prior)


@routine
def _heaviest_first(numbers: Array, count: int, weights: Array) -> Array:
    """The values by the binary length of their weight, so that well-known ones begin the groups."""
    totals, ranks = np.zeros(count), np.empty(count, np.int64)
    for place in range(len(numbers)):
        totals[numbers[place]] += weights[place]
    for value in range(count):
        ranks[value] = _BITS - math.frexp(totals[value])[1]
    return bucketed(ranks, _BITS)[0]


@inline
def _log_rising(start: float, count: float) -> float:
    """log start (start + 1) ... (start + count − 1)"""
    if count <= 1:
        return math.log(start) if count else 0.0
    return math.lgamma(start + count) - math.lgamma(start)


@inline
def _log_label(share: float, count: float) -> float:
    return math.log(share) + _log_rising(2.0, count - 1)


@inline
def _log_size(count: float, kinds: int, prior: float) -> float:
    """The part of the log probability that depends only on n and k."""
    certain = 1 / (1 + prior)
    of_kinds = _log_rising(1.0, kinds - 1.0) + _log_rising(1 - certain, kinds - 1.0)
    of_count = _log_rising(1.0, count - 1) + _log_rising(1 + certain, count - 1)
    return of_kinds + _log_rising(certain, count - kinds) - of_count


@routine
def grouped(values: Array, labels: Labels, is_random: bool) -> Grouping:
    """Where nothing is random, values go together just if they have the same labels."""
    numbers, count = numbered(values)
    order, first = bucketed(numbers, count)
    groups, entries = np.zeros(count, _GROUP), np.zeros(len(values) + 1, _ENTRY)
    lists, totals = np.zeros(len(labels.shares), np.int64), np.zeros(len(labels.shares))
    own, weights = np.empty(len(labels.shares), np.int64), np.empty(len(labels.shares))
    rivals, group_of = np.empty(count, np.int64), np.empty(len(values), np.int64)
    made, entered, score = 0, 0, -math.lgamma(count)
    for value in _heaviest_first(numbers, count, labels.weights):
        rows = order[first[value] : first[value + 1]]
        kinds, weight = _sum_by_label(labels, rows, own, weights)
        score += _log_size(weight, kinds, labels.prior)
        compared = 0
        for kind in range(kinds):
            alone, entry = _log_label(labels.shares[own[kind]], weights[kind]), lists[own[kind]]
            score += alone
            totals[own[kind]] += weights[kind]
            while entry:
                group = groups[entries[entry].group]
                if group.compared != value + 1:
                    group.compared, group.gain, group.shared = value + 1, 0.0, 0
                    rivals[compared] = entries[entry].group
                    compared += 1
                group.gain += _log_rising(entries[entry].weight + 1, weights[kind]) - alone
                group.shared += 1
                entry = entries[entry].sibling
        chosen, gain = _likeliest(groups, rivals[:compared], kinds, weight, labels.prior, is_random)
        if chosen == NONE:
            chosen, made = made, made + 1
        score += gain
        groups[chosen].weight += weight
        groups[chosen].values += 1
        for kind in range(kinds):
            entry = lists[own[kind]]
            while entry and entries[entry].group != chosen:
                entry = entries[entry].sibling
            if entry == 0:
                entry = entered = entered + 1
                entries[entry].group, entries[entry].sibling = chosen, lists[own[kind]]
                lists[own[kind]] = entry
                groups[chosen].kinds += 1
            entries[entry].weight += weights[kind]
        for row in rows:
            group_of[row] = chosen
    sizes = np.empty(made, np.int64)
    for group_number in range(made):
        sizes[group_number] = groups[group_number].values
    return Grouping(group_of, sizes, score - _log_likelihood(labels, totals))


@inline
def _sum_by_label(labels: Labels, rows: Array, own: Array, weights: Array) -> tuple[int, float]:
    """Fill in the labels of these rows and their weights. Returns how many there are, and the whole weight."""
    kinds, weight = 0, 0.0
    for row in rows:
        if kinds == 0 or own[kinds - 1] != labels.numbers[row]:
            own[kinds], weights[kinds] = labels.numbers[row], 0.0
            kinds += 1
        weights[kinds - 1] += labels.weights[row]
        weight += labels.weights[row]
    return kinds, weight


@inline
def _likeliest(
    groups: Array, rivals: Array, kinds: int, weight: float, prior: float, is_random: bool
) -> tuple[int, float]:
    """The group to join, or NONE for a new one, and its log odds against a new one."""
    chosen, highest, alone = int64(NONE), 0.0, _log_size(weight, kinds, prior)
    for rival in rivals:
        group = groups[rival]
        together = _log_size(group.weight + weight, group.kinds + kinds - group.shared, prior)
        odds = math.log(group.values) + group.gain + together - alone - _log_size(group.weight, group.kinds, prior)
        if odds > highest if is_random else group.shared == group.kinds == kinds:
            chosen, highest = rival, odds
    return chosen, highest


@inline
def _log_likelihood(labels: Labels, totals: Array) -> float:
    weight, found = 0.0, 0.0
    for label in range(len(totals)):
        weight += totals[label]
        found += _log_label(labels.shares[label], totals[label])
    return found + _log_size(weight, len(totals), labels.prior)
