"""Running seeds side by side. The kernels release the GIL, and seeds share nothing that changes."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from hierarq.run.trial import Trial

Progress = Callable[[float], None]  # is told the share of the work that is done


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_trials(
    trials: Sequence[Trial], work: Callable[[Trial, threading.Event], None], threads: int, progress: Progress | None
) -> None:
    """Do `work` on each trial. An error or Ctrl-C sets the event that it is given, and it must then return soon."""
    stop, waiting = threading.Event(), iter(trials)

    def worker() -> None:
        while not stop.is_set() and (trial := next(waiting, None)):
            with contextlib.closing(trial):
                work(trial, stop)

    with ThreadPoolExecutor(threads) as pool:
        try:
            running = {pool.submit(worker) for _ in range(min(threads, len(trials)))}
            while running:
                finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                if progress:
                    progress(sum(trial.share_done for trial in trials) / len(trials))
        finally:
            stop.set()
