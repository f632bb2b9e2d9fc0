"""A run's folder: `run.json`, one `seed-N.npz` for each seed, `layout.npz` and `curves.csv`. None of it is ever run.

Each file is written under another name and then renamed, so a kill leaves the old one or the new one.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from hierarq.errors import SavedRunError
from hierarq.jit import Array
from hierarq.learners import schedules
from hierarq.run.legacy import Legacy, choice_record, layout_record
from hierarq.run.plan import Plan
from hierarq.run.reuse import Reuse
from hierarq.run.setup import Setup
from hierarq.run.trial import Trial

FORMAT = 1
MANIFEST, CURVES, LAYOUT = "run.json", "curves.csv", "layout.npz"
_LAYOUT = "layout_"  # a live seed has a layout of its own, under this prefix
_SECONDS_BETWEEN_SAVES = 2.0
_SCHEDULES = {kind.__name__: kind for kind in (schedules.Schedule, schedules.Harmonic, schedules.Exponential)}


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def describe(learner: str, setup: Setup, plan: Plan) -> dict[str, Any]:
    """All that decides a run's result, as plain data."""
    outline = setup.outline
    names: list[Any] = [outline.readers.variables, outline.actions, [(edge.node, edge.name) for edge in outline.edges]]
    names += [[(node.task.bonus, list(node.task.routing.items())) for node in outline.nodes]]
    names += [[[reader.name for reader in edge.completion_view] for edge in outline.edges]]
    settings = {field.name: getattr(setup.method, field.name) for field in dataclasses.fields(setup.method)}
    manifest = {"format": FORMAT, "problem": digest(*names, *setup.identity()), "learner": learner}
    manifest |= {"reuse": setup.reuse and _reuse_digest(setup.reuse), "frozen": setup.frozen}
    return json.loads(json.dumps({**manifest, "settings": settings, **dataclasses.asdict(plan)}, default=_encode))


def _reuse_digest(reuse: Reuse) -> str:
    learned = ("_values", "totals")
    arrays = [
        each for old in reuse.legacies.values() for name, each in sorted(old.arrays.items()) if name.endswith(learned)
    ]
    return digest(reuse.tasks, *arrays)


def digest(*parts: Any) -> str:
    summary = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        summary.update(part.tobytes() if is_array else json.dumps(part, default=_encode, sort_keys=True).encode())
    return summary.hexdigest()


def _encode(value: Any) -> Any:
    if isinstance(value, schedules.Schedule):
        return {"schedule": type(value).__name__, **dataclasses.asdict(value)}
    return dict(value) if isinstance(value, Mapping) else value.item()


def decode_setting(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if isinstance(kind := value.get("schedule"), str):
        return _SCHEDULES[kind](**{key: each for key, each in value.items() if key != "schedule"})
    return {key: decode_setting(each) for key, each in value.items()}


class Store:
    def __init__(self, folder: str | Path, manifest: dict[str, Any]) -> None:
        self.folder, self.manifest, self._run = Path(folder), manifest, digest(manifest)

    @classmethod
    def open(cls, folder: str | Path) -> "Store":
        path = Path(folder, MANIFEST)
        if not path.is_file():
            raise SavedRunError(f"{folder} holds no saved run: there is no {path}.")
        with _reading(path):
            manifest = json.loads(path.read_bytes())
            if manifest["format"] > FORMAT:
                raise SavedRunError(
                    f"{path} has format {manifest['format']}, from a later hierarq; upgrade to read it."
                )
            if manifest.pop("checksum") != digest(manifest):
                raise ValueError("it does not match its checksum")
        return cls(folder, manifest)

    @classmethod
    def claim(cls, folder: str | Path, manifest: dict[str, Any], overwrite: bool) -> "Store":
        """Begin a run in this folder, or go on with the same one. Only `overwrite` gives up another."""
        store, advice = cls(folder, manifest), "Choose another folder, or pass --overwrite (overwrite=True)."
        if store.folder.is_file():
            raise SavedRunError(f"{folder} is a file; a run is saved in a folder.")
        own = [path for name in (MANIFEST, CURVES, "seed-*.npz", LAYOUT) for path in store.folder.glob(name)]
        if own and not overwrite:
            if own[0].name != MANIFEST:
                raise SavedRunError(f"{own[0]} would be overwritten. {advice}")
            saved = cls.open(folder).manifest
            for key in (key for key in manifest if saved.get(key) != manifest[key]):
                what = "steps, episodes or checkpoints" if key in ("unit", "checkpoints") else key
                raise SavedRunError(f"{folder} holds a run that differs in its {what}. {advice}")
        else:
            for path in reversed(own):
                path.unlink()
            store.folder.mkdir(parents=True, exist_ok=True)
            with atomic(store.folder / MANIFEST) as file:
                file.write(json.dumps({**manifest, "checksum": store._run}, indent=1).encode())
        return store

    def path(self, seed: int) -> Path:
        return self.folder / f"seed-{seed}.npz"

    def read(self, path: Path) -> dict[str, Array]:
        with _reading(path), path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
            if arrays.pop("run") != self._run:
                raise SavedRunError(f"{path} belongs to another run than {self.folder / MANIFEST}.")
        return arrays

    def write(self, path: Path, arrays: Mapping[str, Any]) -> None:
        with atomic(path) as file:
            np.savez(file, allow_pickle=False, run=self._run, **arrays)

    def restore(self, trial: Trial) -> None:
        if (path := self.path(trial.seed)).exists():
            arrays = self.read(path)
            with _reading(path):
                if arrays.pop("seed") != trial.seed:
                    raise ValueError("it holds another seed")
                for name, fresh in trial.memory.arrays.items():
                    if arrays[name].dtype != fresh.dtype or 0 < len(arrays[name]) < len(fresh):
                        raise ValueError(f"its array {name} has the wrong shape")
                trial.restore({key: each for key, each in arrays.items() if not key.startswith((_LAYOUT, "choices"))})

    def save(self, trial: Trial) -> None:
        if trial.resumable:
            more = {"seed": trial.seed, **({"choices": choice_record(trial)} if trial.finished else {})}
            if trial.finished and not trial.shares_layout:
                more |= {_LAYOUT + name: array for name, array in layout_record(trial.layout).items()}
            elif trial.finished and not (self.folder / LAYOUT).exists():
                self.write(self.folder / LAYOUT, layout_record(trial.layout))
            self.write(self.path(trial.seed), {**more, **trial.snapshot()})

    def legacies(self) -> dict[int, Legacy]:
        """What each seed learned, read without its problem."""
        found, shared = {}, self.read(self.folder / LAYOUT) if (self.folder / LAYOUT).exists() else None
        for seed in self.manifest["seeds"]:
            if not self.path(seed).exists() or "choices" not in (arrays := self.read(self.path(seed))):
                raise self.unfinished(seed)
            own = {name.removeprefix(_LAYOUT): array for name, array in arrays.items() if name.startswith(_LAYOUT)}
            if not (layout := own or shared):
                raise SavedRunError(f"{self.folder / LAYOUT} is missing, so this run cannot be reused.")
            found[seed] = Legacy(layout, arrays)
        return found

    def unfinished(self, seed: int) -> SavedRunError:
        return SavedRunError(f"{self.path(seed)} is missing or unfinished; train again, as before, to resume.")

    def run(self, trial: Trial, stop: threading.Event) -> None:
        """Train, saving now and then, at the end, and on being stopped."""
        saving = 0.0
        while not trial.finished and not stop.is_set():
            trial.run(stop, max(_SECONDS_BETWEEN_SAVES, 20 * saving))
            began = time.monotonic()
            self.save(trial)
            saving = time.monotonic() - began


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (SavedRunError, PermissionError):
        raise
    except Exception as error:
        raise SavedRunError(f"{path} is damaged ({type(error).__name__}: {error}).") from error
