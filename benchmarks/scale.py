"""Large problems: building tables, solving against QuantEcon, auditing, threads, and a million states.

python benchmarks/scale.py [solve] [build] [audit] [threads] [scout] [million] [endless] [sepsis]
"""

import resource
import sys
import time
from typing import NamedTuple

import family
import numpy as np
from scipy import sparse

import hierarq as hq
from hierarq.domains.taxi import Taxi, TaxiRules
from hierarq.domains.taxi_tasks import dietterich_taxi, hierarchy
from hierarq.tables.explore import model_of


def timed(function, *arguments, **keywords):
    began = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - began


def quickest(function, runs=3):
    return min((timed(function) for _ in range(runs)), key=lambda run: run[1])


def random_domain(size=100_000, actions=6, branches=3):
    draw, rows = np.random.default_rng(0), size * actions
    chances, targets = draw.dirichlet(np.ones(branches), rows), draw.integers(size, size=rows * branches)
    moves = sparse.csr_array((chances.ravel(), targets, np.arange(rows + 1) * branches), (rows, size))
    states, columns = np.divmod(np.arange(rows), actions)
    return hq.from_arrays(moves, -draw.random(rows), 0.99, s_indices=states, a_indices=columns)


def quantecon_problem(model):
    from quantecon.markov import DiscreteDP

    transitions, size, actions = model.transitions, len(model.states), len(model.actions)
    outcomes, first = transitions.outcomes[: transitions.first[-2]], transitions.first[:-1].astype(np.int64)
    chances = transitions.probability[: len(outcomes)]
    rewards, targets = np.add.reduceat(chances * outcomes["reward"], first[:-1]), outcomes["next"].astype(np.int64)
    # A sink only where episodes end. One that nothing reaches would keep the span of its residual from closing.
    if outcomes["terminated"].any():
        targets = np.append(np.where(outcomes["terminated"], size, targets), size)
        chances, rewards, first = np.append(chances, 1), np.append(rewards, 0), np.append(first, first[-1] + 1)
    moves = sparse.csr_matrix((chances, targets, first), (len(rewards), size + outcomes["terminated"].any()))
    return DiscreteDP(rewards, moves, 0.99, *np.divmod(np.arange(len(rewards)), actions))


def quantecon_at_its_best(peer):
    """Modified policy iteration, at the best of several numbers of sweeps a round."""
    runs = [quickest(lambda k=k: peer.solve("mpi", epsilon=1e-9, max_iter=10**5, k=k), 2) for k in (2, 5, 10, 20, 50)]
    return min(runs, key=lambda run: run[1])


def solve():
    streets = family.streets(0, 71)
    taxis = {"taxi": Taxi(TaxiRules(streets)).domain(), "slippery taxi": Taxi(TaxiRules(streets, slip=0.2)).domain()}
    for name, domain in {**taxis, "random": random_domain()}.items():
        discounted = hq.Domain(domain.starts, domain.actions, domain.step, 0.99)
        model = model_of(discounted)
        (best, ours), peer = quickest(lambda d=discounted: hq.solve(d)), quantecon_problem(model)
        found, theirs = quantecon_at_its_best(peer)
        assert np.abs(found.v[: len(model.states)] - best.optimal.values[:, 0]).max() < 1e-6
        undiscounted = f"; at 1: {quickest(lambda d=domain: hq.solve(d))[1]:.2f} s" if name in taxis else ""
        against = f"{theirs / ours:.2f}x the speed of QuantEcon, which takes {found.num_iter} rounds"
        print(f"{name}, {len(model.states):,} states: {ours:.2f} s, {against}{undiscounted}")


def build():
    for slip in (0.0, 0.2):
        domain = Taxi(TaxiRules(family.streets(0, 71), slip=slip)).domain()
        model, ours = timed(model_of, domain)
        _, steps = timed(lambda d=domain, m=model: all(d.step(s, a) for s in m.states for a in d.actions))
        print(f"tables, slip {slip}: {ours:.2f} s, {ours / steps:.2f} times the calls of step")


def audit():
    found, seconds = timed(hq.audit, *dietterich_taxi(family.streets(0, 71)))
    print(f"audit of {found.solution.states:,} states: {seconds:.1f} s")


def threads():
    problem = hq.problem("taxi-fuel")
    for learner in ("q", "ehq"):
        runs = [{"threads": 1}, {"threads": 2}, {"threads": 1, "checkpoints": 1}]
        one, two, bare = (
            quickest(lambda k=k, n=learner: hq.train(*problem, n, steps=10**7, seeds=10, **k))[1] for k in runs
        )
        print(f"{learner}: {one:.2f} s; two threads {one / two:.2f}x; curves {1 - bare / one:.0%} of the run")


def scout():
    problem = hq.problem("taxi-fuel")
    for steps in (2500, 50_000, 20_000_000):
        seconds = quickest(lambda n=steps: hq.train(*problem, steps=n, seeds=1, checkpoints=1))[1]
        print(f"scout, the first {steps:,} steps of taxi-fuel: {steps / seconds:,.0f} steps/s")
    domains = (random_domain(100, actions, outcomes) for actions, outcomes in ((4, 3), (40, 3), (4, 30)))
    usual, *larger = (quickest(lambda each=each: hq.train(each, steps=100_000, seeds=1))[1] for each in domains)
    print("scout, ten times the actions or the outcomes:", *(f"{seconds / usual:.1f}x the time" for seconds in larger))


def million():
    rules = TaxiRules(family.streets(0, 224))
    domain, root = Taxi(rules).domain(), hierarchy(rules)
    model, building = timed(model_of, domain)
    _, solving = timed(hq.solve, domain, root)
    _, training = timed(hq.train, domain, root, "ehq", steps=100_000_000, seeds=1)
    print(f"{len(model.states):,} states: built {building:.0f} s, solved {solving:.0f} s, trained {training:.0f} s")


class Count(NamedTuple):
    n: int


def endless():
    began = time.perf_counter()
    try:
        hq.solve(hq.Domain({Count(0): 1}, ["up", "stay"], lambda s, a: [(1, Count(s.n + (a == "up")), -1, False)]))
    except hq.LimitError as error:
        print(f"refused in {time.perf_counter() - began:.1f} s: {error}")


def sepsis():
    import gymnasium

    dynamics = gymnasium.make("icu_sepsis:Sepsis/ICU-Sepsis-v2").unwrapped.dynamics
    domain = hq.from_arrays(dynamics["tx_mat"], dynamics["r_mat"], starts=dynamics["d_0"])
    uniform = hq.evaluate(domain, lambda _: dict.fromkeys(domain.actions, 1 / len(domain.actions)))
    print(f"ICU-Sepsis: optimal {hq.solve(domain).optimal.value:.6f}, uniformly random {uniform:.6f}")


if __name__ == "__main__":
    hq.audit(*hq.problem("hofuel"))
    for name in sys.argv[1:] or ["solve", "build", "audit", "threads", "scout", "endless", "sepsis", "million"]:
        globals()[name]()
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
