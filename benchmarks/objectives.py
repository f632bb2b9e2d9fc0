"""Horizons, average reward and files: times against a peer, and how often learners reach their optimum.

python benchmarks/objectives.py [horizon] [average] [files] [learners[=FIRST_SEED]] [classes[=FIRST_SEED]]
"""

import functools
import math
import random
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scale import quantecon_problem, quickest, random_domain, timed
from scipy import optimize, sparse

import hierarq as hq
from hierarq.tables.explore import stationary_model_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from problems import Spot, nested_problem, random_problem  # noqa: E402
from timed import endless_problem, problem_with_a_commitment, problem_with_a_trap, random_table, retimed  # noqa: E402


def horizon():
    from quantecon.markov import backward_induction

    plain = random_domain(10_000)
    hq.solve(hq.Domain(plain.starts, plain.actions, plain.step, 0.99, horizon=1))
    domain = hq.Domain(plain.starts, plain.actions, plain.step, 0.99, horizon=1000)
    _, whole = timed(hq.solve, domain)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    (best, ours), peer = quickest(lambda: hq.solve(domain)), quantecon_problem(stationary_model_of(domain))
    (values, _), theirs = quickest(lambda: backward_induction(peer, 1000))
    assert abs(values[0].mean() - best.optimal.value) < 1e-8
    print(f"10,000 states by 1,000 steps: {whole:.2f} s with building, in {memory:.0f} MB")
    print(f"solving alone: {ours:.2f} s, {theirs / ours:.2f}x the speed of QuantEcon")


def average():
    for size in (1000, 100_000):
        plain = random_domain(size)
        domain = hq.Domain(plain.starts, plain.actions, plain.step, objective="average")
        best, ours = quickest(lambda domain=domain: hq.solve(domain), 2)
        print(f"average reward, {size:,} states: {ours:.2f} s")
        if size == 1000:
            peer = quantecon_problem(stationary_model_of(domain))
            own = sparse.eye(size, format="csr")[peer.s_indices]
            limits = sparse.hstack([-np.ones((len(peer.R), 1)), peer.Q - own])
            found, theirs = timed(optimize.linprog, [1] + [0] * size, limits, -peer.R, bounds=(None, None))
            assert abs(found.fun - best.optimal.value) < 1e-6
            print(f"  {theirs / ours:.0f}x the speed of a linear program in HiGHS")


def files():
    draw, rows, states = np.random.default_rng(0), 10**6, 50_000
    pairs = {"state": np.repeat(np.arange(states), 20), "action": np.tile(np.repeat(list("abcd"), 5), states)}
    table = pd.DataFrame({**pairs, "next": draw.integers(states, size=rows), "reward": draw.normal(size=rows)})
    log = table.assign(terminated=draw.random(rows) < 0.01).sample(frac=1, random_state=0)
    table["probability"] = draw.dirichlet(np.ones(5), rows // 5).ravel()
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in {"table": table, "log": log}.items():
            print(f"{name}, as a frame: {quickest(functools.partial(hq.from_frame, frame), 2)[1]:.2f} s")
            for form in ({}, {"sep": ";", "decimal": ","}):
                frame.to_csv(path := Path(folder, "rows.csv"), index=False, **form)
                _, ours = quickest(functools.partial(hq.from_frame, path), 2)
                _, theirs = quickest(functools.partial(pd.read_csv, path, **form), 2)
                print(f"{name}, as a file {form}: {ours:.2f} s, {ours / theirs:.1f} times pandas' bare read_csv")


def durations(seed):
    domain, root = random_problem(seed, gamma=[0.9, 0.98][seed % 2], ending=seed % 3 > 0)
    return retimed(domain, seed, (0.1, 0.5, 1, 2, 8), shift=3 * (seed % 2)), root


def deadline(seed):
    domain, root = random_problem(seed, gamma=[1, 0.95][seed % 2], ending=seed % 3 > 0)
    return retimed(domain, seed, (1,), shift=4 * (seed % 4 > 1), horizon=10 + seed % 15), root


def average_with_durations(seed):
    return endless_problem(seed, zones=4, spots=4)


def average_with_endless_tasks(seed):
    domain, root = nested_problem(seed, stochastic=seed % 2)

    def step(*pair):
        return [(chance, after, reward, False) for chance, after, reward, _ in domain.step(*pair)]

    return hq.Domain(domain.starts, domain.actions, step, objective="average"), root


def average_inventory(seed):
    draw = random.Random(seed)
    options = {"capacity": draw.randint(10, 20), "demand": draw.uniform(2, 5), "fixed_cost": draw.uniform(4, 16)}
    return hq.problem("inventory", **options)


def average_multichain(seed):
    """Not every state has the same gain."""
    for attempt in range(1000 * seed, 1000 * (seed + 1)):
        _, actions, step = random_table(attempt, 8, durations=(0.5, 1, 3), outcomes=1 + attempt % 2)
        domain = hq.Domain([0], actions, step, objective="average")
        gains = hq.solve(domain).optimal.table()["gain"]
        if len(gains) > 4 and not math.isclose(gains.min(), gains.max(), abs_tol=1e-6):
            return domain, None


def separate_classes(seed):
    """The start decides which of two problems, each with its own gain, an episode stays in."""
    parts = [endless_problem(2 * seed + part, stochastic=seed % 2) for part in range(2)]

    def step(state, action):
        part, *spot = state
        outcomes = parts[part][0].step(Spot(*spot), action)
        return [(p, (part, *to), reward + 2 * part * time, False, time) for p, to, reward, _, time in outcomes]

    starts, variables = [(0, 0, 0), (1, 0, 0)], ["part", "zone", "spot"]
    return hq.Domain(starts, ["a", "b", "on"], step, variables=variables, objective="average"), parts[0][1]


def count_successes(kind, first, **budget):
    """Of 8 problems, those on which at least 9 of 10 seeds reach the learner's own optimum."""
    problems = [kind(seed) for seed in range(int(first), int(first) + 8)]
    for learner in ("scout", "q", "hamq", "maxq", "ehq"):
        steps = {} if learner == "scout" else budget
        counts = [hq.train(*problem, learner, **steps).summary()["reached_own"] for problem in problems]
        print(kind.__name__, learner, sum(count >= 9 for count in counts), counts, flush=True)


def learners(first="800"):
    averages = [average_with_durations, average_with_endless_tasks, average_inventory, average_multichain]
    for kind in [durations, deadline, *averages, problem_with_a_commitment, problem_with_a_trap]:
        count_successes(kind, first)


def classes(first="800"):
    """A learner that fails here never settles, so the runs are cut short."""
    count_successes(separate_classes, first, steps=3_200_000)


if __name__ == "__main__":
    for name, *arguments in (
        word.split("=") for word in sys.argv[1:] or ["horizon", "average", "files", "learners", "classes"]
    ):
        globals()[name](*arguments)
