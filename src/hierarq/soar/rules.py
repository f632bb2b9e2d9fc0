"""Writing a hierarchy as Soar rules: a substate per task, RL rules for each table, and reward links.

Predicates are Python, so the environment evaluates them. Its input link holds:

    ^state     each variable and derived feature
    ^offer     for each task that may have to choose: ^task, and ^can for each open choice
    ^reward    the last action's reward, for one decision

A task that ends is offered only `finish`. Choosing that gives its last choice an ordinary terminal
update; retracting the substate instead would update only the immediate-reward part of the value.
The tables are spelled out with `gp`, because Soar 9.6.5 garbles templates that fire in substates.
"""

import math
from collections.abc import Hashable, Iterator

from hierarq.describe.call_tree import NONE, call_tree_of, has_programs
from hierarq.describe.domain import Domain
from hierarq.describe.task import Task
from hierarq.errors import LimitError, ProblemError, SettingError, is_number
from hierarq.soar.symbols import Symbols
from hierarq.tables.explore import stationary_model_of

FINISH = "finish"
MAX_RULES = 500_000

_FRAME = """\
chunk never
rl --set learning on
rl --set learning-policy sarsa
rl --set learning-rate {alpha!r}
rl --set discount-rate {gamma!r}
rl --set temporal-extension off
decide indifferent-selection --boltzmann
decide indifferent-selection --temperature {temperature!r}
soar max-goal-depth {depth}
soar max-gp {most_rules}

sp {{enter*root
   (state <s> ^superstate nil ^io <io>)
   (<io> ^input-link <in> ^output-link <out>)
-->
   (<s> ^task {root} ^input <in> ^output <out>)}}

sp {{enter*subtask
   (state <s> ^attribute operator ^impasse no-change ^superstate <parent>)
   (<parent> ^operator.call <task> ^input <in> ^output <out>)
-->
   (<s> ^task <task> ^input <in> ^output <out>)}}

sp {{propose*finish
   (state <s> ^task <task> ^input.offer <offer>)
   (<offer> ^task <task> ^can finish)
-->
   (<s> ^operator <o> + >)
   (<o> ^name finish)}}

sp {{apply*announce
   (state <s> ^operator.name <name> ^output <out>)
-->
   (<out> ^choose.name <name>)}}

sp {{apply*tidy
   (state <s> ^operator <o> ^output <out>)
   (<out> ^choose <command>)
   (<command> ^status complete)
-->
   (<out> ^choose <command> -)}}
"""


class Rules:
    """The rules' `text`, and the symbols that it uses for tasks, edges, tables and features."""

    def __init__(self, domain: Domain, root: Task | None, alpha: float, temperature: float) -> None:
        if not (is_number(alpha) and 0 <= alpha <= 1 and is_number(temperature) and temperature > 0):
            raise SettingError(
                f"Soar needs an alpha from 0 to 1 and a temperature above 0, not {alpha!r} and {temperature!r}."
            )
        model = stationary_model_of(domain)
        if extras := model.extras:
            raise ProblemError(f"Soar's rules count plain steps to an episode's end, so they cannot have {extras[0]}.")
        if has_programs(root):
            raise ProblemError("Soar's rules cannot hold a program; give a hierarchy of Tasks.")
        states = model.states
        self.call_tree = call_tree = call_tree_of(domain, root)
        for node in call_tree.nodes:
            if node.task.policy or (node.until and not {0, 1}.issuperset(node.until(states))):
                raise ProblemError(
                    f"Soar's rules cannot hold the fixed policy or chance end of task {node.task.name!r}."
                )
        task_word, feature_word = Symbols(), Symbols()
        self.tasks = [task_word(node.task.name) for node in call_tree.nodes]
        readers = dict.fromkeys(reader for edge in call_tree.edges for reader in edge.whole_view)
        self.features = {reader: feature_word(_Named(reader.name)) for reader in readers}
        self._words = Symbols()
        self._ranges = {each: [str(self.token(value)) for value in dict.fromkeys(each(states))] for each in readers}
        self.choices, self.tables = list[str](), list[str]()
        for node, task in zip(call_tree.nodes, self.tasks, strict=True):
            word, table_of = Symbols(FINISH), dict[object, str]()
            for edge in (call_tree.edges[number] for number in node.edges):
                self.choices.append(word(_Named(edge.name)))
                self.tables.append(table_of.setdefault((edge.table, edge.whole_view), f"{task}*{self.choices[-1]}"))
        views = dict(zip(self.tables, (edge.whole_view for edge in call_tree.edges), strict=True))
        if (size := sum(math.prod(len(self._ranges[each]) for each in view) for view in views.values())) > MAX_RULES:
            raise LimitError(f"this agent needs {size:,} Soar rules, past the limit of {MAX_RULES:,}. Narrow a `sees`.")
        depth = max(len(call_tree.stack(node)) for node in range(len(call_tree.nodes))) + 2
        frame = _FRAME.format(
            alpha=float(alpha),
            gamma=domain.gamma,
            temperature=float(temperature),
            depth=depth,
            most_rules=MAX_RULES,
            root=self.tasks[0],
        )
        rules = (rule for name in call_tree.task_names for rule in self._task_rules(call_tree.nodes_of(name)[0]))
        self.text = "\n".join([frame, *dict.fromkeys(rules)])

    def token(self, value: Hashable) -> int | str:
        """A feature's value as Soar sees it."""
        return value if type(value) is int and abs(value) < 2**31 else self._words(value)

    def _task_rules(self, node: int) -> Iterator[str]:
        task, word = self.call_tree.nodes[node].task, self.tasks[node]
        yield f"### {word}\n"
        for number in self.call_tree.nodes[node].edges:
            edge, choice, table = self.call_tree.edges[number], self.choices[number], self.tables[number]
            call = "" if edge.child == NONE else f" ^call {self.tasks[edge.child]}"
            yield _rule(
                f"propose*{word}*{choice}",
                [f"(state <s> ^task {word} ^input.offer <offer>)", f"(<offer> ^task {word} ^can {choice})"],
                ["(<s> ^operator <o> +)", f"(<o> ^name {choice} ^table {table}{call})"],
            )
            seen = " ".join(f"^{self.features[each]} [{' '.join(self._ranges[each])}]" for each in edge.whole_view)
            looks = ["(<s> ^input.state <state>)", f"(<state> {seen})"] if seen else []
            conditions = ["(state <s> ^operator <o> +)", f"(<o> ^table {table})", *looks]
            yield _rule(f"value*{table}", conditions, ["(<s> ^operator <o> = 0.0)"], "gp" if seen else "sp")
        state = f"(state <s> ^task {word} ^reward-link <link> ^input <in>)"
        others = "".join(f"<> {float(reward)!r} " for reward in task.routing)
        test = f"{{ {others}<value> }}" if others else "<value>"
        yield _rule(f"reward*{word}", [state, f"(<in> ^reward {test})"], ["(<link> ^reward.value <value>)"])
        for place, (reward, becomes) in enumerate(task.routing.items(), 1):
            pays = [f"(<link> ^reward.value {float(becomes)!r})"]
            yield _rule(f"route*{word}*{place}", [state, f"(<in> ^reward {float(reward)!r})"], pays)
        if task.bonus:
            achieved = [state, "(<in> ^offer <offer>)", f"(<offer> ^task {word} ^achieved yes)"]
            yield _rule(f"bonus*{word}", achieved, [f"(<link> ^reward.value {float(task.bonus)!r})"])


class _Named:
    """A thing that is equal to no other, whatever its name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name


def _rule(name: str, conditions: list[str], actions: list[str], command: str = "sp") -> str:
    return "\n   ".join([f"{command} {{{name}", *conditions]) + "\n   ".join(["\n-->", *actions]) + "}\n"


def soar_rules(domain: Domain, root: Task | None = None, alpha: float = 0.3, temperature: float = 1.0) -> str:
    """The agent as the text of a .soar file."""
    return Rules(domain, root, alpha, temperature).text
