"""The setting of `scout`, and its work between pauses of the loop: planning, and concluding a greedy policy."""

from dataclasses import replace
from typing import Any

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.reading import View
from hierarq.describe.task import Task
from hierarq.errors import SettingError
from hierarq.jit import Array
from hierarq.learners.core.counts import Counts, count_notes, restore_counts
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.notes import Columns, Notes
from hierarq.learners.scout.acting import LEAST_DOUBT_UNDER_CHANCE, OUTSIDE, SETTLED, WITHIN, ScoutRule
from hierarq.learners.scout.curiosity import SEARCH_STATE, VISIT
from hierarq.learners.scout.effects import ACTION_STATS
from hierarq.learners.scout.inheritance import SAVED_SAMPLE
from hierarq.learners.scout.planning import LOWEST, ModelPlan, plan_in_model
from hierarq.tables.tree import ROOT

_QUIET, _PATIENT = 2, 50  # it may flatten this long after a surprise, or after so many steps for each outcome seen
_STEPS_PER_STATE = 100
_FIRST_POINTS = 200_000  # that its first searches may visit


class Scout(ScoutRule):
    """flatten: once the hierarchy has little more to teach, let the root take any action itself. The greedy
    policy does so only where that has been tried and is better.
    """

    flatten: bool = False

    summary = "The default: plans through the hierarchy in a factored model that it learns"
    reuses = "samples"

    @property
    def aim(self) -> str:
        return "optimal" if self.flatten else "hierarchical"

    def arrange(self, call_tree: CallTree) -> Task:
        root = call_tree.root
        if self.flatten and root.policy:
            raise SettingError(f"flatten cannot add choices to task {root.name!r}, whose policy is fixed.")
        return replace(root, children=[*root.children, *call_tree.actions]) if self.flatten else root

    def _escapes(self, call_tree: CallTree) -> range:
        """The root's edges that leave the hierarchy."""
        return call_tree.nodes[ROOT].edges[-len(call_tree.actions) :] if self.flatten else range(0)

    def fixed_steps(self, states: int, is_random: bool) -> int:
        wanted = max(100_000, _STEPS_PER_STATE * states, 1_000_000 * is_random)
        return int(float(f"{wanted:.1g}"))

    def view(self, call_tree: CallTree, node: int) -> View:
        return call_tree.readers.everything

    def features(self, call_tree: CallTree) -> View:
        views = (view for edge in call_tree.edges for view in (edge.completion_view, edge.reward_view))
        return tuple(dict.fromkeys([*call_tree.readers.everything, *(reader for view in views for reader in view)]))

    def prepare(self) -> None:
        memory, status = self.memory, self.status[0]
        if "search_state" not in memory.arrays or status["due"]:
            memory.array("action_stats", self.history.actions, ACTION_STATS)
            step = int(self.control.clock["step"])
            self._advance_stage(memory, self.history, status, step)
            barred = self._escapes(memory.layout.call_tree)
            _replan(memory, self.history, status, step, barred if status["stage"] == WITHIN else barred[:0])

    def conclude(self, final: bool) -> bool:
        memory, status, rows = self.memory, self.status[0], len(self.memory.layout.states)
        news, upsets = (
            status[name] + status["noisy"] * memory.arrays["clock"]["step"][0] for name in ("news", "upsets")
        )
        is_current = news == status["concluded_news"] if final else upsets == status["concluded_upsets"]
        if is_current and rows == len(memory.arrays["q"]):
            return False
        memory.arrays["q"] = q = self._values(memory, status["stage"] == SETTLED)
        if status["stage"] == OUTSIDE:
            q[: len(memory.arrays["held"])] = memory.arrays["held"]
        status["concluded_news"], status["concluded_upsets"] = news, upsets
        return True

    def retire(self) -> bool:
        memory = self.memory
        for name, array in memory.arrays.items():
            if name.startswith(("predicted_", "plan_")) or name in ("visits", "queue", "placed"):
                memory.arrays[name] = array[:0].copy()
        return True

    def notes(self) -> Notes:
        memory, action_stats = self.memory, self.action_stats
        chance = {
            "action": np.arange(len(action_stats)),
            "outcomes": action_stats["noisy"],
            "rewards": action_stats["noisy_reward"],
        }
        may_leave = {"may_leave": memory.arrays["status"]["stage"] == SETTLED}
        return {**count_notes(self.history), "left_to_chance": chance, "hierarchy": may_leave}

    def take_up(self, notes: Notes) -> None:
        memory = self.memory
        restore_counts(memory, notes)
        action_stats, status, chance = (
            memory.arrays["action_stats"],
            memory.arrays["status"][0],
            notes["left_to_chance"],
        )
        action_stats["noisy"][chance["action"]] = chance["outcomes"]
        action_stats["noisy_reward"][chance["action"]] = chance["rewards"]
        status["noisy"] = chance["outcomes"].any() or chance["rewards"].any()
        memory.arrays["search_state"]["least_doubt"] = LEAST_DOUBT_UNDER_CHANCE * status["noisy"]
        status["stage"] = SETTLED if notes["hierarchy"]["may_leave"][0] else WITHIN
        status["due"], status["news"], status["upsets"] = True, status["news"] + 1, status["upsets"] + 1

    def take_samples(self, samples: Columns, states: list[Any]) -> None:
        memory = self.memory
        saved_samples = np.zeros(len(samples["count"]), SAVED_SAMPLE)
        saved_samples["source"], saved_samples["next"] = samples["state"], samples["next_state"]
        for name in ("action", "count", "reward"):
            saved_samples[name] = samples[name]
        memory.arrays["saved_samples"], memory.arrays["saved_codes"] = (
            saved_samples,
            memory.layout.coding(states, lenient=True),
        )
        memory.arrays["status"]["due"] = True

    def _values(self, memory: Memory, may_escape: bool) -> Array:
        """The plan's values for every row."""
        history, layout = self.history, memory.layout
        seen = history.seen["row"][: history.totals["states"]]
        unseen = np.flatnonzero(history.number[: len(layout.states)] == 0)
        q = plan_in_model(memory, history, unseen, self._escapes(layout.call_tree), may_escape).q
        return q[np.argsort(np.concatenate([seen, unseen]))]

    def _advance_stage(self, memory: Memory, history: Counts, status: Any, step: int) -> None:
        is_quiet = step > _QUIET * status["surprised_at"] + 100 or step > _PATIENT * history.totals["outcomes"]
        if not self.flatten:
            status["stage"] = SETTLED
        elif is_quiet and status["stage"] != SETTLED:
            if status["stage"] == WITHIN:
                memory.arrays["held"], status["surprised_at"] = self._values(memory, False), step
            status["stage"] += 1
            status["news"], status["upsets"] = status["news"] + 1, status["upsets"] + 1


def _replan(memory: Memory, history: Counts, status: Any, step: int, barred: range) -> None:
    plan = plan_in_model(memory, history, barred=barred)
    arrays, seen = memory.arrays, int(history.totals["states"])
    status["barred_from"], status["barred_to"] = barred.start, barred.stop
    arrays |= {f"predicted_{name}": array for name, array in plan.predicted._asdict().items()}
    arrays |= {f"plan_{name}": getattr(plan, name) for name in ModelPlan._fields[1:]}
    arrays["place"], arrays["placed"] = np.arange(seen, dtype=np.int32), np.zeros(len(plan.ends), np.int32)
    arrays["placed"][:seen] = np.arange(1, seen + 1)
    arrays["visits"], arrays["queue"] = np.zeros(plan.ends.size, VISIT), np.zeros(plan.ends.size, np.int64)
    search_state = memory.array("search_state", 1, SEARCH_STATE)[0]
    search_state["search"], search_state["ceiling"], search_state["usual_gap"] = (
        search_state["search"] + 1,
        1.0,
        _usual_gap(memory.layout.call_tree, plan.q[:seen]),
    )
    if step == 0:
        search_state["credit"], search_state["stream"] = _FIRST_POINTS, arrays["clock"]["stream"][0]
    status["due"], status["placed"], status["planned_at"] = False, seen, step


def _usual_gap(call_tree: CallTree, q: Array) -> float:
    """The scale of the values: how far a choice that is not the best usually falls short of it."""
    if not len(q):
        return 1.0
    firsts = [node.edges.start for node in call_tree.nodes]
    tops = np.maximum.reduceat(q, firsts, axis=1)[:, [edge.node for edge in call_tree.edges]]
    tops, q = tops[q > LOWEST], q[q > LOWEST]
    gaps = (tops - q)[tops - q > 1e-6 * np.abs(tops)]
    return float(np.quantile(gaps, 0.25)) if len(gaps) else 1e-300
