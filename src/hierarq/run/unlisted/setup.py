"""What all the seeds of a run on unlisted states share."""

import copy
from typing import Any, Self

from hierarq.describe.live import Live
from hierarq.describe.task import Root
from hierarq.learners.core.learner import Learner
from hierarq.run.freezing import Frozen
from hierarq.run.live import LiveSetup
from hierarq.run.plan import Plan
from hierarq.run.trial import Trial
from hierarq.run.unlisted.rounds import RacingTrial
from hierarq.run.unlisted.trial import UnlistedTrial
from hierarq.tables.unlisted.slots import Slots


class UnlistedSetup(LiveSetup):
    is_unlisted = True

    def __init__(self, live: Live, root: Root, learner: Learner, frozen: Frozen | None = None) -> None:
        super().__init__(live, root, learner, frozen)
        self.model_class: Any = None
        self.stand_ins = [learner]  # the learners that may be trained
        self.stand_in = 0  # the place of the one that is
        if rehearsal := learner.rehearsal(self.guarded):
            self.stand_ins, self.model_class = rehearsal
            super().__init__(live, root, self.stand_ins[0], frozen)
        self.labelled = None  # a step in another stage would need a row of its own
        self.slots, self.is_compiled = Slots(live), live.compiled is not None

    def with_stand_in(self, place: int) -> Self:
        twin = copy.copy(self)
        twin.stand_in, twin._as_given = place, self.stand_ins[place]
        twin._arrange()
        return twin

    def trial(self, plan: Plan, seed: int) -> Trial:
        return (RacingTrial if self.model_class else UnlistedTrial)(self, plan, seed)
