"""What `scout` takes over from an earlier run."""

import numpy as np

from hierarq.describe.outline import NONE
from hierarq.jit import Array
from hierarq.learners.scouting.inheritance import LESSON
from hierarq.run.legacy import Legacy
from hierarq.tables.layout import Layout


def lessons_from(legacy: Legacy, tasks: list[str], layout: Layout) -> tuple[Array, Array]:
    """The old run's samples of the actions that these tasks take, and their states' codes."""
    about = legacy.about
    variables, actions = layout.outline.readers.variables, layout.outline.actions
    nothing = np.zeros(0, LESSON), np.zeros((0, layout.codes.shape[1]), np.int64)
    if set(variables) != set(about["variables"]):
        return nothing
    taken = {edge.name for edge in layout.outline.edges if layout.outline.nodes[edge.node].task.name in tasks}
    taken &= {
        about["edges"][edge][0] for task in tasks for node in legacy.nodes_of(task) for edge in about["nodes"][node][3]
    }
    columns = np.array([actions.index(name) if name in taken & set(actions) else NONE for name in about["actions"]])
    order, old_states, totals = (
        [about["variables"].index(name) for name in variables],
        legacy.states({value for state in layout.states for value in state}),
        legacy.arrays["totals"][0],
    )
    seen = [old_states[row] for row in legacy.arrays["seen"]["row"][: totals["states"]]]
    outcomes = legacy.arrays["outcomes"][1 : totals["outcomes"] + 1]
    source, action = np.divmod(outcomes["pair"], len(columns))
    is_plain = np.array([state is not None for state in seen] + [True])
    if not (kept := (columns[action] != NONE) & is_plain[source] & is_plain[outcomes["next"]]).any():
        return nothing
    lessons = np.zeros(kept.sum(), LESSON)
    lessons["source"], lessons["action"] = source[kept], columns[action[kept]]
    for name in ("next", "count", "reward"):
        lessons[name] = outcomes[name][kept]
    filler = next(state for state in seen if state)
    states = [tuple((state or filler)[place] for place in order) for state in seen]
    return lessons, layout.coding(states, lenient=True)
