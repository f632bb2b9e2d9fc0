"""Economic Hierarchical Q-learning (Schultink, Cavallo and Parkes).

Each task is an agent with its own QV and QC. A child bids its value V for control, and on leaving
is paid a subsidy: its parent's value of the exit, less a reference point b. After N steps of a:

    r = the reward, or for a call: BID − γᴺ SUBSIDY(s′) + (1 − γᴺ) b
    QV(i, s, a) ← r + γᴺ (i's own subsidy, if i ends in s′)
    QC(i, s, a) ← γᴺ max [QV + QC](i, s′, ·),  or 0 if i ends

Two things are added so that b cancels at any discount: a child pays interest of (1 − γ) b per
step, and the episode's end is priced as an exit worth 0. An agent's values are then the whole
return less its `debt`, the sum of the reference points above it.
"""

from dataclasses import dataclass
from typing import NamedTuple

from hierarq.describe.outline import NONE, Outline
from hierarq.describe.reading import View, covers
from hierarq.describe.task import Task
from hierarq.errors import SettingError, unknown
from hierarq.jit import Array, Record, inline, int64, record
from hierarq.learners.choice import best, foresee
from hierarq.learners.contracts import ON_TRIAL, PLAIN, SUBSIDISED, contract_of, under_contract
from hierarq.learners.memory import Memory
from hierarq.learners.protocol import Control
from hierarq.learners.sampling import hush_sometimes, is_fair
from hierarq.learners.stack import descend, hope, is_over, unwind
from hierarq.learners.table import Table, guess, learn_part, moves_on, read
from hierarq.learners.temporal import Temporal
from hierarq.tables.cells import Key, Keys
from hierarq.tables.tree import ROOT, Tree

REFERENCES = ("best", "worst", "mean", "typical", "none")
_BEST, _WORST, _MEAN, _TYPICAL = range(4)

DEAL = record(contract="u4", bid="f8", reference="f8", subsidy="f8")  # of a node's current call
EXIT = record(state="u4", child="u4", next="u4", uses="u4")
# A list of the exits discovered. Its reference point is stored less the parent's hope.
BOOK = record(reference="f8", head="u4", size="u4", due="i4", episode_ends="u4")


class EhqLearner(NamedTuple):
    tree: Tree
    control: Control
    qv: Table
    qc: Table
    deals: Array  # by node
    exit_cell: Array  # [state, edge]
    exits: Array
    book_cell: Array  # [state, edge]: one book per call, or for a child on trial one per value of what it cannot see
    books: Array
    reference: int
    to_the_letter: bool

    def act(self, state: int) -> int:
        return descend(self, state)

    def begin(self, node: int, state: int, best_value: float) -> None:
        frame = self.control.frames[node]
        if frame.began == self.control.clock[0].step:
            self.deals[node].bid = best_value + _hope(self, node)
        child = self.tree.edges[frame.edge].child
        if child != NONE:
            self.deals[child].reference = self.books[self.book_cell[state, frame.edge]].reference
            if self.deals[child].contract != SUBSIDISED and not self.to_the_letter:
                hush_sometimes(self, node, child)

    def observe(self, reward: float, discount: float, state: int, terminated: bool) -> None:
        unwind(self, reward, discount, state, terminated)

    def complete(self, node: int, earned: float, discount: float, state: int, terminated: bool) -> None:
        frame = self.control.frames[node]
        child, sound = int64(self.tree.edges[frame.edge].child), True
        if child != NONE and self.deals[child].contract == SUBSIDISED:
            earned = self.deals[child].bid - discount * self.deals[child].subsidy
            if not self.to_the_letter:
                earned += (1 - discount) * _reference(self, child)
        else:
            if child != NONE:
                earned = earned if self.deals[child].contract == ON_TRIAL else self.deals[child].bid
                sound = self.to_the_letter or is_fair(self, child, self.tally(frame.edge, frame.state))
            if discount < 1:
                earned -= (1 - discount) * _debt(self, node)
        onward = 0.0
        if is_over(self, node, state, terminated):
            self.deals[node].subsidy = _settle(self, node, state, terminated)
            earned += discount * self.deals[node].subsidy
        else:
            greedy, highest = self.greedy(node, state)
            onward = highest + _hope(self, node)
            if moves_on(self.qc, frame, state) and moves_on(self.qv, frame, state):
                foresee(self, greedy, highest)
        _update(self, node, earned, discount * onward, sound)

    def interrupt(self, state: int) -> None:
        # A call is worth BID + b to the parent wherever it ends, so that much is learned without an exit.
        child = self.control.clock[0].node
        while child != ROOT:
            node, deal = int64(self.tree.nodes[child].parent), self.deals[child]
            frame = self.control.frames[node]
            total = deal.bid + (_reference(self, child) if deal.contract == SUBSIDISED else 0.0)
            if self.tree.nodes[child].open_ended:
                _update(self, node, total, 0.0, True)
            elif deal.contract == SUBSIDISED and not self.to_the_letter:
                completion = read(self.qc, frame.edge, frame.state) + _hope(self, node)
                _update(self, node, total - completion, completion, True)
            child = node

    def greedy(self, node: int, state: int) -> tuple[int, float]:
        return best(self, node, state)

    def value(self, edge: int, state: int) -> float:
        return read(self.qv, edge, state) + read(self.qc, edge, state)

    def tally(self, edge: int, state: int) -> Record:
        return self.qv.tallies[self.qv.cell[state, edge]]

    def parts(self, edge: int, state: int) -> tuple[float, float, float]:
        offset = _hope(self, int64(self.tree.edges[edge].node))
        return read(self.qv, edge, state), read(self.qc, edge, state) + offset, 0.0


@inline
def _update(agent: EhqLearner, node: int, qv: float, qc: float, sound: bool) -> None:
    frame = agent.control.frames[node]
    qv_cell, qc_cell = agent.qv.cell[frame.state, frame.edge], agent.qc.cell[frame.state, frame.edge]
    qc -= _hope(agent, node)
    if sound:
        surprise = qv + qc - agent.qv.values[qv_cell] - agent.qc.values[qc_cell]
        if abs(surprise) < 1e-12 * (abs(qv) + abs(qc)):
            surprise = 0.0  # rounding, which must not pass for noise and shrink α
        learn_part(agent.qv, qv_cell, qv, surprise, agent.control, node)
        learn_part(agent.qc, qc_cell, qc, surprise, agent.control, node)
    else:
        guess(agent.qv, qv_cell, qv)
        guess(agent.qc, qc_cell, qc)


@inline
def _hope(agent: EhqLearner, node: int) -> float:
    """A subsidised child hopes for as much as its parent does, so a falling b never dims what it has learned."""
    if agent.deals[node].contract == SUBSIDISED and agent.control.frames[node].optimistic:
        return max(0.0, -agent.deals[node].reference)
    return hope(agent, node)


@inline
def _reference(agent: EhqLearner, child: int) -> float:
    return agent.deals[child].reference + _hope(agent, int64(agent.tree.nodes[child].parent))


@inline
def _debt(agent: EhqLearner, node: int) -> float:
    total = 0.0
    while agent.deals[node].contract != PLAIN and not agent.to_the_letter:
        total += _reference(agent, node)
        node = int64(agent.tree.nodes[node].parent)
    return total


@inline
def worth(agent: EhqLearner, node: int, state: int) -> float:
    """What a state is worth to a node: its value V, or where it ends, its subsidy."""
    references = 0.0
    while agent.tree.ends[state, node]:
        if agent.deals[node].contract == PLAIN:
            return -references
        parent = int64(agent.tree.nodes[node].parent)
        if agent.deals[node].contract == ON_TRIAL:
            references += agent.books[agent.book_cell[state, agent.tree.nodes[node].via]].reference
        else:
            references += agent.deals[node].reference
        references += _hope(agent, parent)
        node = parent
    return agent.greedy(node, state)[1] + _hope(agent, node) - references


@inline
def _settle(agent: EhqLearner, child: int, state: int, terminated: bool) -> float:
    """The subsidy for this exit. The parent notes the exit, and reviews its reference point when due."""
    if agent.deals[child].contract == PLAIN or (terminated and agent.to_the_letter):
        return 0.0
    call, parent = agent.tree.nodes[child].via, int64(agent.tree.nodes[child].parent)
    book = agent.books[agent.book_cell[agent.control.frames[parent].state if terminated else state, call]]
    if terminated:
        subsidy, is_new = -_debt(agent, child), book.episode_ends == 0
        book.episode_ends += 1
    else:
        cell = agent.exit_cell[state, call]
        subsidy, is_new = worth(agent, child, state), agent.exits[cell].uses == 0
        agent.exits[cell].uses += 1
        if is_new:
            agent.exits[cell].state, agent.exits[cell].child = state, child
            agent.exits[cell].next, book.head = book.head, cell
    book.size += is_new
    # A review reads every exit, so it comes once in as many returns: one read per return.
    book.due -= 1
    if book.due <= 0:
        before = book.reference
        book.reference, book.due = _review(agent, parent, book) - _hope(agent, parent), book.size
        if agent.deals[child].contract == ON_TRIAL and not terminated:
            subsidy += before - book.reference
    return 0.0 if is_new and agent.to_the_letter else subsidy


@inline
def _review(agent: EhqLearner, parent: int, book: Record) -> float:
    """The reference point of the paper's footnote 5, over the exits discovered."""
    point, most_uses = 0.0, 0
    cell = book.head
    for count in range(book.size):
        if cell:
            value, uses = worth(agent, parent, int64(agent.exits[cell].state)), agent.exits[cell].uses
            cell = agent.exits[cell].next
        else:
            value, uses = -_debt(agent, parent), book.episode_ends
        if agent.reference == _MEAN:
            point += (value - point) / (count + 1)
        elif agent.reference == _TYPICAL:
            point, most_uses = (value, uses) if uses > most_uses else (point, most_uses)
        elif count == 0 or (value > point if agent.reference == _BEST else value < point):
            point = value
    return point


@dataclass(frozen=True)
class Ehq(Temporal):
    """reference: the exit that subsidies are measured from: the "best", "worst", "mean" or "typical"
        (most used) one discovered. "none" pays no subsidies, and reaches the recursive optimum.
    to_the_letter: follow the paper's pseudocode: one agent per task, every call subsidised, no
        interest, no price on the episode's end or on an exit not seen before. The paper's own form
        is this with reference="worst" and initial=0.
    """

    reference: str = "best"
    to_the_letter: bool = False

    summary = "Economic Hierarchical Q-learning; reaches the hierarchical optimum"
    part_names = ("qv", "qc")
    bids = True

    def check(self, outline: Outline) -> None:
        super().check(outline)
        if self.reference not in REFERENCES:
            raise SettingError(unknown("reference", self.reference, REFERENCES))

    def arrange(self, outline: Outline) -> Task:
        return outline.root if self.reference == "none" else under_contract(outline, self.to_the_letter)

    def tables(self, outline: Outline) -> dict[str, Keys]:
        qv, qc, exits, books = (list[Key | None]() for _ in range(4))
        for number, edge in enumerate(outline.edges):
            node = outline.nodes[edge.node]
            shared = self.to_the_letter or (edge.node != ROOT and contract_of(node.task) == PLAIN)
            group = (node.task.name if shared else edge.node, number - node.edges.start)
            earnings = edge.reward_view if edge.child == NONE else outline.subtree_view(edge.child)
            priced = edge.child != NONE and contract_of(outline.nodes[edge.child].task) != PLAIN
            # QV holds subsidies too, paid and received, and they vary as the completion does.
            pays = priced or contract_of(node.task) != PLAIN
            qv.append(Key(group, outline.readers.union(earnings, edge.completion_view if pays else ())))
            qc.append(Key(group, edge.completion_view))
            exits.append(Key(number, outline.readers.everything) if priced else None)
            books.append(Key(number, _unseen(outline, edge.child)) if priced else None)
        return {"qv": Keys(qv), "qc": Keys(qc), "exits": Keys(exits, "exit"), "books": Keys(books, "always")}

    def build(self, memory: Memory, control: Control) -> EhqLearner:
        layout = memory.layout
        deals = memory.array("deals", len(layout.outline.nodes), DEAL)
        deals["contract"] = [contract_of(node.task) for node in layout.outline.nodes]
        return EhqLearner(
            layout.tree,
            control,
            memory.table("qv"),
            memory.table("qc"),
            deals,
            layout.indexes["exits"].cell,
            memory.cells("exits", "exits", EXIT),
            layout.indexes["books"].cell,
            memory.cells("books", "books", BOOK),
            REFERENCES.index(self.reference),
            self.to_the_letter,
        )


def _unseen(outline: Outline, child: int) -> View:
    """For a child on trial, the variables that it cannot see. Exits are compared only where those agree."""
    if contract_of(outline.nodes[child].task) != ON_TRIAL:
        return ()
    view = outline.subtree_view(child)
    return tuple(variable for variable in outline.readers.everything if not covers(view, (variable,)))
