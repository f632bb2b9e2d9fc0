"""Random problems with durations, and exact answers for them that share no code with the solvers."""

import itertools
import random
from collections import namedtuple

import numpy as np
from oracle import reachable
from problems import Spot, random_problem
from scipy.optimize import linprog

import hierarq as hq


def random_table(seed, states=6, actions=3, durations=(1,), outcomes=2, rewards=(-2, 0, 0, 1, 3)):
    """Few outcomes and round rewards, so that many are periodic, multichain or tied."""
    draw = random.Random(seed)

    def row():
        targets = draw.choices(range(states), k=draw.randint(1, outcomes))
        return [(1 / len(targets), to, draw.choice(rewards), False, draw.choice(durations)) for to in targets]

    table = {(state, action): row() for state in range(states) for action in range(draw.randint(1, actions))}
    return list(range(states)), range(actions), lambda *pair: table.get(pair, [])


def retimed(domain, seed, durations=(0.5, 1, 2, 5), shift=0.0, **objective):
    """The same problem, with a random duration for each outcome."""
    draw, table = random.Random(seed), {}
    for pair in itertools.product(reachable(domain), domain.actions):
        outcomes = domain.step(*pair)
        table[pair] = [(p, to, reward + shift, over, draw.choice(durations)) for p, to, reward, over in outcomes]
    return hq.Domain(domain.starts, domain.actions, lambda *pair: table[pair], **{"gamma": domain.gamma, **objective})


def endless_problem(seed, **size):
    domain, root = random_problem(seed, ending=False, **size)
    return retimed(domain, seed, shift=4.0, objective="average"), root


def problem_with_a_trap(seed):
    """A quarter of the choices of a and b pay 3 more, but risk a breakdown that lasts for ever."""
    draw, (domain, root), broken = random.Random(seed), endless_problem(seed), Spot(9, 0)
    risky = {pair for pair in itertools.product(reachable(domain), "ab") if draw.random() < 0.25}
    wage = draw.choice([-3, -1, 0])

    def step(state, action):
        if state == broken:
            return [(1.0, broken, wage, False)]
        outcomes = domain.step(state, action)
        if not outcomes or (state, action) not in risky:
            return outcomes
        return [*((0.9 * p, to, reward + 3, *rest) for p, to, reward, *rest in outcomes), (0.1, broken, 0, False)]

    return hq.Domain(domain.starts, domain.actions, step, objective="average"), root


def problem_with_a_commitment(seed):
    """The root must choose between two tasks that never end."""
    leave = hq.Task("leave", ["a", "b", "on"], until=lambda zone: zone > 0)
    lasting = [hq.Call(hq.Task(f"keep to {own}", [own, "on"]), when=lambda zone: zone > 0) for own in "ab"]
    return endless_problem(seed)[0], hq.Task("root", [leave, *lasting])


def with_discount_as_ending(domain):
    """An undiscounted problem with plain steps and the same values: each step ends with chance 1 − γ^duration."""

    def step(state, action):
        for chance, after, reward, over, duration in domain.step(state, action):
            goes_on = 0.0 if over else domain.gamma**duration
            yield chance * goes_on, after, reward, False
            yield chance * (1 - goes_on), after, reward, True

    return hq.Domain(domain.starts, domain.actions, lambda *pair: list(step(*pair)))


def unrolled(domain):
    """The horizon written into a NamedTuple by hand."""
    kind = namedtuple("Clocked", domain.variables)
    plain = type(next(iter(domain.starts)))

    def step(state, action):
        left = state.steps_left - 1
        for chance, after, reward, over, *duration in domain.step(plain(*state[:-1]), action):
            yield chance, kind(*after, left), reward, over or left == 0, *duration

    starts = {kind(*state, domain.horizon): chance for state, chance in domain.starts.items()}
    return hq.Domain(starts, domain.actions, lambda *pair: list(step(*pair)), domain.gamma)


def matrices(states, step, pairs):
    moves, rewards, times = np.zeros((len(pairs), len(states))), np.zeros(len(pairs)), np.zeros(len(pairs))
    for row, pair in enumerate(pairs):
        for chance, after, reward, _, *duration in step(*pair):
            moves[row, states.index(after)] += chance
            rewards[row] += chance * reward
            times[row] += chance * (duration or [1])[0]
    return moves, rewards, times


def gains_by_linear_program(states, actions, step):
    """The multichain program, after Schweitzer's transformation: the least g with g ≥ P g and τ g + h ≥ r + P h."""
    pairs = [pair for pair in itertools.product(states, actions) if step(*pair)]
    moves, rewards, times = matrices(states, step, pairs)
    own = np.eye(len(states))[[states.index(state) for state, _ in pairs]]
    limits = np.block([[moves - own, 0 * own], [-own * times[:, None], moves - own]])
    cost = [1] * len(states) + [0] * len(states)
    return linprog(cost, limits, np.append(0 * rewards, -rewards), bounds=(None, None)).x[: len(states)]


def gain_and_bias(states, step, policy):
    """From the limiting and deviation matrices of a lazy chain that has the same rates."""
    moves, rewards, times = matrices(states, step, list(zip(states, policy, strict=True)))
    pace, same = times.min() / 2, np.eye(len(states))
    limit = lazy = same + (moves - same) * (pace / times)[:, None]
    for _ in range(30):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    rates = rewards / times
    return limit @ rates, pace * np.linalg.solve(same - lazy + limit, rates - limit @ rates)


def best_bias(states, actions, step):
    """Over every policy with the best gain."""
    choices = [[action for action in actions if step(state, action)] for state in states]
    gains, biases = map(
        np.array, zip(*(gain_and_bias(states, step, each) for each in itertools.product(*choices)), strict=True)
    )
    return biases[(gains >= gains.max(axis=0) - 1e-9).all(axis=1)].max(axis=0)
