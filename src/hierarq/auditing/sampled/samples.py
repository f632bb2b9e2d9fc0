"""What a probe has kept about one `sees`: the variable that it most lacks, and states that show that."""

from typing import Any

import numpy as np

from hierarq.auditing.sampled.dependence import Names, numbered, strongest
from hierarq.auditing.sampled.probe import Place, places_of
from hierarq.describe.programs.frames import shown_choice
from hierarq.describe.reading import View
from hierarq.describe.variables import State
from hierarq.jit import Array
from hierarq.run.unlisted.trial import UnlistedTrial
from hierarq.storage.unlisted import table_of_examples


class Samples:
    def __init__(self, trial: UnlistedTrial) -> None:
        self.call_tree, self._layout, self._targets = trial.call_tree, trial.layout, trial.memory.arrays["targets"]
        self.places, self._features = places_of(trial.call_tree), trial.call_tree.features()
        self._codes = table_of_examples(trial.layout, self._features, range(len(trial.layout.states))).codes

    def view(self, place: Place) -> View:
        edge = self.call_tree.edges[self.places[place][0]]
        return edge.reward_view if place.table == "reward" else edge.completion_view

    def hidden(self, place: Place) -> list[str]:
        return [name for name in self.call_tree.readers.variables.world if name not in place.sees]

    def count(self, place: Place) -> int:
        return len(self._taken(place)[0])

    def lacking(self, place: Place, added: Names) -> Names:
        """Given the variables that have been added already."""
        states, slots, kept = self._taken(place)
        if not len(states):
            return ()
        cells = numbered(slots, self._classes(place, states), *(self._column(name, states) for name in added))
        firsts = np.unique(numbered(cells, kept["episode"]), return_index=True)[1]  # those of one episode go together
        hidden = {name: self._column(name, states[firsts]) for name in self.hidden(place) if name not in added}
        return strongest(cells[firsts], kept[place.table][firsts], hidden)

    def witness(self, place: Place, variable: str) -> tuple[tuple[State, ...], tuple[Any, ...]]:
        """Two states that it confuses, which differ in this variable; and their choices, if they clearly differ."""
        states, slots, kept = self._taken(place)
        classes, values = self._classes(place, states), self._column(variable, states)
        clearest = np.argsort(-np.where(np.isfinite(kept["lead"]), kept["lead"], 0), kind="stable")
        firsts: dict[int, int] = {}
        for one in clearest[: np.count_nonzero(np.isfinite(kept["lead"]) & (kept["lead"] > 0))].tolist():
            other = firsts.setdefault(classes[one], one)
            choices = tuple(self.call_tree.edges[edge].choice for edge in kept["greedy"][[other, one]])
            if choices[0] != choices[1] and values[one] != values[other]:
                return self._states(states[[other, one]]), tuple(map(shown_choice, choices))
        return self._states(states[self._farthest_apart(numbered(slots, classes), values, kept[place.table])]), ()

    def _farthest_apart(self, cells: Array, values: Array, targets: Array) -> Array:
        """In one cell, a sample for each of the two values whose mean targets differ most."""
        groups = numbered(cells, values)
        firsts, means = np.unique(groups, return_index=True)[1], np.bincount(groups, targets) / np.bincount(groups)
        order = firsts[np.lexsort((means, cells[firsts]))]
        lows = np.flatnonzero(np.diff(cells[order], prepend=-1))
        highs = np.append(lows[1:], len(order)) - 1
        widest = (means[groups[order[highs]]] - means[groups[order[lows]]]).argmax()
        return order[[lows[widest], highs[widest]]]

    def _taken(self, place: Place) -> tuple[Array, Array, Array]:
        """For each sample: its example, its choice's place in the task, and its targets."""
        edges, nodes = self.call_tree.edges, self.call_tree.nodes
        uses = [self._layout.indexes["whole"].uses(edge) for edge in self.places[place]]
        states, cells = map(np.concatenate, zip(*uses, strict=True))
        slots = [edge - nodes[edges[edge].node].edges.start for edge in self.places[place]]
        kept = self._targets[cells]
        is_taken = kept["is_taken"] & np.isfinite(kept["completion"])
        return states[is_taken], np.repeat(slots, [len(own) for own, _ in uses])[is_taken], kept[is_taken]

    def _classes(self, place: Place, states: Array) -> Array:
        return numbered(states * 0, *(self._codes[self._features.index(each), states] for each in self.view(place)))

    def _column(self, variable: str, states: Array) -> Array:
        return self._codes[self.call_tree.readers.variables.index(variable), states]

    def _states(self, examples: Array) -> tuple[State, ...]:
        return tuple(self._layout.states[example] for example in examples.tolist())
