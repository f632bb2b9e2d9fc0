"""EHQ's rule where each agent's tables are in another process: whatever needs them becomes a request."""

from typing import Any, NamedTuple

from hierarq.jit import Array, Record, hot_kernel, inline, int64, record
from hierarq.jit.intrinsics import call_out
from hierarq.learners.core.choice import Greedy
from hierarq.learners.core.step import NewCall, Step
from hierarq.learners.core.table import TALLY
from hierarq.learners.ehq.learner import Ehq, MarketEhq, PaperEhq, PaperMarketEhq

# The world sends the first six. The last three are what one agent asks of another.
CHOOSE, BEGIN_CALL, UPDATE, UPDATE_UNFINISHED, REVERSALS, TRIED, VALUE, PRICE, OFFER = range(9)
MAIL = record(
    **dict.fromkeys(["edge", "child", "next_state", "next_node", "exit_state"], "i8"),
    **dict.fromkeys(["reward", "discount", "exit_discount", "duration"], "f8"),
    **dict.fromkeys(["ended", "is_fair"], "?"),
    tally=TALLY,
)


class Post(NamedTuple):
    sender: int  # the address of a C function
    owner: int  # the task whose tables this process holds
    mail: Array  # one record: the rest of the step that a request is about


class Remote(Ehq):
    def compiled_fields(self) -> dict[str, Any]:
        return {**super().compiled_fields(), "post": vars(self)["post"]}


@inline
def _send(learner: Any, to: int, request: int, node: int, state: int) -> float:
    return call_out(learner.post.sender, int64(learner.tree.nodes[to].task), request, node, state)


@inline
def _send_step(learner: Any, request: int, step: Step) -> None:
    mail = learner.post.mail[0]
    mail.edge, mail.child, mail.reward, mail.discount = step.edge, step.child, step.reward, step.discount
    mail.next_state, mail.next_node, mail.ended = step.next_state, step.next_node, step.ended
    mail.exit_state, mail.exit_discount, mail.is_fair = step.exit_state, step.exit_discount, step.is_fair
    mail.duration = step.duration
    _send(learner, step.node, request, step.node, step.state)


@inline
def _step_in(mail: Record, node: int, state: int) -> Step:
    return Step(
        node,
        state,
        mail.edge,
        mail.child,
        mail.reward,
        mail.discount,
        mail.next_state,
        mail.next_node,
        mail.ended,
        mail.exit_state,
        mail.exit_discount,
        mail.duration,
        mail.is_fair,
    )


@inline
def _is_mine(learner: Any, node: int) -> bool:
    return learner.tree.nodes[node].task == learner.post.owner


class World(Remote):
    """It reads no values. It passes control to the agent whose turn it is, and steers the search."""

    def choose(self, state: int, node: int) -> int:
        return int64(_send(self, node, CHOOSE, node, state))

    def begin_call(self, call: NewCall) -> None:
        _send(self, call.node, BEGIN_CALL, call.child, call.state)

    def update(self, step: Step) -> None:
        _send_step(self, UPDATE, step)

    def update_unfinished(self, step: Step) -> None:
        _send_step(self, UPDATE_UNFINISHED, step)

    def tally(self: Any, state: int, edge: int) -> Record:
        reversals = _send(self, int64(self.tree.edges[edge].node), REVERSALS, edge, state)
        self.post.mail[0].tally.reversals = reversals
        return self.post.mail[0].tally

    def was_tried(self, state: int, edge: int) -> bool:
        return _send(self, int64(self.tree.edges[edge].node), TRIED, edge, state) > 0


class Alone(Remote):
    """One task's agent, with only its own tables."""

    def best(self, state: int, node: int) -> Greedy:  # type: ignore[override]
        return self.greedy(state, node)

    def ask_value(self, state: int, node: int) -> float:
        return self.greedy(state, node).value if _is_mine(self, node) else _send(self, node, VALUE, node, state)

    def ask_price(self, child: int, exit: int) -> float:
        return _send(self, int64(self.tree.nodes[child].parent), PRICE, child, exit)

    def ask_offer(self, state: int, child: int) -> float:
        return _send(self, child, OFFER, child, state)


@hot_kernel
def serve(agent: Any, request: int, node: int, state: int) -> float:
    if request == CHOOSE:
        return agent.choose(state, node)
    if request == REVERSALS:
        return agent.tally(state, node).reversals
    if request == TRIED:
        return agent.was_tried(state, node)
    if request == VALUE:
        return agent.greedy(state, node).value
    if request == PRICE:
        return agent.price(node, state)
    if request == OFFER:
        return agent.sealed_offer(state, node)
    if request == BEGIN_CALL:
        task = agent.tree.nodes[node]
        agent.begin_call(NewCall(int64(task.parent), state, int64(task.via), True, node))
    elif request == UPDATE:
        agent.update(_step_in(agent.post.mail[0], node, state))
    else:
        agent.update_unfinished(_step_in(agent.post.mail[0], node, state))
    return 0.0


def _in_each_form(role: type) -> dict[type, type]:
    """Numba's cache finds a class by its name in its module."""
    kinds = {form: type(role.__name__ + form.__name__, (role, form), {"__module__": __name__}) for form in _FORMS}
    globals().update({kind.__name__: kind for kind in kinds.values()})
    return kinds


_FORMS: tuple[type, ...] = Ehq, PaperEhq, MarketEhq, PaperMarketEhq
WORLDS, AGENTS = _in_each_form(World), _in_each_form(Alone)
