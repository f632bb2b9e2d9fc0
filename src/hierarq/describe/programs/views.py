"""What the tasks that programs become see. docs/programs.md gives the rules."""

import functools
from typing import Any

from hierarq.describe.programs.frames import Frame
from hierarq.describe.programs.met import Met
from hierarq.describe.programs.sees import Sight
from hierarq.describe.programs.shape import Offer, Shape
from hierarq.describe.programs.situation import SituationVariables
from hierarq.describe.reading import names_read_by, reading
from hierarq.describe.task import Action, Feature, Task, checked_sees, tasks_under


class Views:
    def __init__(self, met: Met, shapes: dict[str, Shape], variables: SituationVariables) -> None:
        self.met, self.shapes, self.variables, self.world = met, shapes, variables, variables.world
        self._features: dict[tuple[str, Sight], list[Feature]] = {}
        self._followers: dict[tuple[str, Any], set[str | None]] = {}
        for path, option, callee in met.leads:
            self._followers.setdefault((variables.task_names(path)[-1], option), set()).add(callee)

    def default(self, task: str) -> list[Feature]:
        sees = checked_sees(self.shapes[task].program.sees, f"program {task!r}")
        return [*(self.world if sees is None else sees), self.variables.memory[task]]

    def external(self, task: str) -> list[Feature] | None:
        """None if that is not narrower than the default."""
        sees = checked_sees(self.shapes[task].program.external, f"program {task!r}: external")
        return None if sees is None else [*sees, self.variables.memory[task]]

    def shown_to_callers(self, task: str) -> list[Feature]:
        return [*(checked_sees(self.shapes[task].program.callers_see, f"program {task!r}: callers_see") or ())]

    def of_offer(self, task: str, offer: Offer, callees: dict[str, list[Task]]) -> list[Feature]:
        """An option that leads straight to a call holds that call's value too, and so sees all that it depends on."""
        sees = self.default(task) if offer.sight is None else self._features_of(task, offer.sight)
        followers = self._followers.get((task, offer.option), set())
        called = [callee for name, tasks in callees.items() if name in followers for callee in tasks]
        shown = [each for callee in called if callee.name in self.shapes for each in self.shown_to_callers(callee.name)]
        return [*sees, *shown, *(variable for callee in called for variable in self.world_read_by(callee))]

    def memory_under(self, top: Task) -> list[str]:
        memory = self.variables.memory
        return [memory[task.name] for task in tasks_under(top) if task.name in memory]

    def world_read_by(self, top: Task) -> list[str]:
        """The state variables that anything from this task down sees or asks about."""
        tasks = tasks_under(top)
        programs = {self.shapes[task.name].program.name for task in tasks if task.name in self.shapes}
        read = {variable for program, variable in self.met.asked if program in programs}
        for task in tasks:
            for feature in _seen_by(task):
                read.update(names_read_by(feature, f"task {task.name!r}: sees"))
        return [variable for variable in self.world if variable in read]

    def _features_of(self, task: str, sight: Sight) -> list[Feature]:
        """Made once, so that all the options of a choice share them."""
        if (task, sight) not in self._features:
            memory, features = self.variables.memory[task], list[Feature]()
            for place, (name, reads, is_variable) in enumerate(sight.features):
                value = functools.partial(_value_of_feature, sight, place)
                features.append(name if is_variable else reading([memory, *reads], value, name))
            self._features[task, sight] = features + [memory] * (not sight.reads_memory)
        return self._features[task, sight]


def _seen_by(task: Task) -> set[Feature]:
    """The task's own `sees` serves each completion, and each action's reward, that has no other."""
    given = [call.sees for call in task.calls]
    actions = [call.child for call in task.calls if not isinstance(call.child, Task)]
    given += [action.sees if isinstance(action, Action) else None for action in actions]
    return {feature for sees in given for feature in (task.sees if sees is None else sees) or ()}


def _value_of_feature(sight: Sight, place: int, frame: Frame | None, *values: Any) -> Any:
    """None unless the frame stands at a choice with this `sees`."""
    seeing = frame and frame.seeing
    return seeing.functions[place](*values) if seeing and seeing.sight == sight else None
