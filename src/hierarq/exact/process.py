"""A domain under a hierarchy, as one undiscounted decision process.

Its points are (call stack, state) pairs. A call leads at once, for no reward, to the child's point
in the same state. Discounting is a leak: after a primitive action, only the fraction γ of the
probability goes on. So for any γ the value of a point is

    V(p) = max over its choices c of [ reward(c) + Σ weight(c, p′) V(p′) ].
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.jit import Array, int64, kernel, routine
from hierarq.tables.model import Transitions
from hierarq.tables.tree import Tree, pseudo_reward
from hierarq.tables.walk import Walk, edge_range, next_node


class Process(NamedTuple):
    first_choice: Array  # by point
    edge: Array  # by choice, as are the next four
    reward: Array
    leak: Array  # 1 - Σ weight, summed without cancellation
    ending: Array  # the chance that the episode, or the task at the top, ends
    first_link: Array
    target: Array  # by link
    weight: Array


@routine
def _room_for(transitions: Transitions, tree: Tree, walk: Walk) -> Process:
    choices = links = 0
    for point in range(walk.size[0]):
        first, last = edge_range(tree, walk.nodes[point], walk.edges[point])
        for edge in range(first, last):
            if tree.allowed[walk.states[point], edge]:
                row = walk.states[point] * transitions.actions + tree.edges[edge].action
                is_call = tree.edges[edge].child != NONE
                choices += 1
                links += 1 if is_call else int64(transitions.first[row + 1] - transitions.first[row])
    return Process(
        np.zeros(walk.size[0] + 1, np.int32),
        np.zeros(choices, np.int32),
        np.zeros(choices),
        np.zeros(choices),
        np.zeros(choices),
        np.zeros(choices + 1, np.int32),
        np.zeros(links, np.int32),
        np.zeros(links),
    )


@kernel
def process_of(transitions: Transitions, tree: Tree, walk: Walk, steered: bool) -> Process:
    """The process over a walk's pairs. If `steered`, the top task earns its pseudo-reward as it ends."""
    process = _room_for(transitions, tree, walk)
    gamma = transitions.gamma
    choice = link = 0
    for point in range(walk.size[0]):
        state, node = int64(walk.states[point]), int64(walk.nodes[point])
        first, last = edge_range(tree, node, walk.edges[point])
        for edge in range(first, last):
            if not tree.allowed[state, edge]:
                continue
            if tree.edges[edge].child != NONE:
                process.target[link] = walk.number[state, tree.edges[edge].child] - 1
                process.weight[link] = 1.0
                link += 1
            else:
                row = state * transitions.actions + tree.edges[edge].action
                reward = magnitude = ending = 0.0
                for index in range(transitions.first[row], transitions.first[row + 1]):
                    outcome, chance = transitions.outcomes[index], transitions.probability[index]
                    target, earned = int64(outcome.next), outcome.reward
                    after = NONE if outcome.terminated else next_node(tree, node, target, walk.top, walk.polling)
                    if after == NONE:
                        ending += chance
                        earned += gamma * pseudo_reward(tree, walk.top, target) if steered else 0.0
                    else:
                        process.target[link] = walk.number[target, after] - 1
                        process.weight[link] = gamma * chance
                        link += 1
                    reward += chance * earned
                    magnitude += chance * abs(earned)
                # A fair bet must come to exactly 0, or repeating it would seem to pay or cost forever.
                process.reward[choice] = reward if abs(reward) > 1e-14 * magnitude else 0.0
                process.ending[choice] = ending
                process.leak[choice] = (1 - gamma) + gamma * ending
            process.edge[choice] = edge
            choice += 1
            process.first_link[choice] = link
        process.first_choice[point + 1] = choice
    return Process(*process[:6], process.target[:link], process.weight[:link])


def owners(process: Process) -> Array:
    """The point of each choice."""
    counts = np.diff(process.first_choice)
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts)
