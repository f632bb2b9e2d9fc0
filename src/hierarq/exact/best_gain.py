"""The policy with the highest gain from every point and, of those, the highest bias.

Policy iteration can fail where some policy on its way takes astronomically long to reach its class, as in a long queue.
Then the work is split. An end component is a set that a policy can stay in for ever, and all of it has one best gain.
That is found with a very slight discount, which keeps values small enough to compare. Policy iteration goes on from
there.
"""

import numpy as np

from hierarq.errors import LimitError
from hierarq.exact.gain import TOO_SLOW, Recurrence, priced
from hierarq.exact.graphs import staying_choices
from hierarq.exact.multichain import MOST_DOUBT, iterate_policy
from hierarq.exact.optimise import improve_until_stable
from hierarq.exact.process import Process, discounted, owners, restricted
from hierarq.jit import Array

_SLIGHT_LOSS = 1e-10  # in a usual step. With less, a loss in each step would be a tie beside their sum


def optimise_gain(process: Process) -> Recurrence:
    chain, is_proven = iterate_policy(process, process.first_choice[:-1].copy())
    if not is_proven:
        chain, _ = iterate_policy(process, _best_in_each_component(process, chain.policy.copy()))
    return chain


def _best_in_each_component(process: Process, policy: Array) -> Array:
    """The policy is kept for the points that are in none."""
    if not len(kept := np.flatnonzero(staying_choices(process))):
        return policy
    points, inside = np.unique(owners(process)[kept]), restricted(process, kept)
    inside = inside._replace(
        first_choice=inside.first_choice[np.append(points, len(policy))],
        target=np.searchsorted(points, inside.target).astype(np.int32),
    )
    chain, is_proven = iterate_policy(inside, inside.first_choice[:-1].copy())
    while not is_proven:
        chain, is_proven = _by_discounting(inside, chain)
    policy[points] = kept[chain.policy]
    return policy


def _by_discounting(process: Process, chain: Recurrence) -> tuple[Recurrence, bool]:
    """A better policy, or the proof that there is none: one that gained more would have a large discounted value."""
    loss = _SLIGHT_LOSS * process.duration / process.duration.mean()
    patient, policy = discounted(priced(process, chain.gain.value[owners(process)]), loss), chain.policy.copy()
    if _SLIGHT_LOSS * improve_until_stable(patient, policy).value.max() <= MOST_DOUBT * chain.usual_reward(process):
        return chain, True
    better, is_proven = iterate_policy(process, policy)
    if not is_proven and better.gain.value.sum() <= chain.gain.value.sum():
        raise LimitError(TOO_SLOW)
    return better, is_proven
