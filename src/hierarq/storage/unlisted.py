"""Saving a seed whose states were not listed. Its examples stand in for them."""

from collections.abc import Sequence

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.programs.hierarchy import hierarchy_of
from hierarq.describe.programs.situation import Situation
from hierarq.describe.reading import Reader, View
from hierarq.describe.text import text_of
from hierarq.errors import ProblemError
from hierarq.jit import Array
from hierarq.run.subject import Subject
from hierarq.storage.fingerprint import Digests, answers_on, digest
from hierarq.storage.samples import rows_from_texts
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.sketch import Index
from hierarq.storage.state_table import Sees, StateTable, coded
from hierarq.tables.unlisted.hashing import random_words
from hierarq.tables.unlisted.index import UnlistedIndex
from hierarq.tables.unlisted.layout import UnlistedLayout
from hierarq.tables.unlisted.slots import Slots
from hierarq.tables.unlisted.stops import Stops

_EXAMPLES_ASKED = 2000  # when a problem is compared with the saved one


def is_unlisted(observations: dict[str, Array]) -> bool:
    return "examples" in observations


class ExampleIndex(Index):
    def __init__(self, index: UnlistedIndex, sees: Sequence[Sees | None], examples: range) -> None:
        super().__init__(np.zeros((0, len(sees)), np.uint32), sees)
        self._index, self._examples = index, examples

    def distinct(self, choice: int) -> tuple[Array, Array]:
        examples, cells = self._index.uses(choice)
        is_own = examples >= self._examples.start
        return cells[is_own], examples[is_own] - self._examples.start


def table_of_examples(layout: UnlistedLayout, features: View, examples: range) -> StateTable:
    """Only one example is turned back into a state for each distinct input of a feature."""
    slots, variables = layout.arrays["examples"][examples.start : examples.stop], layout.call_tree.readers.variables

    def column(feature: Reader) -> tuple[list[str], Array]:
        read = [variables.index(name) for name in feature.reads]
        read = [slot if slot < layout.slots.variables else layout.slots.stop for slot in read]
        inputs = slots[:, read].view(np.uint64) @ random_words(len(read), 0)
        _, firsts, places = np.unique(inputs, return_index=True, return_inverse=True)
        states = map(layout.state_in, slots[firsts].tolist())
        texts, codes = coded(feature.leniently(layout.call_tree.readers.rows(states)))
        return texts, codes[places]

    texts, codes = zip(*map(column, features), strict=True)
    return StateTable([feature.name for feature in features], list(texts), np.array(codes, np.uint32))


def examples_from(saved: SavedSeed, layout: UnlistedLayout) -> dict[str, Array]:
    """As observations: the states of another run, so that what it learned has cells. They get any variable that they
    lack from a start. Under programs, only a run on the same variables has any.
    """
    slots, live, old_names = layout.slots, layout.slots.live, saved.states.names[: saved.variables]
    if is_unlisted(saved.observations) and tuple(old_names[: slots.variables]) == live.variables:
        has_same_form = saved.observations["examples"].shape[1] == slots.size
        if has_same_form and bool(len(saved.observations["journal"])) == bool(layout.stops):
            return saved.observations
    with live.opened() as env:
        start = live.row(env.reset(seed=0)[0])
    shared = [name for name in live.variables if name in old_names and not layout.stops]
    shown = list(dict.fromkeys(saved.states.shown(tuple(map(old_names.index, shared))))) if shared else []
    given = (dict(zip(shared, row, strict=True)) for row in rows_from_texts(shown, [start]) if row)
    rows = [tuple(map(values.get, live.variables, start)) for values in given]
    examples = np.zeros((len(rows), slots.size), np.int64)
    examples[:, : slots.variables] = np.reshape([slots.codes.keep(row) for row in rows], (len(rows), slots.variables))
    return {"examples": examples, "journal": np.zeros((0, 0), np.int64), **slots.codes.arrays(examples[:0])}


def answers_on_examples(subject: Subject, observations: dict[str, Array]) -> Digests:
    """What the user's functions give in some of them, and where any programs are led by the journal."""
    slots, examples = Slots(subject.live), observations["examples"]
    slots.codes.recall(observations)
    examples = examples[:: 1 + len(examples) // _EXAMPLES_ASKED].tolist()
    states = [subject.live.state_with(slots.row(example)) for example in examples]
    if not subject.first_controller:
        return answers_on(subject.given, states)
    stops = Stops(subject.first_controller.copy())
    try:
        stops.replay(observations["journal"], slots)
        situations = [
            Situation(state, stops.stops[example[-1]]) for state, example in zip(states, examples, strict=True)
        ]
    except (ProblemError, IndexError):
        return {"a program": ""}
    shown = StateTable.of(CallTree(*hierarchy_of(stops.controller)).features(), situations)
    frames = [text_of(stop.frames) for stop in stops.stops]
    return {"a program": digest(frames, shown.keys(tuple(range(len(shown.names)))).tolist())}
