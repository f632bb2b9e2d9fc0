"""What each action does, as a chain of small tables: whether the episode ends, each variable's change, the reward.

Each link of the chain is indexed by only those features, and earlier links, that the experience shows to
matter. So what an action did in one state carries over to all the states that agree on them.
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, inline, int64, kernel, record, routine
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.hashing import claim, mark, slot, table_size
from hierarq.learners.scout.parents import choose_parents
from hierarq.tables.codes import NAMED

STAYS = -(2**62)  # the effect on a variable that keeps its value
_MOST_SAMPLES = 4000  # for choosing parents

# Of an action. `refuted` is set once it goes against an earlier run; `was` and `now`, if only its reward does.
ACTION_STATS = record(
    **dict.fromkeys(["first_tries", "surprises", "repeats", "was", "now"], "f8"),
    **dict.fromkeys(["noisy", "noisy_reward", "refuted"], "?"),
)
LINK = record(
    parents="i8", noisy="?", shifts="?", fixed="?", effect="i8"
)  # `shifts`: effects are differences, not new values
CONTEXT = record(total="f8", reward="f8", first="i4", kinds="i4", likeliest="i4")
EFFECT = record(effect="i8", weight="f8", sibling="i4")


class Effects(NamedTuple):
    links: Array  # [action, link]
    parents: Array  # [action, link, rank]: a feature's column, or after those an earlier link's
    keys: Array  # of contexts, and of (context, effect) pairs
    entry: Array  # by slot: its place in one of the next two, which begin at 1
    contexts: Array
    effects: Array
    values: Array  # keys of each (variable, value) seen
    kinds: Array  # by variable: how many those are


@inline
def applied(code: int, effect: int, shifts: bool) -> int:
    return code if effect == STAYS else code + effect if shifts else effect


@inline
def context_of(model: Effects, action: int, link: int, columns: Array) -> tuple[int, int]:
    """The narrowest context of these columns that has been seen, or 0; and its key if that is not the full one."""
    key, found = mark(-3 - link, action), int64(0)
    for rank in range(model.links[action, link].parents):
        key += mark(model.parents[action, link, rank], columns[model.parents[action, link, rank]])
    missing = key | 1
    for rank in range(model.links[action, link].parents, -1, -1):
        found = int64(model.entry[slot(model.keys, key)])
        if found or rank == 0:
            return found, 0 if found and rank == model.links[action, link].parents else missing
        key -= mark(model.parents[action, link, rank - 1], columns[model.parents[action, link, rank - 1]])
    return found, missing


@inline
def confidence(model: Effects, action: int, link: int, context: Record) -> float:
    """The chance of a context's likeliest effect in a new case, with its share overall as one more sample."""
    likeliest, key = model.effects[context.likeliest], mark(-3 - link, action)
    overall = model.effects[model.entry[slot(model.keys, key + mark(-2, likeliest.effect))]].weight
    return (likeliest.weight + overall / model.contexts[model.entry[slot(model.keys, key)]].total) / (context.total + 1)


@kernel
def learn_effects(history: Counts, codes: Array, variables: int, action_stats: Array) -> Effects:
    """`codes` is [row, feature], with the variables first."""
    features, links, count = codes.shape[1], variables + 2, history.totals.outcomes
    chain = np.zeros((history.actions, links), LINK)
    parents = np.zeros((history.actions, links, features + links), np.int64)
    table = np.zeros((count + 1, features + links), np.int64)
    for action in range(history.actions):
        _choose_chain(history, codes, action, action_stats[action].noisy_reward, table, chain[action], parents[action])
    room = 1
    for place in range(1, count + 1):
        action = history.outcomes[place].pair % history.actions
        for link in range(links):
            room += 0 if chain[action, link].fixed else chain[action, link].parents + 1
    size, values = table_size(2 * room), np.zeros(table_size(history.totals.states * variables), np.int64)
    tables = np.zeros(size, np.int64), np.zeros(size, np.int32), np.zeros(room, CONTEXT), np.zeros(room, EFFECT)
    model = Effects(chain, parents, *tables, values, np.zeros(variables, np.int64))
    _count_effects(model, history, table, features)
    for seen in range(history.totals.states):
        for variable in range(variables):
            key = mark(variable, codes[history.seen[seen].row, variable])
            model.kinds[variable] += values[slot(values, key)] == 0
            claim(values, key)
    return model


@routine
def _choose_chain(
    history: Counts, codes: Array, action: int, noisy_reward: bool, table: Array, chain: Array, parents: Array
) -> None:
    """Fill the table's rows for this action's outcomes, and choose each link's parents."""
    features, last = codes.shape[1], len(chain) - 1
    places, count, going = np.empty(len(table), np.int64), 0, 0
    for ended in range(2):  # those where the episode went on come first
        for place in range(1, len(table)):
            outcome = history.outcomes[place]
            if outcome.pair % history.actions == action and (outcome.next == NONE) == ended:
                places[count], count, going = place, count + 1, going + 1 - ended
                for feature in range(features):
                    table[place, feature] = codes[history.seen[outcome.pair // history.actions].row, feature]
                table[place, features], table[place, features + last] = ended, np.float64(outcome.reward).view(np.int64)
    for link in range(last + 1):
        rows, highest = places[: going if 0 < link < last else count], -np.inf
        for shifts in range(2 if 0 < link < last else 1):
            if 0 < link < last and not _write_changes(history, codes, rows, link - 1, shifts == 1, table) and shifts:
                break
            chain[link].noisy = noisy_reward if link == last else _is_noisy(history, table, rows, features, link)
            found, score = _fit(history, table, rows, features + link, chain[link].noisy)
            if score > highest + 1e-9:
                highest, chain[link].parents, chain[link].shifts = score, len(found), shifts == 1
                for rank in range(len(found)):
                    parents[link, rank] = found[rank]
        if 0 < link < last:
            _write_changes(history, codes, rows, link - 1, chain[link].shifts, table)
        chain[link].fixed = len(rows) > 0 and link < last and not _varies(table, rows, features + link)
        chain[link].effect = table[rows[0], features + link] if len(rows) else 0


@routine
def _write_changes(history: Counts, codes: Array, rows: Array, variable: int, shifts: bool, table: Array) -> bool:
    """Returns whether some whole number changed to another."""
    numeric = False
    for place in rows:
        before, after = table[place, variable], codes[history.seen[history.outcomes[place].next].row, variable]
        table[place, codes.shape[1] + 1 + variable] = STAYS if after == before else after - before * shifts
        numeric |= after != before and max(after, before) < NAMED
    return numeric


@routine
def _is_noisy(history: Counts, table: Array, rows: Array, features: int, link: int) -> bool:
    """Whether two outcomes of one pair first part ways at this link."""
    keys = np.zeros(table_size(len(rows)), np.int64)
    effects = np.zeros(len(keys), np.int64)
    for place in rows:
        key = mark(0, history.outcomes[place].pair)
        for earlier in range(features, features + link):
            key += mark(1 + earlier, table[place, earlier])
        at = slot(keys, key)
        if keys[at] and effects[at] != table[place, features + link]:
            return True
        keys[at], effects[at] = key | 1, table[place, features + link]
    return False


@routine
def _varies(table: Array, rows: Array, column: int) -> bool:
    for place in rows:  # noqa: SIM110
        if table[place, column] != table[rows[0], column]:
            return True
    return False


@routine
def _fit(history: Counts, table: Array, rows: Array, target: int, noisy: bool) -> tuple[Array, float]:
    columns, used = np.empty(target, np.int64), 0
    if not _varies(table, rows, target):
        return columns[:0], 0.0
    # A large sample is thinned by whole pairs, so that a pair's outcomes keep their proportions.
    kept, count = np.empty(len(rows), np.int64), 0
    for place in rows:
        if (mark(0, history.outcomes[place].pair) >> 1) % len(rows) < _MOST_SAMPLES:
            kept[count], count = place, count + 1
    marks, effect, weight = np.empty((target, count), np.int64), np.empty(count, np.int64), np.ones(count)
    for column in range(target):
        if _varies(table, rows, column):
            columns[used], used = column, used + 1
            for row in range(count):
                marks[column, row] = mark(column, table[kept[row], column])
    for row in range(count):
        effect[row], weight[row] = table[kept[row], target], history.outcomes[kept[row]].count if noisy else 1
    return choose_parents(marks, columns[:used], effect, weight, noisy)


@routine
def _count_effects(model: Effects, history: Counts, table: Array, features: int) -> None:
    contexts = effects = 0
    last = model.links.shape[1] - 1
    for place in range(1, len(table)):
        outcome = history.outcomes[place]
        action = outcome.pair % history.actions
        for link in range(last + 1):
            if model.links[action, link].fixed or (outcome.next == NONE and 0 < link < last):
                continue
            key, effect = mark(-3 - link, action), table[place, features + link]
            weight = outcome.count if model.links[action, link].noisy else 1
            for rank in range(model.links[action, link].parents + 1):
                if rank:
                    key += mark(
                        model.parents[action, link, rank - 1], table[place, model.parents[action, link, rank - 1]]
                    )
                at, joint = claim(model.keys, key), claim(model.keys, key + mark(-2, effect))
                if model.entry[at] == 0:
                    contexts += 1
                    model.entry[at] = contexts
                context = model.contexts[model.entry[at]]
                if model.entry[joint] == 0:
                    effects += 1
                    model.entry[joint], model.effects[effects].effect = effects, effect
                    model.effects[effects].sibling, context.first = context.first, effects
                    context.kinds += 1
                found = model.effects[model.entry[joint]]
                found.weight += weight
                context.total += weight
                context.reward += (outcome.reward - context.reward) * weight / context.total
                if found.weight > model.effects[context.likeliest].weight:
                    context.likeliest = model.entry[joint]
