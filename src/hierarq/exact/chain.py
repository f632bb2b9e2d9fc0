"""The exact value of one choice per point, with no time limit.

The chain is split into strongly connected components, which are solved last first. One that
never leaks is worth 0 if all its rewards are 0, +inf if going round pays, and otherwise -inf.
"""

from typing import NamedTuple

import numpy as np

from hierarq.errors import LimitError
from hierarq.exact.linear import System, solve_system
from hierarq.exact.process import Process
from hierarq.jit import Array, inline, int64, kernel, routine

STOP = -1  # in place of a choice: take 0 and go no further
_HUB_LINKS = 32


class Values(NamedTuple):
    value: Array
    scale: Array  # the size of the terms summed for each value, which bounds its rounding error
    paying: int  # a point on a loop that pays, or -1


def chain_values(process: Process, policy: Array) -> Values:
    values = _chain_values(process, policy)
    if values.paying < 0 and np.isnan(values.value).any():
        raise LimitError(f"a policy's value over {len(policy):,} states did not converge; lower gamma.")
    return values


@inline
def _links(process: Process, choice: int) -> tuple[int, int]:
    if choice == STOP:
        return 0, 0
    return int64(process.first_link[choice]), int64(process.first_link[choice + 1])


@routine
def _components(process: Process, policy: Array) -> tuple[Array, int]:
    """Tarjan's algorithm without recursion. Links lead only to the same or a lower number."""
    size = len(policy)
    component, found, lowest = np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(size, np.int32)
    path, waiting, followed = np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(size, np.int32)
    count = time = waiters = 0
    for origin in range(size):
        depth = 0 if found[origin] == 0 else -1
        path[0] = origin
        while depth >= 0:
            point = path[depth]
            if found[point] == 0:
                time += 1
                found[point] = lowest[point] = time
                waiting[waiters] = point
                waiters += 1
            first, last = _links(process, policy[point])
            if first + followed[point] < last:
                target = process.target[first + followed[point]]
                if found[target] == 0:
                    depth += 1
                    path[depth] = target
                    continue
                if component[target] == 0:
                    lowest[point] = min(lowest[point], lowest[target])
                followed[point] += 1
                continue
            depth -= 1
            if lowest[point] == found[point]:
                count += 1
                while component[point] == 0:
                    waiters -= 1
                    component[waiting[waiters]] = count
    return component, count


@kernel
def components(process: Process, policy: Array) -> Array:
    """By point: the number of its strongly connected component."""
    return _components(process, policy)[0]


@kernel
def _chain_values(process: Process, policy: Array) -> Values:
    size = len(policy)
    component, count = _components(process, policy)
    # Members are listed farthest from the starts first, which suits both linear methods, but hubs
    # last: eliminating one early would copy its links to all that leads there.
    bounds, members, rank = np.zeros(count + 2, np.int32), np.zeros(size, np.int32), np.zeros(size, np.int32)
    for point in range(size):
        bounds[component[point]] += 1
    for number in range(1, count + 2):
        bounds[number] += bounds[number - 1]
    for hubs in (True, False):
        for point in range(size):
            first, last = _links(process, policy[point])
            if (last - first > _HUB_LINKS) == hubs:
                bounds[component[point]] -= 1
                rank[point] = bounds[component[point]]
                members[rank[point]] = point

    value, scale, leaks = np.zeros(size), np.zeros(size), np.zeros(size)
    for number in range(1, count + 1):
        begin, end = bounds[number], bounds[number + 1]
        total_leak, largest, lost = 0.0, 0.0, False
        for place in range(begin, end):
            point, choice = members[place], policy[members[place]]
            gain, leak = (0.0, 1.0) if choice == STOP else (process.reward[choice], process.leak[choice])
            magnitude = abs(gain)
            first, last = _links(process, choice)
            for link in range(first, last):
                target, weight = process.target[link], process.weight[link]
                if component[target] != number:
                    gain += weight * value[target]
                    magnitude += weight * scale[target]
                    leak += weight
            value[point], leaks[point] = gain, leak
            total_leak, largest, lost = total_leak + leak, max(largest, magnitude), lost or gain == -np.inf

        head = members[begin]
        if lost or (total_leak == 0 and largest == 0):
            for place in range(begin, end):
                value[members[place]] = -np.inf if lost else 0.0
        elif end - begin == 1 and total_leak > 0:
            value[head], scale[head] = value[head] / total_leak, largest / total_leak
        else:
            group = members[begin:end]
            solution = _solve_group(process, policy, group, rank, begin, value, leaks, total_leak == 0)
            for place in range(len(group)):
                largest = max(largest, abs(solution[place]))
            if total_leak == 0 and solution[0] > 1e-10 * largest:
                return Values(value, scale, int64(head))
            for place in range(len(group)):
                value[group[place]] = solution[place] if total_leak > 0 else -np.inf
                scale[group[place]] = largest
    return Values(value, scale, int64(-1))


@routine
def _solve_group(
    process: Process, policy: Array, group: Array, rank: Array, begin: int, gains: Array, leaks: Array, closed: bool
) -> Array:
    """One component's values. A closed one is cut at its first point, to give the reward of one round."""
    size, links = len(group), 0
    for place in range(size):
        first, last = _links(process, policy[group[place]])
        links += last - first
    system = System(
        np.zeros(size), np.zeros(size), np.zeros(size + 1, np.int32), np.zeros(links, np.int32), np.zeros(links)
    )
    end = 0
    for place in range(size):
        leak, onward = leaks[group[place]], 0.0
        first, last = _links(process, policy[group[place]])
        for link in range(first, last):
            other = rank[process.target[link]] - begin
            if closed and other == 0:
                leak += process.weight[link]
            elif other >= 0 and other != place:
                system.column[end], system.weight[end] = other, process.weight[link]
                onward += process.weight[link]
                end += 1
        for link in range(system.first[place], end):
            system.weight[link] /= leak + onward
        system.constant[place] = gains[group[place]] / (leak + onward)
        system.leak[place], system.first[place + 1] = leak / (leak + onward), end
    return solve_system(system)
