"""The parts of a hierarchy: tasks, the calls between them, and primitive actions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeAlias

from hierarq.describe.actions import name_of
from hierarq.describe.programs.language import ProgramCall, misuse_of
from hierarq.errors import ProblemError, is_hashable, is_number, ordered, unknown

Root: TypeAlias = "Task | ProgramCall | None"
Predicate = Callable[..., Any]
Feature = str | Callable[..., Any]  # a state variable's name, or a function of some of them
Sees = Iterable[Feature] | None
AUCTIONS = ("first-price", "second-price")
CONTRACTS = ("plain", "subsidised", "on trial")
PLAIN, SUBSIDISED, ON_TRIAL = range(3)


@dataclass(frozen=True, eq=False)
class Action:
    """A primitive action whose reward (its Q, in a flat learner) is indexed by `sees` alone."""

    name: Any  # the action itself
    sees: Sees = None

    def __post_init__(self) -> None:
        if not is_hashable(self.name) or isinstance(self.name, Task | Call | Action):
            raise ProblemError(f"an Action needs one of the domain's actions, not {self.name!r}.")
        vars(self).update(sees=checked_sees(self.sees, f"action {self.name!r}"))


@dataclass(frozen=True, eq=False)
class Offered(Action):
    """An option of a program's `Choose`."""

    choice_point: str = ""  # its label and line


@dataclass(frozen=True, eq=False)
class Call:
    """A child as one parent uses it.

    when: a guard; the child can be called only where it holds.
    sees: narrows the child's completion term (its whole Q, in `layered-sarsa`).
    shares: a name. In `maxq` and `layered-sarsa`, one parent's calls with the same name share that
        table, as the bindings of one parameterised call do.
    """

    child: Any  # a Task, a called program, an Action, or one of the domain's actions
    when: Predicate | None = None
    sees: Sees = None
    shares: str | None = None

    def __post_init__(self) -> None:
        if misuse := misuse_of(self.child):
            raise ProblemError(misuse)
        if not is_hashable(self.child) or isinstance(self.child, Call):
            raise ProblemError(f"{self.child!r} cannot be called; use a Task, an Action or an action.")
        if not isinstance(self.shares, str | None):
            raise ProblemError(f"the call of {self.name!r}: shares must be a name, not {self.shares!r}.")
        _check_function(self.when, f"the call of {self.name!r}: when")
        vars(self).update(sees=checked_sees(self.sees, f"the call of {self.name!r}"))

    @property
    def choice(self) -> Any:
        """A task's name, or an action."""
        return self.child.name if isinstance(self.child, Task | Action | ProgramCall) else self.child

    @property
    def name(self) -> str:
        return name_of(self.choice)


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A subtask that chooses among its children until `until` holds or the episode ends.

    children: actions, `Action`s, `Task`s, called programs and `Call`s. Ties go to the one listed first.
    until: where the task ends, or the probability that it ends on arriving. It cannot be called where it must end.
    starts: where it can be called instead; it then takes at least one step.
    sees: the variables and derived features that index its tables. The default is every variable.
    pseudo_reward: a number, or a function of the state where it ends, which steers `maxq` and `.recursive`.
    routing: for `layered-sarsa`, what this task receives in place of each listed reward.
    bonus: for `layered-sarsa`, an internal reward for reaching `until`.
    policy: fixes its choices. A function of state variables that gives an action or a task's name, or a dict of
        their probabilities.
    """

    name: str
    children: Iterable[Any]
    until: Predicate | None = None
    sees: Sees = None
    pseudo_reward: Any = None
    starts: Predicate | None = None
    routing: Mapping[float, float] = field(default_factory=dict)
    bonus: float = 0.0
    policy: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ProblemError(f"a task's name must be a string that is not empty, not {self.name!r}.")
        place = f"task {self.name!r}"
        children = ordered(self.children, f"{place}: children")
        if not children:
            raise ProblemError(f"{place} has nothing to call; give it at least one child.")
        for child in children:
            if not is_hashable(child):
                raise ProblemError(f"{place}: {child!r} is not a Task, a Call, an Action or an action.")
        if is_number(amount := self.pseudo_reward):
            vars(self).update(pseudo_reward=lambda paid=amount: paid)
        for function in ("until", "starts", "pseudo_reward", "policy"):
            _check_function(getattr(self, function), f"{place}: {function}")
        if self.policy and self.pseudo_reward:
            raise ProblemError(f"{place} has a fixed policy, which a pseudo_reward cannot steer; give one of them.")
        if not isinstance(self.routing, Mapping):
            raise ProblemError(f"{place}: routing must map rewards to rewards, such as {{19: -1}}.")
        for amount in (self.bonus, *self.routing, *self.routing.values()):
            if not is_number(amount):
                raise ProblemError(f"{place}: its bonus and routing must be finite numbers, not {amount!r}.")
        vars(self).update(children=children, sees=checked_sees(self.sees, place))

    @property
    def calls(self) -> list[Call]:
        return [child if isinstance(child, Call) else Call(child) for child in self.children]

    @property
    def subtasks(self) -> "list[Task]":
        return [call.child for call in self.calls if isinstance(call.child, Task)]

    def __repr__(self) -> str:
        return f"Task({self.name!r}, {[call.choice for call in self.calls]})"


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Market(Task):
    """Tasks that offer the same contract. Under `ehq` each call goes to the highest bidder.

    To `solve` and the other learners it is a task that chooses among its bidders.

    bidders: tasks whose `until` and `starts` agree.
    rule: "first-price", where the winner pays its bid, or "second-price", where it pays the next best.
    """

    rule: str = AUCTIONS[0]

    def __init__(self, name: str, bidders: Iterable[Task], rule: str = "first-price") -> None:
        bidders = ordered(bidders, f"market {name!r}: bidders")
        if not bidders or not all(isinstance(each, Task) for each in bidders):
            raise ProblemError(f"market {name!r} needs one or more Tasks as its bidders, not {list(bidders)}.")
        if rule not in AUCTIONS:
            raise ProblemError(f"market {name!r}: {unknown('rule', rule, AUCTIONS)}")
        sees = None if any(each.sees is None for each in bidders) else [seen for each in bidders for seen in each.sees]
        super().__init__(name, bidders, bidders[0].until, sees, starts=bidders[0].starts)
        vars(self).update(rule=rule)


@dataclass(frozen=True)
class Leaves:
    """The `until` of a reward machine's subtask. It shows learners that the task runs in only one stage."""

    own_stage: Any
    place: int  # among the machine's open stages

    def __call__(self, stage: Any) -> bool:
        return bool(stage != self.own_stage)


class Bidder(NamedTuple):
    market: Market
    call: int  # the market's place among its parent's children


@dataclass(frozen=True, eq=False, repr=False)
class Contractor(Task):
    """A task as EHQ has arranged it: under a contract, and perhaps as one of several bidders for its call."""

    contract: int = PLAIN
    bidder: Bidder | None = None


def tasks_under(top: Task) -> list[Task]:
    """Itself and all below it, each once."""
    found = {top: None}
    for task in (waiting := [top]):
        waiting += [child for child in dict.fromkeys(task.subtasks) if child not in found]
        found.update(dict.fromkeys(task.subtasks))
    return list(found)


def contract_of(task: Task) -> int:
    return task.contract if isinstance(task, Contractor) else PLAIN


def fields_of(task: Task) -> dict[str, Any]:
    """The keywords that make a plain `Task` like this one, whatever its class."""
    return {each.name: getattr(task, each.name) for each in fields(Task)}


def _check_function(function: Any, place: str) -> None:
    if function is not None and not callable(function):
        raise ProblemError(f"{place} must be a function of state variables, not {function!r}.")


def checked_sees(sees: Any, place: str) -> tuple[Feature, ...] | None:
    if sees is None:
        return None
    features = ordered(sees, f"{place}: sees")
    for feature in features:
        if not isinstance(feature, str) and not callable(feature):
            raise ProblemError(f"{place}: sees holds {feature!r}; use variables' names or functions of them.")
    return features
