"""What ALispQ and HOCQ share: Q = Qr + Qc + Qe (Andre and Russell), for each call stack.

Qr is earned during the choice, Qc in the rest of the task, and Qe after the task has ended. With a*
greedy on the whole sum, and N steps from s to s′:

    Qr(i, s, a) ← r, or for a call [Qr + Qc](child, s, a*)
    Qc(i, s, a) ← γᴺ [Qr + Qc](i, s′, a*),  or 0 if i ends

The two differ in how they come by Qe.
"""

from typing import Protocol

from hierarq.describe.outline import NONE, Outline
from hierarq.describe.reading import View
from hierarq.jit import compiled_methods, inline, int64
from hierarq.learners.choice import foresee
from hierarq.learners.method import reward_keys, stack_keys
from hierarq.learners.protocol import Caller
from hierarq.learners.sampling import hush_sometimes, is_fair
from hierarq.learners.stack import next_chooser, unwind
from hierarq.learners.table import Table, guess, learn, learn_part, read
from hierarq.tables.cells import Key, Keys
from hierarq.tables.tree import ROOT


@compiled_methods
class ThreeParts(Caller, Protocol):
    @property
    def qr(self) -> Table: ...

    @property
    def qc(self) -> Table: ...

    def qe(self, edge: int, state: int) -> float:
        """The value of what follows the task."""

    def learn_qe(
        self, node: int, discount: float, chooser: int, edge: int, state: int, surprise: float, fair: bool
    ) -> None:
        """The node's choice led to `chooser`, whose greedy edge this is; NONE for the episode's end."""


@inline
def within(agent: ThreeParts, edge: int, state: int) -> float:
    return read(agent.qr, edge, state) + read(agent.qc, edge, state)


@inline
def begin_choice(agent: ThreeParts, node: int, state: int) -> None:
    edge = agent.control.frames[node].edge
    child = int64(agent.tree.edges[edge].child)
    if child != NONE:
        hush_sometimes(agent, node, child)
        greedy, highest = agent.greedy(child, state)
        if greedy != NONE:
            learn(agent.qr, agent.qr.cell[state, edge], within(agent, greedy, state), agent.control, node)
            foresee(agent, greedy, highest)


@inline
def observe_action(agent: ThreeParts, reward: float, discount: float, state: int, terminated: bool) -> None:
    node = agent.control.clock[0].node
    frame = agent.control.frames[node]
    learn(agent.qr, agent.qr.cell[frame.state, frame.edge], reward, agent.control, node)
    unwind(agent, reward, discount, state, terminated)


@inline
def complete_choice(agent: ThreeParts, node: int, discount: float, state: int, terminated: bool) -> None:
    chooser, greedy, onward = int64(NONE), int64(NONE), 0.0
    if not terminated:
        chooser = next_chooser(agent, node, state)
        greedy = agent.greedy(chooser, state)[0]
        if greedy == NONE:
            return
        onward = within(agent, greedy, state)
    _back_up(agent, node, discount, chooser, greedy, state, onward)


@inline
def resume_call(agent: ThreeParts, node: int, discount: float, state: int) -> None:
    edge = int64(agent.control.frames[node].edge)
    if discount == 0 or agent.qc.cell[state, edge]:
        chooser, onward = (NONE, 0.0) if discount == 0 else (node, read(agent.qc, edge, state))
        _back_up(agent, node, discount, chooser, edge, state, onward)


@inline
def _back_up(agent: ThreeParts, node: int, discount: float, chooser: int, edge: int, state: int, onward: float) -> None:
    """`onward` is what the chooser's edge earns until the chooser ends."""
    frame = agent.control.frames[node]
    qc = discount * onward if chooser == node else 0.0
    total = 0.0 if chooser == NONE else discount * (onward + agent.qe(edge, state))
    surprise = total - read(agent.qc, frame.edge, frame.state) - agent.qe(frame.edge, frame.state)
    if abs(surprise) < 1e-12 * (abs(total) + abs(qc)):
        surprise = 0.0  # rounding, which must not pass for noise and shrink α
    fair = is_fair(agent, agent.tree.edges[frame.edge].child, agent.tally(frame.edge, frame.state))
    agent.learn_qe(node, discount, chooser, edge, state, surprise, fair)
    if fair:
        learn_part(agent.qc, agent.qc.cell[frame.state, frame.edge], qc, surprise, agent.control, node)
    else:
        guess(agent.qc, agent.qc.cell[frame.state, frame.edge], qc)


def part_keys(outline: Outline) -> dict[str, Keys]:
    rewards = reward_keys(outline).per_edge
    qr = [
        key or Key(("call", edge), outline.subtree_view(outline.edges[edge].child)) for edge, key in enumerate(rewards)
    ]
    return {
        "qr": Keys(qr),
        "qc": stack_keys([edge.completion_view for edge in outline.edges]),
        "qe": stack_keys([_exit_view(outline, edge) for edge in range(len(outline.edges))]),
    }


def _exit_view(outline: Outline, edge: int) -> View:
    """What follows a task depends on its callers' variables too."""
    node = outline.edges[edge].node
    views = [outline.edges[edge].completion_view, *([outline.nodes[node].view] if node != ROOT else [])]
    while (node := outline.nodes[node].parent) != NONE:
        views.append(outline.nodes[node].view)
    return outline.readers.union(*views)
