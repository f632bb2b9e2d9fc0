"""Decentralised training: a Ray actor for each task. It is for agents that must be kept apart, and it is slow."""

import pickle
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.errors import HierarqError
from hierarq.jit import Array
from hierarq.learners.core.division import Member
from hierarq.learners.core.notes import Columns, Notes
from hierarq.run.plan import Plan
from hierarq.run.tabled import TableSetup, TableTrial
from hierarq.run.trial import Trial

_REQUEST_BYTES, _ANSWER_BYTES = 24, 8
_STEPS_AT_ONCE = 100  # so that Ctrl-C is heard


class _Messenger:
    """Sends one member's requests, and counts the messages and their bytes."""

    def __init__(self, member: Member) -> None:
        self.member, self.actors, self.traffic = member, list[Any](), np.zeros(2)
        self.error: BaseException | None = None
        member.start(self._send)

    def _send(self, task: int, request: int, node: int, state: int) -> float:
        import ray

        try:
            if not self.error:
                stack = self.member.stack()
                answer, after, traffic = ray.get(self.actors[task].serve.remote(stack, request, node, state))
                self.traffic += traffic + (2, _REQUEST_BYTES + _ANSWER_BYTES + len(stack) + len(after))
                self.member.take(after)
                return answer
        except BaseException as error:  # it cannot pass through compiled code
            self.error = error
        self.member.learner.control.clock["pause_at"] = 0
        return NONE  # as a choice, it stops the loop

    def traffic_so_far(self) -> Array:
        if self.error:
            raise self.error
        traffic, self.traffic = self.traffic, np.zeros(2)
        return traffic


class _Agent:
    def __init__(self, member: bytes) -> None:
        self.messenger = _Messenger(pickle.loads(member))  # Ray's own copy could not be written to

    def meet(self, actors: list[Any]) -> None:
        self.messenger.actors = actors

    def serve(self, stack: bytes, request: int, node: int, state: int) -> tuple[float, bytes, Array]:
        member = self.messenger.member
        member.take(stack)
        answer = member.serve(request, node, state)
        return answer, member.stack(), self.messenger.traffic_so_far()

    def show(self) -> Member:
        return self.messenger.member


class DecentralisedSetup(TableSetup):
    most_threads = 1

    def trial(self, plan: Plan, seed: int) -> Trial:
        return _DecentralisedTrial(self, plan, seed)


class _DecentralisedTrial(TableTrial):
    """Its own tables are only a copy, fetched to value the policy and to save it. No agent reads them."""

    _messenger: _Messenger | None = None

    def _advance(self, last_step: int, last_episode: int) -> None:
        import ray

        traffic = self.memory.array("traffic", 2, float)
        if last_step <= self.steps:
            return
        try:
            messenger = self._messenger = self._messenger or self._start(ray)
            self.clock["pause_at"] = min(last_step, self.steps + _STEPS_AT_ONCE) + self.clock["instants"]
            self._run_loop(messenger.member.learner, last_episode)
            traffic += messenger.traffic_so_far()
        except ray.exceptions.RayError as error:
            raise HierarqError(f"an agent's process failed, and its tables went with it: {error}") from error

    def _start(self, ray: Any) -> _Messenger:
        self._division = self.learner.divided()
        messenger = _Messenger(self._division.world)
        # An agent that waits for an answer may meanwhile be asked something itself.
        actor = ray.remote(num_cpus=0, max_concurrency=3)(_Agent)
        first, *others = map(pickle.dumps, self._division.agents)
        messenger.actors = [actor.remote(first)]
        ray.get(messenger.actors[0].meet.remote([]))  # it compiles alone, and the others load that
        messenger.actors += map(actor.remote, others)
        ray.get([each.meet.remote(messenger.actors) for each in messenger.actors])
        return messenger

    def conclude(self) -> None:
        import ray

        if self._messenger:
            self._division.gather(ray.get([actor.show.remote() for actor in self._messenger.actors]))

    def notes(self) -> Notes:
        traffic = self.memory.array("traffic", 2, float)
        return {**super().notes(), "traffic": {"messages": traffic[:1], "bytes": traffic[1:]}}

    def go_on_from(self, progress: Columns, curve: Columns, notes: Notes) -> None:
        super().go_on_from(progress, curve, notes)
        if traffic := notes.get("traffic"):
            self.memory.array("traffic", 2, float)[:] = traffic["messages"][0], traffic["bytes"][0]

    def _rest(self) -> None:
        import ray

        super()._rest()
        self.conclude()
        if self._messenger and (self.finished or self._stop.is_set()):
            for actor in self._messenger.actors:
                ray.kill(actor)
            self._messenger = None
