"""A folder in format 1, read as a call and saved seeds of format 2."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hierarq.errors import SavedRunError
from hierarq.jit import Array
from hierarq.run.subject import Subject
from hierarq.storage.fingerprint import answers_on
from hierarq.storage.folder import read_arrays, reading, seed_path
from hierarq.storage.format1 import seeds
from hierarq.storage.format1.layout_file import read_layout
from hierarq.storage.format1.layouts import Layouts
from hierarq.storage.format1.learners import KINDS, Kind, named_settings
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.sketch import Sketch

Arrays = Mapping[str, Array]


class OtherProblem(SavedRunError):
    """A seed shows that it was trained on another problem. The message is a clause."""


class Migration:
    def __init__(self, folder: Path, manifest: dict[str, Any], run: str) -> None:
        self.folder, self.manifest, self.run, self.layout_path = folder, manifest, run, folder / "layout.npz"
        self.learner, self.settings = manifest["learner"], manifest["settings"]
        self._layouts: Layouts | None = None

    @property
    def call(self) -> dict[str, Any]:
        kind = KINDS.get(self.learner) or Kind(flat=self._has_one_task())
        aim = "recursive" if kind.recursive or self.settings.get("reference") == "none" else "hierarchical"
        return {
            **{
                key: self.manifest[key] for key in ("learner", "settings", "unit", "checkpoints", "seeds", "time_limit")
            },
            "flat": kind.flat,
            "aim": "optimal" if kind.flat or self.settings.get("flatten") else aim,
            "given": ["steps", "checkpoints", *named_settings(self.learner, self.settings)],
            "reuse": True if self.manifest["reuse"] else None,  # its digest was of raw arrays
            "frozen": self.manifest["frozen"] or None,
            "evaluation_episodes": None,
        }

    def is_readable_alone(self) -> bool:
        """Without the problem. Until a seed had finished, nothing said what its cells stood for."""
        return self.layout_path.exists() or all({"about", "layout_about"} & arrays.keys() for arrays in self._files())

    def difference(self, subject: Subject) -> str | None:
        """By the fingerprint of format 1. If there is none, seeds are read on this problem from here on."""
        goal = subject.problem.goal
        if goal.horizon or goal.is_average or (subject.exact and subject.model.extras):
            return "it had no horizon, average reward or durations"
        recorded = self._recorded if self.learner not in KINDS else None
        layouts = Layouts(self.learner, self.settings, subject, recorded[0] if recorded else None)
        if layouts.fingerprint != self.manifest["problem"]:
            return "its domain, discount or hierarchy changed"
        self._layouts = layouts
        return None

    def seed(self, arrays: Arrays) -> SavedSeed:
        own = {name.removeprefix("layout_"): array for name, array in arrays.items() if name.startswith("layout_")}
        if self._layouts and self._layouts.shared:
            return seeds.whole(self.manifest, arrays, self._layouts.shared)
        if self._layouts:
            return self._live_seed(self._layouts, arrays, read_layout(own)[0] if own else None)
        if recorded := read_layout(own) if own else self._recorded:
            return seeds.for_reuse(self.manifest, arrays, *recorded)
        raise SavedRunError(
            f"{self.folder} is an unfinished run of hierarq 0.1, which can be read only with its own problem. "
            "Train again, as before, to finish it."
        )

    def _live_seed(self, layouts: Layouts, arrays: Arrays, recorded: Sketch | None) -> SavedSeed:
        """The fingerprint left out the hierarchy's functions, but the cells depend on them."""
        observations = {name: arrays[name] for name in ("observations", "masks")}
        layout = layouts.of_observations(observations, None if self.learner in KINDS else recorded)
        indexes = recorded.indexes if recorded else {}
        agrees = all(np.array_equal(index.cell, layout.cells[name]) for name, index in indexes.items())
        if not agrees or not seeds.fits(arrays, layout.sketch, self.learner):
            raise OtherProblem("a predicate or a `sees` of its hierarchy changed")
        answers = answers_on(layouts.subject.given, layout.states)
        return replace(seeds.whole(self.manifest, arrays, layout), observations=observations, answers=answers)

    @cached_property
    def _recorded(self) -> tuple[Sketch, list[str]] | None:
        if not self.layout_path.exists():
            return None
        layout = read_arrays(self.layout_path, self.run)
        with reading(self.layout_path):
            return read_layout(layout)

    def _files(self) -> Iterator[Arrays]:
        paths = (seed_path(self.folder, seed) for seed in self.manifest["seeds"])
        return (read_arrays(path, self.run) for path in paths if path.exists())

    def _has_one_task(self) -> bool:
        """All that tells whether a user's own learner was flat. A kill may have left a seed already rewritten."""
        for arrays in self._files():
            return (len(arrays["frames"]) if "frames" in arrays else arrays["decisions.greedy"].shape[1]) == 1
        return False
