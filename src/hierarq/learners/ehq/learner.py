"""The learner `ehq`, which takes the form that its settings and its hierarchy call for."""

from hierarq.describe.call_tree import CallTree
from hierarq.describe.task import Task
from hierarq.errors import SettingError, unknown
from hierarq.learners.core.division import Division
from hierarq.learners.core.learner import Learner
from hierarq.learners.ehq.contracts import rival_bidders, under_contract
from hierarq.learners.ehq.market import MarketRule
from hierarq.learners.ehq.paper import PaperRule
from hierarq.learners.ehq.records import Records
from hierarq.learners.ehq.rule import EhqRule
from hierarq.learners.ehq.tables import REFERENCES


class Ehq(EhqRule, Records):
    summary = "Economic Hierarchical Q-learning; reaches the hierarchical optimum"

    @property
    def aim(self) -> str:
        return "recursive" if self.reference == "none" else "hierarchical"

    def check(self, call_tree: CallTree) -> None:
        super().check(call_tree)
        if self.reference not in REFERENCES:
            raise SettingError(unknown("reference", self.reference, REFERENCES))

    def why_no_average(self, call_tree: CallTree) -> str | None:
        return "to_the_letter follows a paper that has only episodes" if self.to_the_letter else None

    def arrange(self, call_tree: CallTree) -> Task:
        return call_tree.root if self.reference == "none" else under_contract(call_tree, self.to_the_letter)

    def specialised(self, call_tree: CallTree) -> Learner:
        return self.in_form(_FORMS[self.to_the_letter, bool(rival_bidders(call_tree))])

    def divided(self) -> Division:
        from hierarq.learners.ehq.shares import EhqDivision  # which subclasses this one

        return EhqDivision(self)


class PaperEhq(PaperRule, Ehq):
    pass


class MarketEhq(MarketRule, Ehq):
    pass


class PaperMarketEhq(PaperRule, MarketEhq):
    pass


_FORMS = {(False, False): Ehq, (True, False): PaperEhq, (False, True): MarketEhq, (True, True): PaperMarketEhq}
