"""Dividing EHQ's tables among its agents, for `decentralised`, and putting them together again."""

import ctypes
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array
from hierarq.jit.kernels import specialise
from hierarq.jit.structs import Struct
from hierarq.learners.core.division import Send
from hierarq.learners.core.search import SEARCHED
from hierarq.learners.ehq.decentralised import AGENTS, MAIL, WORLDS, Post, serve

_SENDER = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_int64] * 4)


class EhqMember:
    def __init__(self, kind: Any, owner: int, fields: dict[str, Any], clock: Array) -> None:
        self.kind, self.owner, self.fields, self.clock = kind, owner, fields, clock

    def start(self, send: Send) -> None:
        self._sender, fields = _SENDER(send), self.fields
        self._post = Post(ctypes.cast(self._sender, ctypes.c_void_p).value or 0, self.owner, np.zeros(1, MAIL))
        control = fields["control"]._replace(clock=self.clock[0])  # pickling parts a record from its array
        tables = {name: replace(fields[name], control=control) for name in ("qv", "qc")}
        self.learner: Any = self.kind.__new__(self.kind)
        vars(self.learner).update(fields, control=control, post=self._post, tables=tables, main=tables["qc"], **tables)
        self.learner.struct = Struct(self.learner)
        self._shared = self.clock, control.frames, fields["deals"], self._post.mail
        if self.owner != NONE:
            self._serve = specialise(serve, self.learner.struct, 0, 0, 0)

    def stack(self) -> bytes:
        return b"".join(array.tobytes() for array in self._shared)

    def take(self, stack: bytes) -> None:
        offset = 0
        for array in self._shared:
            array[:], offset = np.frombuffer(stack, array.dtype, len(array), offset), offset + array.nbytes

    def serve(self, request: int, node: int, state: int) -> float:
        return self._serve(self.learner.struct, request, node, state)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("kind", "owner", "fields", "clock")}


class EhqDivision:
    def __init__(self, whole: Any) -> None:
        self.whole, clock = whole, whole.memory.arrays["clock"]
        self._kept: list[dict[str, Array]] = []  # by task and index: its cells in the whole learner
        self.world = EhqMember(WORLDS[type(whole)], NONE, whole.compiled_fields(), clock)
        tasks = range(len(whole.memory.layout.call_tree.task_names))
        self.agents = [EhqMember(AGENTS[type(whole)], task, self._share(task), clock) for task in tasks]

    def _share(self, task: int) -> dict[str, Any]:
        """The whole learner's fields with only this task's cells, numbered afresh."""
        whole, fields, kept = self.whole, self.whole.compiled_fields(), {}
        is_own = whole.tree.nodes["task"][whole.tree.edges["node"]] == task

        def renumbered(index: str, cells: Array) -> Array:
            kept[index] = np.union1d(cells * is_own, [0])
            return np.searchsorted(kept[index], cells * is_own).astype(np.uint32)

        for name, table in whole.tables.items():
            cells = renumbered(name, table.cells)
            fields[name] = replace(
                table, cells=cells, values=table.values[kept[name]], tallies=table.tallies[kept[name]]
            )
        fields["exit_cells"] = renumbered("exits", whole.exit_cells)
        fields["exits"] = whole.exits[kept["exits"]]
        if "ratings" in fields:
            fields["ratings"] = whole.ratings[kept["qc"]]
        fields["search"] = whole.search._replace(cells=np.zeros((0, 0), np.uint32), searched=np.zeros(0, SEARCHED))
        del fields["main"]
        self._kept.append(kept)
        return fields

    def gather(self, agents: Sequence[EhqMember]) -> None:
        whole = self.whole
        for kept, agent in zip(self._kept, agents, strict=True):
            for name, table in whole.tables.items():
                table.values[kept[name]], table.tallies[kept[name]] = (
                    agent.fields[name].values,
                    agent.fields[name].tallies,
                )
            whole.exits[kept["exits"]] = agent.fields["exits"]
            if "ratings" in agent.fields:
                whole.ratings[kept["qc"]] = agent.fields["ratings"]
        whole.control.cache.slots["key"] = 0
