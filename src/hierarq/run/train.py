"""Training one learner over many seeds."""

import inspect
import time
from collections.abc import Iterable
from typing import Any

from hierarq.describe.domain import Domain
from hierarq.describe.task import Task
from hierarq.errors import whole_number
from hierarq.learners.catalogue import DEFAULT_LEARNER, make_method
from hierarq.run.plan import make_plan
from hierarq.run.result import Result
from hierarq.run.tabled import TableSetup
from hierarq.run.threads import Progress, run_trials, usable_cores


def train(
    domain: Domain,
    root: Task | None = None,
    learner: str = DEFAULT_LEARNER,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seeds: int | Iterable[int] = 10,
    threads: int | None = None,
    time_limit: int | None = None,
    checkpoints: int | Iterable[int] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Train a learner. A seed's result does not depend on `threads`, `checkpoints` or the other seeds.

    steps: primitive actions per seed. The default is about 500 per state, and at least 100,000.
    episodes: the alternative to `steps`.
    seeds: how many, from 0 up, or a list of them.
    threads: the default is one per core.
    time_limit: the steps after which a training episode is cut short. That is not a terminal state.
    checkpoints: how many times to value the greedy policy, spaced geometrically, or a list of times.
    progress: a function that is told, now and then, the share of the work that is done.
    settings: the learner's own, such as `alpha` and `epsilon`.
    """
    began = time.perf_counter()
    method = make_method(learner, settings, KEYWORDS)
    threads = usable_cores() if threads is None else whole_number("threads", threads)
    setup = TableSetup(domain, root, method)
    plan = make_plan(setup.states, steps, episodes, seeds, time_limit, checkpoints)
    trials = [setup.trial(plan, seed) for seed in plan.seeds]
    trials[0].compile()
    run_trials(trials, lambda trial, stop: trial.run(stop), threads, progress)
    return Result(learner, setup, plan, trials, time.perf_counter() - began)


KEYWORDS = tuple(inspect.signature(train).parameters)[1:-1]
