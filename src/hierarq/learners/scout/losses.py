"""What a policy may be losing, as a share of the plan's value from the starts. It tells when to stop training."""

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.exact.best_gain import optimise_gain
from hierarq.exact.chain import Values, chain_values
from hierarq.exact.gain import Recurrence
from hierarq.exact.induction import stage_of, values_within
from hierarq.exact.optimise import optimise
from hierarq.exact.process import Process, owners
from hierarq.jit import Array
from hierarq.learners.core.settling import MOST_LOSS
from hierarq.learners.scout.planning import ModelPlan


def chosen_edges(plan: ModelPlan, states: int) -> Array:
    """[state, node], for the first states. NONE where the plan has no choice."""
    size, edges = len(plan.policy), np.full(plan.walk.number.shape, NONE)
    edges[plan.walk.states[:size], plan.walk.nodes[:size]] = plan.process.edge[plan.policy]
    return edges[:states].copy()


def loss_of_older(plan: ModelPlan, old_edges: Array) -> float:
    """Of an earlier plan's choices, in the present model."""
    owner, edges = owners(plan.process), np.full(plan.walk.number.shape, NONE)
    edges[: len(old_edges)] = old_edges
    was_chosen = np.flatnonzero(edges[plan.walk.states[owner], plan.walk.nodes[owner]] == plan.process.edge)
    policy = plan.policy.copy()
    policy[owner[was_chosen]] = was_chosen
    if plan.long_run:
        return _loss_of_gain(plan, plan.long_run.process, plan.long_run.gain, policy)
    return _loss(plan, plan.process, plan.values, policy)


def return_within(plan: ModelPlan, policy: Array, steps: int) -> float:
    """What a policy earns in this plan's process before a time limit, summed over the starts."""
    stage = stage_of(plan.process, plan.walk.nodes[: len(policy)])
    return float(values_within(stage, plan.process.edge[policy], steps)[plan.starts].sum())


def may_lose(plan: ModelPlan, share: float, seed: int, step: int) -> bool:
    """Whether it loses this share on average, in models that experience cannot tell from its own."""
    random, draws, total = np.random.default_rng([seed, step]), step.bit_length(), 0.0
    for _ in range(draws):
        total += _loss_in_sampled_model(plan, random)
        if total > share * draws:
            return True
    return False


def _loss_in_sampled_model(plan: ModelPlan, random: np.random.Generator) -> float:
    """Of the plan, if each action's return were off by a draw from its standard error."""
    errors = np.sqrt(plan.variances / np.maximum(plan.summaries["tries"][plan.pairs], 1))
    if plan.long_run:
        process = plan.long_run.process._replace(reward=random.normal(plan.long_run.process.reward, errors))
        return _loss_of_gain(plan, process, optimise_gain(process).gain, plan.policy)
    process = plan.process._replace(reward=random.normal(plan.process.reward, errors))
    values, _ = optimise(process)
    return np.inf if values.paying >= 0 else _loss(plan, process, values, plan.policy)


def _loss_of_gain(plan: ModelPlan, process: Process, optimum: Values, policy: Array) -> float:
    assert plan.long_run
    best, earned = optimum.value[plan.starts].mean(), Recurrence(process, policy).gain.value[plan.starts].mean()
    if best == 0:  # it knows of no way to go on
        return 1.0
    size = max(abs(best + plan.long_run.lowest_gain), MOST_LOSS * plan.long_run.reward_size)
    return float(min((best - earned) / size, 1.0)) if size else 0.0


def _loss(plan: ModelPlan, process: Process, optimum: Values, policy: Array) -> float:
    best, earned = optimum.value[plan.starts].sum(), chain_values(process, policy).value[plan.starts].sum()
    if best == -np.inf:  # it knows of no way to the end
        return 1.0
    if best == earned:
        return 0.0
    size = max(abs(best), MOST_LOSS * optimum.scale[plan.starts].sum())  # rewards and costs may cancel
    return float(min((best - earned) / size, 1.0)) if size else 1.0
