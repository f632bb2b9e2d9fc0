"""A run's folder: `run.json`, a file for each seed, checkpoints while it runs, and `curves.csv`. None is ever run."""

import json
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hierarq.describe.simulator import Simulator
from hierarq.errors import SavedRunError
from hierarq.run.observations import listed
from hierarq.run.subject import Subject
from hierarq.source import source_digest
from hierarq.storage import seed_file
from hierarq.storage.call import Call, changed_argument
from hierarq.storage.fingerprint import answers_on, digest, first_difference
from hierarq.storage.folder import (
    MANIFEST,
    atomic,
    checkpoint_path,
    files_in_the_way,
    own_files,
    read_arrays,
    reading,
    seed_path,
    write_arrays,
)
from hierarq.storage.format1.layouts import checksum_of
from hierarq.storage.format1.migration import Migration, OtherProblem
from hierarq.storage.identity import Identity, difference, has_other_dynamics, identity_of
from hierarq.storage.live_programs import change_in_programs
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.unlisted import answers_on_examples

FORMAT = 2
_ADVICE = "Choose another folder, or pass --overwrite (overwrite=True)."


class Store:
    def __init__(self, folder: Path, run: str, call: Call, identity: Identity | None, old: Migration | None = None):
        self.folder, self.run, self.call = folder, run, call  # `run` is in each file, to tell it from another run's
        self.remarks: list[str] = list(call.get("remarks", ()))
        self.identity, self.old = identity, old  # a folder in format 1 has the second, and the first once claimed

    @classmethod
    def open(cls, folder: Path) -> "Store":
        path = folder / MANIFEST
        if not path.is_file():
            raise SavedRunError(f"{folder} holds no saved run: there is no {path}.")
        with reading(path):
            manifest = json.loads(path.read_bytes())
            if (number := manifest["format"]) > FORMAT:
                raise SavedRunError(f"{path} has format {number}, from a later hierarq; upgrade to read it.")
            checksum = manifest.pop("checksum")
            if checksum != (checksum_of if number == 1 else digest)(manifest):
                raise ValueError("it does not match its checksum")
        if number == 1:
            old = Migration(folder, manifest, checksum)
            return cls(folder, checksum, old.call, None, old)
        return cls(folder, manifest["run"], manifest, Identity(**manifest["fingerprint"]))

    @classmethod
    def claim(cls, folder: Path, call: Call, subject: Subject, identity: Identity, overwrite: bool) -> "Store":
        """Begin a run in this folder, or go on with the same one. Only `overwrite` gives up another."""
        for path in (path for path in (folder, *folder.parents) if path.is_file()):
            raise SavedRunError(f"{path} is a file; a run is saved in a folder.")
        own = own_files(folder)
        for path in files_in_the_way(folder, call["seeds"], own):
            raise SavedRunError(
                f"{path} is no part of a saved run, and would be overwritten. Move it, or choose another folder."
            )
        if own and not overwrite:
            if folder / MANIFEST not in own:
                raise SavedRunError(f"{own[0]} is left from another run, and would be overwritten. {_ADVICE}")
            store = cls.open(folder)
            if store.call["learner"] != call["learner"]:  # which also decides how much of the problem counts
                raise store.not_the_same("learner")
            if changed := store.other_problem(subject, identity):
                raise store.not_the_same(f"problem: {changed}")
            if changed := changed_argument(store.call, call):
                raise store.not_the_same(changed)
            store.identity = store.identity or identity
            return store
        for path in own:
            path.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        store = cls(folder, digest(call, identity), call, identity)
        store._write_manifest()
        return store

    def not_the_same(self, what: str) -> SavedRunError:
        return SavedRunError(f"{self.folder} holds a run that differs in its {what}. {_ADVICE}")

    def other_problem(self, subject: Subject, claimed: Identity | None = None) -> str | None:
        """What tells this problem from the run's, as a clause, or None. A claim is checked more strictly."""
        if self.old:
            changed = self.old.difference(subject)
        else:
            assert self.identity
            now = claimed or identity_of(subject)
            changed = difference(self.identity, now, strict=bool(claimed))
            if not changed and isinstance(subject.live, Simulator) and has_other_dynamics(self.identity, now):
                changed = "what its `start` or `step` does changed"
        if changed or subject.exact:
            return changed
        try:
            seeds = self.seeds
        except OtherProblem as clause:
            return str(clause)
        if self.call.get("unlisted"):
            changes = (
                first_difference(each.answers, answers_on_examples(subject, each.observations))
                for each in seeds.values()
            )
            return next((f"{label} changed" for label in changes if label), None)
        if subject.controller:
            return change_in_programs(seeds.values(), subject.live, subject.controller)
        for saved in seeds.values():
            states = [subject.live.state(key) for key, _ in listed(subject.live, saved.observations)]
            if label := first_difference(saved.answers, answers_on(subject.given, states)):
                return f"{label} changed"
        return None

    @cached_property
    def seeds(self) -> dict[int, SavedSeed]:
        """Those that have a file. For format 1, all but reuse need `other_problem` to have been asked first."""
        paths = {seed: seed_path(self.folder, seed) for seed in self.call["seeds"]}
        return {seed: self._read(path, seed) for seed, path in paths.items() if path.exists()}

    def write(self, saved: SavedSeed) -> None:
        write_arrays(seed_path(self.folder, saved.seed), self.run, seed_file.to_arrays(saved))
        if saved.finished:
            checkpoint_path(self.folder, saved.seed).unlink(missing_ok=True)

    @property
    def is_from_other_code(self) -> bool:
        return self.call.get("source", None if self.old else source_digest()) != source_digest()

    def remark(self, text: str) -> None:
        """Keep a word on how the run came about."""
        self.remarks.append(text)
        self._write_manifest()

    def upgrade(self, subject: Subject) -> None:
        """Rewrite a run of format 1 before adding to it. The manifest goes last, and a kill loses nothing."""
        if self.old:
            if not subject.exact:
                self._keep_a_copy()
            for saved in self.seeds.values():
                self.write(saved)
            old, self.old = self.old, None
            self._write_manifest()
            old.layout_path.unlink(missing_ok=True)

    def _keep_a_copy(self) -> None:
        """Format 1 cannot always tell that a live problem has changed, and then its cells would be misread."""
        (copies := self.folder / "format-1").mkdir(exist_ok=True)
        for path in own_files(self.folder):
            if not (copies / path.name).exists():
                with atomic(copies / path.name) as file:
                    file.write(path.read_bytes())

    def _read(self, path: Path, seed: int) -> SavedSeed:
        arrays = read_arrays(path, self.run)
        with reading(path):
            saved = self.old.seed(arrays) if self.old and "about" not in arrays else seed_file.from_arrays(arrays)
            if saved.seed != seed:
                raise ValueError("it holds another seed")
        return saved

    def _write_manifest(self) -> None:
        assert self.identity
        manifest: dict[str, Any] = {"format": FORMAT, **self.call, "fingerprint": self.identity._asdict()}
        manifest |= {"run": self.run, "remarks": self.remarks}
        manifest |= {"written_by": f"hierarq {version('hierarq')}", "source": source_digest()}
        with atomic(self.folder / MANIFEST) as file:
            file.write(json.dumps({**manifest, "checksum": digest(manifest)}, indent=1).encode())
