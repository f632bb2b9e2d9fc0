"""One seed's training: its learner, its progress and its curve. All of that state is in its `memory`."""

import threading
import time
from abc import abstractmethod
from bisect import bisect
from typing import Any

import numpy as np

from hierarq.describe.objective import Objective
from hierarq.describe.reading import View
from hierarq.describe.variables import State
from hierarq.jit import Array, record
from hierarq.jit.bits import scrambled
from hierarq.jit.kernels import kernel_for
from hierarq.learners.core.binding import bound
from hierarq.learners.core.control import NEEDS_REBUILD
from hierarq.learners.core.faults import naming_faults, refuse_unseeded_chance
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.notes import Columns, Notes
from hierarq.learners.core.settling import Review, forget_reviews, review
from hierarq.run.learned import CURVE_POINT, Appraisal, Learned, Traits
from hierarq.run.loop import WORLD, advance, appraise, live_step
from hierarq.run.plan import NO_LIMIT, Plan
from hierarq.tables.layout import Layout
from hierarq.tables.tree import Tree

_PRICING = ("gain", "earnings")  # the records that set the price of time under average reward
MARKS = record(checkpoints="i8", reviewed_at="i8", has_settled="?")  # `checkpoints`: how many have been recorded
RECORDS = ("world", "curve", "marks")  # its own, among the memory's arrays
_SLICE_SECONDS = 0.05  # between looks at the clock and at Ctrl-C


class Trial(Learned):
    setup: Any  # the `Setup` that it runs on
    _error = 0.0  # the standard error of the last greedy value

    def __init__(self, learner: Learner, plan: Plan, layout: Layout, seed: int, goal: Objective) -> None:
        self._unbound, self.plan, self.seed, self.call_tree = learner, plan, seed, layout.call_tree
        self.memory, self._stop = Memory(layout, seed, goal), threading.Event()
        self.bind()

    def bind(self) -> None:
        """Bind the learner to the memory's arrays, after they have been made, grown or replaced."""
        self.learner = learner = bound(self._unbound, self.memory)
        self.traits = Traits(learner.part_names, learner.summed_parts, learner.polls, learner.bids)
        self.clock = self.learner.control.clock
        self.clock["pause_at"] = 0
        self.world = self.memory.record("world", WORLD, discount=1.0)
        self.curve = self.memory.array("curve", len(self.plan.checkpoints), CURVE_POINT)
        self.marks = self.memory.record("marks", MARKS)
        self.worlds = self.memory.arrays["world"]  # as kernels take it

    def conclude(self) -> None:
        if self.learner.conclude(self.is_trained):
            self.bind()

    @property
    def layout(self) -> Layout:
        return self.memory.layout

    @property
    def tree(self) -> Tree:
        return self.layout.tree

    @property
    def states(self) -> list[State]:
        return self.layout.states

    @property
    def done(self) -> int:
        """How much of the budget is spent."""
        return self.steps if self.plan.unit == "step" else int(self.clock["episode"])

    @property
    def steps(self) -> int:
        """The actions taken."""
        return int(self.clock["step"] - self.clock["instants"])

    @property
    def is_trained(self) -> bool:
        return bool(self.done >= self.plan.budget or self.marks["has_settled"])

    @property
    def finished(self) -> bool:
        """Whether it is trained, and its curve is whole."""
        return bool(self.marks["checkpoints"] == len(self.plan.checkpoints))

    @property
    def share_done(self) -> float:
        return 1.0 if self.finished else self.plan.share_done(self.done)

    def appraise(self, node: int, states: Array) -> Appraisal:
        shape = len(states), len(self.call_tree.nodes[node].edges)
        found = Appraisal(np.empty(len(states), np.int64), np.full((*shape, 3), np.nan), np.zeros(shape, np.int64))
        kernel_for(self.learner, appraise)(self.learner.struct, node, np.array(states, np.uint32), *found)
        return found

    def greedy(self, node: int, state: int) -> int:
        return int(self.appraise(node, np.array([state])).greedy[0])

    def view(self, node: int) -> View:
        return self.learner.view(self.call_tree, node)

    def alike(self, edge: int, part: int, state: int, others: Array) -> Array:
        cells = self.learner.tables[self.learner.part_tables[part]].cells
        return cells[others, edge] == cells[state, edge]

    def note(self, name: str) -> Columns | None:
        return self.notes().get(name)

    def notes(self) -> Notes:
        if not self.memory.goal.is_average:
            return self.learner.notes()
        arrays = self.memory.arrays
        records = {
            name: {field: arrays[name][field].copy() for field in arrays[name].dtype.names or ()} for name in _PRICING
        }
        return {**records, "estimate": {"gain": np.array([self.learner.estimated_gain()])}, **self.learner.notes()}

    def go_on_from(self, progress: Columns, curve: Columns, notes: Notes) -> None:
        """Take up, at the start of an episode, a seed that other code began. Its tables have been filled."""
        step = int(progress["step"][0])
        self.clock["step"], self.clock["episode"] = step, progress["episode"][0]
        for name in ("returns", "returns_per_step"):
            self.world[name] = progress[name][0]
        for name in ("clock", "world"):  # so as not to meet the same chances again
            self.memory.arrays[name]["stream"] = scrambled(self.memory.arrays[name]["stream"] + np.uint64(step))
        self.learner.search.begin_at(step)
        self.marks["checkpoints"], self.marks["reviewed_at"] = len(curve["step"]), step
        for name in CURVE_POINT.names or ():
            self.curve[name][: len(curve["step"])] = curve[name]
        for name in _PRICING:
            for field, column in notes.get(name, {}).items():
                self.memory.arrays[name][field] = column
        self.learner.take_up(notes)
        self.bind()

    @abstractmethod
    def _advance(self, last_step: int, last_episode: int) -> None:
        """Train until either count, or until the learner asks for a pause."""

    @abstractmethod
    def _greedy_value(self) -> float: ...

    @abstractmethod
    def _rest(self) -> None:
        """Free what only a running trial needs."""

    @property
    def resumable(self) -> bool:
        """Whether its memory alone is enough to go on from."""
        return True

    def observations(self) -> dict[str, Array]:
        """On a live environment, what each row stands for."""
        return {}

    def meet(self, observations: dict[str, Array]) -> None:
        """Give rows to these, in order."""

    def snapshot(self) -> dict[str, Array]:
        return {**self.memory.arrays, **self.observations()}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.meet({name: arrays.pop(name) for name in self.observations()})
        self.memory.arrays = arrays
        self.bind()

    def fork(self) -> "Trial":
        return self

    def close(self) -> None:
        """Let go of any environment that it made."""

    def compile(self) -> None:
        """Compile the kernels in this thread, which hears Ctrl-C, rather than in a worker. It spoils the trial."""
        with naming_faults(self.learner):
            self._compile_loop()
            self.learner.at_checkpoint(0, True)
            if self.plan.until_settled and not self.setup.is_unlisted:
                review(self.learner)
        refuse_unseeded_chance(self.learner, advance, live_step)

    def _compile_loop(self) -> None:
        self._advance(0, 0)
        self._greedy_value()

    def run(self, stop: threading.Event, seconds: float = np.inf, until: int = NO_LIMIT) -> None:
        """Train until the plan is done, `stop` is set, about this long has passed, or about this step has come."""
        self._stop = stop
        deadline, stride = time.monotonic() + seconds, 1024
        while not self.finished and not stop.is_set() and (began := time.monotonic()) < deadline and self.done < until:
            step = self.steps
            if not self.is_trained:
                self._advance(*self._next_pause(step + stride, until))
            if self.steps >= step + stride and time.monotonic() - began < _SLICE_SECONDS:
                stride *= 2
            self._take_stock()
        self._rest()
        if self.finished:
            forget_reviews(self.learner)
            if self.learner.retire():
                self.bind()

    def _next_pause(self, latest_step: int, until: int) -> tuple[int, int]:
        """A step and an episode."""
        checkpoint = self.plan.checkpoints[self.marks["checkpoints"]]
        if self.plan.unit == "episode":
            return latest_step, checkpoint
        return min(latest_step, checkpoint, until, self._next_review), NO_LIMIT

    @property
    def _next_review(self) -> int:
        return self.plan.review_after(int(self.marks["reviewed_at"]))

    def _take_stock(self) -> None:
        if self.clock["pause_at"] == NEEDS_REBUILD:
            self.bind()
        if self.done >= self._next_review and self.resumable:
            self.conclude()
            is_steady, is_noisy = self._review()
            self.marks["reviewed_at"] = self.done
            self.marks["has_settled"] = is_steady and self.done >= self.plan.fewest_steps(is_noisy)
        due = len(self.plan.checkpoints) if self.is_trained else bisect(self.plan.checkpoints, self.done)
        if due > self.marks["checkpoints"]:
            value = self._greedy_value()
            if not self._stop.is_set():
                self._record(value, due)

    def _review(self) -> Review:
        return review(self.learner)

    def _record(self, value: float, due: int) -> None:
        """Once a seed has settled, its last point stands for all the later checkpoints too."""
        first, clock, world = int(self.marks["checkpoints"]), self.clock, self.world
        point = self.steps, clock["episode"], value, self._error, world["returns"], world["returns_per_step"]
        self.curve[first:due], self.marks["checkpoints"] = point, due
        for number in range(first, first + 1 if self.marks["has_settled"] else due):
            self.learner.at_checkpoint(number, self.seed == self.plan.seeds[0])
