"""What an audit says of each `sees`."""

from dataclasses import dataclass
from typing import Any

from hierarq.describe.variables import State

SAFE, UNSAFE, UNPROVEN = "safe", "unsafe", "unproven"


@dataclass(frozen=True)
class Abstraction:
    task: str
    child: str | None  # whose `Call` or `Action` has this `sees`; None for the task's own
    sees: list[str]
    recursive: str
    hierarchical: str
    witness: tuple[State, ...] = ()  # states that it confuses
    choices: tuple[Any, ...] = ()  # what each of them needs. On samples, none if only their values differ
    add: str | None = None  # the variable that tells the most such states apart
    also: tuple[str, ...] = ()  # on samples, any others that were found lacking


class Verdicts:
    abstractions: list[Abstraction]

    @property
    def unsafe(self) -> list[Abstraction]:
        return [each for each in self.abstractions if UNSAFE in (each.recursive, each.hierarchical)]

    @property
    def unproven(self) -> list[Abstraction]:
        verdicts = [(each, (each.recursive, each.hierarchical)) for each in self.abstractions]
        return [each for each, both in verdicts if UNPROVEN in both and UNSAFE not in both]

    def verdicts(self) -> dict[str, list[dict[str, Any]]]:
        """As part of a report."""
        counts = f"{len(self.unsafe)} unsafe and {len(self.unproven)} unproven, of {len(self.abstractions)}"
        parts = {f"Abstractions: {counts}.": [_row(each) for each in self.unsafe + self.unproven]}
        return parts | {_advice(each): [] for each in self.unsafe + self.unproven if each.add}


def _row(found: Abstraction) -> dict[str, Any]:
    where = {"task": found.task, "child": found.child or "", "sees": ", ".join(found.sees) or "nothing"}
    return {**where, "recursively": found.recursive, "hierarchically": found.hierarchical}


def _advice(found: Abstraction) -> str:
    if found.choices:
        facts = " but ".join(
            f"{state!r} needs {need!r}" for state, need in zip(found.witness, found.choices, strict=True)
        )
    else:
        facts = f"{' and '.join(map(repr, found.witness))} look alike but differ in value"
    whose = f"the `sees` of {found.child!r}" if found.child else "its `sees`"
    is_needed = UNSAFE in (found.recursive, found.hierarchical)
    names = " and ".join(map(repr, [found.add, *found.also]))
    return f"In task {found.task!r}, {facts}. {'Add' if is_needed else 'It may help to add'} {names} to {whose}."
