"""Finding the way, through the hierarchy, to the action that has most to teach for the steps that it takes."""

from typing import NamedTuple, Protocol

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, inline, int64, record
from hierarq.learners.core.counts import Counts
from hierarq.learners.scout.planning import LOWEST, ModelPlan
from hierarq.tables.streams import uniform
from hierarq.tables.tree import ROOT, Tree, in_control

_PATIENCE = 0.85  # what a target keeps of its worth for each step on the way
_NOISE, _NOISE_POWER = 0.3, 0.7  # the doubt that chance leaves after n tries is NOISE / n ** POWER
# A choice that the plan thinks poor is worth less as a target, and a little less as a way to one.
_TARGET_GAP, _LEAST_TARGET, _WAY_GAP, _LEAST_WAY = 3.0, 0.05, 0.2, 0.3
_FAR = 200  # however it is reached, a target d steps away keeps at least 1 / (FAR d) of its worth
_AS_GOOD_AS_SURE = 2 / 3
_LOST = 100  # blind actions' cost. Below that the plan knows no way to end, so its gaps and odds say little
_WHIM = 0.01  # breaks ties, so that seeds differ
_SURE_AFTER = 100  # repeats with the same outcome
_FIRM = 0.003  # a doubt
_ENOUGH_TRIES = 4  # after which it stops counting on an outcome that has only been seen elsewhere

# A point is state * nodes + node. `reach` is the discounted chance of getting there.
VISIT = record(search="i8", reach="f8", origin="i8", edge="i4", onward="i4", queued="i8", route="i8")
SEARCH_STATE = record(
    stream="u8", search="i8", ceiling="f8", credit="f8", restart="f8", least_doubt="f8", old_starts="f8", usual_gap="f8"
)


class SearchGraph(NamedTuple):
    """A plan, kept in step with the states met since it was made."""

    plan: ModelPlan
    tree: Tree  # over the plan's states
    place: Array  # by state seen: its state in the plan
    seen: Array  # the reverse, plus one; 0 for an imagined state
    visits: Array  # by point
    queue: Array
    search_state: Array  # one record


class Curious(Protocol):
    @property
    def history(self) -> Counts: ...

    @property
    def action_stats(self) -> Array: ...

    @property
    def graph(self) -> SearchGraph: ...


@inline
def doubt(agent: Curious, state: int, action: int, is_lost: bool) -> float:
    """About the chance that trying this action here will change the model."""
    history, predicted, stats = agent.history, agent.graph.plan.predicted, agent.action_stats[action]
    forecast, seen = predicted.forecasts[state * history.actions + action], int64(agent.graph.seen[state]) - 1
    tries = history.pairs[seen * history.actions + action].tries if seen >= 0 else 0
    evidence = predicted.evidence[forecast.evidence] if forecast.evidence else tries
    if tries == 0 and (evidence == 0 or forecast.blind):
        return 1.0
    unchecked = (stats.surprises + 0.5) / (stats.first_tries + 1) / (1 + tries) ** 2
    if stats.noisy or stats.noisy_reward:
        return min(1.0, unchecked + _NOISE * (0.1 if is_lost else 1.0) / max(evidence, tries, 1) ** _NOISE_POWER)
    least = agent.graph.search_state[0].least_doubt
    if tries == 0:
        return max(unchecked, least)
    # Where other actions are random, this one may only have been lucky so far.
    unproven = (least > 0) * _NOISE / (1 + min(stats.repeats / _SURE_AFTER, 30)) / tries**_NOISE_POWER
    return max(unchecked / (10 + stats.repeats), unproven)


@inline
def search(agent: Curious, node: int, state: int, ceiling: float) -> float:
    """Mark the route to the best target, no farther than a doubt of `ceiling` is worth. Returns its worth."""
    graph, search_state, nodes = agent.graph, agent.graph.search_state[0], len(agent.graph.tree.nodes)
    search_state.search += 1
    start = state * nodes + node
    head, tail = 0, _offer(graph, 0, start, 1.0, NONE, NONE)
    goal, goal_edge, highest, most_doubt, is_complete = int64(NONE), int64(NONE), 0.0, 0.0, True
    while head < tail:
        point, head = graph.queue[head % len(graph.queue)], head + 1
        visit, state, node = graph.visits[point], point // nodes, point % nodes
        visit.queued, top = 0, graph.plan.q[state, _best_edge(graph, node, state)]
        search_state.credit -= 1
        is_lost = LOWEST < top < _LOST * graph.plan.predicted.sizes[0].unknown_reward
        for edge in range(graph.tree.nodes[node].first, graph.tree.nodes[node].last):
            if not graph.tree.allowed[state, edge]:
                continue
            gap = top - graph.plan.q[state, edge] if graph.plan.q[state, edge] > LOWEST and not is_lost else 0.0
            least = visit.reach / (1 + _FAR * visit.reach)
            onward = max(visit.reach * max(_LEAST_WAY, 1 / (1 + _WAY_GAP * gap / search_state.usual_gap)), least)
            if graph.tree.edges[edge].child != NONE:
                tail = _offer(graph, tail, state * nodes + graph.tree.edges[edge].child, onward, point, edge)
                continue
            action = int64(graph.tree.edges[edge].action)
            worth = doubt(agent, state, action, is_lost)
            if worth < 1:
                # Under chance, a gap counts by how well it is measured.
                firmness = min(_FIRM / worth, 2.0) if agent.action_stats[action].noisy else 1.0
                worth *= _LEAST_TARGET + 1 / (1 + _TARGET_GAP * firmness * gap / search_state.usual_gap)
            most_doubt, goes_on = max(most_doubt, worth), max(visit.reach * _PATIENCE, least) * ceiling > highest
            tail, ending = _follow(agent, tail, point, edge, action, max(onward * _PATIENCE, least) if goes_on else 0.0)
            is_complete &= goes_on
            worth = (
                visit.reach * (worth + ending * _PATIENCE * search_state.restart) * (1 - _WHIM * uniform(search_state))
            )
            if worth > highest:
                goal, goal_edge, highest = point, int64(edge), worth
    if is_complete:
        search_state.ceiling = max(most_doubt, search_state.restart)
    while goal != NONE:
        visit = graph.visits[goal]
        visit.route, visit.onward = search_state.search, goal_edge
        goal, goal_edge = visit.origin, int64(visit.edge)
    return highest


@inline
def _best_edge(graph: SearchGraph, node: int, state: int) -> int:
    chosen = int64(graph.tree.nodes[node].first)
    for edge in range(chosen + 1, graph.tree.nodes[node].last):
        if graph.plan.q[state, edge] > graph.plan.q[state, chosen]:
            chosen = edge
    return chosen


@inline
def _follow(agent: Curious, tail: int, point: int, edge: int, action: int, reach: float) -> tuple[int, float]:
    """Offer each outcome, the likeliest as if it were sure. Also gives the chance that the episode ends."""
    graph, history, predicted = agent.graph, agent.history, agent.graph.plan.predicted
    state = point // len(graph.tree.nodes)
    pair, ending = state * history.actions + action, 0.0
    own = history.pairs[max(int64(graph.seen[state]) - 1, 0) * history.actions + action]
    if predicted.forecasts[pair].stale or (graph.seen[state] and own.tries >= _ENOUGH_TRIES):
        place = own.outcomes
        while place:
            outcome = history.outcomes[place]
            if outcome.next == NONE:
                ending += outcome.count / own.tries
            else:
                target = int64(graph.place[outcome.next])
                tail = _offer_outcome(graph, tail, point, edge, target, outcome.count / own.tries, reach)
            place = outcome.sibling
    elif not predicted.forecasts[pair].blind:
        for index in range(predicted.first[pair], predicted.first[pair + 1]):
            if predicted.outcomes[index].terminated:
                ending += predicted.probability[index]
            else:
                target = int64(predicted.outcomes[index].next)
                tail = _offer_outcome(graph, tail, point, edge, target, predicted.probability[index], reach)
    return tail, ending


@inline
def _offer_outcome(
    graph: SearchGraph, tail: int, point: int, edge: int, target: int, chance: float, reach: float
) -> int:
    nodes = len(graph.tree.nodes)
    chooser = in_control(graph.tree, point % nodes, target, ROOT)
    return _offer(graph, tail, target * nodes + chooser, reach * min(1.0, chance / _AS_GOOD_AS_SURE), point, edge)


@inline
def _offer(graph: SearchGraph, tail: int, point: int, reach: float, origin: int, edge: int) -> int:
    visit, search = graph.visits[point], graph.search_state[0].search
    if reach > (1.01 * visit.reach if visit.search == search else 0.0):
        visit.search, visit.reach, visit.origin, visit.edge = search, reach, origin, edge
        if visit.queued != search:
            visit.queued, graph.queue[tail % len(graph.queue)] = search, point
            return tail + 1
    return tail
