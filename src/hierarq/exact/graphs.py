"""Where a process can go, whatever the rewards: sets that it can stay in, and ways to a goal."""

import numpy as np

from hierarq.exact.chain import STOP
from hierarq.exact.process import Process, by_link, owners
from hierarq.jit import Array, hot_kernel
from hierarq.tables.lasting import lasting


class Graph:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.owner = owners(process)
        self.size = len(process.first_choice) - 1
        # For each point, the choices that can lead to it.
        self._first = np.cumsum(np.bincount(process.target, minlength=self.size + 1), dtype=np.int32)
        self._sources = np.empty(len(process.target), np.int32)
        _reverse(process, self._first, self._sources)

    def has(self, choices: Array) -> Array:
        """The points that have one of these choices."""
        return np.bincount(self.owner[choices], minlength=self.size) > 0

    def lasting(self, choices: Array) -> Array:
        """The largest subset of these choices that leads only to points that have one of them."""
        return lasting(choices, self.owner, self._first, self._sources)

    def towards(self, goal: Array, usable: Array) -> Array:
        """For each point, the usable choice most likely to get nearer a goal, or STOP if none can.

        `goal` is each choice's chance of reaching one at once.
        """
        policy, queue = np.full(self.size, STOP, np.int32), np.empty(self.size, np.int32)
        distance = np.where(self.has(usable & (goal > 0)), 0, self.size)
        _distances(distance, usable, self.owner, self._first, self._sources, queue)
        _head_for_goal(self.process, goal, usable, distance, policy)
        return policy

    def surely_towards(self, goal: Array) -> Array:
        """As `towards`, but STOP wherever no policy reaches a goal with probability 1."""
        usable = np.ones(len(goal), bool)
        while True:
            policy = self.towards(goal, usable)
            hopeful = usable & (policy != STOP)[self.owner]
            if np.array_equal(hopeful, usable):
                return policy
            usable = self.lasting(hopeful)


def staying_choices(process: Process) -> Array:
    """Those that lie in an end component: a set of points that a policy can move all over, and never leave."""
    from scipy import sparse  # slow to import, and seldom needed
    from scipy.sparse import csgraph

    graph = Graph(process)
    choice = by_link(process, np.arange(len(process.edge)))
    source, target = graph.owner[choice], process.target
    # A choice that stays put is set aside, so that a long chain of them comes apart in one round.
    moves = np.bincount(choice, source != target, len(process.edge)) > 0
    kept = (process.leak == 0) & moves
    while True:
        kept = graph.lasting(kept)
        is_link = kept[choice]
        links = sparse.coo_array((is_link[is_link], (source[is_link], target[is_link])), (graph.size, graph.size))
        _, component = csgraph.connected_components(links, connection="strong")
        leaving = choice[is_link & (component[source] != component[target])]
        if not len(leaving):
            return kept | ((process.leak == 0) & ~moves)
        kept[leaving] = False


@hot_kernel
def _reverse(process: Process, first: Array, sources: Array) -> None:
    for choice in range(len(process.edge)):
        for link in range(process.first_link[choice], process.first_link[choice + 1]):
            first[process.target[link]] -= 1
            sources[first[process.target[link]]] = choice


@hot_kernel
def _distances(distance: Array, usable: Array, owner: Array, first: Array, sources: Array, queue: Array) -> None:
    head = tail = 0
    for point in range(len(distance)):
        if distance[point] == 0:
            queue[tail] = point
            tail += 1
    while head < tail:
        point = queue[head]
        head += 1
        for index in range(first[point], first[point + 1]):
            earlier = owner[sources[index]]
            if usable[sources[index]] and distance[earlier] == len(distance):
                distance[earlier] = distance[point] + 1
                queue[tail] = earlier
                tail += 1


@hot_kernel
def _head_for_goal(process: Process, goal: Array, usable: Array, distance: Array, policy: Array) -> None:
    for point in range(len(policy)):
        best = -1.0
        for choice in range(process.first_choice[point], process.first_choice[point + 1]):
            progress, nearer = goal[choice], goal[choice] > 0
            for link in range(process.first_link[choice], process.first_link[choice + 1]):
                if distance[process.target[link]] < distance[point]:
                    progress, nearer = progress + process.weight[link], True
            if usable[choice] and nearer and progress > best:
                best, policy[point] = progress, choice
