"""A learner: its settings, its tables and its rule. All that the rest of hierarq needs of it is a method here."""

import dataclasses
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from hierarq.describe.call_tree import CallTree
from hierarq.describe.objective import Objective
from hierarq.describe.reading import View
from hierarq.describe.task import Task
from hierarq.errors import SettingError, is_number, whole_number
from hierarq.jit import Array
from hierarq.learners.core.control import NEVER
from hierarq.learners.core.declarations import Declared, declarations, declared_tables
from hierarq.learners.core.division import Division
from hierarq.learners.core.memory import Memory
from hierarq.learners.core.notes import Columns, Notes
from hierarq.learners.core.rule import Rule
from hierarq.learners.core.search import LATE_SHARE_ALONE
from hierarq.learners.core.table import Table
from hierarq.tables.cells import CellIndex, Keys
from hierarq.tables.unlisted.rows import ALL_CHOICES

_CHANCE_SHARE = 0.01  # of its visits
_NUMBERS: dict[Any, type] = {key: kind for kind in (bool, int, float) for key in (kind, kind.__name__)}


@dataclass_transform()
class Learner(Rule):
    """A subclass's annotated attributes are its settings. `binding.bound` gives a copy with one seed's arrays."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    summary: ClassVar[str] = ""
    flat: ClassVar[bool] = False  # whether it ignores a hierarchy
    part_names: ClassVar[tuple[str, ...]] = ()  # of the terms that a value is split into
    summed_parts: ClassVar[int] = 3  # how many of them, from the first, add up to the value
    reuses: ClassVar[str | None] = "tables"  # what it can take from an earlier run: "tables", "samples" or None
    bids: ClassVar[bool] = False  # whether a child bids its value for control
    counterfactual: ClassVar[bool] = False  # whether it is told what each step would give in a machine's other stages

    memory: Memory
    struct: Any  # itself, as kernels take it

    def __init_subclass__(cls) -> None:
        annotations = cls.__annotations__
        for name in [name for name in annotations if isinstance(vars(cls).get(name), Declared)]:
            del annotations[name]  # a table is no setting
        dataclasses.dataclass(eq=False)(cls)

    # Before there is any seed.

    @property
    def aim(self) -> str:
        """The optimum that it should reach: "optimal", "hierarchical" or "recursive"."""
        return "optimal" if self.flat else "hierarchical"

    @property
    def polls(self) -> bool:
        """Whether its greedy policy goes back to the root after every action."""
        return False

    @property
    def reach(self) -> int:
        """Whose choices it reads in a state. Where states are not listed, only those are worked out."""
        return ALL_CHOICES

    @property
    def needs_listed_states(self) -> bool:
        """Whether it keeps anything by state, or looks at one again once its choices there have ended."""
        return not self.index_names

    @property
    def named_tasks(self) -> dict[str, str]:
        """Those that have settings of their own, each with one such setting."""
        return {}

    def check(self, call_tree: CallTree) -> None:
        if type(self).update is Rule.update:
            raise SettingError(f"the learner {type(self).__name__} would learn nothing; give it a method update(step).")
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(field.default, bool) and not isinstance(value, bool):
                raise SettingError(f"{field.name} must be True or False, not {value!r}.")
            if _NUMBERS.get(field.type) is float and not is_number(value):
                raise SettingError(f"{field.name} must be a finite number, not {value!r}.")
            if _NUMBERS.get(field.type) is int and not (is_number(value) and value == int(value)):
                whole_number(field.name, value)

    def check_objective(self, goal: Objective, call_tree: CallTree) -> None:
        if goal.is_average and (reason := self.why_no_average(call_tree)):
            raise SettingError(
                f"this learner cannot learn objective='average': {reason}. Use scout, q, hamq, maxq or ehq."
            )

    def why_no_average(self, call_tree: CallTree) -> str | None:
        """None if it has a differential form, as any rule has that learns only by `Table.learn`."""
        return None

    def arrange(self, call_tree: CallTree) -> Task:
        """The root that the learner runs on, given the user's."""
        return call_tree.root

    def specialised(self, call_tree: CallTree) -> "Learner":
        """Itself, or the subclass that its settings and that arranged hierarchy call for."""
        return self

    def rehearsal(self, call_tree: CallTree) -> "tuple[list[Learner], type] | None":
        """If it needs listed states but can do without: learners to train in its place, and its class of model.

        The first of them begins, and gives way if the next does better.
        """
        return None

    def in_form(self, form: "type[Learner]") -> "Learner":
        """A learner of that subclass, with the same settings."""
        return form(**{field.name: getattr(self, field.name) for field in dataclasses.fields(self)})

    @property
    def fixed_steps(self) -> int | None:
        """The default length of a run, if that is not to be judged as it goes."""
        return None if self.index_names else 1_000_000

    @cached_property
    def index_names(self) -> dict[str, str]:
        """By table. Tables with the same keys share an index, which is named after the first of them."""
        firsts: dict[Any, str] = {}
        return {name: firsts.setdefault(each.keys, name) for name, each in declared_tables(type(self)).items()}

    @property
    def main_table(self) -> str:
        """The one whose cells are counted and searched."""
        return next(iter(self.index_names), "")

    @property
    def part_tables(self) -> tuple[str, ...]:
        """For each part of a value: the table that holds it, or is indexed like it."""
        return self.part_names or (self.main_table,)

    @property
    def chooses_by_main_table(self) -> bool:
        return type(self).value is Rule.value and type(self).greedy is Rule.greedy

    @property
    def values_are_local(self) -> bool:
        """Whether only `Table.learn` in a state, or one that looks like it, can change the values there."""
        return self.chooses_by_main_table

    def indexes(self, call_tree: CallTree) -> dict[str, Keys]:
        tables = declared_tables(type(self))
        return {name: tables[name].keys(call_tree) for name in dict.fromkeys(self.index_names.values())}

    def unlisted_indexes(self, call_tree: CallTree) -> dict[str, Keys]:
        """With any that stand in for what it would keep by state."""
        return self.indexes(call_tree)

    def view(self, call_tree: CallTree, node: int) -> View:
        """What the node's values can depend on."""
        tables = [keys.per_edge for keys in self.indexes(call_tree).values() if keys.where == "choice"]
        keys = [per_edge[edge] for per_edge in tables for edge in call_tree.nodes[node].edges]
        return call_tree.readers.union(*(key.view for key in keys if key))

    def features(self, call_tree: CallTree) -> View:
        """The variables and derived features whose values it reads."""
        return ()

    def configure(self, settings: Array, call_tree: CallTree) -> None:
        """Fill in each node's TASK_SETTINGS."""

    @property
    def exploring_episodes(self) -> int:
        return NEVER

    @property
    def late_search(self) -> float:
        """The share of its steps that it goes on searching for, once it finds nothing new."""
        return LATE_SHARE_ALONE

    # Once it is bound to a seed.

    def prepare(self) -> None:
        """Any work in Python that the rule paused for."""

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {name: getattr(self, name) for name in self.index_names}

    def index_of(self, table: str) -> CellIndex:
        return self.memory.layout.indexes[self.index_names[table]]

    def cells_of(self, table: str, edges: Iterable[int]) -> Array:
        """Each once."""
        return np.unique(np.concatenate([self.index_of(table).uses(edge)[1] for edge in edges]))

    def array_by_cell(self, name: str, dtype: Any, table: str | None = None) -> Array:
        """An array that is kept with the seed, with a row for each cell of a table, by default the main one."""
        return self.memory.by_cell(name, self.index_names[table or self.main_table], dtype)

    def initial_values(self, table: str) -> Array:
        """By node: what an untried choice is worth."""
        return self.control.settings["initial"] * declared_tables(type(self))[table].takes_initial

    def compiled_fields(self) -> dict[str, Any]:
        """What its compiled methods see as attributes of `self`."""
        numbers = [field for field in dataclasses.fields(self) if field.type in _NUMBERS]
        settings = {field.name: _NUMBERS[field.type](getattr(self, field.name)) for field in numbers}
        core = {name: getattr(self, name) for name in ("tree", "control", "search", "searches")}
        core |= {"reach": self.reach, "is_polling": self.polls}
        main = {"main": self.main} if self.tables else {}
        kind: Any = type(self)
        return {**settings, **core, **main, **{name: getattr(self, name) for name in declarations(kind)}}

    def divided(self) -> Division:
        """For `decentralised`. Only a learner that `bids` can be."""
        raise NotImplementedError

    # Results, saving and reuse.

    def conclude(self, final: bool) -> bool:
        """Bring the greedy policy up to date, changing nothing in how it learns. True if arrays have moved.

        Unless it is `final`, experience that only confirmed what was expected may be left out.
        """
        return False

    def has_met_chance(self) -> bool:
        """Whether its errors go on changing sign, more often than a moving target would explain."""
        tallies = self.main.tallies
        return bool(tallies["reversals"].sum() > _CHANCE_SHARE * tallies["visits"].sum())

    def is_steady(self) -> bool | None:
        """Whether its policy has settled since it was last asked, or None to have that judged from its main table."""
        return None

    def may_be_steady_by_luck(self) -> bool:
        return self.has_met_chance()

    def retire(self) -> bool:
        """Free what only further learning would need. True if arrays have moved."""
        return False

    def offsets(self, table: str) -> Array:
        """By node: what `parts` adds to the values in this table."""
        return np.zeros(len(self.tree.nodes))

    def estimated_gain(self) -> float:
        return float(self.control.gain["value"])

    def at_checkpoint(self, number: int, is_first_seed: bool) -> None:
        """Record any history that it keeps."""

    def notes(self) -> Notes:
        """All that it has learned or recorded besides its tables."""
        return {}

    def take_up(self, notes: Notes) -> None:
        """Go on from these notes, and from the tables that have just been filled. It is bound again afterwards."""

    def take_samples(self, samples: Columns, states: list[Any]) -> None:
        """Start from the counts of another run, whose states these are."""
        raise NotImplementedError
