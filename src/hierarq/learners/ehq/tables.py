"""EHQ's settings, and what each of its agents keeps."""

from hierarq.describe.call_tree import NONE, CallTree, Edge, Node
from hierarq.describe.reading import View
from hierarq.describe.task import ON_TRIAL, PLAIN, SUBSIDISED, contract_of
from hierarq.jit import Array, record
from hierarq.learners.core.counterfactual import CounterfactualLearner
from hierarq.learners.core.declarations import compiled_field, table
from hierarq.learners.core.keys import under_its_stack
from hierarq.learners.ehq.contracts import bidder_of
from hierarq.tables.cells import Key, Keys
from hierarq.tables.unlisted.rows import OWN_CHOICES

REFERENCES = ("best", "worst", "mean", "typical", "none")
BEST, WORST, MEAN, TYPICAL = range(4)
EPISODE_END = -1  # in place of an exit's state

ACCOUNT = dict.fromkeys(["calls", "earnings", "bids", "subsidies"], "f8")  # summed over a node's finished calls
# `worth`: to the parent, when it was last taken. `number`: in the order of discovery. `earlier`: the state of the last.
EXIT = record(uses="u8", state="i4", child="u4", number="u4", earlier="i4", worth="f8")
DEAL = record(  # a node's terms with its parent
    contract="u4",
    is_subsidised="?",
    judged_by_results="?",
    bid="f8",  # for its current call, as are the next two
    exit_value="f8",
    rebate="f8",  # what a second price spares it
    reference="f8",  # b
    reference_exit="i8",  # the number of the exit that b is taken from,
    reference_uses="u8",  # and its uses
    last_exit="i8",  # in the paper's form: the state of the last one discovered
    exits_known="i8",
    exits_worth="f8",  # summed over those
    episode_end=EXIT,
    **ACCOUNT,
)


def _key(call_tree: CallTree, number: int, view: View, one_per_task: bool) -> Key:
    """An agent under contract serves one call stack, since different parents want different exits."""
    node = call_tree.edges[number].node
    task, slot = call_tree.nodes[node].task, number - call_tree.nodes[node].edges.start
    if one_per_task or contract_of(task) == PLAIN:
        return Key((task.name, slot), view)
    return Key((node, slot), under_its_stack(call_tree, number, view))


def _contract(call_tree: CallTree, node: int) -> int:
    return PLAIN if node == NONE else contract_of(call_tree.nodes[node].task)


def _qv_view(call_tree: CallTree, edge: Edge) -> View:
    """QV holds subsidies too, paid and received, and they vary as the completion does."""
    earnings = edge.reward_view if edge.child == NONE else call_tree.subtree_view(edge.child)
    has_payments = _is_paid(call_tree.nodes[edge.node]) or (edge.child != NONE and _pays(call_tree.nodes[edge.child]))
    return call_tree.readers.union(earnings, edge.completion_view if has_payments else ())


def _is_paid(node: Node) -> bool:
    """A task whose one exit is the episode's end never has a subsidy."""
    return bool(node.task.pseudo_reward) or (contract_of(node.task) != PLAIN and node.until is not None)


def _pays(child: Node) -> bool:
    """Whether its parent's QV counts a payment to it. For a child on trial, it counts only what that really earns."""
    if bidder_of(child.task) or contract_of(child.task) == SUBSIDISED:
        return True
    return contract_of(child.task) == PLAIN and bool(child.task.pseudo_reward)


def qv_keys(call_tree: CallTree, one_per_task: bool = False) -> Keys:
    edges = enumerate(call_tree.edges)
    return Keys([_key(call_tree, number, _qv_view(call_tree, edge), one_per_task) for number, edge in edges])


def qc_keys(call_tree: CallTree, one_per_task: bool = False) -> Keys:
    edges = enumerate(call_tree.edges)
    return Keys([_key(call_tree, number, edge.completion_view, one_per_task) for number, edge in edges])


class EhqTables(CounterfactualLearner):
    """reference: the exit that subsidies are measured from: the "best", "worst", "mean" or "typical"
        (most used) one discovered. "none" pays no subsidies, and reaches the recursive optimum.
    to_the_letter: follow the paper's pseudocode. Its own form is this with reference="worst" and initial=0.
    """

    reference: str = "best"
    to_the_letter: bool = False

    part_names = ("qv", "qc")
    main_table = "qc"
    bids = True
    values_are_local = True
    reach = OWN_CHOICES

    qv = table(qv_keys, takes_initial=False)
    qc = table(qc_keys)

    def indexes(self, call_tree: CallTree) -> dict[str, Keys]:
        is_priced = [_contract(call_tree, edge.child) != PLAIN for edge in call_tree.edges]
        exits = [Key(edge, call_tree.readers.everything) if priced else None for edge, priced in enumerate(is_priced)]
        return {**super().indexes(call_tree), "exits": Keys(exits, "exit")}

    @compiled_field
    def deals(self) -> Array:
        deals, tasks = self.memory.by_node("deals", DEAL), [node.task for node in self.memory.layout.call_tree.nodes]
        deals["contract"] = [contract_of(task) for task in tasks]
        deals["is_subsidised"] = deals["contract"] == SUBSIDISED
        is_bidder = [bidder_of(task) is not None for task in tasks]
        deals["judged_by_results"] = ~deals["is_subsidised"] & ((deals["contract"] == ON_TRIAL) | is_bidder)
        return deals

    @compiled_field
    def bids_move_uncalled(self) -> bool:
        """Whether children learn from counterfactual steps, in calls that their parents never made."""
        return self.takers.size > 0 and not self.to_the_letter

    @compiled_field
    def exit_cells(self) -> Array:
        return self.memory.layout.indexes["exits"].cell

    @compiled_field
    def exits(self) -> Array:
        return self.memory.by_cell("exits", "exits", EXIT)

    @compiled_field
    def reference_rule(self) -> int:
        return REFERENCES.index(self.reference)
