"""Regions that the best policy stays in for a while and then leaves. Each gets a task that leaves it.

They are marked off by a one-way passage, by a variable that seldom changes, or by narrow doorways.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from hierarq.discovery.conditions import condition, function
from hierarq.discovery.draft import Draft
from hierarq.discovery.survey import Survey
from hierarq.jit import Array

_MOST_REGIONS, _SELDOM, _SMALLEST_ROOM = 12, 0.3, 8
_LIKELY = 0.4
_NARROW = 0.5  # the most links through a doorway, as a share of the square root of the smaller side's size


def regions(survey: Survey) -> Draft | None:
    weights = survey.chance * survey.is_best
    for why, variables, region in _candidates(survey):
        crosses = region[survey.source] != region[survey.target]
        if 1 < len(np.unique(region)) <= _MOST_REGIONS and 0 < weights @ crosses <= _SELDOM * weights.sum():
            return _draft(survey, why, variables, region)
    return None


def _candidates(survey: Survey) -> Iterator[tuple[str, list[int], Array]]:
    rates = survey.chance @ survey.changes
    slowest_first = [each for each in np.argsort(rates, kind="stable").tolist() if rates[each]]
    for variable in slowest_first:
        place, links = _projection(survey, [variable])
        yield "one-way passages", [variable], csgraph.connected_components(links, connection="strong")[1][place]
    for variable in slowest_first[:1] if len(slowest_first) > 1 and rates[slowest_first[0]] < rates.max() / 3 else ():
        yield "a variable that seldom changes", [variable], _projection(survey, [variable])[0]
    everything = list(range(len(survey.actions)))
    for variables in dict.fromkeys(tuple(survey.causes(everything, [each], False)) for each in slowest_first):
        place, links = _projection(survey, list(variables), _LIKELY)
        yield "doorways", list(variables), _rooms(links + links.T)[place]


def _projection(survey: Survey, variables: list[int], least: float = 0.02) -> tuple[Array, Any]:
    """Each state's place among these variables' values, and the likely steps between places."""
    place = np.unique(survey.codes[:, variables], axis=0, return_inverse=True)[1].ravel()
    steps = (place[survey.source] != place[survey.target]) & (survey.chance > least)
    ends = place[survey.source[steps]], place[survey.target[steps]]
    return place, sparse.csr_array((np.ones(steps.sum()), ends), shape=(place.max() + 1,) * 2)


def _rooms(links: Any) -> Array:
    """Cut the graph in two along its Fiedler vector, again and again, while there is a narrow cut."""
    links, room = (links > 0).astype(float), np.zeros(links.shape[0], int)
    waiting, numbers = [np.arange(len(room))], itertools.count(1)
    for members in waiting:
        if len(members) < 2 * _SMALLEST_ROOM or len(waiting) >= 2 * _MOST_REGIONS - 2:
            continue
        inner = links[members][:, members]
        start = np.random.default_rng(0).random(len(members))
        values, vectors = linalg.eigsh(csgraph.laplacian(inner).tocsc(), 2, sigma=-1e-3, v0=start)
        order = np.argsort(vectors[:, values.argmax()])
        rows, columns = inner[order][:, order].nonzero()
        cuts = np.cumsum(np.bincount(rows, np.sign(columns - rows), len(order)))[:-1]
        smaller = np.minimum(np.arange(1, len(order)), np.arange(len(order) - 1, 0, -1))
        width = np.where(smaller >= _SMALLEST_ROOM, cuts / np.sqrt(smaller), np.inf)
        if width.min() <= _NARROW:
            waiting += np.split(members[order], [width.argmin() + 1])
            room[waiting[-1]] = next(numbers)
    return room


def _draft(survey: Survey, why: str, variables: list[int], region: Array) -> Draft:
    names, labels = [survey.variables[each] for each in variables], np.unique(region)
    draft = Draft(f"{len(labels)} regions are marked off by {why}.")
    for number, label in enumerate(labels, 1):
        inside = region == label
        sides = [survey.values(np.flatnonzero(side), variables) for side in (inside, ~inside)]
        text, until = condition(names, *sides)[1], function(*condition(names, *sides[::-1]))
        stays = inside[survey.source]
        goal = "leave" if (stays & ~inside[survey.target]).any() else "finish in"
        name = f"{goal} {text if len(text) <= 50 else f'region {number}'}"
        draft.children.append(draft.task(name, "actions", until=until))
    draft.lines[:0] = [f"actions = [{', '.join(survey.action_sources)}]", ""]
    draft.fixes = [survey.action_sources]
    return draft
