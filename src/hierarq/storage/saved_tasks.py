"""A hierarchy as a learner arranged it, in terms of the user's own tasks and calls, and back."""

from collections.abc import Callable

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View
from hierarq.describe.task import CONTRACTS, Call, Contractor, Task, contract_of, fields_of
from hierarq.storage.saved_seed import SavedChoice, SavedTask
from hierarq.storage.state_table import Sees


def places_in(features: View) -> Callable[[View], Sees]:
    places = {reader: place for place, reader in enumerate(features)}
    return lambda view: tuple(places[reader] for reader in view)


def saved_tasks(arranged: CallTree, given: CallTree, view: Callable[[int], View]) -> tuple[SavedTask, ...]:
    """Features are placed as in `arranged.features()`."""
    originals, places, tasks = _by_name(given), places_in(arranged.features()), []
    for number, node in enumerate(arranged.nodes):
        name, children = node.task.name, [arranged.edges[edge].child for edge in node.edges]
        guards = [_guard_of(call, originals[name]) for call in node.task.calls]
        choices = map(SavedChoice, (arranged.edges[edge].name for edge in node.edges), children, guards)
        sees = places(view(number)), places(arranged.subtree_view(number))
        tasks.append(SavedTask(name, CONTRACTS[contract_of(node.task)], bool(node.task.policy), *sees, tuple(choices)))
    return tuple(tasks)


def rebuilt(tasks: tuple[SavedTask, ...], given: CallTree) -> Task:
    """A root that makes the saved choices, in the saved order, under the user's own predicates."""
    originals = _by_name(given)

    def build(number: int) -> Task:
        saved, original, calls = tasks[number], originals[tasks[number].name], []
        for name, child, guard in saved.choices:
            when = guard and [call for call in original.calls if call.name == guard[0]][guard[1]].when
            calls.append(Call(name if child == NONE else build(child), when))
        return Contractor(**{**fields_of(original), "children": calls}, contract=CONTRACTS.index(saved.contract))

    return build(0)


def _by_name(call_tree: CallTree) -> dict[str, Task]:
    return {node.task.name: node.task for node in call_tree.nodes}


def _guard_of(call: Call, original: Task) -> tuple[str, int] | None:
    """A market's bidder has the guard of the call to the market."""
    if call.when is None:
        return None
    calls = original.calls
    guarded = [place for place, each in enumerate(calls) if each.when is call.when]
    place = min(guarded, key=lambda place: calls[place].name != call.name)
    return calls[place].name, sum(each.name == calls[place].name for each in calls[:place])
