"""The choices that a policy can go on making for ever."""

import numpy as np

from hierarq.jit import Array, hot_kernel


def lasting(choices: Array, owner: Array, first: Array, sources: Array) -> Array:
    """The largest subset of these choices that leads only to points that have one of them.

    `owner` gives each choice's point, and `sources[first[p] : first[p + 1]]` are the choices that can lead to point p.
    """
    points = len(first) - 1
    kept, counts = choices.copy(), np.bincount(owner[choices], minlength=points)
    _prune(kept, counts, owner, first, sources, np.empty(points, np.int32))
    return kept


@hot_kernel
def _prune(kept: Array, counts: Array, owner: Array, first: Array, sources: Array, emptied: Array) -> None:
    waiting = 0
    for point in range(len(counts)):
        if counts[point] == 0:
            emptied[waiting] = point
            waiting += 1
    while waiting:
        waiting -= 1
        point = emptied[waiting]
        for index in range(first[point], first[point + 1]):
            choice = sources[index]
            if kept[choice]:
                kept[choice] = False
                counts[owner[choice]] -= 1
                if counts[owner[choice]] == 0:
                    emptied[waiting] = owner[choice]
                    waiting += 1
