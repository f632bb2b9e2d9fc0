"""The compiled side of a learner: its update rule, and how it values and chooses.

These methods run inside the loop, so they cannot allocate. Most learners override only `update`.
"""

from hierarq.describe.call_tree import NONE
from hierarq.jit import Record, rarely
from hierarq.learners.core.choice import Greedy, argmax, cached_greedy
from hierarq.learners.core.control import Control
from hierarq.learners.core.exploration import explore
from hierarq.learners.core.search import Search
from hierarq.learners.core.step import Feedback, NewCall, Step
from hierarq.learners.core.table import Table
from hierarq.tables.streams import quick_uniform
from hierarq.tables.tree import ROOT, Tree, edges_of


class Rule:
    tree: Tree
    control: Control
    main: Table  # the table whose visits it counts
    search: Search
    searches: bool  # whether any of its tasks does
    is_polling: bool

    def update(self, step: Step) -> None:
        """Learn from an action, or from a call that has returned."""

    def update_unfinished(self, step: Step) -> None:
        """Learn from a call that was still running when a time limit cut the episode short."""

    def update_counterfactual(self, stage: int, state: int, action: int, feedback: Feedback) -> None:
        """Under a reward machine: the action just taken would have given this in the state of that stage."""

    def begin_call(self, call: NewCall) -> None:
        """A task has just called a child."""

    def begin_step(self, state: int) -> None:
        """The task in control is about to choose."""

    def needs_greedy_calls(self, child: int) -> bool:
        """Whether the parent learns rightly only from calls in which this child explores nothing."""
        return False

    def value(self, state: int, edge: int) -> float:
        """Q(s, a), which it chooses by. -inf if the choice is not open."""
        return self.main.value(state, edge)

    def parts(self, state: int, edge: int) -> tuple[float, float, float]:
        """The value as users see it, split as `part_names` says."""
        return self.value(state, edge), 0.0, 0.0

    def tally(self, state: int, edge: int) -> Record:
        return self.main.tally(state, edge)

    def was_tried(self, state: int, edge: int) -> bool:
        return self.tally(state, edge).visits > 0

    def greedy(self, state: int, node: int) -> Greedy:
        """It is called before `value` or `parts` for that state."""
        return argmax(self, state, node)

    def random(self) -> float:
        """A number in [0, 1) from the seed's own stream."""
        return quick_uniform(self.control.clock)

    def edges(self, node: int = ROOT) -> range:
        """The task's choices, open or not."""
        return edges_of(self.tree, node)

    def best(self, state: int, node: int = ROOT) -> Greedy:
        """`greedy`, for an update rule. The answer is remembered."""
        return cached_greedy(self, state, node)

    def choose(self, state: int, node: int) -> int:
        """The edge to take while learning, or NONE if none is open."""
        return self.draw(state, node)

    def draw(self, state: int, node: int = ROOT) -> int:
        """An edge from the task's exploring policy."""
        greedy = self.best(state, node)
        return NONE if rarely(greedy.edge == NONE) else explore(self, state, node, greedy)
