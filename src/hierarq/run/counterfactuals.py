"""The world's side of counterfactual experience: what a step would have given in each stage of a reward machine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.live import Key, Mask
from hierarq.describe.reward_machines.automaton import STAGE, Automaton
from hierarq.describe.reward_machines.live import MachineLive, Moves
from hierarq.jit import Array, Record, inline, int64, record, uint64
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.step import Feedback
from hierarq.tables.model import Model, Transitions, discount_after, duration_of

COUNTERFACTUAL = record(state="i8", next="i8", reward="f8", terminated="?")  # on a live environment, by stage
Seen = tuple[Key, Mask]


def counterparts_in(model: Model, machine: Automaton) -> Array:
    """[state, open stage]: the state that differs only in being at that stage, or NONE if it cannot be reached."""
    column, places = model.variables.index(STAGE), {stage: place for place, stage in enumerate(machine.open_stages)}
    worlds: dict[Any, int] = {}
    rows = list(model.variables.rows(model.states))
    world_of = [worlds.setdefault(row[:column] + row[column + 1 :], len(worlds)) for row in rows]
    states = np.full((len(worlds), len(places)), NONE, np.int32)
    states[world_of, [places[row[column]] for row in rows]] = np.arange(len(rows))
    return states[world_of]


@inline
def share_on_table(learner: Learner, transitions: Transitions, others: Array, pair: int, world: Record) -> None:
    """Each stage lists the world's outcomes in the same order, so the one drawn has the same place in each."""
    action, is_certain = pair % transitions.actions, transitions.leading[uint64(pair)].certain
    place = 0 if is_certain else world.drawn - int64(transitions.first[uint64(pair)])
    duration, discount = duration_of(transitions, world.drawn), discount_after(transitions, world.drawn)
    for stage in range(len(others)):
        state = int64(others[stage])
        if state != NONE:
            own = uint64(state * transitions.actions + action)
            outcome = transitions.leading[own] if place == 0 else transitions.outcomes[transitions.first[own] + place]
            feedback = Feedback(outcome.reward, duration, discount, int64(outcome.next), outcome.terminated, False)
            learner.update_counterfactual(stage, state, action, feedback)


@inline
def share_live(learner: Learner, others: Array, duration: float, discount: float) -> None:
    frames = learner.control.frames
    action = int64(learner.tree.edges[frames[learner.control.clock.node].edge].action)
    for stage in range(len(others)):
        other = others[stage]
        feedback = Feedback(other.reward, duration, discount, other.next, other.terminated, False)
        learner.update_counterfactual(stage, other.state, action, feedback)


def live_counterfactuals(
    live: MachineLive, before: Seen, after: Seen, told: tuple[float, bool, Moves], row_of: Callable[..., int]
) -> Array:
    """`told` is the world's reward, whether the world ended, and the machine's moves."""
    (reward, terminated, moves), found, nothing_open = told, [], bytes(len(live.actions))
    is_over = terminated or (bool(live.horizon) and after[0][-1] == 0)
    for stage, (next_stage, paid, is_final) in enumerate(moves):
        ends = is_over or is_final
        state = row_of(live.in_stage(before[0], stage), before[1])
        arrival = row_of(live.in_stage(after[0], next_stage), nothing_open if ends else after[1])
        found.append((state, arrival, reward + paid, ends))
    return np.array(found, COUNTERFACTUAL)
