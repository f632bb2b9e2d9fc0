"""Which calls EHQ subsidises, decided from the hierarchy alone.

A subsidy steers a child rightly only if the child can tell apart all that its price depends on.

- A child that sees all that its parent's values depend on is SUBSIDISED. It keeps one agent for
  each call stack, since different parents want different exits.
- A child that sees less is offered twice. One agent is PLAIN: no subsidies, and the same policy
  as under MAXQ. The other is ON_TRIAL: it is steered by the subsidy averaged over what it cannot
  see, and its parent judges it by what it really earns, not by its bid. The parent learns which
  of the two to call in each state, so subsidies cannot leave it worse off than none.
"""

from dataclasses import dataclass, fields

from hierarq.describe.outline import NONE, Outline
from hierarq.describe.reading import covers
from hierarq.describe.task import Call, Task

PLAIN, SUBSIDISED, ON_TRIAL = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class Contractor(Task):
    contract: int = PLAIN


def contract_of(task: Task) -> int:
    return task.contract if isinstance(task, Contractor) else PLAIN


def under_contract(outline: Outline, to_the_letter: bool, node: int = 0, contract: int = PLAIN) -> Task:
    """A node's task, with a contract for each call below it. To the paper's letter, all are subsidised."""
    task = outline.nodes[node].task
    calls = []
    for call, number in zip(task.calls, outline.nodes[node].edges, strict=True):
        child = outline.edges[number].child
        if child == NONE:
            calls.append(call)
        elif to_the_letter or _sees_its_price(outline, number):
            calls.append(Call(under_contract(outline, to_the_letter, child, SUBSIDISED), call.when, call.sees))
        else:
            calls += [call, Call(under_contract(outline, to_the_letter, child, ON_TRIAL), call.when, call.sees)]
    kept = {field.name: getattr(task, field.name) for field in fields(Task)}
    return Contractor(**{**kept, "children": calls, "contract": contract})


def _sees_its_price(outline: Outline, call: int) -> bool:
    edge = outline.edges[call]
    child = outline.nodes[edge.child]
    if child.until is None:
        return True  # its one exit is the episode's end, whose price never varies
    views = [edge.completion_view, *(outline.edges[number].completion_view for number in child.edges)]
    price = outline.subtree_view(edge.node)
    return all(covers(view, price) for view in views)
