"""Multichain policy iteration (Howard, 1960), with Veinott's (1966) third test. Choices are compared on

    P g,    then  r − g τ + P h,    then  − h τ + P w,    where w is the bias of the rewards − h τ

each test among those that tie in the ones before. A choice changes only for a strictly better one. Where a policy takes
very long to reach its class, h is so large that rounding hides better choices. Then the result is not `is_proven`.
"""

from typing import NamedTuple

import numpy as np

from hierarq.errors import LimitError
from hierarq.exact.chain import Values
from hierarq.exact.gain import Recurrence, priced
from hierarq.exact.optimise import MOST_ROUNDS, TOLERANCE, best_choices, choice_values, first_of, improve, keeps_value
from hierarq.exact.process import Process, owners, without_rewards
from hierarq.jit import Array

MOST_DOUBT = 1e-6  # as a share of the rewards: the gain that rounding may hide


class Iterated(NamedTuple):
    chain: Recurrence  # of the last policy
    is_proven: bool  # to have the highest gain


def iterate_policy(process: Process, policy: Array) -> Iterated:
    chain, tried = Recurrence(process, policy), set[int]()
    while len(tried) < MOST_ROUNDS:
        tried.add(hash(chain.policy.tobytes()))
        policy, changes = chain.policy.copy(), chain.gain_changes(process)
        keeps_gain = changes == 0
        is_better = changes > 0 if changes.max() > 0 else _better_in_the_end(process, chain, keeps_gain)
        raises_gain = _improve_gain(process, chain, is_better, policy)
        if not raises_gain and not chain.has_bias:
            return Iterated(chain, False)
        if not raises_gain and (ties := _improve_bias(process, chain, keeps_gain, policy)) is not None:
            return Iterated(_first_of_ties(process, chain, ties), _is_proven(process, chain, keeps_gain))
        better = Recurrence(process, policy)
        # Only rounding can lower a gain, or lead back to a policy.
        is_sound = keeps_value(better.gain, chain.gain) and hash(policy.tobytes()) not in tried
        if not is_sound or not (raises_gain or better.has_bias):
            return Iterated(chain, not raises_gain and _is_proven(process, chain, keeps_gain))
        chain = better
    raise LimitError(f"policy iteration did not settle in {MOST_ROUNDS:,} rounds; use a discount.")


def _better_in_the_end(process: Process, chain: Recurrence, keeps_gain: Array) -> Array:
    """A choice may have tiny chances of both a better and a worse class. Only following it shows their sum."""
    owner, is_open = owners(process), keeps_gain & chain.reaches_higher(process)
    is_open[chain.policy] = False
    if not is_open.any():
        return is_open
    policy = chain.policy.copy()
    policy[owner[is_open]] = np.flatnonzero(is_open)
    gain = Recurrence(process, policy).gain
    has_risen = gain.value > chain.gain.value + MOST_DOUBT * np.maximum(gain.scale, chain.gain.scale)
    return is_open & has_risen[owner] & (policy[owner] == np.arange(len(owner)))


def _improve_gain(process: Process, chain: Recurrence, is_better: Array, policy: Array) -> bool:
    """Improve the policy in place, if any choice is better. Sweeps carry a large gain far in one round."""
    free = without_rewards(process)
    if is_better.any() and not improve(free, chain.gain.value.copy(), chain.gain.scale.copy(), policy):
        policy[owners(process)[is_better]] = np.flatnonzero(is_better)
    return bool(is_better.any())


def _improve_bias(process: Process, chain: Recurrence, keeps_gain: Array, policy: Array) -> Array | None:
    """Improve the policy in place. If that cannot be done, give the choices that tie in all three tests."""
    owner = owners(process)
    ties = _improve_among(priced(process, chain.gain.value[owner]), chain.bias, keeps_gain, policy)
    if ties is None or ties.sum() == len(policy):
        return ties
    lost_bias = process._replace(reward=-chain.bias.value[owner] * process.duration)
    return _improve_among(lost_bias, chain.bias_of(lost_bias.reward[policy], chain.bias.scale), ties, policy)


def _improve_among(test: Process, values: Values, candidates: Array, policy: Array) -> Array | None:
    candidates[policy] = True
    test = test._replace(reward=np.where(candidates, test.reward, -np.inf))
    if improve(test, values.value.copy(), values.scale.copy(), policy):
        return None
    ties = candidates & best_choices(test, values)
    ties[policy] = True
    return ties


def _first_of_ties(process: Process, chain: Recurrence, ties: Array) -> Recurrence:
    if np.array_equal(first := first_of(process, ties), chain.policy):
        return chain
    tidy = Recurrence(process, first)
    return (
        tidy if tidy.has_bias and keeps_value(tidy.gain, chain.gain) and keeps_value(tidy.bias, chain.bias) else chain
    )


def _is_proven(process: Process, chain: Recurrence, keeps_gain: Array) -> bool:
    """No policy can gain more than the most by which one choice beats the bias, rounding included."""
    owner, bias, is_rival = owners(process), chain.bias, keeps_gain.copy()
    is_rival[chain.policy] = False
    lead = choice_values(priced(process, chain.gain.value[owner]), bias.value) - bias.value[owner]
    doubt = (lead + TOLERANCE * bias.scale[owner])[is_rival].max(initial=0)
    return bool(doubt <= MOST_DOUBT * chain.usual_reward(process))
