"""One seed's arrays of format 1, as a saved seed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.run.learned import Traits
from hierarq.storage.format1.layouts import Layout
from hierarq.storage.format1.learners import KINDS, Kind
from hierarq.storage.format1.notes import notes_of
from hierarq.storage.format1.values import Values, initial_values
from hierarq.storage.saved_seed import Decisions, SavedSeed
from hierarq.storage.sketch import Sketch, Stored, undecided

Arrays = Mapping[str, Array]


def for_reuse(manifest: dict[str, Any], arrays: Arrays, sketch: Sketch, actions: list[str]) -> SavedSeed:
    """Without the problem: the tables and notes, and the choices if the seed had finished."""
    cells = {name: index.cell for name, index in sketch.indexes.items()}
    saved = _tables_and_notes(manifest, arrays, sketch, actions)
    if "choices" not in arrays:
        return saved
    is_open = np.any([np.zeros((len(sketch.states), len(saved.terms)), bool), *cells.values()], axis=0)
    return replace(saved, decisions=Decisions(arrays["choices"], arrays["choices"] != NONE, is_open))


def whole(manifest: dict[str, Any], arrays: Arrays, layout: Layout) -> SavedSeed:
    learner, sketch = manifest["learner"], layout.sketch
    saved = _tables_and_notes(manifest, arrays, sketch, list(layout.call_tree.actions))
    stored = _stored(learner, arrays, sketch)
    if learner == "scout" and len(arrays["q"]) < len(sketch.states):
        return saved  # live, it saved no plan
    if learner not in KINDS and not list(stored) == list(sketch.indexes) == ["q"]:
        return saved  # only its own code can say what it made of such tables
    values = Values(learner, arrays, layout.call_tree, layout.tree, layout.cells)
    saved.terms, saved.decisions = sketch.terms(stored, KINDS.get(learner, Kind()).part_tables, values.appraise)
    if exits := saved.notes.get("exits"):
        offers = np.array(list(map(values.subsidy, exits["task"].tolist(), exits["state"].tolist())), float)
        saved.notes["subsidies"] = {"task": exits["task"], "state": exits["state"], "subsidy": offers}
    return saved


def fits(arrays: Arrays, sketch: Sketch, learner: str) -> bool:
    """Whether the seed learned nothing in a cell that this layout lacks, and has each that it needs."""
    for table in _stored(learner, arrays, sketch).values():
        last = int(sketch.indexes[table.index_name].cell.max(initial=0))
        if last >= len(table.values) or table.visits[last + 1 :].any():
            return False
    return True


def _tables_and_notes(manifest: dict[str, Any], arrays: Arrays, sketch: Sketch, actions: list[str]) -> SavedSeed:
    learner, count = manifest["learner"], arrays["marks"]["checkpoints"][0]
    kind, polls = KINDS.get(learner, Kind()), learner == "maxq" and manifest["settings"]["polling"]
    terms, decisions = undecided(sketch, _stored(learner, arrays, sketch))
    counts = {name: arrays["clock"][name] for name in ("step", "episode")}
    returns = {name: arrays["world"][name] for name in ("returns", "returns_per_step")}
    return SavedSeed(
        seed=int(arrays["seed"]),
        finished=bool(count == len(manifest["checkpoints"])),
        traits=Traits(kind.part_names, kind.summed_parts, polls, bids=learner == "ehq"),
        variables=len(sketch.everything),
        actions=actions,
        states=sketch.states,
        tasks=sketch.tasks,
        terms=terms,
        decisions=decisions,
        progress={**counts, **returns},
        curve={name: arrays["curve"][name][:count] for name in arrays["curve"].dtype.names or ()},
        notes=notes_of(learner, arrays, sketch, _initial(learner, arrays, sketch), len(actions)),
    )


def _initial(learner: str, arrays: Arrays, sketch: Sketch) -> dict[str, Array]:
    return initial_values(learner, arrays, [task.name for task in sketch.tasks])


def _stored(learner: str, arrays: Arrays, sketch: Sketch) -> dict[str, Stored]:
    """A table with no index of its own name, such as MAXQ's inner one, shared the last."""
    initial, stored = _initial(learner, arrays, sketch), {}
    for name in (key.removesuffix("_values") for key in arrays if key.endswith("_values")):
        index, tallies = name if name in sketch.indexes else list(sketch.indexes)[-1], arrays[f"{name}_tallies"]
        start = initial.get(name, np.zeros(len(sketch.tasks)))
        stored[name] = Stored(index, arrays[f"{name}_values"], tallies["visits"], tallies["reversals"], start)
    if learner == "hocq":  # its table `qe` is what is left of the initial value
        tallies, learned = arrays["forecast_tallies"], arrays["forecasts"]["learned"]
        values, cell = np.zeros(len(learned)), sketch.indexes["qe"].cell
        for task, choices in enumerate(sketch.choices):
            values[cell[:, choices]] = -learned[cell[:, choices]] * initial["qe"][task]
        stored["qe"] = Stored("qe", values, tallies["visits"], tallies["reversals"], initial["qe"])
    return stored
