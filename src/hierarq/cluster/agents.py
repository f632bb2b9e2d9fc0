"""Decentralised EHQ: a Ray actor for each task. It is for agents that must be kept apart, and it is slow."""

from typing import Any

import numpy as np

from hierarq.cluster import relay
from hierarq.describe.outline import NONE
from hierarq.errors import HierarqError
from hierarq.jit import Array, kernel_for, specialise
from hierarq.learners.ehq import EhqLearner
from hierarq.learners.market import MarketLearner
from hierarq.learners.table import Table
from hierarq.run.loop import advance
from hierarq.run.plan import Plan
from hierarq.run.tabled import TableSetup, TableTrial
from hierarq.run.trial import Trial

_REQUEST_BYTES, _ANSWER_BYTES = 40, 8
_TO_THE_PARENT = (relay.SETTLE, relay.ABANDON, relay.POSTED)


class _Post:
    """Sends requests. With each goes the call stack: who has control and in what state, its bids and subsidies."""

    def __init__(self, learner: EhqLearner, owner: int) -> None:
        self.learner, self.actors, self.traffic = learner, list[Any](), np.zeros(2)
        self.error: BaseException | None = None
        self._sender = relay.SENDER(self._send)
        self._local = {"owner": owner, "sender": relay.address_of(self._sender)}
        self.take(self.stack())

    def stack(self) -> bytes:
        control = self.learner.control
        frames = control.frames.copy()
        frames["stream"] = 0
        return b"".join(array.tobytes() for array in (control.clock, frames, control.hope, self.learner.deals))

    def take(self, stack: bytes) -> None:
        control, offset = self.learner.control, 0
        streams = control.frames["stream"].copy()
        for array in (control.clock, control.frames, control.hope, self.learner.deals):
            array[:], offset = np.frombuffer(stack, array.dtype, len(array), offset), offset + array.nbytes
        control.frames["stream"] = streams
        for name, value in self._local.items():
            control.clock[name] = value

    def _send(self, request: int, node: int, *details: Any) -> float:
        import ray

        nodes, stack = self.learner.tree.nodes, self.stack()
        try:
            if not self.error:
                actor = self.actors[nodes["task"][nodes["parent"][node] if request in _TO_THE_PARENT else node]]
                answer, after, traffic = ray.get(actor.serve.remote(stack, request, node, *details))
                self.traffic += traffic + (2, _REQUEST_BYTES + _ANSWER_BYTES + len(stack) + len(after))
                if after:
                    self.take(after)
                return answer
        except BaseException as error:  # it cannot pass through compiled code
            self.error = error
        self.learner.control.clock["last_step"] = 0
        return 0.0


class _Agent:
    def __init__(self, learner: EhqLearner, task: int) -> None:
        self.post = _Post(_copied(learner), task)
        self._serve = specialise(relay.serve, self.post.learner, 0, 0, 0, 0.0, 0.0)

    def meet(self, actors: list[Any]) -> None:
        self.post.actors = actors

    def serve(self, stack: bytes, request: int, *details: Any) -> tuple[float, bytes, Array]:
        self.post.take(stack)
        answer = self._serve(self.post.learner, request, *details)
        if self.post.error:
            raise self.post.error
        traffic, self.post.traffic = self.post.traffic, np.zeros(2)
        return answer, self.post.stack() if request < relay.WORTH else b"", traffic

    def show(self) -> EhqLearner:
        return self.post.learner


def _copied(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value)(*(_copied(each) for each in value))
    return np.array(value) if isinstance(value, np.ndarray) else value


class _Share:
    """One task's cells of the whole learner's tables, numbered afresh."""

    def __init__(self, whole: EhqLearner, task: int) -> None:
        self.nodes = whole.tree.nodes["task"] == task
        cells = (whole.qv.cell, whole.qc.cell, whole.exit_cell, whole.book_cell)
        own = [cell * self.nodes[whole.tree.edges["node"]] for cell in cells]
        self.qv, self.qc, self.exits, self.books = kept = [np.union1d(cell, [0]) for cell in own]
        self.cells = [np.searchsorted(ids, cell).astype(np.uint32) for ids, cell in zip(kept, own, strict=True)]

    def of(self, whole: EhqLearner) -> EhqLearner:
        exits, books, frames = whole.exits[self.exits], whole.books[self.books], whole.control.frames.copy()
        exits["next"], books["head"] = (np.searchsorted(self.exits, links) for links in (exits["next"], books["head"]))
        frames["stream"] *= self.nodes
        part = whole._replace(
            control=whole.control._replace(frames=frames),
            qv=Table(self.cells[0], whole.qv.values[self.qv], whole.qv.tallies[self.qv]),
            qc=Table(self.cells[1], whole.qc.values[self.qc], whole.qc.tallies[self.qc]),
            **{"exit_cell": self.cells[2], "exits": exits, "book_cell": self.cells[3], "books": books},
            ratings=whole.ratings[self.qc] if len(whole.ratings) else whole.ratings,
        )
        return (relay.AloneInMarket if isinstance(whole, MarketLearner) else relay.Alone)(*part)

    def copy_back(self, part: EhqLearner, whole: EhqLearner) -> None:
        for ids, table, into in ((self.qv, part.qv, whole.qv), (self.qc, part.qc, whole.qc)):
            into.values[ids], into.tallies[ids] = table.values, table.tallies
        whole.exits[self.exits], whole.books[self.books] = part.exits, part.books
        whole.exits["next"][self.exits], whole.books["head"][self.books] = (
            self.exits[part.exits["next"]],
            self.exits[part.books["head"]],
        )
        whole.ratings[self.qc[: len(part.ratings)]] = part.ratings
        whole.control.frames["stream"][self.nodes] = part.control.frames["stream"][self.nodes]


class DecentralisedSetup(TableSetup):
    most_threads = 1

    def trial(self, plan: Plan, seed: int) -> Trial:
        return _DecentralisedTrial(self, plan, seed)


class _DecentralisedTrial(TableTrial):
    """Its own tables are only a copy, fetched to value the policy and to save it. No agent reads them."""

    learner: EhqLearner
    _post: _Post | None = None

    def _advance(self, last_step: int, last_episode: int) -> None:
        import ray

        traffic = self.memory.array("traffic", 2, float)
        if last_step <= self.clock["step"]:
            return
        try:
            post = self._post = self._post or self._start(ray)
            last_step = min(last_step, int(self.clock["step"]) + 100)  # so that Ctrl-C is heard
            kernel_for(post.learner, advance)(
                post.learner, self.setup.model.transitions, self.world, last_step, last_episode, self.time_limit
            )
            if post.error:
                raise post.error
        except ray.exceptions.RayError as error:
            raise HierarqError(f"an agent's process failed, and its tables went with it: {error}") from error
        traffic += post.traffic
        post.traffic[:] = 0

    def _start(self, ray: Any) -> _Post:
        self._shares = [_Share(self.learner, task) for task in range(len(self.layout.outline.task_names))]
        post = _Post(relay.World(*self.learner), NONE)
        # An agent that waits for its parent's price may meanwhile be asked for a bid.
        actor = ray.remote(num_cpus=0, max_concurrency=2)(_Agent)
        post.actors = [actor.remote(share.of(self.learner), task) for task, share in enumerate(self._shares)]
        ray.get([each.meet.remote(post.actors) for each in post.actors])
        return post

    def conclude(self) -> None:
        import ray

        for share, actor in zip(self._shares, self._post.actors, strict=True) if self._post else ():
            share.copy_back(ray.get(actor.show.remote()), self.learner)

    def _rest(self) -> None:
        import ray

        super()._rest()
        self.conclude()
        if self._post and (self.finished or self._stop.is_set()):
            for actor in self._post.actors:
                ray.kill(actor)
            self._post, self.clock["owner"], self.clock["sender"] = None, 0, 0
