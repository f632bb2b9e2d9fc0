"""What a learner is built from, for one written outside the package. See docs/extending.md."""

from hierarq.describe.outline import NONE, Outline
from hierarq.jit import inline
from hierarq.learners.choice import best, explore
from hierarq.learners.memory import Memory
from hierarq.learners.method import Method, shared_keys, stack_keys
from hierarq.learners.protocol import Control
from hierarq.learners.stack import descend, hope, is_over, unwind
from hierarq.learners.table import Table, learn, read
from hierarq.learners.temporal import Temporal
from hierarq.tables.tree import ROOT, Tree

__all__ = [
    "NONE",
    "ROOT",
    "Control",
    "Memory",
    "Method",
    "Outline",
    "Table",
    "Temporal",
    "Tree",
    "best",
    "descend",
    "explore",
    "hope",
    "inline",
    "is_over",
    "learn",
    "read",
    "shared_keys",
    "stack_keys",
    "unwind",
]
