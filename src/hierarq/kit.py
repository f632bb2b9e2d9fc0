"""What a learner is built from, for one written outside the package. See docs/extending.md."""

from hierarq.describe.call_tree import NONE
from hierarq.jit import inline
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import by_action, by_stack_and_state, by_task
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.core.table import Table
from hierarq.learners.core.temporal import TDLearner
from hierarq.tables.tree import ROOT

__all__ = [
    "NONE",
    "ROOT",
    "NewCall",
    "Learner",
    "Step",
    "TDLearner",
    "Table",
    "by_action",
    "by_stack_and_state",
    "by_task",
    "compiled_field",
    "inline",
    "table",
]
