"""The states that have been seen or can be foreseen, and what each action is expected to do in them."""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, hot_kernel, inline, int64, record
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.effects import Effects, applied, confidence, context_of
from hierarq.learners.scout.hashing import claim, mark, slot

FORECAST = record(evidence="u4", blind="?", stale="?")  # `evidence`: where its least tried context is counted, or 0
SIZES = record(states="i8", expanded="i8", outcomes="i8", most_states="i8", unknown_reward="f8")
BRANCH = record(effect="i4", context="i4", chance="f8")
# Under chance, what is carried over from n tries elsewhere counts as LEAST + (n / POOLED)² of a state's own.
_LEAST_TRUST, _POOLED = 3.0, 100.0
_CONFIDENT, _RISK = 0.67, 0.5  # a wrong guess can loop for ever, so a weaker one costs this share of a blind one
_AMPLE = 1e9  # the evidence of one try, where nothing is left to chance
_NEGLIGIBLE, _MOST_BRANCHES = 2e-3, 4096


class PredictedModel(NamedTuple):
    """The states seen come first, in the history's order."""

    sizes: Array  # one record
    codes: Array  # [state, feature]
    available: Array  # [state, action]
    keys: Array
    places: Array  # by slot of `keys`: one more than the state
    first: Array  # these three are as in `Transitions`
    outcomes: Array
    probability: Array
    forecasts: Array  # state * actions + action
    evidence_keys: Array
    evidence: Array  # by slot of those: the number of tries


@inline
def key_of(codes: Array, variables: int) -> int:
    key = int64(0)
    for variable in range(variables):
        key += mark(variable, codes[variable])
    return key


@hot_kernel
def register(predicted: PredictedModel, variables: int) -> None:
    for state in range(predicted.sizes[0].states - 1, -1, -1):
        predicted.places[claim(predicted.keys, key_of(predicted.codes[state], variables))] = state + 1


@hot_kernel
def expand(
    predicted: PredictedModel,
    model: Effects,
    history: Counts,
    action_stats: Array,
    until: int,
    columns: Array,
    path: Array,
) -> None:
    """Forecast each action in the states before `until`. Stops early if the outcomes may not fit."""
    sizes, actions = predicted.sizes[0], history.actions
    while sizes.expanded < min(until, sizes.states):
        state, room = sizes.expanded, 0
        for action in range(actions):
            room += 1 + _can_branch(model, action) * _MOST_BRANCHES
            if state < history.totals.states:
                room += min(history.pairs[state * actions + action].tries, history.totals.states + 1)
        if sizes.outcomes + room > len(predicted.outcomes):
            return
        for action in range(actions):
            if predicted.available[state, action]:
                _forecast(predicted, model, history, action_stats[action], state, action, columns, path)
            predicted.first[state * actions + action + 1] = sizes.outcomes
        sizes.expanded += 1


@inline
def _can_branch(model: Effects, action: int) -> bool:
    """Asked of the model, since samples from an earlier run can show chance that this one has not yet met."""
    branches = False
    for link in range(model.links.shape[1] - 1):
        branches |= model.links[action, link].noisy
    return branches


@inline
def _forecast(
    predicted: PredictedModel,
    model: Effects,
    history: Counts,
    stats: Record,
    state: int,
    action: int,
    columns: Array,
    path: Array,
) -> None:
    sizes, pair = predicted.sizes[0], state * history.actions + action
    begin, tries = sizes.outcomes, history.pairs[pair].tries if state < history.totals.states else 0
    mass = 0.0
    if tries == 0 or (stats.noisy and not stats.noisy_reward):
        mass = _carry_over(predicted, model, stats, state, action, columns, path)
    if mass < 0.5:
        sizes.outcomes, predicted.forecasts[pair].evidence = begin, 0
    carried, trust, place = sizes.outcomes, 0.0, history.pairs[pair].outcomes if tries else 0
    for index in range(begin, carried):
        predicted.probability[index] /= mass
    if carried > begin:
        pooled = (
            predicted.evidence[predicted.forecasts[pair].evidence] - tries
            if predicted.forecasts[pair].evidence
            else 0.0
        )
        trust = (_LEAST_TRUST + (pooled / _POOLED) ** 2) * _agrees(predicted, history, begin, place, tries, pooled)
    for index in range(begin, carried):
        predicted.probability[index] *= trust / (tries + trust)
    if trust == 0:
        sizes.outcomes = carried = begin
    while place:
        seen = history.outcomes[place]
        chance, twin = seen.count / (tries + trust), _find(predicted, begin, carried, seen.next)
        if twin == carried:
            _add(predicted, seen.next, seen.reward, chance)
        else:
            predicted.probability[twin] += chance
            predicted.outcomes[twin].reward = seen.reward
        place = seen.sibling
    if sizes.outcomes == begin:
        predicted.forecasts[pair].blind = True
        _add(predicted, NONE, sizes.unknown_reward, 1.0)


@inline
def _find(predicted: PredictedModel, place: int, end: int, target: int) -> int:
    while (
        place < end
        and (NONE if predicted.outcomes[place].terminated else int64(predicted.outcomes[place].next)) != target
    ):
        place += 1
    return place


@inline
def _agrees(predicted: PredictedModel, history: Counts, begin: int, place: int, tries: int, pooled: float) -> bool:
    """A likelihood-ratio test of a state's own outcomes. The more that was pooled, the more it takes to stand out."""
    end, ratio = predicted.sizes[0].outcomes, 0.0
    while place:
        seen, twin = history.outcomes[place].count, _find(predicted, begin, end, history.outcomes[place].next)
        ratio += seen * np.log(seen / (tries * (predicted.probability[twin] if twin < end else _NEGLIGIBLE)))
        place = history.outcomes[place].sibling
    return ratio < end - begin + 1.5 * np.log1p(max(pooled, 0.0))


@inline
def _add(predicted: PredictedModel, target: int, reward: float, chance: float) -> None:
    place = predicted.sizes[0].outcomes
    outcome, predicted.probability[place] = predicted.outcomes[place], chance
    outcome.next, outcome.terminated, outcome.reward = max(target, 0), target == NONE, reward
    predicted.sizes[0].outcomes += 1


@inline
def _carry_over(
    predicted: PredictedModel, model: Effects, stats: Record, state: int, action: int, columns: Array, path: Array
) -> float:
    """Add each way through the action's chain, or without noise its likeliest. Returns their probability."""
    features, last = predicted.codes.shape[1], model.links.shape[1] - 1
    for feature in range(features):
        columns[feature] = predicted.codes[state, feature]
    begin, link, mass, least, weakest = predicted.sizes[0].outcomes, 0, 0.0, np.inf, int64(0)
    path[0].chance, path[0].context, risk = 1.0, 0, 0.0
    while link >= 0:
        branch, rule = path[link], model.links[action, link]
        if branch.context == 0:  # on the way down
            ended = link > 0 and columns[features] == 1
            if link < last and (rule.fixed or ended):
                columns[features + link], branch.context, branch.effect = 0 if ended else rule.effect, NONE, 0
                link += 1
                path[link].chance, path[link].context = branch.chance, 0
                continue
            found, missing = context_of(model, action, link, columns)
            context = model.contexts[found]
            evidence = 0.0 if missing else context.total if rule.noisy else _AMPLE
            if branch.chance > 0.1 and evidence < least:
                least, weakest = evidence, missing if missing else mark(-1, found)
            if found and missing and not rule.noisy and confidence(model, action, link, context) < _CONFIDENT:
                risk = _RISK * predicted.sizes[0].unknown_reward
            if found and link == last:
                reward = context.reward if stats.noisy_reward else _as_reward(model, context)
                mass += _arrive(predicted, model, action, columns, reward + risk, branch.chance)
            # Many effects that have each been seen about once foretell nothing.
            if not found or link == last or (context.kinds > 8 and context.total < 2 * context.kinds):
                link -= 1
                continue
            branch.context, branch.effect = found, context.first if rule.noisy else context.likeliest
        if branch.effect == 0 or predicted.sizes[0].outcomes - begin >= _MOST_BRANCHES:
            link -= 1
            continue
        effect = model.effects[branch.effect]
        chance = branch.chance * (effect.weight / model.contexts[branch.context].total if rule.noisy else 1.0)
        columns[features + link], branch.effect = effect.effect, effect.sibling if rule.noisy else 0
        if effect.weight > _NEGLIGIBLE * model.effects[model.contexts[branch.context].likeliest].weight:
            link += 1
            path[link].chance, path[link].context = chance, 0
    if weakest:
        place = claim(predicted.evidence_keys, weakest) if predicted.evidence[0] < len(predicted.evidence) // 2 else 0
        if place:
            predicted.evidence[0] += predicted.evidence[place] < 0
            predicted.evidence[place], predicted.forecasts[state * len(model.links) + action].evidence = least, place
    return mass


@inline
def _as_reward(model: Effects, context: Record) -> float:
    return np.int64(model.effects[context.likeliest].effect).view(np.float64)


@inline
def _arrive(
    predicted: PredictedModel, model: Effects, action: int, columns: Array, reward: float, chance: float
) -> float:
    """Add the outcome that these effects give, unless it needs a value never seen or the arrays are full."""
    features, variables, sizes = predicted.codes.shape[1], model.links.shape[1] - 2, predicted.sizes[0]
    target = int64(NONE)
    if columns[features] == 0:
        after = predicted.codes[sizes.states]
        for variable in range(variables):
            after[variable] = applied(
                columns[variable], columns[features + 1 + variable], model.links[action, 1 + variable].shifts
            )
        key = key_of(after, variables)
        place = slot(predicted.keys, key)
        if predicted.places[place] == 0:
            for variable in range(variables):
                if (
                    sizes.states >= sizes.most_states
                    or not model.values[slot(model.values, mark(variable, after[variable]))]
                ):
                    return 0.0
            sizes.states += 1
            predicted.keys[place], predicted.places[place] = key | 1, sizes.states
        target = int64(predicted.places[place]) - 1
    _add(predicted, target, reward, chance)
    return chance
