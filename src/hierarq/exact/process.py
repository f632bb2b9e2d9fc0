"""A domain under a hierarchy, as one undiscounted decision process.

Its points are (call stack, state) pairs. A call leads at once, for no reward, to the child's point
in the same state. Discounting is a leak: after a primitive action, only the fraction γ of the
probability goes on, or γ to the power of its duration. So for any γ the value of a point is

    V(p) = max over its choices c of [ reward(c) + Σ weight(c, p′) V(p′) ].
"""

from typing import NamedTuple

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, int64, kernel, routine
from hierarq.tables.model import Transitions, discount_after, duration_of, loss_to_discount
from hierarq.tables.tree import Tree, pseudo_reward, staying
from hierarq.tables.walk import Walk, edge_range, first_asked


class Process(NamedTuple):
    first_choice: Array  # by point
    edge: Array  # by choice, as are the next four
    reward: Array
    leak: Array  # 1 - Σ weight, summed without cancellation
    ending: Array  # the chance that the episode, or the task at the top, ends
    first_link: Array
    target: Array  # by link
    weight: Array
    duration: Array  # by choice, in expectation. It is empty unless the objective is average reward


@routine
def _room_for(transitions: Transitions, tree: Tree, walk: Walk) -> Process:
    choices = links = 0
    for point in range(walk.size[0]):
        state, node = int64(walk.states[point]), int64(walk.nodes[point])
        first, last = edge_range(tree, node, walk.edges[point])
        is_first = True
        for edge in range(first, last):
            if tree.allowed[state, edge]:
                choices += is_first or not tree.nodes[node].fixed
                is_first, row = False, state * transitions.actions + tree.edges[edge].action
                if tree.edges[edge].child != NONE:
                    links += 1
                else:
                    links += walk.branching * int64(transitions.first[row + 1] - transitions.first[row])
    return Process(
        np.zeros(walk.size[0] + 1, np.int32),
        np.zeros(choices, np.int32),
        np.zeros(choices),
        np.zeros(choices),
        np.zeros(choices),
        np.zeros(choices + 1, np.int32),
        np.zeros(links, np.int32),
        np.zeros(links),
        np.zeros(choices if transitions.is_average else 0),
    )


@kernel
def process_of(transitions: Transitions, tree: Tree, walk: Walk, steered: bool) -> Process:
    """The process over a walk's pairs. If `steered`, the top task earns its pseudo-reward as it ends."""
    process = _room_for(transitions, tree, walk)
    choice = link = 0
    for point in range(walk.size[0]):
        state, node = int64(walk.states[point]), int64(walk.nodes[point])
        first, last = edge_range(tree, node, walk.edges[point])
        magnitude = 0.0
        for edge in range(first, last):
            if not tree.allowed[state, edge]:
                continue
            share = 1.0
            if tree.nodes[node].fixed:  # its edges are the branches of one choice
                share, choice = tree.mix[state, edge], int64(process.first_choice[point])
            else:
                magnitude = 0.0
            if tree.edges[edge].child != NONE:
                process.target[link], process.weight[link] = walk.number[state, tree.edges[edge].child] - 1, share
                link += 1
            else:
                row = state * transitions.actions + tree.edges[edge].action
                reward = ending = leak = 0.0
                for index in range(transitions.first[row], transitions.first[row + 1]):
                    outcome, chance = transitions.outcomes[index], share * transitions.probability[index]
                    target, earned = int64(outcome.next), chance * outcome.reward
                    gamma = discount_after(transitions, index)
                    leak += chance * loss_to_discount(transitions, index)
                    if transitions.is_average:
                        process.duration[choice] += chance * duration_of(transitions, index)
                    after = NONE if outcome.terminated else first_asked(tree, node, target, walk.polling)
                    while after != NONE and chance > 0:
                        stays = staying(tree, after, target)
                        if stays > 0:
                            process.target[link] = walk.number[target, after] - 1
                            process.weight[link] = gamma * chance * stays
                            link += 1
                        chance *= 1 - stays
                        after = int64(NONE if after == walk.top else tree.nodes[after].parent)
                    if steered and chance > 0:
                        earned += chance * gamma * pseudo_reward(tree, walk.top, target)
                    reward, magnitude, ending = reward + earned, magnitude + abs(earned), ending + chance
                    leak += gamma * chance
                # A fair bet must come to exactly 0, or repeating it would seem to pay or cost forever.
                reward += process.reward[choice]
                process.reward[choice] = reward if abs(reward) > 1e-14 * magnitude else 0.0
                process.ending[choice] += ending
                process.leak[choice] += leak
            process.edge[choice] = edge
            choice += 1
            process.first_link[choice] = link
        process.first_choice[point + 1] = choice
    return Process(*process[:6], process.target[:link], process.weight[:link], process.duration)


def owners(process: Process) -> Array:
    """The point of each choice."""
    counts = np.diff(process.first_choice)
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts)


def by_link(process: Process, by_choice: Array) -> Array:
    """Each choice's figure, once for each of its links."""
    return np.repeat(by_choice, np.diff(process.first_link))


def without_rewards(process: Process) -> Process:
    return process._replace(reward=np.zeros(len(process.edge)))


def restricted(process: Process, kept: Array) -> Process:
    """With only these choices, which are listed in order."""
    is_kept = np.zeros(len(process.edge), bool)
    is_kept[kept] = True
    counts = np.diff(process.first_link)
    links = np.repeat(is_kept, counts)
    return Process(
        np.searchsorted(kept, process.first_choice).astype(np.int32),
        process.edge[kept],
        process.reward[kept],
        process.leak[kept],
        process.ending[kept],
        np.append(0, np.cumsum(counts[kept])).astype(np.int32),
        process.target[links],
        process.weight[links],
        process.duration[kept] if len(process.duration) else process.duration,
    )


def discounted(process: Process, loss: Array) -> Process:
    """Each choice loses this share of what follows it."""
    weight = process.weight * by_link(process, 1 - loss)
    return process._replace(weight=weight, leak=process.leak + loss * (1 - process.leak))
