"""Tabular hierarchical reinforcement learning: describe a problem once, solve it exactly, learn it fast.

Names are imported on first use (see `__init__.pyi`), so that `hierarq --help` does not wait for Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
