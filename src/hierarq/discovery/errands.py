"""Errands: some actions work almost everywhere and move the agent; others work only in a few places.

Each place where the best policy uses one of the others gets a task that reaches it.
"""

import itertools
from collections.abc import Iterable

import numpy as np

from hierarq.describe.text import text_of
from hierarq.discovery.conditions import condition, function, one_of
from hierarq.discovery.draft import Draft, call
from hierarq.discovery.survey import Survey
from hierarq.jit import Array

_OFTEN, _MOST_PLACES = 0.35, 40


def errands(survey: Survey) -> Draft | None:
    names, size, sources = survey.variables, len(survey.model.states), survey.action_sources
    works = survey.changes.any(axis=1) | survey.ends
    share = np.bincount(survey.action, survey.chance * works) / size
    moves = np.flatnonzero(share >= _OFTEN).tolist()
    is_move = np.isin(survey.action, moves)
    used = survey.is_best & works & ~is_move
    rate = np.average(survey.changes, axis=0, weights=survey.chance * is_move + 1e-12)
    fast = np.flatnonzero(rate > rate.max() / 10).tolist()
    if not moves or not used.any():
        return None
    rare = np.unique(survey.action[used]).tolist()
    place = _deciding(survey, fast, works & np.isin(survey.action, rare), rare)
    if not place or len(targets := survey.values(survey.source[used], place)) > _MOST_PLACES:
        return None
    slow = [variable for variable in range(len(names)) if variable not in fast]
    place_names, slow_names = [names[each] for each in place], [names[each] for each in slow]
    sees = survey.causes(moves, place)
    is_funnel = survey.goal.gamma == 1 and not np.delete(survey.changes[is_move], place, axis=1).any()
    afterwards = repr([name for name in names if name not in place_names]) if is_funnel else None
    reward_sees = [names[each] for each in survey.causes(moves, [])]
    draft = Draft(f"A task reaches each place where {_listed(survey, rare, 'or')} can work.")
    moving = f"[hq.Action(name, sees={reward_sees!r}) for name in [{', '.join(sources[each] for each in moves)}]]"
    draft.lines += [f"moves = {moving}", ""]
    where = [tuple(state[each] for each in place) for state in survey.model.states]
    contexts, served = survey.values(np.arange(size), slow), set()
    for target in targets:
        is_there = np.array([each == target for each in where])[survey.source]
        here = np.unique(survey.action[used & is_there]).tolist()
        useful = survey.values(survey.source[works & is_there & np.isin(survey.action, here)], slow)
        served.update(useful)
        label = ", ".join(
            f"{name}={value if isinstance(value, str) else text_of(value)}"
            for name, value in zip(place_names, target, strict=True)
        )
        until = function(place_names, one_of(place_names, [target]))
        task = draft.task(
            f"reach {label} to {_listed(survey, here, 'or')}",
            "moves",
            until=until,
            sees=repr([names[each] for each in sees]),
        )
        draft.children.append(
            call("Call", task, when=function(*condition(slow_names, useful, contexts)), sees=afterwards)
        )
    for action in rare:
        spots = survey.values(survey.source[used & (survey.action == action)], place)
        is_spot = np.array([each in spots for each in where])
        does_work = np.isin(np.arange(size), survey.source[works & (survey.action == action)])
        sides = [survey.values(np.flatnonzero(is_spot & side), place + slow) for side in (does_work, ~does_work)]
        read, text = condition(place_names + slow_names, *sides)
        there = one_of(place_names, spots) + f" and ({text})" * (text != "True")
        when = function([name for name in names if name in read + place_names], there)
        draft.children.append(call("Call", sources[action], when=when))

    def anything(when: list[tuple], actions: Iterable[int]) -> list[str]:
        return [call("Call", sources[each], when=function(*condition(slow_names, when, contexts))) for each in actions]

    if idle := [context for context in survey.values(survey.source[survey.is_best], slow) if context not in served]:
        draft.children += anything(idle, range(len(survey.actions)))
    # Where a move can change what is wanted, a task that runs to its end may be a mistake.
    fickle = survey.values(survey.source[is_move & survey.changes[:, slow].any(axis=1)], slow)
    draft.fixes = [*([anything(fickle, moves)] if fickle else []), anything(contexts, moves)]
    return draft


def _deciding(survey: Survey, fast: list[int], works: Array, rare: list[int]) -> list[int]:
    """The fewest of the moving variables that single out where the rare actions work."""

    def share(variables: list[int]) -> float:
        everywhere = len(survey.values(np.arange(len(survey.codes)), variables))
        return (
            max(len(survey.values(survey.source[works & (survey.action == each)], variables)) for each in rare)
            / everywhere
        )

    sets = [list(each) for size in range(1, min(len(fast), 3) + 1) for each in itertools.combinations(fast[:8], size)]
    sets += [fast] * (len(fast) > 3)
    shares = list(map(share, sets))
    return next((each for each, its in zip(sets, shares, strict=True) if its <= min(1.2 * min(shares), 0.6)), [])


def _listed(survey: Survey, actions: list[int], word: str = "and") -> str:
    return f" {word} ".join(survey.actions.names[action] for action in actions)
