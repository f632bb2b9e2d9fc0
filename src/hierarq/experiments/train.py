"""Training one learner over many seeds."""

import inspect
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hierarq.cluster.connection import LOCAL, connected
from hierarq.cluster.seeds import run_on_cluster
from hierarq.describe.domain import Domain, with_gamma
from hierarq.describe.outline import outline_of
from hierarq.describe.task import Task
from hierarq.errors import SavedRunError, SettingError, whole_number
from hierarq.experiments.inheriting import Names, earlier_run, inherit
from hierarq.learners.catalogue import DEFAULT_LEARNER, make_method
from hierarq.learners.method import Method
from hierarq.run.freezing import Frozen
from hierarq.run.plan import Plan, make_plan
from hierarq.run.result import Result
from hierarq.run.setup import Setup
from hierarq.run.store import Store, decode_setting, describe
from hierarq.run.tabled import TableSetup
from hierarq.run.threads import Progress, run_trials, usable_cores


def train(
    domain: Any,
    root: Task | None = None,
    learner: str | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seeds: int | Iterable[int] = 10,
    threads: int | None = None,
    gamma: float | None = None,
    time_limit: int | None = None,
    checkpoints: int | Iterable[int] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    reuse: Result | str | Path | None = None,
    reuse_tasks: Names = None,
    freeze: Names | bool = None,
    ray: str | None = None,
    decentralised: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Train a learner. A seed's result does not depend on `threads`, `checkpoints` or the other seeds.

    domain: a `Domain`; or, to be stepped live, a Gymnasium environment, a function that makes one, or a `Live`.
    learner: the default is "scout", or with `reuse` the old run's.
    steps: primitive actions per seed. The default suits the learner and the size of the problem.
    episodes: the alternative to `steps`.
    seeds: how many, from 0 up, or a list of them.
    threads: the default is one per core, or one for a live environment.
    gamma: replaces the domain's discount. An environment's is 1.
    time_limit: the steps after which a training episode is cut short. That is not a terminal state.
    checkpoints: how many times to value the greedy policy, spaced geometrically, or a list of times.
    out: a folder to save the run in as it goes. The same call again resumes it.
    overwrite: whether to replace a run that `out` already holds.
    reuse: a result or a saved run. Tasks start from what the task of the same name learned there.
    reuse_tasks: only these, by name or by a pattern such as "navigate *".
    freeze: tasks that must keep their old choices, named in the same way; True for all that are reused but the root.
    ray: a Ray cluster's address, or "local" to start one here, to run the seeds on in place of threads.
    decentralised: for `ehq`, keep each task's agent in a process of its own, on `ray` or else here. It is slow.
    progress: a function that is told, now and then, the share of the work that is done.
    settings: the learner's own, such as `alpha` and `epsilon`.
    """
    began = time.perf_counter()
    problem, earlier = as_problem(domain, gamma), None if reuse is None else earlier_run(reuse)
    if learner is None:
        learner = earlier.learner if earlier else DEFAULT_LEARNER
    if not earlier and (reuse_tasks or freeze):
        raise SettingError("reuse_tasks and freeze need a run to reuse; pass it as reuse.")
    method = make_method(learner, settings, KEYWORDS)
    inherited, frozen = (
        inherit(earlier, learner, outline_of(problem, root).task_names, reuse_tasks, freeze)
        if earlier
        else (None, None)
    )
    setup = setup_for(problem, root, method, decentralised, frozen)
    setup.reuse = inherited
    threads = whole_number("threads", (usable_cores() if setup.exact or ray else 1) if threads is None else threads)
    plan = make_plan(setup.states, setup.usual_steps, steps, episodes, seeds, time_limit, checkpoints)
    trials = [setup.trial(plan, seed) for seed in plan.seeds]
    trials[0].compile()
    store = None if out is None else Store.claim(out, describe(learner, setup, plan), overwrite)
    if store:
        for trial in trials:
            store.restore(trial)
    with connected(ray or LOCAL if decentralised else ray, threads) as cluster:
        if cluster and not decentralised:
            run_on_cluster(cluster, setup, trials, store.save if store else None, progress)
        else:
            work = store.run if store else lambda trial, stop: trial.run(stop)
            run_trials(trials, work, min(threads, setup.most_threads), progress)
    result = Result(learner, setup, plan, trials, time.perf_counter() - began)
    if store:
        result.finish(store)
    return result


KEYWORDS = tuple(inspect.signature(train).parameters)[1:-1]


def load(folder: str | Path, domain: Any, root: Task | None = None, gamma: float | None = None) -> Result:
    """A saved run, given the problem that it was trained on."""
    store = Store.open(folder)
    saved = store.manifest
    method = make_method(saved["learner"], decode_setting(saved["settings"]))
    setup = setup_for(as_problem(domain, gamma), root, method, frozen=saved["frozen"])
    plan = Plan(saved["unit"], tuple(saved["checkpoints"]), tuple(saved["seeds"]), saved["time_limit"])
    if describe(saved["learner"], setup, plan)["problem"] != saved["problem"]:
        raise SavedRunError(f"{folder} was trained on another problem: its domain, discount or hierarchy differs.")
    trials = [setup.trial(plan, seed) for seed in plan.seeds]
    for trial in trials:
        store.restore(trial)
        if not trial.finished:
            raise store.unfinished(trial.seed)
    return Result(saved["learner"], setup, plan, trials, 0.0)


def as_problem(domain: Any, gamma: float | None) -> Any:
    """A `Domain` or a `Live`."""
    if not isinstance(domain, Domain):
        from hierarq.describe.live import Live

        domain = domain if isinstance(domain, Live) else Live(domain)
    return with_gamma(domain, gamma)


def setup_for(
    problem: Any, root: Task | None, method: Method, decentralised: bool = False, frozen: Frozen | None = None
) -> Setup:
    return _kind_of_setup(problem, method, decentralised)(problem, root, method, frozen)


def _kind_of_setup(problem: Any, method: Method, decentralised: bool) -> Any:
    if decentralised:
        from hierarq.cluster.agents import DecentralisedSetup

        if not method.bids or not isinstance(problem, Domain):
            raise SettingError("decentralised needs learner='ehq' and a Domain; the other learners share their tables.")
        return DecentralisedSetup
    if isinstance(problem, Domain):
        return TableSetup
    from hierarq.run.live import LiveSetup

    return LiveSetup
