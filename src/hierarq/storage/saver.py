"""Training into a folder: taking up the seeds that it holds, and saving each as it goes."""

import threading
import time
import warnings
from functools import cached_property

from hierarq.errors import OutOfRoom
from hierarq.run.learned import Learned
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial
from hierarq.storage.call import plan_of
from hierarq.storage.checkpoint import Checkpoints
from hierarq.storage.loaded import Loader
from hierarq.storage.recording import record
from hierarq.storage.resuming import trial_from
from hierarq.storage.store import Store

SECONDS_BETWEEN_SAVES = 2.0


class Saver:
    def __init__(self, store: Store, setup: Setup, loader: Loader) -> None:
        self.store, self.setup, self.plan, self._loader = store, setup, plan_of(store.call), loader

    def seeds(self) -> list[Learned]:
        """Each seed as far as it has come: loaded if it has finished, and otherwise a trial."""
        saved, resumed, seeds = self.store.seeds, [], list[Learned]()
        if all(seed in saved and saved[seed].finished for seed in self.plan.seeds):
            return list(map(self._loader, saved.values()))
        is_upgraded, is_unchecked = self.store.is_from_other_code, bool(self.store.old) and not self.setup.exact
        self.store.upgrade(self.setup)
        for seed in self.plan.seeds:
            if seed not in saved:
                seeds.append(self._checkpoints.read(seed) or self.setup.trial(self.plan, seed))
            elif saved[seed].finished:
                seeds.append(self._loader(saved[seed]))
            elif trial := self._checkpoints.read(seed):
                seeds.append(trial)
            else:
                seeds.append(trial_from(saved[seed], self.setup, self.plan))
                resumed.append(f"{seed} (at step {saved[seed].progress['step'][0]:,})")
        if resumed or (is_upgraded and saved):
            self._remark(resumed, is_unchecked)
        return seeds

    def _remark(self, resumed: list[str], is_unchecked: bool) -> None:
        text = "This run was begun by another version of hierarq, or lost a checkpoint. "
        text += "It was resumed from what it had learned"
        if resumed:
            more = f" and {len(resumed) - 5:,} more" if len(resumed) > 5 else ""
            text += f", not bit for bit, for seed {', '.join(resumed[:5])}{more}"
        if is_unchecked:
            text += ". That version did not record the environment's own settings, so they are taken to be the same"
        self.store.remark(f"{text}.")
        warnings.warn(f"{self.store.folder}: {text}.", stacklevel=4)

    def save(self, trial: Trial) -> None:
        if trial.resumable:
            if not trial.finished:
                self._checkpoints.write(trial)
            self.store.write(record(trial))

    def run(self, trial: Trial, stop: threading.Event) -> None:
        """Train, saving now and then, at the end, and on being stopped."""
        saving = 0.0
        while not trial.finished and not stop.is_set():
            try:
                trial.run(stop, max(SECONDS_BETWEEN_SAVES, 20 * saving))
            except OutOfRoom as error:
                self.save(trial)
                raise OutOfRoom(f"{error} Its work is saved in {self.store.folder}.") from None
            began = time.monotonic()
            self.save(trial)
            saving = time.monotonic() - began

    @cached_property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self.store.folder, self.store.run, self.setup, self.plan)
