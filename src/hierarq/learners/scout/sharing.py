"""Under programs, many situations take the same action in the same state of the world, and share their tries of it."""

from typing import NamedTuple

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, inline, int64


class Sharing(NamedTuple):
    """For the states of a plan. With no programs both are empty, and each pair and action is the world's own."""

    pairs: Array  # by pair: the world's. NONE unless the plan has all the outcomes of that one
    actions: Array  # [state, action]: the world's, or NONE for an instant step


@inline
def world_pair(sharing: Sharing, pair: int) -> int:
    if len(sharing.actions) == 0:
        return int64(pair)
    return int64(sharing.pairs[pair] if pair < len(sharing.pairs) else NONE)


@inline
def world_action(sharing: Sharing, state: int, action: int) -> int:
    return int64(sharing.actions[state, action] if len(sharing.actions) else action)
