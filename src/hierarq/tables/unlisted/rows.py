"""Filling a row from the codes of a state, as far as the learner will read it."""

from dataclasses import dataclass
from typing import Any

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, hot_kernel, inline, int64, out_of_line, rarely, uint64
from hierarq.jit.intrinsics import keep_loops_rolled, keep_out_of_line
from hierarq.tables.tree import ROOT, Tree, chance_of_ending, edges_of, follow_policy, is_open
from hierarq.tables.unlisted.answers import Answers
from hierarq.tables.unlisted.blocks import Blocks
from hierarq.tables.unlisted.hashing import key_of
from hierarq.tables.unlisted.moves import Moves
from hierarq.tables.unlisted.requests import BAD_STATE, DONE, request

# What a learner reads in a state: the choices of the task in control and of all that it can call; also the calls
# that are running above it; or any task's.
OWN_CHOICES, RUNNING_CALLS, ALL_CHOICES = range(3)
LOOK_BACK = 2**10  # a row lasts for this many steps, and for as long as a choice that was made in it is running
ACTIONS_PER_WORD = 48  # a code with a bit for each action that is not available


@dataclass(frozen=True)
class Rows:
    tree: Tree
    guards: Array  # by edge
    untils: Array  # by node: a question, as is the next
    pseudo_rewards: Array
    first_mask_slot: int
    slots_read: Array  # those that anything in the hierarchy reads
    identities: Array  # by row: a hash of those
    answers: Answers
    blocks: Blocks
    moves: Moves
    status: Record

    def compiled_fields(self) -> dict[str, Any]:
        return vars(self)

    def has_programs(self) -> bool:
        return len(self.moves.stops) > 0

    def begin_attempt(self) -> None:
        self.status.attempt += 1
        self.status.request = DONE

    def lay_out(self, row: int, node: int, reach: int) -> None:
        """For a state that this node's action has led to."""
        if self.has_programs():
            self.moves.show_frames()
            self.moves.fill(row)
            if self.status.request != DONE:
                return
        if rarely(reach == ALL_CHOICES):
            _fill_all(self, row)
            return
        while True:
            has_ended = self.fill_exit(row, node)
            if not has_ended or rarely(self.tree.stays[uint64(row), uint64(node)] > 0):
                self.fill_subtree(row, node)
            if not has_ended:
                break
            node = int64(self.tree.nodes[uint64(node)].parent)
        if reach == RUNNING_CALLS:
            self.fill_callers(row, node)

    def lay_out_ending(self, row: int, node: int) -> None:
        """Where the episode has ended, only the pseudo-rewards of the tasks that were running are read."""
        while node != NONE:
            if self.tree.nodes[node].pseudo != NONE:
                self.fill_pseudo_reward(row, node, chance_of_ending(self.answers, self.untils[node]) > 0)
            node = int64(self.tree.nodes[node].parent)

    def fill_identity(self, row: int) -> None:
        total = uint64(0)
        for slot in self.slots_read:
            total += self.answers.weights[slot] * uint64(self.answers.slots[slot])
        self.identities[uint64(row)] = key_of(total) >> uint64(1)

    def fill_exit(self, row: int, node: int) -> bool:
        """Returns whether the task may end here."""
        task, chance = self.tree.nodes[uint64(node)], chance_of_ending(self.answers, self.untils[uint64(node)])
        if rarely(chance > 0 and node == ROOT):
            request(self.status, BAD_STATE, ROOT)
            chance = 0.0
        stays = 1 - chance if chance > 0 else 0.0
        self.tree.ends[uint64(row), uint64(node)], self.tree.stays[uint64(row), uint64(node)] = chance > 0, stays
        if rarely(stays > 0):
            task.stochastic_end = True
        if rarely(task.pseudo != NONE):
            self.fill_pseudo_reward(row, node, chance > 0)
        if chance > 0:
            self.blocks.fill_exit(row, int64(task.via))
        return chance > 0

    def fill_pseudo_reward(self, row: int, node: int, may_end: bool) -> None:
        is_paid = may_end or self.untils[node] == NONE
        amount = self.answers[self.pseudo_rewards[node]] if is_paid else 0.0
        self.tree.pseudo_reward[row, self.tree.nodes[node].pseudo] = amount

    def fill_subtree(self, row: int, top: int) -> None:
        node, nodes = top, self.tree.nodes
        while node < nodes[uint64(top)].subtree_end:
            task = nodes[uint64(node)]
            if node == top or self.tree.allowed[uint64(row), uint64(task.via)]:
                self.fill_choices(row, node, int64(task.first), int64(task.last))
                node += 1
            else:
                node = int64(task.subtree_end)

    def fill_callers(self, row: int, node: int) -> None:
        while node != ROOT:
            call, node = int64(self.tree.nodes[uint64(node)].via), int64(self.tree.nodes[uint64(node)].parent)
            self.fill_choices(row, node, call, call + 1)

    def fill_choices(self, row: int, node: int, first: int, last: int) -> None:
        _fill_choices(self, row, node, first, last)

    def is_available(self, row: int, action: int) -> bool:
        if self.has_programs():
            return self.moves.by_row[uint64(row), uint64(action)] != 0
        word, bit = uint64(action) // uint64(ACTIONS_PER_WORD), uint64(action) % uint64(ACTIONS_PER_WORD)
        return (self.answers.slots[uint64(self.first_mask_slot) + word] >> int64(bit)) & 1 == 0


@out_of_line
def _fill_choices(rows: Rows, row: int, node: int, first: int, last: int) -> None:
    """At least these of the node's edges."""
    tree, is_fixed = rows.tree, rows.tree.nodes[uint64(node)].fixed
    edges, allowed = edges_of(tree, node) if rarely(is_fixed) else range(first, last), tree.allowed[uint64(row)]
    for edge in edges:
        guard = rows.guards[uint64(edge)]
        is_available = guard.action == NONE or rows.is_available(row, guard.action)
        allowed[uint64(edge)] = is_available and is_open(rows.answers, guard)
    if rarely(is_fixed):
        follow_policy(allowed, tree.mix[row], rows.answers, rows.guards, edges)
    rows.blocks.fill_choices(row, edges, allowed)


@out_of_line
def _fill_all(rows: Rows, row: int) -> None:
    keep_out_of_line()
    for node in range(len(rows.tree.nodes)):
        rows.fill_exit(row, node)
        rows.fill_choices(row, node, int64(rows.tree.nodes[node].first), int64(rows.tree.nodes[node].last))


@hot_kernel
def lay_out_whole(rows: Rows, row: int, resumption: int) -> int:
    """For any task, at the stop that this resumption leads to, or with NONE at the one in the slots."""
    keep_loops_rolled()
    rows.begin_attempt()
    if resumption != NONE and rows.has_programs():
        rows.moves.resume(resumption)
    if rows.status.request == DONE:
        rows.lay_out(row, int64(ROOT), int64(ALL_CHOICES))
    return rows.status.request


@inline
def _show_example(rows: Rows, example: int) -> None:
    rows.begin_attempt()
    rows.status.example = example
    for slot in range(rows.blocks.examples.shape[1]):
        rows.answers.slots[slot] = rows.blocks.examples[example, slot]


@hot_kernel
def add_examples(rows: Rows, done: Array) -> int:
    """Lay out each in turn, so that all that it shows has cells. `done[0]` is how many have been."""
    keep_loops_rolled()
    while done[0] < rows.status.examples:
        _show_example(rows, done[0])
        rows.lay_out(0, int64(ROOT), int64(ALL_CHOICES))
        if rows.status.request != DONE:
            return rows.status.request
        done[0] += 1
    return DONE


@hot_kernel
def find_cells(rows: Rows, index: int, examples: Array, edges: Array, cells: Array, done: Array) -> int:
    """The cell of each example's edge. `done[0]` is how many have been found."""
    keep_loops_rolled()
    while done[0] < len(cells):
        _show_example(rows, examples[done[0]])
        if rows.has_programs():
            rows.moves.show_frames()
        cells[done[0]] = rows.blocks.cell(edges[done[0]], index)
        if rows.status.request != DONE:
            return rows.status.request
        done[0] += 1
    return DONE
