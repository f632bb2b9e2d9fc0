"""The policy with the highest gain from every point and, of those, the highest bias.

This is multichain policy iteration (Howard, 1960), with Veinott's (1966) third test. Choices are compared on

    P g,    then  r − g τ + P h,    then  − h τ + P w,    where w is the bias of the rewards − h τ

each test among those that tie in the ones before. A choice changes only for a strictly better one.
"""

from collections.abc import Iterator

import numpy as np

from hierarq.errors import LimitError
from hierarq.exact.chain import Values
from hierarq.exact.gain import LongRun, Recurrence, long_run_values, priced
from hierarq.exact.optimise import MOST_ROUNDS, best_choices, first_of, improve, keeps_value
from hierarq.exact.process import Process, owners
from hierarq.jit import Array


def optimise_gain(process: Process) -> tuple[LongRun, Array]:
    policy, tried = process.first_choice[:-1].copy(), set[int]()
    while (ties := _improve(process, policy)) is None:
        if (key := hash(policy.tobytes())) in tried:  # only rounding can lead back to a policy
            return long_run_values(process, policy), policy
        if len(tried) == MOST_ROUNDS:
            raise LimitError(f"policy iteration did not settle in {MOST_ROUNDS:,} rounds; use a discount.")
        tried.add(key)
    values, first = long_run_values(process, policy), first_of(process, ties)
    earned = values if np.array_equal(first, policy) else long_run_values(process, first)
    return (earned, first) if all(map(keeps_value, earned, values)) else (values, policy)


def _improve(process: Process, policy: Array) -> Array | None:
    """Improve the policy in place. If no test can, give the choices that tie in all three."""
    ties = np.ones(len(process.edge), bool)
    for reward, values in _tests(process, policy):
        test = process._replace(reward=np.where(ties, reward, -np.inf))
        if improve(test, values.value.copy(), values.scale.copy(), policy):
            return None
        ties &= best_choices(test, values)
        ties[policy] = True
    return ties


def _tests(process: Process, policy: Array) -> Iterator[tuple[Array, Values]]:
    """Each one's rewards by choice, and the policy's values under them."""
    chain, owner = Recurrence(process, policy), owners(process)
    gain = chain.gain()
    yield np.zeros(len(owner)), gain
    beyond_gain = priced(process, gain.value[owner]).reward
    bias = chain.bias(beyond_gain[policy], gain.scale)
    yield beyond_gain, bias
    lost_bias = -bias.value[owner] * process.duration
    yield lost_bias, chain.bias(lost_bias[policy], bias.scale)
