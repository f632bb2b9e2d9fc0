"""Problems too large to list. Run it with `riders SEED`, `speed SEED`, `minigrid SEED` or
`marthi LEARNER SEED [default]`.

The seed draws one town's streets, and is the first of those that are trained on.
"""

import resource
import sys
import time

import numpy as np
import peers
import riders

import hierarq as hq
from hierarq.domains.marthi import best_return
from hierarq.papers.ehq_settings import MARTHI_ALPHA, MARTHI_STEPS

BUDGETS = {None: 10**6, "maxq": 10**7, "ehq": 4 * 10**7}
MINIGRIDS = {"Unlock": 10_000, "KeyCorridorS3R1": 50_000, "DoorKey-8x8": 200_000}


def towns(seed):
    return {
        "5 x 5 grid": riders.grid(5, (10, 14, 18)),
        "ring of 30, moves stall": riders.ring(30, (25, 35), stall=0.2),
        "28 places, one-way streets": riders.one_way_streets(28, (8, 11, 15), seed),
    }


def span(values, form):
    return f"{min(values):{form}} to {max(values):{form}}"


def values_on_riders(seed):
    print(
        "| town | states | optimum | `sees` | default, 1M | `maxq`, 10M | `ehq`, 40M |\n|---|--:|--:|---|--:|--:|--:|"
    )
    for name, town in towns(seed).items():
        simulator, best = riders.simulator(town), riders.optimum(town)
        for narrow in (True, False):
            root, cells = riders.hierarchy(town, narrow), []
            for learner, steps in BUDGETS.items():
                keywords = {"steps": steps, "seeds": [seed, seed + 1], "checkpoints": 1, "evaluation_episodes": 100_000}
                cells.append(span(hq.train(simulator, root, learner, **keywords).values / best, ".1%"))
            sees = "narrow" if narrow else "wide"
            print(f"| {name} | {town.states:.1e} | {best:.3f} | {sees} | {' | '.join(cells)} |", flush=True)


def speed_on_riders(seed, steps=2 * 10**7, repeats=3):
    """All that `train` does by default is counted, apart from compiling."""
    table = peers.table_of(hq.problem("taxi")[0])
    print("| town | `sees` | steps/s | of the C loop | times Gymnasium |\n|---|---|--:|--:|--:|")
    for name, town in towns(seed).items():
        simulator = riders.simulator(town)
        for narrow in (True, False):
            root, speeds = riders.hierarchy(town, narrow), []
            hq.train(simulator, root, "maxq", steps=100, seeds=1)
            for _ in range(repeats):
                ours = steps / hq.train(simulator, root, "maxq", steps=steps, seeds=[seed]).seconds
                in_python = peers.gymnasium_loop(20_000)[0]
                speeds.append((ours, ours / peers.c_loop(table, steps)[0], ours / in_python))
            ours, of_c, of_python = np.median(speeds, axis=0)
            print(
                f"| {name} | {'narrow' if narrow else 'wide'} | {ours / 1e6:.1f}M | {of_c:.1%} | {of_python:.0f} |",
                flush=True,
            )


def marthi(learner, seed=0, settings="tuned"):
    """One learner to a process, so that its time and memory are its own."""
    began = time.perf_counter()
    keywords = {"tuned": {"steps": MARTHI_STEPS, "alpha": MARTHI_ALPHA}, "default": {"steps": 50_000_000}}[settings]
    result = hq.train(*hq.problem("marthi-taxi"), learner, seeds=[seed], evaluation_episodes=200_000, **keywords)
    [value], [error], best = result.values, result.standard_errors, best_return()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    shortfall, seconds = (best - value) / abs(best), time.perf_counter() - began
    print(f"| `{learner}` | {value:.3f} ± {error:.3f} | {shortfall:.1%} | {seconds:.0f} s | {megabytes:.0f} MB |")


def minigrid(seed):
    for name, steps in MINIGRIDS.items():
        problem = hq.problem(f"gym:MiniGrid-{name}-v0")
        result = hq.train(*problem, steps=steps, seeds=range(seed, seed + 6), checkpoints=1, evaluation_episodes=1000)
        print(f"| {name} | {steps:,} | {span(result.values, '.3f')} | {result.seconds / 6:.0f} s |", flush=True)


if __name__ == "__main__":
    job, *given = sys.argv[1:]
    jobs = {"riders": values_on_riders, "speed": speed_on_riders, "marthi": marthi, "minigrid": minigrid}
    jobs[job](*(int(each) if each.isdigit() else each for each in given))
