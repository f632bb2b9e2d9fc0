"""Live training, end to end, as a multiple of the plain Gymnasium and NumPy loop's speed.

python benchmarks/live.py
"""

import gymnasium
import peers
from rich import print

import hierarq as hq
from hierarq.learners.catalogue import LEARNERS
from hierarq.report.text import table

STEPS, RUNS = 200_000, 2
ENVIRONMENTS = ["Taxi-v4", "FrozenLake8x8-v1", "CliffWalking-v1"]


def ratio(name, learner):
    runs = [hq.train(gymnasium.make(name), learner=learner, steps=STEPS, seeds=1) for _ in range(RUNS)]
    plain = max(peers.gymnasium_loop(STEPS // 4, name)[0] for _ in range(RUNS))
    return f"{STEPS / min(run.seconds for run in runs) / plain:.2f}"


if __name__ == "__main__":
    rows = [(learner, *(ratio(name, learner) for name in ENVIRONMENTS)) for learner in LEARNERS]
    print(table(["learner", *(f"{name}>" for name in ENVIRONMENTS)], rows))
