"""Choices that policy iteration cannot tell apart in one step: settling them by their whole effect."""

import numpy as np

from hierarq.errors import LimitError
from hierarq.exact.chain import STOP, Values, chain_values
from hierarq.exact.graphs import Graph
from hierarq.exact.optimise import best_choices, choice_values, improve_until_stable, keeps_value
from hierarq.exact.process import Process, owners, restricted
from hierarq.jit import Array

_ROUNDING = 4 * np.finfo(float).eps  # of a choice's value, relative to the terms summed
_SLOW_LEAK = 1e-6  # an episode that ends or is discounted by less than this a step can multiply such an error
_WORST_LOSS = 1e-6  # relative, that is accepted from choices that cannot be told apart


def settle_close_choices(process: Process, values: Values, policy: Array) -> tuple[Values, Array]:
    """A lead too small to count in one step adds up over a very long episode. Try each, and keep it if it does."""
    if not ((process.leak > 0) & (process.leak < _SLOW_LEAK)).any() and not (process.weight < _SLOW_LEAK).any():
        return values, policy
    owner = owners(process)
    while True:
        lead = _leads(process, owner, values, policy)
        ahead = np.flatnonzero(lead > _ROUNDING * values.scale[owner])
        trial = policy.copy()
        in_order = ahead[np.argsort(lead[ahead])]
        trial[owner[in_order]] = in_order
        earned = chain_values(process, trial) if len(ahead) else values
        if not keeps_value(earned, values) or keeps_value(values, earned):
            break
        values, policy = earned, trial
    _refuse_if_undecided(process, owner, values, policy, lead)
    return values, policy


def _leads(process: Process, owner: Array, values: Values, policy: Array) -> Array:
    """How far each choice is ahead of the policy's own. NaN where both are worth -inf."""
    q = choice_values(process, values.value)
    with np.errstate(invalid="ignore"):
        return q - q[policy][owner]


def _refuse_if_undecided(process: Process, owner: Array, values: Values, policy: Array, lead: Array) -> None:
    """Charge the rounding error at each visit to a point with an undecided rival, and see what that comes to."""
    error = _ROUNDING * values.scale[owner]
    rivals = np.bincount(owner, np.abs(lead) <= error, len(policy)) - 1
    at_stake = chain_values(process._replace(reward=np.where(rivals[owner] > 0, error, 0.0)), policy)
    if at_stake.paying < 0 and (at_stake.value > _WORST_LOSS * values.scale).any():
        raise LimitError(
            "episodes here last so long that rounding decides between two choices, so the best policy cannot be "
            "found. Lower gamma, or end episodes sooner."
        )


def soonest_of_the_best(process: Process, values: Values, policy: Array) -> tuple[Values, Array]:
    """Of the policies that tie, the one with the fewest expected steps; `policy` itself wherever that is one."""
    best = best_choices(process, values)
    best[policy] = True
    if best.sum() == len(policy):
        return values, policy
    kept = np.flatnonzero(best)
    timed = restricted(process, kept)._replace(reward=np.full(len(kept), -1.0))
    start = np.searchsorted(kept, policy).astype(np.int32)
    steps = improve_until_stable(timed, start)
    if np.isinf(steps.value).any():  # where the policy may never end, begin from one that surely does
        sure = Graph(timed).surely_towards(timed.leak)
        start = np.where(np.isinf(steps.value) & (sure != STOP), sure, start)
        improve_until_stable(timed, start)
    soonest = kept[start].astype(np.int32)
    earned = values if np.array_equal(soonest, policy) else chain_values(process, soonest)
    return (earned, soonest) if keeps_value(earned, values) else (values, policy)
