"""Training one learner over many seeds."""

import contextlib
import inspect
import math
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hierarq.cluster.connection import LOCAL, connected
from hierarq.cluster.seeds import run_on_cluster
from hierarq.describe.task import Root
from hierarq.errors import SettingError, check_flag, check_progress, checked_path, whole_number
from hierarq.experiments.inheriting import Names, earlier_run, inherit, task_names
from hierarq.experiments.listing import can_go_unlisted, goes_unlisted
from hierarq.experiments.load import loader_for, replay_differs
from hierarq.experiments.setups import as_problem, setup_for
from hierarq.learners.catalogue import DEFAULT_LEARNER, make_learner
from hierarq.results.result import Result
from hierarq.run.learned import Learned
from hierarq.run.plan import Plan, make_plan
from hierarq.run.setup import MAX_MEMORY, Setup, unknown_task
from hierarq.run.subject import Subject
from hierarq.run.threads import Progress, run_trials, usable_cores
from hierarq.run.trial import Trial
from hierarq.storage.call import call_of
from hierarq.storage.folder import MANIFEST
from hierarq.storage.identity import identity_of
from hierarq.storage.readings import note_training
from hierarq.storage.reuse import Reuse
from hierarq.storage.saver import Saver
from hierarq.storage.store import Store


def train(
    domain: Any,
    root: Root = None,
    learner: str | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seeds: int | Iterable[int] = 10,
    threads: int | None = None,
    gamma: float | None = None,
    time_limit: int | None = None,
    checkpoints: int | Iterable[int] | None = None,
    evaluation_episodes: int | None = None,
    max_memory: float = MAX_MEMORY,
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

    domain: a `Domain` or a `Simulator`; or a Gymnasium environment, a function that makes one, or a `Live`.
    learner: the default is "scout", or with `reuse` the old run's.
    steps: primitive actions per seed. By default each goes on until its policy has settled.
    episodes: the alternative to `steps`.
    seeds: how many, from 0 up, or a list of them.
    threads: the default is one per core, or one for a live environment.
    gamma: replaces the domain's discount. An environment's is 1.
    time_limit: the steps after which a training episode is cut short. That is not a terminal state.
    checkpoints: how many times to value the greedy policy, spaced geometrically, or a list of times.
    evaluation_episodes: live, how many episodes a final value is the mean of. The default is enough to rank learners.
    max_memory: where states are too many to list, the bytes that all the seeds' tables may take.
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
    folder = None if out is None else checked_path("out", out)
    check_flag("overwrite", overwrite)
    check_flag("decentralised", decentralised)
    check_progress(progress)
    problem = as_problem(domain, gamma)
    earlier = None if reuse is None else earlier_run(reuse, problem, root)
    if learner is None:
        learner = earlier.learner if earlier else DEFAULT_LEARNER
    if not earlier and (reuse_tasks or freeze):
        raise SettingError("reuse_tasks and freeze need a run to reuse; pass it as reuse.")
    chosen, reused, frozen = make_learner(learner, settings, KEYWORDS), list[str](), None
    if earlier:
        tasks = task_names(Subject(problem, root, flat=False, aim=chosen.aim, frozen=None), earlier)
        reused, frozen = inherit(earlier, learner, chosen, tasks, reuse_tasks, freeze)
    setup = setup_for(problem, root, chosen, decentralised, frozen)
    if _is_unlisted(setup, bool(reused), steps, None if overwrite else folder):
        setup = setup_for(problem, root, chosen, frozen=frozen, unlisted=True)
    setup.max_memory = max_memory if max_memory == math.inf else whole_number("max_memory", max_memory)
    setup.reuse = head_start = Reuse(earlier.seeds, reused, setup) if earlier and reused else None
    threads = whole_number(
        "threads", (usable_cores() if setup.is_compiled or ray else 1) if threads is None else threads
    )
    given_plan = steps, episodes, seeds, time_limit, checkpoints, evaluation_episodes
    plan = make_plan(setup.states, setup.learner.fixed_steps, *given_plan, setup.is_compiled)
    lengths = {"steps": steps, "episodes": episodes, "checkpoints": checkpoints}
    given = [*settings, *(name for name, value in lengths.items() if value is not None)]
    call = call_of(learner, chosen, setup, plan, given, head_start.digest if head_start else None)
    workers = _Workers(setup, plan, threads, ray, decentralised, progress)
    if folder is None:
        trials = workers.finish([setup.trial(plan, seed) for seed in plan.seeds])
        return Result(call, setup, trials, time.perf_counter() - began, head_start)
    identity = identity_of(setup)  # before an environment is played
    if overwrite or not folder.exists():
        workers.compile()  # which finds what faults it can before anything is written
    store = Store.claim(folder, call, setup, identity, overwrite)
    if store.old and not setup.exact and (changed := replay_differs(store, setup)):
        raise store.not_the_same(f"problem: {changed}")
    saver = Saver(store, setup, loader_for(setup, store.call))
    try:
        trials = workers.finish(saver.seeds(), saver)
    finally:
        note_training(setup, identity.details)
    result = Result(store.call, setup, trials, time.perf_counter() - began, head_start, store.identity, store.remarks)
    result.write_curves(folder)
    return result


KEYWORDS = tuple(inspect.signature(train).parameters)[1:-1]


def _is_unlisted(listed: Setup, reuses: bool, steps: int | None, folder: Path | None) -> bool:
    """A run that is resumed goes on as it began."""
    if can_go_unlisted(listed) and folder and (folder / MANIFEST).is_file():
        return bool(Store.open(folder).call.get("unlisted"))
    return goes_unlisted(listed, reuses, steps and whole_number("steps", steps))


class _Workers(NamedTuple):
    setup: Setup
    plan: Plan
    threads: int
    ray: str | None
    decentralised: bool
    progress: Progress | None

    def compile(self) -> None:
        with contextlib.closing(self.setup.trial(self.plan, self.plan.seeds[0])) as trial:
            trial.compile()

    def finish(self, seeds: Sequence[Learned], saver: Saver | None = None) -> list[Learned]:
        """The same seeds, each trained to its end."""
        trials = [each for each in seeds if isinstance(each, Trial) and not each.finished]
        if not trials:
            return list(seeds)
        self.compile()
        address = self.ray or LOCAL if self.decentralised else self.ray
        with connected(address, self.threads) as cluster:
            if cluster and not self.decentralised:
                run_on_cluster(cluster, self.setup, trials, saver.save if saver else None, self.progress)
            else:
                threads = min(self.threads, self.setup.most_threads)
                run_trials(trials, saver.run if saver else Trial.run, threads, self.progress)
        trained: dict[int, Learned] = {trial.seed: trial for trial in trials}
        met = list(dict.fromkeys(task for trial in trials for task in trial.call_tree.task_names))
        if self.setup.controller and (fault := unknown_task(self.setup.learner, met)):
            warnings.warn(f"{fault} No program called it in this run.", stacklevel=3)
        return [trained.get(each.seed, each) for each in seeds]
