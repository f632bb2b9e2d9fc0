"""One seed's training: its learner, its progress and its curve. All of that state is in its `memory`."""

import threading
import time
from abc import ABC, abstractmethod
from bisect import bisect

import numpy as np

from hierarq.describe.domain import State
from hierarq.jit import Array, kernel_for, record
from hierarq.learners.ehq import ACCOUNT, EhqLearner
from hierarq.learners.memory import Memory
from hierarq.learners.method import Method
from hierarq.learners.protocol import CROWDED
from hierarq.run.loop import SUBSIDY, WORLD, quote_subsidies
from hierarq.run.plan import NO_LIMIT, Plan
from hierarq.tables.layout import Layout

POINT = record(step="i8", episode="i8", value="f8", error="f8", returns="f8", returns_per_step="f8")
LEDGER = record(**ACCOUNT)
MARKS = record(checkpoints="i8", subsidies="i8")  # how many of each have been recorded

# The subsidies' history covers this many exits: for the first seed, and for the rest.
MOST_EXITS, FEW_EXITS = 10_000, 200
_SLICE_SECONDS = 0.05


class Trial(ABC):
    _error = 0.0  # the standard error of the last greedy value
    shares_layout = True  # with the other seeds

    def __init__(self, method: Method, plan: Plan, layout: Layout, seed: int) -> None:
        self.method, self.plan, self.seed = method, plan, seed
        self.memory, self._stop = Memory(layout, seed), threading.Event()
        self.bind()

    def bind(self) -> None:
        """Build the learner on the memory's arrays, after they have been made, grown or replaced."""
        memory = self.memory
        self.learner = self.method.build(memory, self.method.control(memory))
        self.clock = self.learner.control.clock[0]
        self.clock["last_step"] = 0
        self.world = memory.array("world", 1, WORLD)
        self.curve = memory.array("curve", len(self.plan.checkpoints), POINT)
        self.marks = memory.array("marks", 1, MARKS)[0]

    def conclude(self) -> None:
        if self.method.conclude(self.memory, self.done >= self.plan.budget):
            self.bind()

    @property
    def layout(self) -> Layout:
        return self.memory.layout

    @property
    def done(self) -> int:
        """How much of the budget is spent."""
        return int(self.clock[self.plan.unit])

    @property
    def finished(self) -> bool:
        return bool(self.marks["checkpoints"] == len(self.plan.checkpoints))

    @property
    def subsidies(self) -> Array:
        return self.memory.array("subsidies", 0, SUBSIDY)[: self.marks["subsidies"]]

    @abstractmethod
    def number(self, state: State) -> int:
        """The row of a state that a user shows to the trained agent."""

    @abstractmethod
    def _advance(self, last_step: int, last_episode: int) -> None: ...

    @abstractmethod
    def _greedy_value(self) -> float: ...

    @abstractmethod
    def _rest(self) -> None:
        """Free what only a running trial needs."""

    @property
    def resumable(self) -> bool:
        """Whether its memory alone is enough to go on from."""
        return True

    def snapshot(self) -> dict[str, Array]:
        return self.memory.arrays

    def restore(self, arrays: dict[str, Array]) -> None:
        self.memory.arrays = arrays
        self.bind()

    def compile(self) -> None:
        """Compile the kernels in this thread, which hears Ctrl-C, rather than in a worker."""
        self._advance(0, 0)
        self._greedy_value()
        self.quotes()

    def run(self, stop: threading.Event, seconds: float = np.inf, until: int = NO_LIMIT) -> None:
        """Train until the plan is done, `stop` is set, about this long has passed, or about this step has come."""
        self._stop = stop
        deadline, stride = time.monotonic() + seconds, 1024
        while not self.finished and not stop.is_set() and (began := time.monotonic()) < deadline and self.done < until:
            target, step = self.plan.checkpoints[self.marks["checkpoints"]], int(self.clock["step"])
            by_step = self.plan.unit == "step"
            self._advance(
                min(target, step + stride, until) if by_step else step + stride, NO_LIMIT if by_step else target
            )
            if self.clock["last_step"] == CROWDED:
                self.bind()
            if self.clock["step"] >= step + stride and time.monotonic() - began < _SLICE_SECONDS:
                stride *= 2
            if self.done >= target:
                value = self._greedy_value()
                while not stop.is_set() and bisect(self.plan.checkpoints, self.done) > self.marks["checkpoints"]:
                    self._record(value)
        self._rest()
        if self.finished and self.method.retire(self.memory):
            self.bind()

    def _record(self, value: float) -> None:
        world, checkpoint = self.world[0], int(self.marks["checkpoints"])
        self.curve[checkpoint] = (
            self.clock["step"],
            self.clock["episode"],
            value,
            self._error,
            world["returns"],
            world["returns_per_step"],
        )
        if self.seed == self.plan.seeds[0] or len(getattr(self.learner, "exits", ())) <= FEW_EXITS:
            quotes, used = self.quotes(MOST_EXITS), self.marks["subsidies"]
            quotes["checkpoint"] = checkpoint
            self.memory.array("subsidies", used + len(quotes), SUBSIDY)[used : used + len(quotes)] = quotes
            self.marks["subsidies"] += len(quotes)
        if isinstance(self.learner, EhqLearner):
            nodes = len(self.learner.deals)
            ledger = self.memory.array("ledger", len(self.curve) * nodes, LEDGER)
            for name in ACCOUNT:
                ledger[name][checkpoint * nodes : (checkpoint + 1) * nodes] = self.learner.deals[name]
        self.marks["checkpoints"] += 1

    def quotes(self, most: int = NO_LIMIT) -> Array:
        """The subsidies now on offer."""
        if not isinstance(self.learner, EhqLearner):
            return np.zeros(0, SUBSIDY)
        quotes = np.zeros(min(len(self.learner.exits), most), SUBSIDY)
        return quotes[: kernel_for(self.learner, quote_subsidies)(self.learner, quotes)]
