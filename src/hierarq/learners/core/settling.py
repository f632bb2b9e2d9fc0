"""Whether more training would still change a learner's policy, judged from its own tables.

It is reviewed each time that its steps have doubled, against what it believed at the review before.
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, hot_kernel, int64, record
from hierarq.jit.intrinsics import keep_loops_rolled
from hierarq.jit.kernels import kernel_for
from hierarq.learners.core.control import mean_duration
from hierarq.learners.core.learner import Learner
from hierarq.tables.tree import edges_of

BELIEF = record(edge="i4", is_held="?", value="f8")  # by state and node: the greedy choice at the last review
REVIEW = record(step="i8", episode="i8", tried="i8", usual_value="f8", loss="f8", gain="f8")
MOST_LOSS = 0.01  # over two reviews: the margin within which an optimum counts as reached
_MOST_DRIFT = 0.04
MOST_NEW = 0.01
_CANCELLING = 0.1  # of the rewards' sizes: where they cancel, 1% of this is the margin of an optimum


class Review(NamedTuple):
    is_steady: bool
    is_noisy: bool  # whether chance has shown in its errors, so that it may have been steady by luck


def review(learner: Learner) -> Review:
    is_steady = learner.is_steady()
    if is_steady is None:
        is_steady = _table_is_steady(learner)
    return Review(is_steady, is_steady and learner.may_be_steady_by_luck())


def _table_is_steady(learner: Learner) -> bool:
    """Its older policies lose little by its present values, those have stopped moving, and little is new."""
    memory, clock, tallies = learner.memory, learner.control.clock, learner.main.tallies
    last = memory.record("review", REVIEW, loss=np.inf)
    beliefs = memory.array("review_beliefs", learner.tree.ends.size, BELIEF)
    visits = memory.array("review_visits", len(tallies), np.uint32)
    compare = kernel_for(learner, _compare)
    regret, drift, usual_value = compare(
        learner.struct, len(memory.layout.states), last["usual_value"], beliefs, visits
    )
    steps, gain, duration = clock["step"] - last["step"], learner.control.gain, mean_duration(learner.control)
    if memory.goal.is_average:
        size = max(abs(gain["value"]), _CANCELLING * gain["absolute_reward"] / (gain["time"] or 1)) or 1.0
        loss, drift = regret / (size * steps * duration or 1), (gain["value"] - last["gain"]) / size
    else:  # under a discount, each 1 / (1 − γ) steps count as an episode
        episodes = clock["episode"] - last["episode"] + steps * (1 - memory.goal.gamma**duration)
        loss = regret / max(episodes, 1)
    loss = loss if last["step"] else np.inf
    tried = np.count_nonzero(tallies["visits"])
    is_steady = loss + last["loss"] <= MOST_LOSS and abs(drift) <= _MOST_DRIFT
    is_steady = is_steady and tried - last["tried"] <= MOST_NEW * tried
    memory.arrays["review"][0] = clock["step"], clock["episode"], tried, usual_value, loss, gain["value"]
    return bool(is_steady)


def forget_reviews(learner: Learner) -> None:
    for name in ("review_beliefs", "review_visits"):
        learner.memory.arrays.pop(name, None)


@hot_kernel
def _compare(
    learner: Learner, states: int, usual_value: float, beliefs: Array, last_visits: Array
) -> tuple[float, float, float]:
    """Bring the beliefs and visits up to date, and return three things.

    - What the old choices lose by the new values, summed over the visits since. It is a share of those values,
      except under average reward, where their level means nothing.
    - The mean change of the values, as a share of them.
    - Their usual size, which stands in for any that is near 0 because rewards and costs cancel. 0 if none is negative.
    """
    keep_loops_rolled()
    nodes, points, all_visits = len(learner.tree.nodes), 0, 0
    regret, drift, sizes, has_costs = 0.0, 0.0, 0.0, False
    for point in range(states * nodes):
        state, node = point // nodes, point % nodes
        was_visited, visits = False, 0
        for edge in edges_of(learner.tree, node):
            cell = learner.main.cell(state, edge)
            total = int64(learner.main.tallies[cell].visits)
            unsearched = total - int64(learner.search.searched[cell].visits) if learner.searches else total
            new_visits = max(unsearched - int64(last_visits[cell]), 0)
            last_visits[cell] += new_visits  # so that states which look alike count once
            was_visited, visits = was_visited or total > 0, visits + new_visits
        if not was_visited or learner.tree.nodes[node].fixed:
            continue
        greedy, belief = learner.greedy(state, node), beliefs[point]
        if greedy.edge == NONE:
            continue
        if belief.is_held:
            points += 1
            shortfall = greedy.value - learner.value(state, belief.edge)
            if shortfall > 0:
                size = 1.0 if learner.control.is_average else max(abs(greedy.value), usual_value, shortfall)
                regret += visits * shortfall / size
            if greedy.value != belief.value:
                drift += 2 * (greedy.value - belief.value) / (abs(greedy.value) + abs(belief.value))
        sizes, all_visits = sizes + visits * abs(greedy.value), all_visits + visits
        has_costs |= greedy.value < 0
        belief.edge, belief.value, belief.is_held = greedy.edge, greedy.value, True
    return regret, drift / max(points, 1), sizes / max(all_visits, 1) if has_costs else 0.0
