"""One Soar agent in this process, with no port open, driven a decision at a time over SML."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hierarq.errors import HierarqError, extra

_MOST_DECISIONS = 10  # Soar needs one to open a substate and one to choose in it


class Kernel:
    def __init__(self, rules: str, seed: int) -> None:
        sml = extra("soar_sml", "soar")
        self._kernel = sml.Kernel.CreateKernelInCurrentThread(True, sml.Kernel.kSuppressListener)
        self._agent = self._kernel.CreateAgent("hierarq")
        self._input = self._agent.GetInputLink()
        self._state = self._input.CreateIdWME("state")
        self._shown: dict[str, tuple[int | str, Any]] = {}
        self._offers: dict[str, Any] = {}
        self._reward = None
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "agent.soar")).write_text(rules, encoding="ascii")
            if not self._agent.LoadProductions(str(path)):
                raise HierarqError(f"Soar refused the rules: {self._agent.GetLastErrorDescription()}")
        for line in ("soar stop-phase input", "trace 0", f"srand {seed}"):
            self.command(line)

    def close(self) -> None:
        self._kernel.Shutdown()

    def command(self, line: str) -> str:
        answer = self._agent.ExecuteCommandLine(line)
        if not self._agent.GetLastCommandLineResult():
            raise HierarqError(f"Soar refused {line!r}: {answer}")
        return answer

    def show(self, features: Mapping[str, int | str]) -> None:
        for name, value in features.items():
            old, element = self._shown.get(name, (None, None))
            if value != old:
                if element:
                    element.DestroyWME()
                create = self._state.CreateIntWME if isinstance(value, int) else self._state.CreateStringWME
                self._shown[name] = value, create(name, value)

    def pay(self, reward: float) -> None:
        self._reward = self._input.CreateFloatWME("reward", reward)

    def withdraw(self, task: str) -> None:
        """Take a task's offer back. That retracts its operator, and any substate below it."""
        if task in self._offers:
            self._offers.pop(task).DestroyWME()

    def choose(self, task: str, choices: Iterable[str], achieved: bool = False) -> str:
        """Offer these choices to a task, and run Soar until it has picked one."""
        self.withdraw(task)
        offer = self._offers[task] = self._input.CreateIdWME("offer")
        for attribute, value in [
            ("task", task),
            *[("achieved", "yes")] * achieved,
            *(("can", each) for each in choices),
        ]:
            offer.CreateStringWME(attribute, value)
        for _ in range(_MOST_DECISIONS):
            self._agent.Commit()
            self._agent.RunSelf(1)
            if self._reward:
                self._reward.DestroyWME()
                self._reward = None
            if self._agent.GetNumberCommands():
                command = self._agent.GetCommand(0)
                command.AddStatusComplete()
                return command.GetParameterValue("name")
        raise HierarqError(f"Soar made no choice for task {task!r}.")

    def learned(self) -> dict[tuple[str, frozenset[tuple[str, str]]], float]:
        """Each RL rule's value, by its table and the features that it tests."""
        values = {}
        for rule in self.command("print --rl --full").split("sp {")[1:]:
            table, value = re.findall(r"\^table ([^\s)]+)", rule)[0], re.findall(r"= *([^\s)]+)\)", rule)[0]
            state = re.search(r"\^state (<\S+?>).*?\(\1(.*?)\)", rule, re.DOTALL)
            tests = re.findall(r"\^\|?([^\s|]+)\|?\s+\|?([^\s|]+)", state[2]) if state else []
            values[table.strip("|"), frozenset(tests)] = float(value)
        return values
