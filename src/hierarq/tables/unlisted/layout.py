"""A layout whose rows are used again, and whose `states` are only the examples of what its tasks have seen."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hierarq.describe.call_tree import MAX_DEPTH, NONE, CallTree
from hierarq.describe.programs.controller import Here
from hierarq.describe.programs.situation import Situation
from hierarq.describe.variables import Row, State
from hierarq.jit import Array
from hierarq.jit.structs import Struct
from hierarq.tables.cells import Keys, grown
from hierarq.tables.layout import Layout
from hierarq.tables.tree import Tree, build_tree
from hierarq.tables.unlisted.answers import Trace, put_trace
from hierarq.tables.unlisted.hashing import doubled, new_table
from hierarq.tables.unlisted.index import UnlistedIndex
from hierarq.tables.unlisted.lookups import new_lookups
from hierarq.tables.unlisted.moves import KNOWN_MOVE, STOP, Moves, salt_of
from hierarq.tables.unlisted.questions import Questions
from hierarq.tables.unlisted.requests import ANSWER, ARRIVAL, BAD_STATE, DONE, MOVE, ROOM, STATUS
from hierarq.tables.unlisted.rows import LOOK_BACK, Rows, find_cells
from hierarq.tables.unlisted.slots import Slots
from hierarq.tables.unlisted.stops import Stops
from hierarq.tables.unlisted.store import BlockStore

WORKING_ROWS = LOOK_BACK + MAX_DEPTH + 2
_BY_ROW = ("allowed", "ends", "stays", "mix", "pseudo_reward", "identities", "moves_by_row")
_UNCHANGING = ("table", "keys", "examples")  # unless keys may be added


class UnlistedLayout(Layout):
    """All that changes is in `arrays` and `stops`. After an array has moved, `refresh` must be called."""

    def __init__(self, call_tree: CallTree, tables: Mapping[str, Keys], slots: Slots, stops: Stops | None) -> None:
        empty = build_tree(call_tree, [], np.zeros((0, len(call_tree.actions)), bool))
        super().__init__(call_tree, empty, {})
        self.slots, self.stops, self.store, self._tables = slots, stops, BlockStore(call_tree, tables), tables
        self.controller = stops.controller if stops else None
        self._met = len(stops.controller.met) if stops else 0
        frames = range(slots.size, slots.size + len(call_tree.readers.variables.memory))
        self.questions = Questions(self.rows, self.store.features, [*range(slots.variables), *frames], frames.stop)
        self.arrays = self._first_arrays(empty)
        self.questions.begin(self.arrays)
        self.store.begin(self.arrays, WORKING_ROWS)
        views = [list(map(self.questions.slot_of, block.view)) for block in self.store.blocks]
        self._finder = new_lookups([*self.questions.reads(), *views])
        self.slots_read = self._all_slots_read()
        self.refresh()

    def refresh(self) -> None:
        arrays, self.status = self.arrays, self.arrays["status"][0]
        if self.stops:
            self.stops.update(arrays, self.call_tree)
        self.tree = Tree(*self.tree[:2], *(arrays[name] for name in Tree._fields[2:]))
        self.answers = answers = self.questions.on(arrays, self._finder)
        of_programs = {name: arrays[name] for name in ("stops", "frames", "choices", "moves", "traces")}
        self.identities = arrays["identities"]
        rows = Rows(
            tree=self.tree,
            guards=self.rows.guards,
            untils=self.rows.untils,
            pseudo_rewards=self.questions.pseudo_rewards,
            first_mask_slot=self.slots.variables,
            slots_read=self.slots_read,
            identities=self.identities,
            answers=answers,
            blocks=self.store.on(arrays, answers),
            moves=Moves(self.slots.stop, by_row=arrays["moves_by_row"], answers=answers, **of_programs),
            status=self.status,
        )
        self.struct: Any = Struct(rows)
        self.indexes: Any = {name: UnlistedIndex(self, name, keys) for name, keys in self._tables.items()}
        self.states: Any = _Examples(self)
        self._sorted_keys: tuple[int, Array] | None = None

    def copy(self) -> "UnlistedLayout":
        """One that adds no keys, and so can share them."""
        twin = copy.copy(self)
        twin.arrays = {name: each if name in _UNCHANGING else each.copy() for name, each in self.arrays.items()}
        twin.arrays["status"]["may_add"], twin.tree = False, self.tree._replace(nodes=self.tree.nodes.copy())
        twin._finder = self._finder.copy()
        if self.stops:
            twin.stops = self.stops.copy()
            twin.controller = twin.stops.controller
        twin.refresh()
        return twin

    def add_keys_of_its_own(self) -> None:
        self.arrays |= {name: self.arrays[name].copy() for name in _UNCHANGING}
        self.status["may_add"] = True
        self.refresh()

    def fit_cache(self) -> None:
        if (finder := self._finder.fitted()) is not self._finder:
            self._finder = finder
            self.refresh()

    def drop_caches(self) -> None:
        """They only save time."""
        self._finder, self.arrays["known"] = self._finder.emptied(), new_table(4 * len(self.answers.slots))
        self.status["answers"] = 0
        self.refresh()

    def reserve_rows(self, rows: int) -> bool:
        """Returns whether its arrays have moved."""
        if rows <= len(self.tree.ends):
            return False
        self.arrays |= {name: grown(self.arrays[name], rows) for name in _BY_ROW}
        self.arrays["cells"] = np.stack([grown(cells, rows) for cells in self.arrays["cells"]])
        self.refresh()
        return True

    @property
    def has_outgrown_its_tasks(self) -> bool:
        return bool(self.stops and len(self.stops.controller.met) > self._met)

    def state_in(self, slots: Sequence[int], row: Row | None = None) -> State:
        """`row` has the world's values, where their codes cannot be turned back."""
        state = self.slots.live.state_with(self.slots.row(slots) if row is None else row)
        return Situation(state, self.stops.stops[slots[self.slots.stop]]) if self.stops else state

    def keys_of(self, block: int) -> Array:
        count = int(self.status["keys"])
        if not self._sorted_keys or self._sorted_keys[0] != count:
            keys = self.arrays["keys"][:count]
            keys = keys[np.argsort(keys["block"], kind="stable")]
            self._sorted_keys = count, keys
        ends = np.append(0, np.cumsum(self.arrays["blocks"]["keys"]))
        return self._sorted_keys[1][ends[block] : ends[block + 1]] if block != NONE else self._sorted_keys[1][:0]

    def cells_at(self, index: int, examples: Array, edges: Array) -> Array:
        cells, done = np.zeros(len(examples), np.int64), np.zeros(1, np.int64)
        self.aside(lambda: find_cells(self.struct, index, examples, edges, cells, done), may_add=False)
        return cells

    def aside(self, kernel: Callable[[], int], may_add: bool) -> None:
        """Run a kernel over examples, serving its requests. The state that is in the slots stays there."""
        slots, before = self.answers.slots.copy(), (self.status["may_add"], self.status["example"])
        self.status["may_add"] = may_add
        while (request := kernel()) != DONE:
            self.serve(request)
        self.answers.slots[:], (self.status["may_add"], self.status["example"]) = slots, before

    def serve(self, request: int, row: Row | None = None) -> None:
        """About the state in the slots."""
        if request == ROOM:
            self.store.make_room(self.arrays, int(self.status["subject"]))
            return self.refresh()
        slots = self.answers.slots[: self.slots.size].tolist()
        row = self.slots.row(slots) if row is None else row
        if request in (MOVE, ARRIVAL):
            return self._ask_programs(request, slots, row)
        state = self.state_in(slots, row)
        if request == BAD_STATE or self.rows.rivals:
            self.rows([state], np.ones((1, len(self.call_tree.actions)), bool))  # which says what is wrong
        if request == ANSWER:
            self.questions.ask(self.arrays, self.answers, state, self.slots.codes)
            if self.questions.make_room(self.arrays):
                self.refresh()

    def _ask_programs(self, request: int, slots: list[int], row: Row) -> None:
        assert self.stops
        stops, subject, read = self.stops, int(self.status["subject"]), dict[int, None]()
        available = Trace(self.slots.available(slots), self.slots.of_actions, {} if self.slots.live.compiled else read)
        here = Here(Trace(row, range(len(row)), read), available)  # type: ignore[arg-type]
        question, known, arrays = stops.question(request, subject), stops.size, self.arrays
        answer = stops.answer(*question, here)
        trace = salt_of(request, subject), self.answers.slots, np.array(list(read), np.int64)
        arrays["traced"] += put_trace(arrays["traces"], *trace, answer)
        is_crowded = 2 * (arrays["traced"][0] + self.slots.size) >= len(arrays["traces"])
        if is_crowded:
            arrays["traces"] = doubled(arrays["traces"])
        if stops.size > known:
            stops.journal.append((*question, *self.slots.codes.keep(row), *slots[len(row) : self.slots.stop]))
        if (is_crowded or stops.size > known) and not self.has_outgrown_its_tasks:
            self.refresh()

    def _first_arrays(self, empty: Tree) -> dict[str, Array]:
        arrays = {name: grown(getattr(empty, name), WORKING_ROWS) for name in Tree._fields[2:]}
        arrays["identities"] = np.zeros(WORKING_ROWS, np.int64)
        arrays["status"], arrays["examples"] = np.zeros(1, STATUS), np.zeros((64, self.slots.size), np.int64)
        arrays["status"]["may_add"] = True
        actions = len(self.call_tree.actions) if self.stops else 0
        arrays["moves_by_row"], arrays["traced"] = np.zeros((WORKING_ROWS, actions), np.int32), np.zeros(1, np.int64)
        arrays["traces"] = new_table(4 * self.slots.size)
        arrays["stops"], arrays["moves"] = np.zeros(0, STOP), np.zeros(0, KNOWN_MOVE)
        arrays["frames"] = np.zeros((0, len(self.call_tree.readers.variables.memory)), np.int64)
        arrays["choices"] = np.zeros(0, np.int32)
        return arrays

    def _all_slots_read(self) -> Array:
        asked = self.controller.met.asked if self.controller else ()
        read = {self.slots.live.variables.index(name) for _, name in asked}
        read |= {slot for slot in self._finder.inputs["slot"].tolist() if slot < self.slots.variables}
        return np.array(sorted([*read, self.slots.stop]), np.uint64)


class _Examples(Sequence[State]):
    def __init__(self, layout: UnlistedLayout) -> None:
        self._layout = layout

    def __len__(self) -> int:
        return int(self._layout.status["examples"])

    def __getitem__(self, place: Any) -> Any:
        slots = self._layout.arrays["examples"][: len(self)][place].tolist()
        return list(map(self._layout.state_in, slots)) if isinstance(place, slice) else self._layout.state_in(slots)
