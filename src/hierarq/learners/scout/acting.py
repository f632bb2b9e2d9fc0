"""Scout: learn what each action does and what that depends on, and plan through the hierarchy in that model.

Its greedy policy is the hierarchical optimum of the model. While it learns, it is optimistic. What it has hardly
tried may be better than anything, so it searches for that. The rest may be better by a confidence bound, so it
follows its plan with those bounds added.
"""

import math

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Record, int64, rarely
from hierarq.learners.core.control import mean_duration
from hierarq.learners.core.counts import count, differs, duration_that_counts, outcome_of
from hierarq.learners.core.step import Feedback, Step, step_of_action
from hierarq.learners.scout.doubt import Untried, doubt_of, doubt_of_retry, is_crowded, note_first_try, note_retry
from hierarq.learners.scout.optimism import optimistic_edge, point_at
from hierarq.learners.scout.placing import ScoutPlaces
from hierarq.learners.scout.planning import LOWEST
from hierarq.learners.scout.predictions import BLIND, GUESSED, target_of
from hierarq.learners.scout.search import begin_episode, forget_searches, next_edge
from hierarq.learners.scout.sharing import world_action, world_pair
from hierarq.tables.tree import ROOT


class ScoutRule(ScoutPlaces):
    def begin_step(self, state: int) -> None:
        status, clock = self.status, self.control.clock
        states_known = self.graph.predicted.sizes[0].states
        status.here = self.locate(state)
        is_start = self.control.frames[ROOT].began == clock.step
        if rarely(is_start):
            status.unforeseen_starts += status.here >= states_known
            self.note_start(self.history.seen[self.history.number[state] - 1])
            status.is_exhausted = False
            begin_episode(self.graph)
        if rarely(is_start or clock.step >= status.round_ends):
            self.begin_round_if_due()
            point = point_at(self.surplus, status.here, ROOT)
            if point == NONE or self.surplus.points[point].is_lost:
                self.search_on()

    def note_start(self, seen: Record) -> None:
        graph = self.graph
        if not seen.is_start:
            seen.is_start, graph.starts[graph.state.starts] = True, self.status.here
            graph.state.starts += 1
            if point_at(self.surplus, self.status.here, ROOT) == NONE:
                self.status.surprised_at = self.control.clock.step + 1
            forget_searches(graph)

    def doubt_of_restart(self) -> float:
        """The chance of a start that it has not imagined: that of missing one so far, among as many as it has met."""
        starts = self.status.unforeseen_starts
        return (1 - 1 / starts) ** self.control.clock.episode if starts > 1 else 0.0

    def begin_round_if_due(self) -> None:
        status, step = self.status, self.control.clock.step
        if step >= status.round_ends:
            length = math.ceil(self.constants.round * (step + 1))
            status.round_ends = step + length
            status.search_left = min(status.search_left, 0) + self.constants.search_share * length
            work_of_round = len(self.surplus.links) + length
            status.work_left = min(status.work_left, 0) + self.constants.search_work * work_of_round

    def search_on(self) -> None:
        """For the rest of the round, since the plan is of no use."""
        self.status.search_left = self.status.round_ends - self.control.clock.step

    def may_search(self) -> bool:
        """Once the round's work is spent it takes the nearest target, but only if it is sure to try something new."""
        status = self.status
        is_sure = not status.has_met_chance and self.graph.state.quota == 1
        return bool(status.search_left > 0 and not status.is_exhausted and (status.work_left >= 0 or is_sure))

    def choose(self, state: int, node: int) -> int:
        status, point = self.status, point_at(self.surplus, self.status.here, node)
        edge = int64(NONE)
        if self.may_search() or rarely(point == NONE):
            edge, work = next_edge(self, status.here, node, status.work_left < 0)
            status.is_exhausted = edge == NONE
            if rarely(self.control.frames[ROOT].began == self.control.clock.step):
                status.has_been_exhausted |= status.is_exhausted
                self.allow_time_for_route()
            status.search_left -= edge != NONE and self.tree.edges[edge].child == NONE
            status.work_left -= work
        if edge == NONE and point != NONE:
            edge = optimistic_edge(self.surplus, point, self.tree.allowed[state])
        if rarely(edge == NONE or self.tree.nodes[node].fixed):
            edge = self.any_edge(state, node)
        return edge

    def allow_time_for_route(self) -> None:
        """The default time limit leaves room for it, as far as the discount lets anything matter."""
        clock, steps = self.control.clock, self.graph.state.distance
        gamma = self.history.totals.gamma ** mean_duration(self.control)
        clock.longest_call = max(clock.longest_call, int64(steps if gamma == 1 else min(steps, 1 / (1 - gamma))))

    def any_edge(self, state: int, node: int) -> int:
        """One that a fixed policy draws, or else any that is open."""
        chosen, total = int64(NONE), 0.0
        for edge in self.edges(node):
            if self.tree.allowed[state, edge]:
                weight = self.tree.mix[state, edge] if self.tree.nodes[node].fixed else 1.0
                total += weight
                chosen = int64(edge) if self.random() * total < weight else chosen
        return chosen

    def update(self, step: Step) -> None:
        if step.child != NONE:
            return
        self.count_outcome(self.status.here, int64(self.tree.edges[step.edge].action), step)
        if rarely(self.control.clock.step >= self.status.round_ends) and self.is_plan_old():
            self.ask_for_plan()

    def update_counterfactual(self, stage: int, state: int, action: int, feedback: Feedback) -> None:
        if state != self.control.frames[self.control.clock.node].state:
            step = step_of_action(int64(ROOT), state, int64(NONE), feedback, NONE if feedback.terminated else ROOT)
            self.count_outcome(self.locate(state), action, step)
            if self.status.surprised_at == self.control.clock.step:
                self.status.surprised_at += 1  # the clock has yet to count this step

    def count_outcome(self, here: int, action: int, step: Step) -> None:
        """`here` is the step's state, in the plan's numbering."""
        status, history, terminated = self.status, self.history, step.next_node == NONE
        own_pair = (int64(history.number[step.state]) - 1) * history.actions + action
        pair, own_tries = here * history.actions + action, int64(history.pairs[own_pair].tries)
        tries, in_world = self.tries_of(pair, own_tries), world_action(self.sharing, here, action)
        if rarely(own_tries == 0):
            self.judge_forecast(self.untried(here, action), tries == 0 and in_world != NONE, step)
        if not terminated:
            self.locate(step.next_state)
        target = int64(NONE) if terminated else int64(history.number[step.next_state]) - 1
        outcome = outcome_of(history, own_pair, target, self.control)
        if rarely(self.is_due(tries, own_tries)) and tries > 0 and in_world != NONE:
            note_retry(self.records[in_world], tries, outcome.count == 0 and not self.is_foreseen(pair, step))
        if rarely(outcome.count == 0) and own_tries > 0:
            status.has_met_chance = True
            self.note_new_link()
        status.has_met_chance |= outcome.count > 0 and differs(outcome, step, self.control)
        count(history, outcome, step, self.control)
        shared = world_pair(self.sharing, pair)
        if 0 <= shared < len(self.surplus.tries):
            self.surplus.tries[shared] += 1

    def tries_of(self, pair: int, own_tries: int) -> int:
        """With those that it shares."""
        shared = world_pair(self.sharing, pair)
        return int64(self.surplus.tries[shared]) if 0 <= shared < len(self.surplus.tries) else own_tries

    def is_due(self, tries: int, own_tries: int) -> bool:
        return bool(tries < self.graph.state.quota or own_tries < self.graph.state.own_quota)

    def is_plan_old(self) -> bool:
        """Where nothing is random and all goes as foreseen, only the bounds change, and slowly."""
        status, now = self.status, self.control.clock.step
        return status.has_met_chance or status.surprised_at > status.planned_at or now >= 2 * status.planned_at

    def is_foreseen(self, pair: int, step: Step) -> bool:
        predicted, is_found = self.graph.predicted, False
        there = int64(NONE) if step.next_node == NONE else self.locate(step.next_state)
        has_forecast, duration = predicted.knowledge[pair] >= GUESSED, duration_that_counts(step, self.control)
        for index in range(predicted.first[pair], predicted.first[pair + has_forecast]):
            # An instant step is planned as taking no time, even where time does not count.
            is_on_time = predicted.duration[index] == duration or predicted.duration[index] == step.duration
            is_alike = predicted.outcomes[index].reward == step.reward and is_on_time
            is_found |= is_alike and target_of(predicted, index) == there
        return is_found

    def judge_forecast(self, untried: Untried, is_new_to_world: bool, step: Step) -> None:
        is_guess = self.graph.predicted.knowledge[untried.pair] == GUESSED
        is_foreseen = self.is_foreseen(untried.pair, step)
        if is_new_to_world:
            note_first_try(self.novelty, untried, self.constants.prior, is_guess and not is_foreseen)
        if not is_foreseen:
            self.status.surprised_at = self.control.clock.step
            self.note_new_link()
            self.search_on()
        if is_crowded(self.novelty):
            self.ask_for_plan()

    def untried(self, state: int, action: int) -> Untried:
        predicted, pair = self.graph.predicted, state * self.history.actions + action
        to_unseen, to_itself = 0.0, 0.0
        for index in range(predicted.first[pair], predicted.first[pair + (predicted.knowledge[pair] == GUESSED)]):
            target, chance = target_of(predicted, index), predicted.probability[index]
            to_unseen += chance * (target != NONE and self.graph.seen[target] == 0)
            to_itself += chance * (target == state)
        in_world, codes = world_action(self.sharing, state, action), predicted.codes[state][self.status.left_out :]
        return Untried(pair, in_world, codes, to_unseen, to_itself > 1 - to_itself, self.records[in_world])

    def doubt(self, state: int, action: int, own_tries: int) -> float:
        pair, in_world = state * self.history.actions + action, world_action(self.sharing, state, action)
        knowledge, tries = self.graph.predicted.knowledge[pair], self.tries_of(pair, own_tries)
        if own_tries == 0 and knowledge == BLIND:
            return 1.0
        if in_world == NONE:  # an instant step has but one outcome
            return 1.0 if own_tries == 0 and knowledge < GUESSED else 0.0
        if tries:
            is_due = self.is_due(tries, own_tries)
            return doubt_of_retry(self.records[in_world], tries, self.constants.prior) if is_due else 0.0
        return doubt_of(self.novelty, self.untried(state, action), self.constants.prior)[0]

    def value(self, state: int, edge: int) -> float:
        if not self.tree.allowed[state, edge]:
            return -np.inf
        return self.q[state, edge] if state < len(self.q) else LOWEST

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        value = self.value(state, edge)
        return value if value > LOWEST / 2 else -np.inf, 0.0, 0.0

    def tally(self, state: int, edge: int) -> Record:
        seen, action = int64(self.history.number[state]) - 1, self.tree.edges[edge].action
        tried = seen >= 0 and action != NONE
        self.scratch.visits = self.history.pairs[seen * self.history.actions + action].tries if tried else 0
        return self.scratch
