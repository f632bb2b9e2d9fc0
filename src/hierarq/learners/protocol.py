"""What a learner is: a NamedTuple of arrays, with these methods compiled into the loop that calls it."""

from typing import NamedTuple, Protocol

from hierarq.jit import Array, Record, compiled_methods, record
from hierarq.tables.tree import Tree
from hierarq.tables.walk import Chooser

CROWDED = -1  # as `last_step`: the learner needs to be built again, on larger arrays
CLOCK = record(
    step="i8",
    episode="i8",
    last_step="i8",  # where the loop pauses
    explores_until="i8",  # an episode's number
    node="i8",  # the one in control
    foreseen="u4",  # one more than its greedy edge, if the last update found that; else 0
    foreseen_value="f8",
    salt="u8",  # for the tosses of tasks with a stochastic policy or end
    owner="i8",  # where agents are kept apart: the task whose tables this process holds,
    sender="i8",  # and the address of its function that sends a request
)

# A node is active at most once, so its frame is its entry on the call stack.
FRAME = record(
    stream="u8",  # its own random numbers
    state="u4",  # where it made its current choice
    edge="u4",  # that choice
    began="i8",  # the step at which it was called
    greedy_from="i8",  # the step since which neither it nor any task that it called has explored
    earned="f8",  # the discounted reward since it was called
    discount="f8",  # the discount since it was called
    surprise="f8",  # the recent mean size of its errors, for an automatic temperature
    automatic="?",
    hushed="?",  # whether its caller has asked that this call explore nothing
    boltzmann="?",
    optimistic="?",
)


class Control(NamedTuple):
    """The state that every learner has besides its tables."""

    clock: Array  # one record
    frames: Array  # by node, as are the next two
    alpha: Array
    exploration: Array  # ε, or the temperature
    hope: Array  # by task: what an untried choice is worth. Tables store values less this


@compiled_methods
class Learner(Chooser, Protocol):
    @property
    def tree(self) -> Tree: ...

    @property
    def control(self) -> Control: ...

    def act(self, state: int) -> int:
        """The next primitive action, or NONE if the node in control has nothing to call."""

    def observe(self, reward: float, discount: float, state: int, terminated: bool) -> None:
        """Learn from where that action led."""

    def interrupt(self, state: int) -> None:
        """Learn what can be learned as the episode is cut short in `state`. No task has exited."""

    def value(self, edge: int, state: int) -> float:
        """What `greedy` compares, once it has been called for this state. -inf if the choice is not open."""

    def tally(self, edge: int, state: int) -> Record:
        """The counts by which exploration falls."""

    def parts(self, edge: int, state: int) -> tuple[float, float, float]:
        """The choice's learned value, split as its algorithm splits it, once `greedy` has been called."""


@compiled_methods
class Caller(Learner, Protocol):
    """A learner that leaves the call stack to `descend` and `unwind`."""

    def begin(self, node: int, state: int, best_value: float) -> None:
        """The node has just made the choice in its frame."""

    def complete(self, node: int, earned: float, discount: float, state: int, terminated: bool) -> None:
        """That choice has run its course, with this discounted reward and this discount."""
