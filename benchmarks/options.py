"""Primitives, options and both in the four rooms: in planning, and in learning. Draws the two pictures of the docs.

python benchmarks/options.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import hierarq as hq
from hierarq.domains.four_rooms import CELLS, HALLWAYS, Place
from hierarq.experiments.compare import Comparison
from hierarq.report.figures import Picture
from hierarq.run.statistics import steps_to_stay

CHOICES, SWEEPS = ("primitives", "options", "both"), (1, 2, 3, 8)
STATES = [Place(*cell) for cell in CELLS if cell != HALLWAYS["E"]]


def model(domain, child):
    """A choice's expected reward and discounted outcomes from each state; NaN where it cannot begin."""
    is_option = isinstance(child, hq.Task)
    rewards, moves = np.zeros(len(STATES)), np.zeros((len(STATES), len(STATES)))
    for row, state in enumerate(STATES):
        action = child.policy(*state) if is_option else child
        for chance, after, reward, over in domain.step(state, action) if action else ():
            rewards[row] += chance * reward
            if not over:
                moves[row, STATES.index(after)] += domain.gamma * chance
    if not is_option:
        return rewards, moves
    ends = np.array([child.until(*state) for state in STATES])
    repeat = np.linalg.inv(np.eye(len(STATES)) - moves * ~ends)
    return np.where([child.starts(*state) for state in STATES], repeat @ rewards, np.nan), repeat @ (moves * ends)


def planning(figure):
    for row, choices in zip(figure.subplots(len(CHOICES), len(SWEEPS)), CHOICES, strict=True):
        domain, root = hq.problem("four-rooms", choices=choices)
        models, history = [model(domain, child) for child in root.children], [np.zeros(len(STATES))]
        for _ in range(200):
            history.append(np.nanmax([reward + moves @ history[-1] for reward, moves in models], axis=0))
        exact, start = hq.solve(domain, root).hierarchical.value, [values[0] for values in history]
        assert abs(start[-1] - exact) < 1e-6
        some, near = (next(n for n, value in enumerate(start) if value > share * exact) for share in (0, 0.99))
        print(f"{choices}: optimum {exact:.4f}; sweeps to reach the start {some}, to come within 1% {near}")
        for axes, sweeps in zip(row, SWEEPS, strict=True):
            image = np.full((11, 11), np.nan)
            image[tuple(np.transpose(STATES)[::-1])] = history[sweeps]
            axes.imshow(image**0.5, origin="lower", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], title=f"{choices}, sweep {sweeps}")


def learning():
    runs = {"q, primitives": ("primitives", "q")}
    runs |= {f"{name}, {each}": (each, name) for each in CHOICES[1:] for name in ("smdp-q", "intra-option-q")}
    results = {
        label: hq.train(*hq.problem("four-rooms", choices=choices), learner, steps=1_000_000, seeds=50)
        for label, (choices, learner) in runs.items()
    }
    for label, result in results.items():
        half = steps_to_stay(result.points["value"] > result.setup.optimum / 2, result.points["step"])
        print(f"{label}: steps to half {np.median(half):,.0f}, to 1% {np.median(result.steps_to_reach()):,.0f}")
    return hq.plot(Comparison(hq.solve(hq.problem("four-rooms")[0]), results))


if __name__ == "__main__":
    planning(picture := Picture(8.5, 6.5))
    picture.savefig(Path(sys.argv[1], "options-planning.png"), dpi=80)
    learning().savefig(Path(sys.argv[1], "options-learning.png"), dpi=90)
