"""Why an agent does what it does in one state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE
from hierarq.describe.task import PLAIN, contract_of
from hierarq.describe.variables import State, Timed
from hierarq.errors import SettingError
from hierarq.exact.compiled import nothing_to_call
from hierarq.exact.program_policy import ProgramPolicy
from hierarq.results.agent import Agent, choice_label, stack_label
from hierarq.sheets import html, plain_text
from hierarq.tables.tree import ROOT, in_control


@dataclass(frozen=True, repr=False)
class Explanation:
    state: State
    stack: list[str]
    action: Any
    choices: list[dict[str, Any]]  # of each task on the stack: value, parts and, under EHQ, the child's bid
    subsidies: list[dict[str, Any]]  # on offer to each task on the stack

    def report(self) -> dict[str, list[dict[str, Any]]]:
        parts = {f"In {self.state!r}, {' > '.join(self.stack)} takes {self.action!r}.": self.choices}
        return {**parts, "The subsidies on offer:": self.subsidies} if self.subsidies else parts

    def __repr__(self) -> str:
        return plain_text(self.report())

    def _repr_html_(self) -> str:
        return html(self.report())


def explain(agent: Any, state: State, stack: Sequence[str] | None = None, steps_left: int | None = None) -> Explanation:
    """The choices from the root down to an action; or from the end of `stack`, if those tasks are running.

    steps_left: under a horizon; the default is as many as there can be in that state.
    """
    programs = agent if isinstance(agent, ProgramPolicy) else None
    if not isinstance(agent := programs.inner if programs else agent, Agent):
        raise SettingError(f"explain needs a trained agent, such as result.agent(0), not {agent!r}.")
    if programs:
        number, node = programs.locate(state, steps_left, stack)
    else:
        number = agent.learned.number(state if steps_left is None else Timed(state, steps_left))
        node = agent.call_tree.node_at(stack) if stack else ROOT
    call_tree, learned, traits = agent.call_tree, agent.learned, agent.learned.traits
    choices, subsidies = [], []
    while True:
        found, task = learned.appraise(node, np.array([number])), call_tree.nodes[node].task.name
        if (greedy := found.greedy[0]) == NONE:
            raise nothing_to_call(call_tree, node, learned.states[number])
        where = {"task": task, **(programs.place_of(number, task) if programs else {})}
        for edge, parts, visits in zip(call_tree.nodes[node].edges, found.parts[0], found.visits[0], strict=True):
            if not np.isnan(parts[0]):
                row = {**where, "choice": choice_label(call_tree, edge), "value": float(traits.total(parts))}
                row |= zip(traits.part_names, parts.tolist(), strict=False)
                if traits.bids:
                    row["bid"] = _bid(agent, call_tree.edges[edge].child, number)
                choices.append({**row, "visits": int(visits), "chosen": bool(edge == greedy)})
        if contract_of(call_tree.nodes[node].task) != PLAIN:
            offers = sorted(agent.subsidies(node).items(), key=lambda offer: -offer[1])
            subsidies += [{"task": stack_label(call_tree, node), "exit": at, "subsidy": paid} for at, paid in offers]
        taken, shown = call_tree.edges[greedy], learned.states[number]
        if taken.child != NONE:
            node = taken.child
        elif not programs:
            return Explanation(shown, call_tree.stack(node), taken.choice, choices, subsidies)
        elif (target := programs.instant_target(number, taken.choice)) != NONE:
            number, node = target, int(in_control(learned.tree, node, target, ROOT))
        else:
            action = programs.situations.world_action(number, taken.choice)
            return Explanation(shown.state, call_tree.stack(node), action, choices, subsidies)


def _bid(agent: Agent, child: int, state: int) -> float:
    if child == NONE:
        return np.nan
    parts = agent.learned.appraise(child, np.array([state])).parts[0]
    return float(np.fmax.reduce(agent.learned.traits.total(parts)))
