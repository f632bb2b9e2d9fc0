"""Numbering what a live environment shows, in the order that it is met. A row is an observation with its mask."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.live import Key, Live, Mask
from hierarq.describe.reading import View
from hierarq.describe.spaces import states_in
from hierarq.errors import LimitError
from hierarq.jit import Array
from hierarq.tables.cells import Keys
from hierarq.tables.explore import growth
from hierarq.tables.layout import Layout
from hierarq.tables.tree import build_tree

_UNMASKED = -1


def empty_layout(call_tree: CallTree, tables: Mapping[str, Keys], features: View = ()) -> Layout:
    return Layout(call_tree, build_tree(call_tree, [], np.zeros((0, len(call_tree.actions)), bool)), tables, features)


class Observations:
    def __init__(self, live: Live) -> None:
        self.live = live
        self.rows: dict[tuple[Key, Mask], int] = {}
        self.listed: list[tuple[Key, Mask]] = []  # the reverse
        self.last_mask: dict[Key, Mask] = {}

    def copy(self) -> "Observations":
        twin = copy.copy(self)
        twin.rows, twin.listed, twin.last_mask = dict(self.rows), list(self.listed), dict(self.last_mask)
        return twin

    @property
    def world_states(self) -> int:
        """How many it has met. Under programs each may have many rows."""
        return len(self.listed)

    def read(self, observation: Any, mask: Mask) -> tuple[Key, Mask]:
        """What a user shows to an agent. Without a mask, an observation keeps the one that it last came with."""
        key = self.live.key(observation)
        mask = self.last_mask[key] = mask or self.last_mask.get(key)
        return key, mask

    def add(self, layout: Layout, key: Key, mask: Mask) -> bool:
        """Give it the layout's next row. Returns whether the layout's arrays have moved."""
        moved = layout.add(self.live.state(key), self.live.available(mask))
        self.rows[key, mask] = len(self.rows)
        self.note(key, mask)
        return moved

    def note(self, key: Key, mask: Mask) -> None:
        """That the next row has these."""
        if len(self.listed) == self.live.max_states:
            states = [self.live.state(each) for each, _ in self.listed]
            raise LimitError(
                f"the environment has shown over {len(states):,} states, the limit of max_states. "
                f"{growth(states, self.live.variables)} Bound it, or raise Live(max_states=...)."
            )
        self.listed.append((key, mask))
        if mask is None or any(mask):
            self.last_mask[key] = mask

    def arrays(self) -> dict[str, Array]:
        unmasked = [_UNMASKED] * len(self.live.actions)
        keys = np.array([key for key, _ in self.listed], np.int64).reshape(len(self.listed), len(self.live.entries))
        masks = np.array([list(mask or unmasked) for _, mask in self.listed], np.int16)
        states = states_in(self.live.env.observation_space)
        values = states.codes.arrays(keys) if states else {}
        return {"observations": keys, "masks": masks.reshape(len(self.listed), len(unmasked)), **values}


def listed(live: Live, arrays: Mapping[str, Array]) -> Iterator[tuple[Key, Mask]]:
    """The reverse of `Observations.arrays`."""
    if states := states_in(live.env.observation_space):
        states.codes.recall(arrays)
    for key, mask in zip(arrays["observations"].tolist(), arrays["masks"].tolist(), strict=True):
        yield tuple(key), None if mask[0] == _UNMASKED else bytes(mask)
