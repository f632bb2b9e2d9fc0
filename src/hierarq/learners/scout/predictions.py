"""The states that have been seen or can be foreseen, and what each action is expected to do in them."""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, hot_kernel, inline, int64, record
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.effects import AVAILABLE, ENDED, FIRST_CHANGE, Effects, changed, has_value
from hierarq.learners.scout.hashing import mark, slot
from hierarq.learners.scout.trees import Forest, labels_for

# What is known of a pair. It is BLIND if the model cannot say, and OUT_OF_REACH if there was no room for the answer.
# Under programs it is SHARED if its world's pair has been tried, in this situation or another.
OUT_OF_REACH, BLIND, GUESSED, TRIED, SHARED = range(5)
SIZES = record(states="i8", expanded="i8", outcomes="i8", most_states="i8", is_full="?")


class PredictedModel(NamedTuple):
    """The states seen come first, in the history's order."""

    sizes: Array  # one record
    codes: Array  # [state, feature]
    available: Array  # [state, action]
    keys: Array
    places: Array  # by slot of `keys`: one more than the state
    first: Array  # these four are as in `Transitions`
    outcomes: Array
    probability: Array
    duration: Array
    knowledge: Array  # by pair, which is state * actions + action


class Branches(NamedTuple):
    """Room for the ways through an action's chain."""

    rows: Array  # [branch, column]
    chances: Array
    outcome_at: Array  # by one more than a state: where it last stood as an outcome
    widths: Array  # by action: the most branches that it may have


@inline
def key_of(codes: Array, variables: int) -> int:
    key = int64(0)
    for variable in range(variables):
        key += mark(variable, codes[variable])
    return key


@inline
def place_of(keys: Array, places: Array, codes: Array, variables: int) -> int:
    """The state with these codes, or NONE."""
    return int64(places[slot(keys, key_of(codes, variables))]) - 1


@hot_kernel
def locate(keys: Array, places: Array, codes: Array, variables: int, found: Array) -> None:
    for row in range(len(codes)):
        found[row] = place_of(keys, places, codes[row], variables)


@hot_kernel
def register(predicted: PredictedModel, variables: int) -> None:
    """Of several states with the same variables, as a live one has with different masks, the first is found."""
    for state in range(predicted.sizes[0].states - 1, -1, -1):
        key = key_of(predicted.codes[state], variables)
        place = slot(predicted.keys, key)
        predicted.keys[place], predicted.places[place] = key | 1, state + 1


@hot_kernel
def expand(predicted: PredictedModel, effects: Effects, history: Counts, branches: Branches, until: int) -> None:
    """Forecast each action in the states before `until`. Stops early if the outcomes or their states may not fit."""
    sizes, actions, room = predicted.sizes[0], history.actions, 0
    for width in branches.widths:
        room += width
    while sizes.expanded < min(until, sizes.states):
        if sizes.outcomes + room > len(predicted.outcomes) or sizes.states + room >= len(predicted.codes):
            return
        state = sizes.expanded
        for action in range(actions):
            for feature in range(effects.columns.action):
                branches.rows[0, feature] = predicted.codes[state, feature]
            branches.rows[0, effects.columns.action] = action
            if state >= history.totals.states:
                predicted.available[state, action] = _seems_available(effects, action, branches.rows[0])
            if predicted.available[state, action]:
                _forecast(predicted, effects, history, branches, state, action)
            predicted.first[state * actions + action + 1] = sizes.outcomes
        sizes.expanded += 1


@inline
def _seems_available(effects: Effects, action: int, row: Array) -> bool:
    labels, _ = labels_for(effects.forest, effects.roots[action, AVAILABLE], row)
    return len(labels) != 1 or labels[0].label == 1


@inline
def _forecast(
    predicted: PredictedModel, effects: Effects, history: Counts, branches: Branches, state: int, action: int
) -> None:
    """A tried pair keeps its own rewards, and its own outcomes too unless the trees can pool their chances."""
    sizes, pair = predicted.sizes[0], state * history.actions + action
    tries = history.pairs[pair].tries if state < history.totals.states else 0
    begin, knowledge = sizes.outcomes, TRIED
    if tries == 0 or effects.most_outcomes[action] > 1:
        knowledge = _carry_over(predicted, effects, branches, action)
    is_pooled = knowledge == GUESSED and (tries == 0 or _has_own_outcomes(predicted, history, branches, begin, pair))
    if not is_pooled:
        sizes.outcomes = begin
    place = history.pairs[pair].outcomes if tries else 0
    while place:
        own = history.outcomes[place]
        if not is_pooled:
            _add(predicted, branches, sizes.outcomes, own.next, own.reward, own.duration, own.count / tries)
        else:
            index = branches.outcome_at[own.next + 1]
            predicted.outcomes[index].reward, predicted.duration[index] = own.reward, own.duration
        place = own.sibling
    if sizes.outcomes == begin:
        _add(predicted, branches, begin, NONE, 0.0, 1.0, 1.0)  # the planner says what it is worth
    predicted.knowledge[pair] = TRIED if tries else knowledge


@inline
def _has_own_outcomes(predicted: PredictedModel, history: Counts, branches: Branches, begin: int, pair: int) -> bool:
    """The trees can miss one. They do not tell apart the states that differ only in their available actions."""
    place = history.pairs[pair].outcomes
    while place and _has_outcome(predicted, branches, begin, history.outcomes[place].next):
        place = history.outcomes[place].sibling
    return bool(place == 0)


@inline
def _carry_over(predicted: PredictedModel, effects: Effects, branches: Branches, action: int) -> int:
    """Add an outcome for each way through the action's chain. They stand only if this returns GUESSED."""
    columns, forest, begin = effects.columns, effects.forest, predicted.sizes[0].outcomes
    found, lost_to_room, lost = 0.0, 0.0, 0.0
    for branch in range(_branch_out(effects, branches, action)):
        row, chance, target = branches.rows[branch], branches.chances[branch], int64(NONE)
        if not _arrive(effects, row):
            lost += chance
            continue
        reward, duration = _mean_label(forest, effects.roots[action, -1], row), 1.0
        if effects.duration_root != NONE:
            duration = _mean_label(forest, effects.duration_root, row)
        if np.isnan(reward + duration):
            lost += chance
            continue
        if row[columns.ended] == 0:
            target = imagined(predicted, row[columns.next_values : columns.reward])
            if target == NONE:
                lost_to_room += chance
                continue
        _add(predicted, branches, begin, target, reward, duration, chance)
        found += chance
    for index in range(begin, predicted.sizes[0].outcomes):
        predicted.probability[index] /= found
    if found > lost + lost_to_room:
        return GUESSED
    return OUT_OF_REACH if lost_to_room > lost else BLIND


@inline
def _mean_label(forest: Forest, root: int, row: Array) -> float:
    """Of a tree whose labels are numbers. NaN if it can only guess."""
    labels, is_guess = labels_for(forest, root, row)
    mean = np.nan if is_guess else 0.0
    for entry in labels:
        mean += entry.chance * np.int64(entry.label).view(np.float64)
    return mean


@inline
def _branch_out(effects: Effects, branches: Branches, action: int) -> int:
    """Fill in the links of the first row, with a new row for each other label. Returns how many, or 0 if in doubt."""
    rows, chances, count = branches.rows, branches.chances, 1
    chances[0] = 1.0
    for link in range(ENDED, effects.roots.shape[1] - 1):
        column = effects.columns.action + link
        for branch in range(count):
            if link >= FIRST_CHANGE and rows[branch, effects.columns.ended]:
                rows[branch, column] = 0
                continue
            labels, is_guess = labels_for(effects.forest, effects.roots[action, link], rows[branch])
            if is_guess or len(labels) == 0 or count + len(labels) - 1 > branches.widths[action]:
                return 0
            for entry in labels[1:]:
                for earlier in range(column):
                    rows[count, earlier] = rows[branch, earlier]
                rows[count, column], chances[count] = entry.label, chances[branch] * entry.chance
                count += 1
            rows[branch, column] = labels[0].label
            chances[branch] *= labels[0].chance
    return count


@inline
def _arrive(effects: Effects, row: Array) -> bool:
    """Fill in the next values. False if a variable would change to one that it has never had."""
    columns, is_known = effects.columns, True
    for variable in range(columns.next_values - columns.changes):
        value = changed(row[variable], row[columns.changes + variable])
        is_known &= value == row[variable] or has_value(effects, variable, value)
        row[columns.next_values + variable] = 0 if row[columns.ended] else value
    return is_known


@inline
def imagined(predicted: PredictedModel, values: Array) -> int:
    """The state with these values, which is added if it is new. NONE if there is no room for it."""
    sizes, key = predicted.sizes[0], key_of(values, len(values))
    place = slot(predicted.keys, key)
    if predicted.places[place] == 0 and sizes.states >= sizes.most_states:
        sizes.is_full = True
    elif predicted.places[place] == 0:
        for variable in range(len(values)):
            predicted.codes[sizes.states, variable] = values[variable]
        sizes.states += 1
        predicted.keys[place], predicted.places[place] = key | 1, sizes.states
    return int64(predicted.places[place]) - 1


@inline
def _has_outcome(predicted: PredictedModel, branches: Branches, begin: int, target: int) -> bool:
    return begin <= branches.outcome_at[target + 1] < predicted.sizes[0].outcomes and target == target_of(
        predicted, branches.outcome_at[target + 1]
    )


@inline
def target_of(predicted: PredictedModel, index: int) -> int:
    outcome = predicted.outcomes[index]
    return int64(NONE) if outcome.terminated else int64(outcome.next)


@inline
def _add(
    predicted: PredictedModel,
    branches: Branches,
    begin: int,
    target: int,
    reward: float,
    duration: float,
    chance: float,
) -> None:
    """It joins any outcome with the same target that stands at `begin` or later."""
    if _has_outcome(predicted, branches, begin, target):
        predicted.probability[branches.outcome_at[target + 1]] += chance
        return
    branches.outcome_at[target + 1] = predicted.sizes[0].outcomes
    put_outcome(predicted, target, reward, duration, chance)


@inline
def put_outcome(predicted: PredictedModel, target: int, reward: float, duration: float, chance: float) -> None:
    place = predicted.sizes[0].outcomes
    outcome, predicted.probability[place] = predicted.outcomes[place], chance
    outcome.next, outcome.terminated, outcome.reward = max(target, 0), target == NONE, reward
    predicted.duration[place] = duration
    predicted.sizes[0].outcomes += 1
