"""Scout: learn what each action does and what that depends on, and plan through the hierarchy in that model.

Its greedy policy is the hierarchical optimum of the model. It explores by heading for whichever action it has
most reason to doubt: first those whose context is new, in the end each that it has only assumed.
"""

import math

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, inline, int64, rarely, record
from hierarq.learners.core.control import NEEDS_REBUILD
from hierarq.learners.core.counts import Counts, count, counts_of, meet, outcome_of
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.step import Step
from hierarq.learners.core.table import TALLY
from hierarq.learners.scout.curiosity import SearchGraph, search
from hierarq.learners.scout.effects import ACTION_STATS
from hierarq.learners.scout.hashing import slot
from hierarq.learners.scout.planning import LOWEST, ModelPlan
from hierarq.learners.scout.predictions import PredictedModel, key_of
from hierarq.tables.tree import ROOT

# `news` counts all that has changed the history, and `upsets` the part that the model had not been sure of.
SCOUT_STATE = record(
    **dict.fromkeys(["news", "upsets", "concluded_news", "concluded_upsets", "planned_at", "surprised_at"], "i8"),
    **dict.fromkeys(["placed", "explored", "decided_at", "barred_from", "barred_to", "stage", "here"], "i8"),
    **dict.fromkeys(["due", "exploring", "noisy"], "?"),
)
# It explores for this many times as long as it took to meet its last surprise, and after that for a falling share.
_PERSISTENCE, _SHARE, _SHARE_UNDER_CHANCE = 4, 0.05, 0.3
# Flattening: first within the hierarchy; then exploring outside it, with the greedy policy held as it was; then free.
WITHIN, OUTSIDE, SETTLED = range(3)
LEAST_DOUBT_UNDER_CHANCE = 0.05  # of an untried action, or refining other actions' odds would crowd it out
_NEW_START = 0.1  # the doubt of a start never seen
_STINT = 200  # steps after which a long episode chooses again between exploring and not
_POINTS_PER_STEP = 100  # that searches may visit, falling to a tenth


class ScoutRule(Learner):
    def begin_step(self, state: int) -> None:
        clock, status = self.control.clock, self.status[0]
        status.here = here = _locate(self, state)
        is_start = self.control.frames[ROOT].began == clock.step
        if rarely(is_start or clock.step >= status.decided_at + _STINT):
            _take_stock(self, self.history.seen[self.history.number[state] - 1], here, is_start)
        status.explored += status.exploring

    def choose(self, state: int, node: int) -> int:
        here = self.status[0].here
        edge = _curious_edge(self, node, here) if self.status[0].exploring else int64(NONE)
        if rarely(self.tree.nodes[node].fixed):
            edge = self.greedy(state, node).edge
        return _hopeful_edge(self, node, here, state) if edge == NONE else edge

    def update(self, step: Step) -> None:
        if step.child != NONE:
            return
        clock, status, history = self.control.clock, self.status[0], self.history
        reward, state, terminated = step.reward, step.next_state, step.next_node == NONE
        source, action = int64(history.number[step.state]) - 1, int64(self.tree.edges[step.edge].action)
        there = int64(NONE) if terminated else _locate(self, state)
        target = int64(NONE) if terminated else int64(history.number[state]) - 1
        outcome = outcome_of(history, source * history.actions + action, target, self.control)
        pair = int64(self.graph.place[source]) * history.actions + action
        if rarely(outcome.count == 0 or reward != outcome.reward):
            _note(self, outcome, pair, step.edge, there, reward)
        else:
            self.action_stats[action].repeats += 1
        count(history, outcome, reward, step.exit_discount)
        if status.noisy or status.exploring:
            predicted = self.graph.plan.predicted
            predicted.evidence[predicted.forecasts[pair].evidence] += predicted.forecasts[pair].evidence > 0
        waited = clock.step - status.planned_at
        if rarely(waited > 4 + status.planned_at * min(0.1 + len(self.graph.visits) / 200_000, 0.5)) and (
            status.surprised_at > status.planned_at
            or status.stage != SETTLED
            or (status.noisy and waited > status.planned_at)
        ):
            status.due, clock.pause_at = True, NEEDS_REBUILD

    def value(self, state: int, edge: int) -> float:
        if not self.tree.allowed[state, edge]:
            return -np.inf
        return max(self.q[state, edge], LOWEST) if state < len(self.q) else LOWEST

    def tally(self, state: int, edge: int) -> Record:
        seen, action = int64(self.history.number[state]) - 1, self.tree.edges[edge].action
        tried = seen >= 0 and action != NONE
        self.scratch[0].visits = self.history.pairs[seen * self.history.actions + action].tries if tried else 0
        return self.scratch[0]

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        return self.value(state, edge) if self.value(state, edge) > LOWEST else -np.inf, 0.0, 0.0

    @compiled_field
    def history(self) -> Counts:
        return counts_of(self.memory)

    @compiled_field
    def action_stats(self) -> Array:
        """By action."""
        return self.memory.array("action_stats", self.history.actions, ACTION_STATS)

    @compiled_field
    def status(self) -> Array:
        return self.memory.array("status", 1, SCOUT_STATE)

    @compiled_field
    def graph(self) -> SearchGraph:
        arrays = self.memory.arrays
        predicted = PredictedModel(*(arrays[f"predicted_{name}"] for name in PredictedModel._fields))
        plan = ModelPlan(predicted, *(arrays[f"plan_{name}"] for name in ModelPlan._fields[1:]))
        tree = self.tree._replace(allowed=plan.allowed, ends=plan.ends)
        place = self.memory.array("place", len(self.history.seen), np.int32)
        return SearchGraph(plan, tree, place, *(arrays[name] for name in ("placed", "visits", "queue", "search_state")))

    @compiled_field
    def codes(self) -> Array:
        """[row, feature]"""
        return self.memory.layout.codes

    @compiled_field
    def variables(self) -> int:
        return len(self.memory.layout.call_tree.readers.variables)

    @compiled_field
    def q(self) -> Array:
        """[row, edge]: the greedy policy's values, as last concluded."""
        return self.memory.arrays.setdefault("q", np.zeros((0, len(self.tree.edges))))

    @compiled_field
    def scratch(self) -> Array:
        return np.zeros(1, TALLY)


@inline
def _locate(agent: ScoutRule, row: int) -> int:
    """The row's state in the plan. One that is met for the first time is found there, or added."""
    graph, status, seen = agent.graph, agent.status[0], meet(agent.history, row)
    if rarely(seen >= status.placed):
        predicted, sizes = graph.plan.predicted, graph.plan.predicted.sizes[0]
        state = int64(predicted.places[slot(predicted.keys, key_of(agent.codes[row], agent.variables))]) - 1
        if state == NONE or graph.seen[state]:
            state, sizes.states = sizes.states, sizes.states + 1
            status.surprised_at, graph.search_state[0].ceiling = agent.control.clock.step + 1, 1.0
            for action in range(agent.history.actions):
                predicted.forecasts[state * agent.history.actions + action].blind = True
        for edge in range(len(agent.tree.edges)):
            graph.tree.allowed[state, edge] = is_open = (
                agent.tree.allowed[row, edge] and not status.barred_from <= edge < status.barred_to
            )
            graph.plan.q[state, edge] = max(graph.plan.q[state, edge], LOWEST) if is_open else -np.inf
        for node in range(len(agent.tree.nodes)):
            graph.tree.ends[state, node] = agent.tree.ends[row, node]
        graph.place[seen], graph.seen[state], status.placed = state, seen + 1, seen + 1
        status.news += 1
        if sizes.states + 4 > len(graph.seen):
            status.due, agent.control.clock.pause_at = True, NEEDS_REBUILD
    return int64(graph.place[seen])


@inline
def _note(agent: ScoutRule, outcome: Record, pair: int, edge: int, there: int, reward: float) -> None:
    """Something has happened here for the first time. Was it foreseen?"""
    predicted, stats, status = (
        agent.graph.plan.predicted,
        agent.action_stats[agent.tree.edges[edge].action],
        agent.status[0],
    )
    forecast, tries, foreseen = predicted.forecasts[pair], agent.history.pairs[outcome.pair].tries, False
    status.news, promised = status.news + 1, np.nan
    if outcome.count:
        stats.noisy_reward = status.noisy = True
        agent.graph.search_state[0].least_doubt = LEAST_DOUBT_UNDER_CHANCE
        return
    for index in range(predicted.first[pair], predicted.first[pair] if forecast.blind else predicted.first[pair + 1]):
        expected = predicted.outcomes[index]
        if (NONE if expected.terminated else int64(expected.next)) == there:
            foreseen |= abs(expected.reward - reward) <= 1e-9 * abs(reward) or stats.noisy_reward
            promised = expected.reward
    was_sure = not forecast.blind and predicted.evidence[forecast.evidence] > 0
    if tries:
        stats.noisy = status.noisy = True
        agent.graph.search_state[0].least_doubt = LEAST_DOUBT_UNDER_CHANCE
    elif was_sure:
        stats.first_tries, stats.surprises = stats.first_tries + 1, stats.surprises + (not foreseen)
    is_escape = edge < agent.tree.nodes[ROOT].last and status.barred_from > 0
    status.upsets += is_escape or not (foreseen and was_sure)
    if was_sure and not foreseen and not stats.noisy:
        stats.refuted |= np.isnan(promised) or stats.was != stats.now
        stats.was, stats.now = (stats.was, stats.now) if stats.refuted else (promised, reward)
    if not foreseen:
        forecast.stale, status.exploring, status.surprised_at = True, True, agent.control.clock.step


@inline
def _take_stock(agent: ScoutRule, seen: Record, here: int, is_start: bool) -> None:
    """Choose whether to explore for a while, and learn what a fresh start has to offer."""
    status, search_state, clock = agent.status[0], agent.graph.search_state[0], agent.control.clock
    share = _SHARE_UNDER_CHANCE if status.noisy else _SHARE
    share /= math.sqrt(1 + clock.step / (1000 * (1 + agent.history.totals.outcomes)))
    status.exploring = status.explored < 100 + _PERSISTENCE * status.surprised_at + share * clock.step
    status.decided_at, search_state.search = clock.step, search_state.search + 1
    if is_start:
        search_state.old_starts += 0.3 * (seen.is_start - search_state.old_starts)
        seen.is_start = True
    if is_start and status.exploring and search_state.credit > 0:
        search_state.ceiling = 1.0
        search_state.restart = 0.0
        search_state.restart = max(search(agent, ROOT, here, 1.0), _NEW_START * (1 - search_state.old_starts))


@inline
def _curious_edge(agent: ScoutRule, node: int, here: int) -> int:
    graph, search_state = agent.graph, agent.graph.search_state[0]
    visit = graph.visits[here * len(agent.tree.nodes) + node]
    search_state.credit += max(_POINTS_PER_STEP / (1 + agent.status[0].explored / 3000), _POINTS_PER_STEP / 10)
    if visit.route != search_state.search:
        search(agent, node, here, search_state.ceiling if search_state.credit > 0 else 0.0)
    on_route, visit.route = visit.route == search_state.search, 0
    return int64(visit.onward) if on_route else int64(NONE)


@inline
def _hopeful_edge(agent: ScoutRule, node: int, here: int, row: int) -> int:
    """The plan's choice. Under chance, an action that has had few tries gets the benefit of the doubt."""
    chosen, highest, history = int64(NONE), -np.inf, agent.history
    for edge in range(agent.tree.nodes[node].first, agent.tree.nodes[node].last):
        value, action = agent.graph.plan.q[here, edge], agent.tree.edges[edge].action
        if agent.status[0].noisy and action != NONE:
            tries = history.pairs[(int64(history.number[row]) - 1) * history.actions + action].tries
            value += agent.graph.search_state[0].usual_gap / math.sqrt(1 + tries)
        if value > highest:
            chosen, highest = int64(edge), value
    return chosen
