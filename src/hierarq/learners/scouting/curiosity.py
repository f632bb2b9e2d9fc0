"""Finding the way, through the hierarchy, to the action that has most to teach for the steps that it takes."""

from typing import NamedTuple, Protocol

from hierarq.describe.outline import NONE
from hierarq.jit import Array, inline, int64, record
from hierarq.learners.history import History
from hierarq.learners.scouting.planning import LOWEST, Plan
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
HUNT = record(
    stream="u8", search="i8", ceiling="f8", credit="f8", restart="f8", least_doubt="f8", old_starts="f8", usual_gap="f8"
)


class Ground(NamedTuple):
    """A plan, kept in step with the states met since it was made."""

    plan: Plan
    tree: Tree  # over the plan's states
    place: Array  # by state seen: its state in the plan
    seen: Array  # the reverse, plus one; 0 for an imagined state
    visits: Array  # by point
    queue: Array
    hunt: Array  # one record


class Curious(Protocol):
    @property
    def history(self) -> History: ...

    @property
    def habits(self) -> Array: ...

    @property
    def ground(self) -> Ground: ...


@inline
def doubt(agent: Curious, state: int, action: int, is_lost: bool) -> float:
    """About the chance that trying this action here will change the model."""
    history, atlas, habit = agent.history, agent.ground.plan.atlas, agent.habits[action]
    forecast, seen = atlas.forecasts[state * history.actions + action], int64(agent.ground.seen[state]) - 1
    tries = history.pairs[seen * history.actions + action].tries if seen >= 0 else 0
    evidence = atlas.evidence[forecast.evidence] if forecast.evidence else tries
    if tries == 0 and (evidence == 0 or forecast.blind):
        return 1.0
    unchecked = (habit.surprises + 0.5) / (habit.first_tries + 1) / (1 + tries) ** 2
    if habit.noisy or habit.noisy_reward:
        return min(1.0, unchecked + _NOISE * (0.1 if is_lost else 1.0) / max(evidence, tries, 1) ** _NOISE_POWER)
    least = agent.ground.hunt[0].least_doubt
    if tries == 0:
        return max(unchecked, least)
    # Where other actions are random, this one may only have been lucky so far.
    unproven = (least > 0) * _NOISE / (1 + min(habit.repeats / _SURE_AFTER, 30)) / tries**_NOISE_POWER
    return max(unchecked / (10 + habit.repeats), unproven)


@inline
def search(agent: Curious, node: int, state: int, ceiling: float) -> float:
    """Mark the route to the best target, no farther than a doubt of `ceiling` is worth. Returns its worth."""
    ground, hunt, nodes = agent.ground, agent.ground.hunt[0], len(agent.ground.tree.nodes)
    hunt.search += 1
    start = state * nodes + node
    head, tail = 0, _offer(ground, 0, start, 1.0, NONE, NONE)
    goal, goal_edge, highest, most_doubt, is_complete = int64(NONE), int64(NONE), 0.0, 0.0, True
    while head < tail:
        point, head = ground.queue[head % len(ground.queue)], head + 1
        visit, state, node = ground.visits[point], point // nodes, point % nodes
        visit.queued, top = 0, ground.plan.q[state, _best_edge(ground, node, state)]
        hunt.credit -= 1
        is_lost = LOWEST < top < _LOST * ground.plan.atlas.sizes[0].unknown_reward
        for edge in range(ground.tree.nodes[node].first, ground.tree.nodes[node].last):
            if not ground.tree.allowed[state, edge]:
                continue
            gap = top - ground.plan.q[state, edge] if ground.plan.q[state, edge] > LOWEST and not is_lost else 0.0
            least = visit.reach / (1 + _FAR * visit.reach)
            onward = max(visit.reach * max(_LEAST_WAY, 1 / (1 + _WAY_GAP * gap / hunt.usual_gap)), least)
            if ground.tree.edges[edge].child != NONE:
                tail = _offer(ground, tail, state * nodes + ground.tree.edges[edge].child, onward, point, edge)
                continue
            action = int64(ground.tree.edges[edge].action)
            worth = doubt(agent, state, action, is_lost)
            if worth < 1:
                # Under chance, a gap counts by how well it is measured.
                firmness = min(_FIRM / worth, 2.0) if agent.habits[action].noisy else 1.0
                worth *= _LEAST_TARGET + 1 / (1 + _TARGET_GAP * firmness * gap / hunt.usual_gap)
            most_doubt, goes_on = max(most_doubt, worth), max(visit.reach * _PATIENCE, least) * ceiling > highest
            tail, ending = _follow(agent, tail, point, edge, action, max(onward * _PATIENCE, least) if goes_on else 0.0)
            is_complete &= goes_on
            worth = visit.reach * (worth + ending * _PATIENCE * hunt.restart) * (1 - _WHIM * uniform(hunt))
            if worth > highest:
                goal, goal_edge, highest = point, int64(edge), worth
    if is_complete:
        hunt.ceiling = max(most_doubt, hunt.restart)
    while goal != NONE:
        visit = ground.visits[goal]
        visit.route, visit.onward = hunt.search, goal_edge
        goal, goal_edge = visit.origin, int64(visit.edge)
    return highest


@inline
def _best_edge(ground: Ground, node: int, state: int) -> int:
    chosen = int64(ground.tree.nodes[node].first)
    for edge in range(chosen + 1, ground.tree.nodes[node].last):
        if ground.plan.q[state, edge] > ground.plan.q[state, chosen]:
            chosen = edge
    return chosen


@inline
def _follow(agent: Curious, tail: int, point: int, edge: int, action: int, reach: float) -> tuple[int, float]:
    """Offer each outcome, the likeliest as if it were sure. Also gives the chance that the episode ends."""
    ground, history, atlas = agent.ground, agent.history, agent.ground.plan.atlas
    nodes = len(ground.tree.nodes)
    state, node = point // nodes, point % nodes
    pair, ending = state * history.actions + action, 0.0
    own = history.pairs[max(int64(ground.seen[state]) - 1, 0) * history.actions + action]
    if atlas.forecasts[pair].stale or (ground.seen[state] and own.tries >= _ENOUGH_TRIES):
        place = own.outcomes
        while place:
            outcome = history.outcomes[place]
            if outcome.next == NONE:
                ending += outcome.count / own.tries
            else:
                target = int64(ground.place[outcome.next])
                chance = min(1.0, outcome.count / own.tries / _AS_GOOD_AS_SURE)
                tail = _offer(
                    ground,
                    tail,
                    target * nodes + in_control(ground.tree, node, target, ROOT),
                    reach * chance,
                    point,
                    edge,
                )
            place = outcome.sibling
    elif not atlas.forecasts[pair].blind:
        for index in range(atlas.first[pair], atlas.first[pair + 1]):
            if atlas.outcomes[index].terminated:
                ending += atlas.probability[index]
            else:
                target, chance = (
                    int64(atlas.outcomes[index].next),
                    min(1.0, atlas.probability[index] / _AS_GOOD_AS_SURE),
                )
                tail = _offer(
                    ground,
                    tail,
                    target * nodes + in_control(ground.tree, node, target, ROOT),
                    reach * chance,
                    point,
                    edge,
                )
    return tail, ending


@inline
def _offer(ground: Ground, tail: int, point: int, reach: float, origin: int, edge: int) -> int:
    visit, search = ground.visits[point], ground.hunt[0].search
    if reach > (1.01 * visit.reach if visit.search == search else 0.0):
        visit.search, visit.reach, visit.origin, visit.edge = search, reach, origin, edge
        if visit.queued != search:
            visit.queued, ground.queue[tail % len(ground.queue)] = search, point
            return tail + 1
    return tail
