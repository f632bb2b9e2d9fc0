"""Finding the way, through the hierarchy, to the target with the most doubt for the steps that it takes.

A target is a pair that has had less than its quota of tries.
"""

from typing import NamedTuple, Protocol

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, inline, int64, record
from hierarq.learners.core.control import NEVER
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.predictions import GUESSED, SHARED, PredictedModel, target_of
from hierarq.tables.tree import ROOT, Tree, edges_of, in_control

# A point is state * nodes + node. Each field that is a search's number says that it holds for that search.
VISIT = record(search="i8", queued="i8", on_route="i8", steps="f8", origin="i8", edge="i4", onward="i4")
SEARCH_STATE = record(
    search="i8",
    fruitless_since="i8",  # the points that this search and later ones reached lead to no target
    most_doubt="f8",  # that it can meet, as of the last search that went everywhere
    work="i8",  # the links followed since then
    starts="i8",  # how many have been seen
    quota="i8",
    own_quota="i8",  # under programs: the part of that which a pair may not share with other situations
    distance="f8",  # the steps that the route is expected to take in this episode
    restart_worth="f8",  # that of a target in another episode
    restarts_left="i8",  # the episodes that it may still take to draw that target's start
)


class SearchGraph(NamedTuple):
    """The states of a plan, and those met since it was made."""

    predicted: PredictedModel
    tree: Tree
    place: Array  # by state seen: its state here
    seen: Array  # the reverse, plus one; 0 for an imagined state
    starts: Array
    visits: Array  # by point. The last is the end of an episode
    queue: Array
    state: Record


class Searcher(Protocol):
    @property
    def history(self) -> Counts: ...

    @property
    def graph(self) -> SearchGraph: ...

    def doubt(self, state: int, action: int, own_tries: int) -> float: ...

    def doubt_of_restart(self) -> float: ...

    def random(self) -> float: ...


def new_search_state(starts: int, quota: int, own_quota: int) -> Array:
    state = np.zeros(1, SEARCH_STATE)
    state["search"], state["fruitless_since"], state["most_doubt"] = 1, NEVER, 1.0
    state["starts"], state["quota"], state["own_quota"] = starts, quota, own_quota
    return state


@inline
def begin_episode(graph: SearchGraph) -> None:
    graph.state.search += 1
    graph.state.most_doubt, graph.state.restarts_left = 1.0, max(graph.state.restarts_left - 1, 0)


@inline
def forget_searches(graph: SearchGraph) -> None:
    """For when the graph has changed."""
    graph.state.search += 1
    graph.state.fruitless_since, graph.state.most_doubt = NEVER, 1.0


@inline
def next_edge(searcher: Searcher, state: int, node: int, takes_nearest: bool) -> tuple[int, int]:
    """The next edge of the route, or NONE if no target can be reached; and the links followed to find it."""
    graph, work = searcher.graph, 0
    visit = graph.visits[state * len(graph.tree.nodes) + node]
    if visit.on_route != graph.state.search and visit.search < graph.state.fruitless_since:
        work = _search(searcher, state * len(graph.tree.nodes) + node, takes_nearest)
    is_on_route, visit.on_route = visit.on_route == graph.state.search, 0
    return int64(visit.onward) if is_on_route else int64(NONE), work


@inline
def _search(searcher: Searcher, start: int, takes_nearest: bool) -> int:
    """Mark the route to the best target. It goes no farther than the most doubt would be worth."""
    graph, state, nodes = searcher.graph, searcher.graph.state, len(searcher.graph.tree.nodes)
    state.search += 1
    ceiling = np.inf if state.work > len(graph.visits) else max(state.most_doubt, searcher.doubt_of_restart())
    ceiling = 0.0 if takes_nearest else ceiling
    head, tail, work, restart = 0, _offer(graph, 0, start, 1.0, NONE, NONE), 0, len(graph.visits) - 1
    goal, goal_edge, highest, ties, most_doubt, is_complete = int64(NONE), int64(NONE), 0.0, 0, 0.0, True
    while head < tail:
        point, head = graph.queue[head % len(graph.queue)], head + 1
        visit, here, node = graph.visits[point], point // nodes, point % nodes
        visit.queued = 0
        steps = visit.steps + (state.starts - 1 if point == restart else 0)  # the start that it needs must be drawn
        if ceiling / steps < highest or (point == restart and state.restarts_left > 0):
            is_complete = False
            continue
        if point == restart:
            for place in graph.starts[: state.starts]:
                tail = _offer(graph, tail, place * nodes + ROOT, steps, point, NONE)
            work += state.starts
            continue
        for edge in edges_of(graph.tree, node):
            work += 1
            if not graph.tree.allowed[here, edge]:
                continue
            if graph.tree.edges[edge].child != NONE:
                tail = _offer(graph, tail, here * nodes + graph.tree.edges[edge].child, steps, point, edge)
                continue
            tail, links, doubt = _follow_action(searcher, tail, point, edge)
            work += links
            if doubt > 0:
                worth, most_doubt = doubt / steps, max(most_doubt, doubt)
                ties = 1 if worth > highest else ties + (worth == highest)
                if worth >= highest and searcher.random() * ties < 1:
                    goal, goal_edge, highest = point, int64(edge), worth
    if _worth_of_restart(searcher, goal != NONE) > highest:
        goal = restart
    elif goal != NONE:
        _note_restarts(graph, goal, highest)
    state.work = 0 if is_complete else state.work + work
    if is_complete and goal != NONE:
        state.most_doubt = most_doubt
    state.fruitless_since = min(state.fruitless_since, state.search) if goal == NONE else NEVER
    _mark_route(graph, goal, goal_edge)
    return work


@inline
def _worth_of_restart(searcher: Searcher, has_target: bool) -> float:
    """For a target in another episode or, while there is anything else to try, for a start never seen."""
    state, restart = searcher.graph.state, searcher.graph.visits[-1]
    if restart.search != state.search:
        return 0.0
    of_new_start = searcher.doubt_of_restart() / restart.steps if has_target else 0.0
    return max(of_new_start, state.restart_worth if state.restarts_left > 0 else 0.0)


@inline
def _note_restarts(graph: SearchGraph, goal: int, worth: float) -> None:
    """If the goal is in another episode, remember that, so that not every episode searches from every start."""
    while goal != NONE and goal != len(graph.visits) - 1:
        goal = graph.visits[goal].origin
    if goal != NONE:
        graph.state.restart_worth, graph.state.restarts_left = worth, graph.state.starts - 1


@inline
def _mark_route(graph: SearchGraph, goal: int, edge: int) -> None:
    graph.state.distance = 0.0
    while goal != NONE:
        visit = graph.visits[goal]
        if graph.state.distance == 0 or goal == len(graph.visits) - 1:
            graph.state.distance = visit.steps
        visit.on_route, visit.onward = graph.state.search, edge
        goal, edge = visit.origin, int64(visit.edge)


@inline
def _follow_action(searcher: Searcher, tail: int, point: int, edge: int) -> tuple[int, int, float]:
    """Offer its outcomes. Returns the queue's tail, their number, and its doubt: 0 once it has had its quota."""
    graph, actions = searcher.graph, searcher.history.actions
    here, action = point // len(graph.tree.nodes), int64(graph.tree.edges[edge].action)
    seen, links = int64(graph.seen[here]) - 1, int64(0)
    own = searcher.history.pairs[max(seen, 0) * actions + action]
    tries = int64(own.tries) if seen >= 0 else int64(0)
    knowledge = graph.predicted.knowledge[here * actions + action]
    if tries:
        tail, links = _follow_own(searcher, tail, point, edge, own)
    if knowledge == SHARED or (knowledge == GUESSED and not tries):
        tail, forecast_links = _follow_forecast(graph, tail, point, edge, here * actions + action)
        links += forecast_links
    return tail, links, searcher.doubt(here, action, tries) if tries < graph.state.quota else 0.0


@inline
def _follow_own(searcher: Searcher, tail: int, point: int, edge: int, own: Record) -> tuple[int, int]:
    graph, place, links = searcher.graph, own.outcomes, 0
    while place:
        outcome = searcher.history.outcomes[place]
        target = int64(NONE if outcome.next == NONE else graph.place[outcome.next])
        tail = _offer_outcome(graph, tail, point, edge, target, outcome.count / own.tries)
        place, links = outcome.sibling, links + 1
    return tail, links


@inline
def _follow_forecast(graph: SearchGraph, tail: int, point: int, edge: int, pair: int) -> tuple[int, int]:
    predicted = graph.predicted
    first, last = int64(predicted.first[pair]), int64(predicted.first[pair + 1])
    for index in range(first, last):
        if predicted.probability[index] > 0:
            tail = _offer_outcome(graph, tail, point, edge, target_of(predicted, index), predicted.probability[index])
    return tail, last - first


@inline
def _offer_outcome(graph: SearchGraph, tail: int, point: int, edge: int, target: int, chance: float) -> int:
    """An outcome counts for as many steps as it takes tries to come about."""
    nodes, onward = len(graph.tree.nodes), len(graph.visits) - 1
    if target != NONE:
        onward = target * nodes + in_control(graph.tree, point % nodes, target, ROOT)
    return _offer(graph, tail, onward, graph.visits[point].steps + 1 / chance, point, edge)


@inline
def _offer(graph: SearchGraph, tail: int, point: int, steps: float, origin: int, edge: int) -> int:
    visit, search = graph.visits[point], graph.state.search
    if steps < visit.steps if visit.search == search else visit.search < graph.state.fruitless_since:
        visit.search, visit.steps, visit.origin, visit.edge = search, steps, origin, edge
        if visit.queued != search:
            visit.queued, graph.queue[tail % len(graph.queue)] = search, point
            return tail + 1
    return tail
