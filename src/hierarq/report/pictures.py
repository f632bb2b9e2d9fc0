"""The picture of a policy and its subsidies on a grid."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hierarq.describe.domain import Domain
from hierarq.describe.reading import Readers
from hierarq.describe.variables import STEPS_LEFT, State, Timed
from hierarq.errors import ProblemError
from hierarq.exact.exits import exit_values
from hierarq.exact.horizon import HorizonOptimum
from hierarq.exact.optimum import Optimum
from hierarq.exact.policy import Policy, policy_on
from hierarq.exact.program_policy import ProgramPolicy
from hierarq.report.figures import Picture, colour, styled
from hierarq.report.grid import Grid, find_grid
from hierarq.results.agent import Agent
from hierarq.tables.cells import ViewNumbers
from hierarq.tables.explore import model_of, stationary_model_of
from hierarq.tables.model import Model

_MOST_LABELS = 400


@styled
def draw_policy(
    domain: Domain,
    policy: Policy,
    state: State | None = None,
    task: str | None = None,
    axes: Sequence[str] | None = None,
    steps_left: int | None = None,
) -> Picture:
    """What a policy does in each cell, with the other variables as in `state` (by default the first start).

    task: start from this task's choice, not the root's, and show the subsidy for leaving it by each cell:
        an EHQ agent's own, or for an optimum the exact one. Where a cell has several exits, their range.
    steps_left: under a horizon. The default is as many as there can be in each cell.
    """
    model, policy = stationary_model_of(domain), policy_on(domain, policy, "draw_policy")
    if isinstance(state, Timed):
        state, steps_left = state
    if not (grid := find_grid(model, axes)):
        raise ProblemError("no two variables of this domain move like a grid; name them with axes=[across, up].")
    state = model.states[0 if state is None else model.number(state)]
    shown = dict(zip(model.variables, model.variables.row(state), strict=True))
    others = [field for field in range(len(shown)) if field not in grid.fields]
    readers = Readers(model.variables)
    likeness = ViewNumbers(tuple(readers.everything[field] for field in others))(model.states)
    nodes = policy.call_tree.nodes_of(task or policy.call_tree.root.name)
    figure = Picture(6, 6)
    grid.draw(plane := figure.subplots())
    colours: dict[str, str] = {}
    for number, each in enumerate(model.states):
        is_like = likeness[number] == likeness[model.numbers[state]]
        if is_like and (taken := policy.first_move(nodes[0], Timed(each, steps_left) if steps_left else each)):
            owner, action = taken
            shade, move = colours.setdefault(owner, colour(len(colours))), _likely_move(model, grid, number, action)
            if move.any():
                plane.arrow(
                    *(grid.places[number] - move / 4), *(move / 2), width=0.04, length_includes_head=True, color=shade
                )
            else:
                plane.annotate(
                    model.actions.names[action], grid.cell(each), color=shade, ha="center", va="center", size=8
                )
    offers = defaultdict(list)
    for exit, subsidy in _subsidies(domain, policy, nodes[0]).items() if task else ():
        offers[grid.cell(exit.state if isinstance(exit, Timed) else exit)].append(subsidy)
    for cell, amounts in list(offers.items())[:_MOST_LABELS]:
        label = " to\n".join(dict.fromkeys(f"{round(amount, 6) + 0.0:.3g}" for amount in (min(amounts), max(amounts))))
        plane.text(
            *cell, label, ha="center", va="center", size=9, bbox={"boxstyle": "round", "fc": "#fff3d6", "ec": "0.6"}
        )
    held = [f"{name} = {value}" for name, value in shown.items() if name not in grid.names]
    plane.set_title(", ".join([*held, *[f"{STEPS_LEFT} = {steps_left}"] * bool(steps_left)]), wrap=True)
    handles = [plane.plot([], [], color=shade, linewidth=3)[0] for shade in colours.values()]
    figure.legend(
        handles, list(colours), loc="outside lower center", ncols=3, title="Boxes show subsidies" * bool(offers)
    )
    return figure


def _likely_move(model: Model, grid: Grid, state: int, action: int) -> np.ndarray:
    row = state * len(model.actions) + action
    outcomes, chances = slice(*model.transitions.first[row : row + 2]), model.transitions.probability
    target = model.transitions.outcomes["next"][outcomes][chances[outcomes].argmax()]
    return np.sign(grid.places[target] - grid.places[state])


def _subsidies(domain: Domain, policy: Policy, node: int) -> dict[State, float]:
    if isinstance(policy, ProgramPolicy):
        return {exit.state: subsidy for exit, subsidy in _subsidies(domain, policy.inner, node).items()}
    if isinstance(policy, HorizonOptimum):
        policy = policy.unrolled(model_of(domain))
    if isinstance(policy, Optimum):
        exits, _, subsidies = exit_values(policy, node)
        return {policy.model.states[at]: subsidy for at, subsidy in zip(exits, subsidies, strict=True)}
    return policy.subsidies(node) if isinstance(policy, Agent) else {}
