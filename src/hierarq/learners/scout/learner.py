"""The setting of `scout`, and its work between pauses of the loop: planning, and concluding a greedy policy."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from hierarq.describe.call_tree import NONE, CallTree
from hierarq.describe.reading import View
from hierarq.describe.task import SUBSIDISED, Task, contract_of, tasks_under
from hierarq.errors import SettingError
from hierarq.jit import Array, record
from hierarq.learners.core.control import default_time_limit
from hierarq.learners.core.counts import Counts, count_notes, restore_counts
from hierarq.learners.core.declarations import compiled_field
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.notes import Columns, Notes
from hierarq.learners.core.settling import MOST_LOSS, MOST_NEW
from hierarq.learners.ehq.learner import Ehq
from hierarq.learners.maxq import Maxq
from hierarq.learners.scout.acting import ScoutRule
from hierarq.learners.scout.doubt import new_novelty
from hierarq.learners.scout.experience import experience_of, may_hide_state, memories_of
from hierarq.learners.scout.imagination import Imagination, places_of
from hierarq.learners.scout.losses import chosen_edges, loss_of_older, may_lose, return_within
from hierarq.learners.scout.optimism import new_surplus, quota_of
from hierarq.learners.scout.planning import LOWEST, Imagined, ModelPlan, Reach, plan_in_model
from hierarq.learners.scout.programs.situations import ImaginedSituations
from hierarq.learners.scout.samples import SAMPLE
from hierarq.learners.scout.sampling import LearnedWorld
from hierarq.learners.scout.search import VISIT, new_search_state
from hierarq.tables.cells import grown
from hierarq.tables.tree import ROOT

CONCLUSION = record(step="i8", rows="i8", is_final="?", is_closed="?", gain="f8")
REVIEW = record(step="i8", tried="i8", loss="f8", is_uncertain="?")


class Scout(ScoutRule):
    """flatten: once the hierarchy has little more to teach, let the root take any action itself. The greedy
    policy does so only where that has been tried and is better.
    counterfactual: under a reward machine, count each step in every stage.
    """

    flatten: bool = False
    counterfactual: bool = True  # type: ignore[misc]

    summary = "The default: plans through the hierarchy in a factored model that it learns"
    reuses = "samples"

    @property
    def aim(self) -> str:
        return "optimal" if self.flatten else "hierarchical"

    @property
    def fixed_steps(self) -> None:
        return None

    def arrange(self, call_tree: CallTree) -> Task:
        root = call_tree.root
        if self.flatten and root.policy:
            raise SettingError(f"flatten cannot add choices to task {root.name!r}, whose policy is fixed.")
        return replace(root, children=[*root.children, *call_tree.actions]) if self.flatten else root

    def rehearsal(self, call_tree: CallTree) -> tuple[list[Learner], type] | None:
        """EHQ is sure of the hierarchical optimum if every task sees its price. If not, MAXQ is quicker at first."""
        if self.flatten:
            return None
        contracts = {contract_of(task) for task in tasks_under(Ehq().arrange(call_tree))[1:]}
        return [Ehq()] if contracts == {SUBSIDISED} else [Maxq(), Ehq()], LearnedWorld

    @compiled_field
    def is_escape(self) -> Array:
        call_tree, found = self.memory.layout.call_tree, np.zeros(len(self.tree.edges), bool)
        found[call_tree.nodes[ROOT].edges[-len(call_tree.actions) :]] = self.flatten
        return found

    def view(self, call_tree: CallTree, node: int) -> View:
        return call_tree.readers.everything

    def features(self, call_tree: CallTree) -> View:
        """Any programs' memories, the world's variables, and what the tasks derive from those alone."""
        readers, memories = call_tree.readers, set(call_tree.readers.variables.memory.values())
        views = (view for edge in call_tree.edges for view in (edge.completion_view, edge.reward_view))
        seen = [*readers.everything, *(reader for view in views for reader in view)]
        of_world = [reader for reader in seen if memories.isdisjoint(reader.reads)]
        return tuple(dict.fromkeys([*(each for each in readers.everything if each.name in memories), *of_world]))

    def imagine(self) -> Imagined:
        world = Imagination(self.memory, self.history, self.constants)
        return ImaginedSituations(world, self.history, self.constants) if world.experience.left_out else world

    def _plan(self, imagination: Imagined, reach: Reach, caution: float, haste: float = 1.0) -> ModelPlan:
        tree = imagination.tree()
        tree.allowed[:, self.is_escape] &= self.status["may_leave"]
        return plan_in_model(imagination, tree, caution, 1 - haste * self._step_share, reach, self.control)

    @property
    def _step_share(self) -> float:
        """Of a live time limit, or 0."""
        return 1 - float(self.control.free_loops["within_limit"])

    def prepare(self) -> None:
        status, step = self.status, int(self.control.clock["step"])
        if not status["is_due"]:
            return
        is_known = step > 2 * status["surprised_at"] if status["has_met_chance"] else status["has_been_exhausted"]
        status["may_leave"] |= self.flatten and is_known
        imagination = self.imagine()
        world = imagination.world
        status["has_met_chance"] |= world.experience.has_met_chance
        status["left_out"] = world.experience.left_out
        plan = self._plan(imagination, Reach.FROM_STARTS, self.constants.caution)
        self.keep(new_surplus(plan, self.constants))
        self.keep(new_novelty(world.samples, world.effects, len(imagination.predicted.knowledge)))
        self._keep_graph(imagination, plan)
        status["is_due"], status["is_exhausted"] = False, False
        status["placed"], status["planned_at"] = imagination.seen, step

    def _keep_graph(self, imagination: Imagined, plan: ModelPlan) -> None:
        arrays, room, seen = self.memory.arrays, len(imagination.predicted.codes), imagination.seen
        for each in imagination.for_search():
            self.keep(each)
        arrays["plan_allowed"], arrays["plan_ends"] = (grown(each, room)[:room] for each in plan.tree[2:4])
        arrays["plan_place"], arrays["plan_seen"] = np.arange(seen, dtype=np.int32), np.zeros(room, np.int32)
        arrays["plan_seen"][:seen] = np.arange(1, seen + 1)
        starts, points = np.flatnonzero(self.history.seen["is_start"]), arrays["plan_ends"].size + 1
        arrays["plan_starts"] = np.append(starts, np.zeros(room - len(starts), int))
        arrays["plan_visits"], arrays["plan_queue"] = np.zeros(points, VISIT), np.zeros(points, np.int64)
        quota = self._quota(imagination.world.history)
        arrays["search_state"] = new_search_state(len(starts), quota, min(quota, self._own_quota()))

    def _quota(self, history: Counts) -> int:
        """While nothing has been left to chance, it tries everything once before it tries anything again."""
        return max(1, int(quota_of(history.pairs["tries"], self.constants))) if self._retries else 1

    def _own_quota(self) -> int:
        """Where the world may hide some state, each situation is due tries of its own too, which would show that."""
        return self._quota(self.history) if self._retries and may_hide_state(self.memory.layout) else 0

    @property
    def _retries(self) -> bool:
        return bool(self.status["has_met_chance"] or self.status["has_been_exhausted"])

    def _greedy_plan(self, imagination: Imagined, reach: Reach = Reach.FROM_STARTS, haste: float = 1.0) -> ModelPlan:
        """Once it may leave its hierarchy, one guess costs more than any way that it has tried."""
        caution = imagination.seen if self.status["may_leave"] else self.constants.caution
        return self._plan(imagination, reach, caution, haste)

    def _plan_within_limit(self, imagination: Imagined, reach: Reach) -> ModelPlan:
        """A discount that stands for a time limit may undervalue a long way that fits, so try with hardly any too."""
        hasty = self._greedy_plan(imagination, reach)
        if hasty.long_run or hasty.gamma == self.history.totals["gamma"] or not self._step_share:
            return hasty
        patient, limit = self._greedy_plan(imagination, reach, self.constants.caution), round(1 / self._step_share)
        return max(hasty, patient, key=lambda plan: return_within(patient, plan.policy, limit))

    def conclude(self, final: bool) -> bool:
        last, step = self.memory.record("conclusion", CONCLUSION, step=NONE), int(self.control.clock["step"])
        has_changed = final or self.status["has_met_chance"] or self.flatten
        news_at = step if has_changed else self.status["surprised_at"]
        is_current = news_at <= last["step"] and (last["is_final"] or not final)
        rows = np.arange(last["rows"] * is_current, len(self.memory.layout.states))
        if is_current and not len(rows):
            return False
        if not (is_current and self._read_values(rows)):
            last["step"], last["is_final"] = step, final
            self._work_out_values(final)
        last["rows"] = len(self.memory.layout.states)
        return self.memory.arrays["q"] is not self.q

    def _work_out_values(self, final: bool) -> None:
        """A state that it has not seen gets the values of the imagined state with the same variables."""
        layout, arrays, imagination = self.memory.layout, self.memory.arrays, self.imagine()
        rows = np.arange(len(layout.states))
        imagination.consider(rows)
        arrays["conclusion"]["is_closed"] = imagination.is_closed
        reach = Reach.EVERYWHERE if final else Reach.FROM_ANY_STATE
        plan = self._plan_within_limit(imagination, reach)
        arrays["greedy_values"] = plan.by_edge()
        arrays["conclusion"]["gain"] = plan.long_run.gain_from(plan.starts) if plan.long_run else 0.0
        predicted = imagination.by_features()
        arrays["greedy_keys"], arrays["greedy_places"] = predicted.keys, predicted.places
        self._read_values(rows)
        if not layout.is_live:  # no more rows can come
            del arrays["greedy_values"], arrays["greedy_keys"], arrays["greedy_places"]

    def _read_values(self, rows: Array) -> bool:
        """Fill in `q` from the last conclusion. False if a new one would have values for a row that this lacks."""
        arrays, seen = self.memory.arrays, self.history.number[rows].astype(int) - 1
        places = places_of(arrays["greedy_keys"], arrays["greedy_places"], self.codes[rows], self.variables)
        places = np.where((seen != NONE) & (self.control.clock["step"] == arrays["conclusion"]["step"]), seen, places)
        arrays["q"] = grown(arrays["q"], len(self.memory.layout.states))
        arrays["q"][rows] = LOWEST
        arrays["q"][rows[places != NONE]] = arrays["greedy_values"][places[places != NONE]]
        return bool((places != NONE).all() or not arrays["conclusion"]["is_closed"][0])

    def has_met_chance(self) -> bool:
        return bool(self.status["has_met_chance"])

    def is_steady(self) -> bool:
        """Whether it has nothing left to try, and its last two policies lose little in its present model."""
        last, step = self.memory.record("review", REVIEW, loss=np.inf).copy(), int(self.control.clock["step"])
        layout, imagine = self.memory.layout, functools.cache(self.imagine)
        is_world_enough = memories_of(layout) and not may_hide_state(layout) and imagine().is_closed
        history = imagine().world.history if is_world_enough else self.history
        tried, elapsed = np.count_nonzero(history.pairs["tries"]), step - last["step"]
        new, has_had_time = tried - last["tried"], elapsed >= 2 * default_time_limit(int(self.history.totals["states"]))
        if self.has_met_chance():
            plan = self._greedy_plan(imagine())
            loss, is_thorough = self._loss_since_review(plan), new <= MOST_NEW * tried
            is_slowing = new <= MOST_NEW**2 * elapsed  # as in a tail of ever rarer states, which has no end
            is_steady = has_had_time and (is_thorough or is_slowing) and loss + last["loss"] <= MOST_LOSS
            is_uncertain = is_steady and (not is_thorough or may_lose(plan, MOST_LOSS / 2, self.memory.seed, step))
        else:
            loss, is_uncertain = 0.0 if last["step"] else np.inf, False
            is_steady = has_had_time and new == 0 and last["loss"] == 0
        self.memory.arrays["review"][0] = step, tried, loss, is_uncertain
        return bool(is_steady)

    def _loss_since_review(self, plan: ModelPlan) -> float:
        """Of the last review's choices. This plan's take their place."""
        old_edges = self.memory.arrays.get("review_edges")
        self.memory.arrays["review_edges"] = chosen_edges(plan, int(self.history.totals["states"]))
        return np.inf if old_edges is None else loss_of_older(plan, old_edges)

    def may_be_steady_by_luck(self) -> bool:
        return bool(self.memory.arrays["review"]["is_uncertain"][0])

    def retire(self) -> bool:
        for name, array in self.memory.arrays.items():
            if name.startswith("plan_"):
                self.memory.arrays[name] = array[:0].copy()
        self.memory.arrays.pop("review_edges", None)
        return True

    def notes(self) -> Notes:
        notes = {**count_notes(self.history), "hierarchy": {"may_leave": np.array([self.status["may_leave"]])}}
        if memories := memories_of(self.memory.layout):  # so that another run can take the programs out
            counts = notes["counts"]
            counts["world_action"] = self.world_actions[counts["state"], counts["action"]]
            notes["programs"] = {"memories": np.array([memories])}
        return notes

    def estimated_gain(self) -> float:
        return float(self.memory.record("conclusion", CONCLUSION, step=NONE)["gain"])

    def take_up(self, notes: Notes) -> None:
        history, status = restore_counts(self.memory, notes), self.status
        status["has_met_chance"] = experience_of(self.memory.layout, history).has_met_chance
        status["may_leave"], status["is_due"] = notes["hierarchy"]["may_leave"][0], True
        status["surprised_at"] = self.control.clock["step"]
        self.memory.arrays.pop("conclusion", None)

    def take_samples(self, samples: Columns, states: list[Any]) -> None:
        inherited = np.zeros(len(samples["count"]), SAMPLE)
        inherited["next"], inherited["duration"] = samples["next_state"], samples.get("duration", 1.0)
        for name in ("state", "action", "count", "reward"):
            inherited[name] = samples[name]
        self.memory.arrays["inherited"] = inherited
        memories = memories_of(self.memory.layout)
        codes = self.memory.layout.coding([(*row, *[None] * memories) for row in states], lenient=True)
        self.memory.arrays["inherited_codes"] = codes[:, memories:].copy()
        self.status["is_due"] = True
