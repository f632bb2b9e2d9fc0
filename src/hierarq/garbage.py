"""Collecting garbage less often, while millions of lasting objects are made.

Each full collection walks all of Numba's objects too, so at Python's usual rate they take a third of the time.
"""

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_PER_COLLECTION = 50_000


@contextlib.contextmanager
def fewer_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    if not 0 < usual[0] < _OBJECTS_PER_COLLECTION:  # 0 turns collection off
        yield
        return
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
