"""From what a user passes as a problem to the setup that trains on it."""

from typing import Any

from hierarq.describe.call_tree import has_programs
from hierarq.describe.domain import Domain, with_objective
from hierarq.describe.live import Live
from hierarq.describe.reward_machines.machine import labelled_machine_of
from hierarq.describe.task import Root
from hierarq.errors import SettingError
from hierarq.learners.core.learner import Learner
from hierarq.run.freezing import Frozen
from hierarq.run.live import LiveSetup
from hierarq.run.program_trial import ProgramSetup
from hierarq.run.setup import Setup
from hierarq.run.tabled import TableSetup
from hierarq.run.unlisted.setup import UnlistedSetup


def as_problem(domain: Any, gamma: float | None) -> Any:
    """A `Domain` or a `Live`."""
    return with_objective(domain if isinstance(domain, Domain | Live) else Live(domain), gamma)


def setup_for(
    problem: Any,
    root: Root,
    learner: Learner,
    decentralised: bool = False,
    frozen: Frozen | None = None,
    unlisted: bool = False,
) -> Setup:
    if unlisted:
        return UnlistedSetup(problem, root, learner, frozen)
    if decentralised:
        from hierarq.cluster.agents import DecentralisedSetup

        if not learner.bids or not isinstance(problem, Domain):
            raise SettingError("decentralised needs learner='ehq' and a Domain; the other learners share their tables.")
        if problem.goal.is_average:
            raise SettingError(
                "decentralised cannot go with objective='average', whose one price of time all must share."
            )
        if labelled_machine_of(problem) and learner.counterfactual:
            raise SettingError("decentralised agents learn only from their own calls; pass counterfactual=False too.")
        return DecentralisedSetup(problem, root, learner, frozen)
    if isinstance(problem, Domain):
        return TableSetup(problem, root, learner, frozen)
    return (ProgramSetup if has_programs(root) and not learner.flat else LiveSetup)(problem, root, learner, frozen)
