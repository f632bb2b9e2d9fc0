"""How halving or doubling each of `scout`'s constants moves the geometric mean of its steps in `experience.py`.

python benchmarks/constants.py
"""

import family
import numpy as np
from experience import FAMILIES, checkpoints, scouts_steps, steps_for_most

import hierarq as hq
from hierarq.learners.scout.constants import Constants
from hierarq.learners.scout.learner import Scout

SEEDS, MARGIN = 40, 4  # a run that has not arrived after this many times the usual steps counts as twice that


def geometric_mean(cases, constants):
    Scout.defaults, steps = constants, []
    for problem, target, budget in cases:
        result = hq.train(*problem, steps=budget, seeds=SEEDS, checkpoints=checkpoints(budget))
        steps.append(min(steps_for_most(result, target), 2 * budget))
    return np.exp(np.log(steps).mean())


if __name__ == "__main__":
    targets = [(problem, hq.solve(*problem).hierarchical.value) for problem in family.family(FAMILIES[0]).values()]
    cases = [(problem, target, int(MARGIN * scouts_steps(problem, target))) for problem, target in targets]
    usual = geometric_mean(cases, Constants())
    print("| Constant | Value | Halved | Doubled |\n|---|--:|--:|--:|")
    for name, value in Constants()._asdict().items():
        ratios = [geometric_mean(cases, Constants()._replace(**{name: value * each})) / usual for each in (0.5, 2)]
        print(f"| `{name}` | {value:g} |", " | ".join(f"{ratio - 1:+.0%}" for ratio in ratios), "|", flush=True)
