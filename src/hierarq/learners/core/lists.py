"""Short lists that grow, many to one array. A learner asks for a larger array before it can run out."""

from hierarq.jit import Array, Record, inline, int64, record
from hierarq.learners.core.control import NEEDS_REBUILD, Control

LIST = {"first": "u4", "size": "u4", "room": "u4"}  # the fields of a record that owns a list
POOL = record(used="i8", wanted="i8", longest="i8")


@inline
def append(owner: Record, items: Array, pool: Record) -> Record:
    """A new last item, whose fields the caller must set. A full list moves to the pool's end."""
    if owner.size == owner.room:
        for place in range(owner.size):
            items[pool.used + place] = items[owner.first + place]
        owner.first, owner.room = pool.used, max(1, 2 * int64(owner.room))
        pool.used, pool.longest = pool.used + owner.room, max(pool.longest, owner.room)
    owner.size += 1
    return items[int64(owner.first) + owner.size - 1]


@inline
def reserve(items: Array, pool: Record, room: int, control: Control) -> None:
    """Pause the loop after this step, unless this many items are free."""
    if pool.used + room > len(items):
        pool.wanted = max(pool.wanted, pool.used + room)
        control.clock.pause_at = NEEDS_REBUILD
