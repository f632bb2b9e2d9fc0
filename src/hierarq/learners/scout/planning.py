"""The best policy within the hierarchy, if the learned model is right."""

import sys
from typing import Any, NamedTuple

import numpy as np

from hierarq.describe.reading import Reader, as_chance
from hierarq.exact.optimise import choice_values, optimise
from hierarq.exact.process import Process, owners, process_of
from hierarq.jit import Array
from hierarq.learners.core.counts import Counts
from hierarq.learners.core.memory import Memory
from hierarq.learners.scout.effects import Effects, learn_effects
from hierarq.learners.scout.hashing import table_size
from hierarq.learners.scout.inheritance import with_saved_samples
from hierarq.learners.scout.predictions import BRANCH, FORECAST, SIZES, PredictedModel, expand, register
from hierarq.tables.cells import grown
from hierarq.tables.layout import Layout
from hierarq.tables.model import OUTCOME, Transitions
from hierarq.tables.tree import Tree
from hierarq.tables.walk import walk_from

# It imagines at most this many states beyond those seen, and keeps room for as many again as it has seen.
_IMAGINED, _IMAGINED_PER_SEEN = 4000, 8
_MOST_GAMMA = 1 - 1e-7  # a learned model may have a loop that pays, or no way to end
_BLIND_STEPS = 10  # to the greedy policy, an action that it knows nothing of costs this many of the largest reward
_WIDE = 16  # effects
LOWEST = -sys.float_info.max


class ModelPlan(NamedTuple):
    predicted: PredictedModel
    allowed: Array  # [state, edge], as is `q`
    ends: Array
    q: Array  # -inf where a choice is closed, and LOWEST where the model never gives its task control


def plan_in_model(
    memory: Memory, history: Counts, more_rows: Array | None = None, barred: range = range(0), tried: bool = False
) -> ModelPlan:
    """ModelPlan for the states seen, for these rows too, and for all that the model says can follow from them.

    The `barred` edges are closed; with `tried`, only where their action has not been tried.
    """
    layout, action_stats, rows = (
        memory.layout,
        memory.arrays["action_stats"],
        history.seen["row"][: history.totals["states"]],
    )
    rows = rows if more_rows is None else np.concatenate([rows, more_rows])
    model = learn_effects(*with_saved_samples(memory, history), len(layout.call_tree.readers.variables), action_stats)
    predicted, reader = _survey(layout, history, action_stats, model, rows)
    size = int(predicted.sizes["states"][0])
    allowed, ends, stays, mix = arrays = [
        grown(each, len(predicted.codes))[: len(predicted.codes)] for each in reader.hierarchy(slice(size))
    ]
    for array, known in zip(arrays, layout.tree[2:], strict=False):
        array[: len(rows)] = known[rows]
    seen = int(history.totals["states"]) * tried
    tries = history.pairs["tries"].reshape(-1, history.actions)[:seen, layout.tree.edges["action"][barred]]
    allowed[:seen, barred] &= tries > 0
    allowed[seen:, barred] = False
    tree = layout.tree._replace(
        allowed=allowed[:size], ends=ends[:size], stays=stays[:size], mix=mix[:size], nodes=layout.tree.nodes.copy()
    )
    tree.nodes["stochastic_end"] |= tree.stays.any(axis=0)
    q = np.where(allowed, LOWEST, -np.inf)
    if len(rows):
        _solve(predicted, tree, history, np.arange(len(rows)), q)
    for node in (node for node in layout.call_tree.nodes if node.task.policy):  # its one value stands for each choice
        q[:, node.edges] = np.where(allowed[:, node.edges], q[:, node.edges].max(axis=1, keepdims=True), -np.inf)
    return ModelPlan(predicted, allowed, ends, q)


def _survey(
    layout: Layout, history: Counts, action_stats: Array, model: Effects, rows: Array
) -> tuple[PredictedModel, "_CodeReader"]:
    seen, actions, variables = int(history.totals["states"]), history.actions, model.links.shape[1] - 2
    most = len(rows) + int(min(_IMAGINED + _IMAGINED_PER_SEEN * seen, np.prod(model.kinds, dtype=float)))
    room = most + seen + 64
    largest = max(np.abs(history.outcomes["reward"]).max(), 1e-100)
    horizon = min(_BLIND_STEPS, 1 / (1 - min(history.totals["gamma"], _MOST_GAMMA)))
    slots, counts = table_size(room), table_size(min(room * actions, 8 * len(model.contexts) + 1000))
    predicted = PredictedModel(
        np.array([(len(rows), 0, 0, most, -largest * horizon)], SIZES),
        np.zeros((room, layout.codes.shape[1]), np.int64),
        np.ones((room, actions), bool),
        np.zeros(slots, np.int64),
        np.zeros(slots, np.int32),
        np.zeros(room * actions + 1, np.uint32),
        np.zeros(most * actions, OUTCOME),
        np.zeros(most * actions),
        np.zeros(room * actions, FORECAST),
        np.zeros(counts, np.int64),
        np.full(counts, -1.0),
    )
    predicted.codes[: len(rows)] = layout.codes[rows]
    register(predicted, variables)
    reader, sizes = _CodeReader(layout, predicted.codes), predicted.sizes[0]
    scratch = np.zeros(model.parents.shape[2], np.int64), np.zeros(variables + 3, BRANCH)
    derived = [column for column in range(variables, layout.codes.shape[1]) if (model.parents == column).any()]
    # Imagined states go in waves if their derived features are needed, or to spare a wide action where it is closed.
    ready = (
        len(rows)
        if derived or model.contexts["kinds"][model.contexts["total"] > _WIDE].max(initial=0) > _WIDE
        else most
    )
    predicted.available[: len(rows)] = _callable(layout, *(array[rows] for array in layout.tree[2:5]))
    while sizes["expanded"] < sizes["states"]:
        expand(predicted, model, history, action_stats, ready, *scratch)
        if sizes["expanded"] < min(ready, sizes["states"]):
            outcomes, probability = (
                grown(each, len(each) + 5000) for each in (predicted.outcomes, predicted.probability)
            )
            predicted = predicted._replace(outcomes=outcomes, probability=probability)
        elif ready < sizes["states"]:
            new, ready = slice(ready, sizes["states"]), int(sizes["states"])
            predicted.available[new] = _callable(layout, *reader.hierarchy(new)[:3])
            for column in derived:
                predicted.codes[new, column] = reader(layout.coding.features[column], new, layout.coding.code)
    return predicted, reader


def _callable(layout: Layout, allowed: Array, ends: Array, stays: Array) -> Array:
    """[state, action]: whether a task that can be running there can take it."""
    nodes, edges = layout.tree.nodes, layout.tree.edges
    usable = allowed & (~ends | (stays > 0) | allowed[:, nodes["via"]])[:, edges["node"]]
    return np.stack(
        [usable[:, edges["action"] == action].any(axis=1) for action in range(len(layout.call_tree.actions))], 1
    )


class _CodeReader:
    """Runs the user's functions on imagined states, once for each distinct input. Failing there is no fault."""

    def __init__(self, layout: Layout, codes: Array) -> None:
        self._value, self._codes, self._variables = layout.coding.value, codes, layout.call_tree.readers.variables
        self._rows = layout.rows
        self._groups: dict[Any, tuple[list[Any], Array]] = {}

    def __call__(self, function: Reader, states: slice, convert: Any) -> Array:
        if (key := (tuple(function.reads), states.start, states.stop)) not in self._groups:
            codes, mixed = self._codes[states, : len(self._variables)], 0
            for name in function.reads:
                mixed = (mixed + codes[:, self._variables.index(name)]) * 0x5851F42D4C957F2D
            _, firsts, inverse = np.unique(mixed + 0 * codes[:, 0], return_index=True, return_inverse=True)
            self._groups[key] = [tuple(map(self._value, row)) for row in codes[firsts].tolist()], inverse
        samples, inverse = self._groups[key]
        return np.array(list(map(convert, function.leniently(samples))))[inverse]

    def hierarchy(self, states: slice) -> tuple[Array, ...]:
        """Their rows of a tree's `allowed` to `mix`, as if every action were available."""
        count = len(self._codes[states])
        holds = np.array([self(each, states, as_chance) for each in self._rows.predicates], float).reshape(
            len(self._rows.predicates), count
        )
        return self._rows.from_answers(holds, np.ones((count, len(self._rows.call_tree.actions)), bool))[0]


def _solve(predicted: PredictedModel, tree: Tree, history: Counts, starts: Array, q: Array) -> None:
    gamma, unused = min(history.totals["gamma"], _MOST_GAMMA), np.zeros(0)
    transitions = Transitions(
        predicted.first,
        predicted.outcomes,
        predicted.outcomes,
        predicted.probability,
        unused,
        predicted.first,
        history.actions,
        gamma,
    )
    walk = walk_from(starts, transitions, tree)
    process = process_of(transitions, tree, walk, False)
    padded, kept = _without_stuck_points(process, predicted.sizes["unknown_reward"][0])
    values, policy = optimise(padded)
    found = choice_values(padded, values.value)
    # The chosen one must come first even where another ties, or is ahead by rounding.
    owner, chosen = owners(padded), found[policy]
    found = np.minimum(found, np.nextafter(chosen, -np.inf)[owner])
    found[policy] = chosen
    q[walk.states[owner[kept]], process.edge] = found[kept]


def _without_stuck_points(process: Process, reward: float) -> tuple[Process, Any]:
    """An imagined state may leave a task nothing to call. Such a point gets a choice that ends badly."""
    counts = np.diff(process.first_choice)
    if counts.all():
        return process, slice(None)
    at = process.first_choice[:-1][counts == 0]
    first_choice = np.append(0, np.cumsum(np.maximum(counts, 1))).astype(np.int32)
    fills = zip(process[1:6], (-1, reward, 1.0, 1.0, process.first_link[at]), strict=True)
    padded = Process._make([first_choice, *(np.insert(array, at, fill) for array, fill in fills), *process[6:]])
    return padded, padded.edge >= 0
