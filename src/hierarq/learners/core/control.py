"""What every learner keeps besides its tables: the time, the call stack, and how each task explores."""

from typing import NamedTuple

from hierarq.jit import Array, Record, inline, record
from hierarq.learners.core.cache import GreedyCache
from hierarq.learners.core.schedules import RATE

NEVER = 2**62
NEEDS_REBUILD = -1  # as `pause_at`: the learner must be bound again, to larger arrays
EXPLORING, NO_EXPLORATION, SEARCHING = range(3)  # the ways in which a call can run

CLOCK = record(
    step="i8",  # which counts a program's instant steps too
    instants="i8",
    episode="i8",
    pause_at="i8",  # a step
    explores_until="i8",  # an episode
    longest_call="i8",  # the steps of the longest greedy call that has ended, or of a planned route
    node="u4",  # the one in control
    stream="u8",  # the learner's random numbers
    salt="u8",  # for the tosses of tasks with a stochastic policy or end
)

# A node is a task under one call stack. It is active at most once, so its frame is its entry on the stack.
FRAME = record(
    state="u4",  # where it made its current choice
    edge="u4",  # that choice
    mode="u4",
    greedy_lead="i4",  # how far the calls that it was told to make greedily are ahead of their share of its steps
    began="i8",  # the step at which it was called
    greedy_from="i8",  # the step since which neither it nor any task that it called has explored
    reward="f8",  # discounted, since it was called
    discount="f8",  # since it was called
    surely_greedy="f8",  # at most 1 − ε: a draw below it is greedy, with no look at the schedule
    mean_error="f8",  # the recent size of its errors, for an automatic temperature
)

TIMING = record(
    gamma="f8",
    is_plain_sum="?",  # whether time counts for nothing, with neither a discount nor an average
    extra_time="f8",  # the time so far, less the steps
)

EPSILON_GREEDY, BOLTZMANN, AUTOMATIC_BOLTZMANN, FIXED_POLICY = range(4)
TASK_SETTINGS = record(alpha=RATE, exploration=RATE, rule="u4", searches="?", initial="f8")


class Control(NamedTuple):
    clock: Record
    cache: GreedyCache
    timing: Record
    gain: Record
    earnings: Record
    free_loops: Record
    frames: Array  # by node, as are the settings
    settings: Array
    identities: Array  # by row: what tells its state from others. Empty if the row's own number does
    edges_are_actions: bool  # whether each edge has its action's number, which spares a look-up
    is_average: bool
    tracks_errors: bool  # whether every update must be seen, for the gain or for an automatic temperature


@inline
def mean_duration(control: Control) -> float:
    return 1 + control.timing["extra_time"] / max(control.clock["step"], 1)


@inline
def default_time_limit(states: int, longest_call: int = 0) -> int:
    """Time to wander over these states, and for a slow call to end. A stuck episode does not use up the run."""
    return max(200, 4 * states, 2 * longest_call)
