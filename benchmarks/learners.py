"""Each learner's steps per second on one thread, as a share of a C loop's in the same run.

    python benchmarks/learners.py [SEED]

All that `train` does by default is counted, apart from compiling. The better of two runs is taken. SEED draws the
generated maps.
"""

import dataclasses
import sys

import family
import peers
from rich import print

import hierarq as hq
from hierarq.domains.taxi import Taxi
from hierarq.domains.taxi_tasks import EHQ_RULES, hierarchy
from hierarq.learners.catalogue import LEARNERS
from hierarq.report.text import table

STEPS, SEEDS, RUNS = 10_000_000, 8, 2
SLOW = {"scout": 1}  # seeds


def on_map(seed, side, **changes):
    rules = dataclasses.replace(EHQ_RULES, streets=family.streets(seed, side), **changes)
    return Taxi(rules).domain(), hierarchy(rules)


def learner_speed(problem, learner, seeds):
    result = hq.train(*problem, learner, steps=STEPS, seeds=seeds, threads=1)
    return result.steps / result.seconds


def checked_speed(peer, table, steps, optimum):
    speed, q = peer(table, steps)
    learned = q[table.starts].max(axis=1).mean()
    # Starting from 0, plain Q-learning settles for less on the larger problems.
    is_right = abs(learned - optimum) < 0.01 * abs(optimum) if len(q) <= 500 else 0 < learned <= 1.01 * optimum
    assert is_right, f"{peer.__name__} learned {learned}, not {optimum}"
    return speed


def measure(problem, certain):
    """The peers need a certain problem, so for one with chance they run on its certain twin."""
    dense, domain = peers.table_of(certain[0]), certain[0]
    optimum = hq.solve(hq.Domain(domain.starts, domain.actions, domain.step, peers.GAMMA)).optimal.value
    contenders = {
        "C": lambda: checked_speed(peers.c_loop, dense, 2 * STEPS, optimum),
        "JAX scan, one seed": lambda: checked_speed(peers.jax_scan, dense, STEPS // 2, optimum),
        "JAX scan, 16 seeds": lambda: peers.jax_scan(dense, STEPS, 16)[0],
        "Python over Gymnasium's Taxi": lambda: peers.gymnasium_loop(20_000)[0],
        "q, one seed": lambda: learner_speed(problem, "q", 1),
        **{name: lambda name=name: learner_speed(problem, name, SLOW.get(name, SEEDS)) for name in LEARNERS},
    }
    rounds = [{label: run() for label, run in contenders.items()} for _ in range(RUNS)]
    return {label: max(each[label] for each in rounds) for label in contenders}


if __name__ == "__main__":
    seed, taxi = int(sys.argv[1]) if sys.argv[1:] else 100, hq.problem("taxi")
    problems = {"taxi": taxi, "7 x 7 map": on_map(seed, 7), "12 x 12 map": on_map(seed + 1, 12)}
    speeds = {name: measure(problem, problem) for name, problem in problems.items()}
    speeds["slippery taxi"] = measure(on_map(seed, 7, slip=0.1), problems["7 x 7 map"])
    rows = [[label, *(f"{each[label] / each['C']:.3f}" for each in speeds.values())] for label in speeds["taxi"]]
    rows[0] = ["C, M steps/s", *(f"{each['C'] / 1e6:.0f}" for each in speeds.values())]
    print(table(["share of C", *(f"{name}>" for name in speeds)], rows))
