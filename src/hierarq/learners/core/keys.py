"""The usual ways to index a table: which choices share cells, and what each sees of the state."""

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View, covers
from hierarq.tables.cells import Key, Keys


def by_task(call_tree: CallTree) -> Keys:
    """One table for each task, whoever calls it, on what the task sees."""
    return shared_keys(call_tree, [edge.whole_view for edge in call_tree.edges])


def by_stack_and_state(call_tree: CallTree) -> Keys:
    """One table for each call stack, on the whole state."""
    return stack_keys(call_tree, [call_tree.readers.everything for _ in call_tree.edges])


def by_action(call_tree: CallTree) -> Keys:
    """For the rewards of primitive actions.

    Tasks share an action's table if it has its own `sees`, or they see the whole state. A task's `sees` promises
    nothing about where other tasks act.
    """
    keys = list[Key | None]()
    for edge in call_tree.edges:
        is_shared = edge.has_own_reward_view or covers(edge.reward_view, call_tree.readers.everything)
        group = edge.action, None if is_shared else call_tree.nodes[edge.node].task.name
        keys.append(Key(group, edge.reward_view) if edge.child == NONE else None)
    return Keys(keys)


def shared_keys(call_tree: CallTree, views: list[View]) -> Keys:
    groups = [(call_tree.nodes[edge.node].task.name, edge.table) for edge in call_tree.edges]
    return Keys([Key(group, view) for group, view in zip(groups, views, strict=True)])


def stack_keys(call_tree: CallTree, views: list[View]) -> Keys:
    return Keys([Key(edge, under_its_stack(call_tree, edge, view)) for edge, view in enumerate(views)])


def under_its_stack(call_tree: CallTree, edge: int, view: View) -> View:
    """The view with the memory of any programs that are above this edge's task."""
    memory = call_tree.callers_memory(call_tree.edges[edge].node) if call_tree.readers.variables.memory else ()
    return call_tree.readers.union(view, memory) if memory else view
