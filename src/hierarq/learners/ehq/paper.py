"""EHQ as its paper's pseudocode has it, for `to_the_letter`.

There is one agent for each task, and its tables hold QV and QC themselves. The subsidies are set at each call, and
are discounted whole. The episode's end, and an exit not seen before, are paid nothing. The bid is taken once the
child has run.
"""

from functools import partial

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.task import PLAIN
from hierarq.jit import Array, int64
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.stack import next_chooser
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.ehq.rule import EhqRule
from hierarq.learners.ehq.tables import BEST, EPISODE_END, MEAN, TYPICAL, qc_keys, qv_keys


class PaperRule(EhqRule):
    needs_listed_states = True  # it values every exit afresh at each call

    qv = table(partial(qv_keys, one_per_task=True), takes_initial=False)
    qc = table(partial(qc_keys, one_per_task=True))

    def begin_call(self, call: NewCall) -> None:
        self.set_subsidies(call.child)
        self.on_market_award(call)

    def update(self, step: Step) -> None:
        reward = step.reward
        if step.child != NONE:
            self.deals[step.child].bid = bid = self.ask_value(step.state, step.child)
            reward = bid - self.subsidy(step.child, step)
            self.close_call(step, self.subsidy(step.child, step))
        if step.ended:
            self.deals[step.node].exit_value = self.value_of_exit(step)
            self.qv.learn(step, reward + self.subsidy(step.node, step))
            self.qc.learn(step, 0.0)
        else:
            self.qv.learn(step, reward)
            self.qc.learn(step, step.discount * self.best(step.next_state, step.node).value)

    def update_unfinished(self, step: Step) -> None:
        """The paper has no time limit. Only a child that can never end would otherwise teach its parent nothing."""
        if self.never_ends[step.child]:
            self.qv.learn(step, self.ask_value(step.state, step.child))
            self.qc.learn(step, 0.0)

    def set_subsidies(self, child: int) -> None:
        """The parent's values stand still while its child runs, so b alone fixes them all."""
        if self.deals[child].contract != PLAIN:
            self.deals[child].reference = self.current_reference(child)

    def price(self, child: int, exit: int) -> float:
        """The paper's SUBSIDY, with b already taken off."""
        if exit == EPISODE_END or self.exit_record(child, exit).uses == 0:
            return 0.0
        return self.worth(child, exit) - self.deals[child].reference

    def worth(self, child: int, exit: int) -> float:
        """Where the parent ends too, that is its own subsidy."""
        parent = int64(self.tree.nodes[child].parent)
        chooser, references = next_chooser(self, parent, exit), 0.0
        while parent != chooser:
            references += self.deals[parent].reference
            parent = int64(self.tree.nodes[parent].parent)
        return self.ask_value(exit, chooser) - references

    def review(self, child: int, exit: int) -> None:
        """Only list the exit. The list begins at `last_exit`."""
        if exit == EPISODE_END:
            return
        deal, taken = self.deals[child], self.exit_record(child, exit)
        if taken.uses == 0:
            taken.state, taken.child, taken.earlier = exit, child, deal.last_exit
            deal.last_exit, deal.exits_known = exit, deal.exits_known + 1
        taken.uses += 1

    def current_reference(self, child: int) -> float:
        """b, by the paper's footnote 5, over all the exits discovered."""
        point, most_uses, exit = 0.0, 0, int64(self.deals[child].last_exit)
        for count in range(self.deals[child].exits_known):
            known, worth = self.exit_record(child, exit), self.worth(child, exit)
            if self.reference_rule == MEAN:
                point += (worth - point) / (count + 1)
            elif self.reference_rule == TYPICAL:
                if known.uses > most_uses:
                    point, most_uses = worth, known.uses
            elif count == 0 or (worth > point if self.reference_rule == BEST else worth < point):
                point = worth
            exit = int64(known.earlier)
        return point

    def b(self, node: int) -> float:
        """Here it is inside the price, and no table has it added."""
        return 0.0

    def offsets(self, table: str) -> Array:
        return np.zeros(len(self.deals))

    def needs_greedy_calls(self, child: int) -> bool:
        return False

    @compiled_field
    def never_ends(self) -> Array:
        return np.array([node.until is None for node in self.memory.layout.call_tree.nodes])
