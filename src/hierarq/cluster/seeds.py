"""Running seeds on a cluster. A piece of work is a few seconds of some seeds, from their saved state to the next."""

import collections
import contextlib
import pickle
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from hierarq.cluster.shipping import pack
from hierarq.errors import HierarqError
from hierarq.jit import Array
from hierarq.run.setup import Setup
from hierarq.run.threads import Progress
from hierarq.run.trial import Trial

SECONDS_PER_PIECE = 4.0
_RETRIES = 10
Snapshot = dict[str, Array] | None  # None for a seed that has not begun

_unpacked: dict[str, Any] = {}  # on a worker: the problem of the run that it last served


def _work(run: str, cargo: list[Any], seeds: dict[int, Snapshot], seconds: float) -> tuple[dict[int, Snapshot], float]:
    import ray

    if run not in _unpacked:
        _unpacked.clear()
        _unpacked[run] = pickle.loads(ray.get(cargo[0]))
    (setup, plan), began, done = _unpacked[run], time.monotonic(), {}
    for seed, snapshot in seeds.items():
        trial = setup.trial(plan, seed)
        if snapshot:
            trial.restore(_writable(snapshot))
        with contextlib.closing(trial):
            trial.run(threading.Event(), seconds)
        done[seed] = trial.snapshot()
        if time.monotonic() - began > seconds:
            break
    return done, time.monotonic() - began


def _writable(snapshot: Any) -> dict[str, Array]:
    return {name: np.array(array) for name, array in snapshot.items()}


def run_on_cluster(
    ray: Any, setup: Setup, trials: list[Trial], save: Callable[[Trial], None] | None, progress: Progress | None
) -> None:
    """A piece whose worker dies is run again from the same state, so the result is the same."""
    plan, places = trials[0].plan, {trial.seed: place for place, trial in enumerate(trials)}
    # Inside a list the problem is not handed to each piece: a worker fetches it once.
    run, cargo, work = uuid.uuid4().hex, [ray.put(pack((setup, plan)))], ray.remote(max_retries=_RETRIES)(_work)
    waiting, running, batch = collections.deque(trial for trial in trials if not trial.finished), dict[Any, Any](), 1
    try:
        while waiting or running:
            cores = max(1, int(ray.cluster_resources().get("CPU", 1)))
            while waiting and len(running) < 2 * cores:
                given = [waiting.popleft() for _ in range(max(1, min(batch, len(waiting) // (2 * cores))))]
                seeds = {trial.seed: trial.snapshot() if trial.done else None for trial in given}
                running[work.remote(run, cargo, seeds, SECONDS_PER_PIECE)] = given
            for piece in ray.wait(list(running), timeout=0.2)[0]:
                done, seconds = _fetch(ray, piece)
                for seed, snapshot in done.items():
                    trial = trials[places[seed]] = setup.trial(plan, seed)
                    trial.restore(_writable(snapshot))
                    if save:
                        save(trial)
                given = [trials[places[trial.seed]] for trial in running.pop(piece)]
                waiting.extendleft(trial for trial in given if not trial.finished)
                batch = max(1, int(len(done) * SECONDS_PER_PIECE / 8 / max(seconds, 1e-3)))
            if progress:
                progress(sum(trial.share_done for trial in trials) / len(trials))
    finally:
        for piece in running:
            ray.cancel(piece, force=True)


def _fetch(ray: Any, piece: Any) -> Any:
    try:
        return ray.get(piece)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, HierarqError):
            raise cause from None
        raise HierarqError(f"a worker failed, and each needs this version of hierarq: {cause!r}") from error
