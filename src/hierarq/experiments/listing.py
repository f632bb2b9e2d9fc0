"""Whether a run lists the states that it meets, or keeps only what its tasks see."""

from hierarq.describe.reading import covers
from hierarq.describe.simulator import Simulator
from hierarq.describe.spaces import size_of
from hierarq.interop.estimation.census import has_many_states, refuse_too_many_to_plan_over
from hierarq.run.setup import Setup


def can_go_unlisted(listed: Setup) -> bool:
    """Given the setup that would list them, as is the next."""
    learner = listed.learner
    return not listed.exact and (not learner.needs_listed_states or learner.rehearsal(listed.guarded) is not None)


def goes_unlisted(listed: Setup, reuses: bool, steps: int | None) -> bool:
    """Where a list would be of some use, it is given up only if there are many states, and they are not all seen."""
    if not can_go_unlisted(listed):
        return False
    live, hides_something = listed.live, _hides_something(listed)
    may_be_endless = size_of(live.env.observation_space) > live.max_states
    has_use_for_list = reuses or listed.labelled or listed.learner.needs_listed_states
    if not has_use_for_list and (isinstance(live, Simulator) or (may_be_endless and hides_something)):
        return True
    if not hides_something and isinstance(live, Simulator) and listed.learner.needs_listed_states:
        refuse_too_many_to_plan_over(live)
    return hides_something and has_many_states(live, steps)


def _hides_something(setup: Setup) -> bool:
    """What a program sees is found only as it runs."""
    call_tree = setup.given
    views = (view for edge in call_tree.edges for view in (edge.completion_view, edge.whole_view))
    return setup.has_programs or not all(covers(view, call_tree.readers.everything) for view in views)
