"""Faults in a user's own learner. Numba's pages about one are cut down to the cause, its line, and what to do."""

import contextlib
import difflib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba import typeof
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from hierarq.errors import SettingError
from hierarq.jit.kernels import kernel_for
from hierarq.learners.core.learner import Learner
from hierarq.learners.core.step import Step
from hierarq.learners.core.table import Table

_CORE = str(Path(__file__).parent.relative_to(Path(__file__).parents[3]))


@contextlib.contextmanager
def naming_faults(learner: Learner) -> Iterator[None]:
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError) as error:
        text = re.sub(r"\x1b\[\d+m", "", str(error))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        innermost = max((place + 1 for place, line in enumerate(lines) if "Failed in nopython" in line), default=0)
        lines = lines[innermost:]
        cause = " ".join(itertools.takewhile(lambda line: not line.startswith(("During:", "File ")), lines))
        places = (line.rstrip(":") for line in lines if line.startswith("File ") and _CORE not in line)
        where, name = next(places, "one of its methods"), type(learner).__name__
        raise SettingError(f"the learner {name} cannot be compiled, at {where}: {_explained(cause, learner)}") from None


def refuse_unseeded_chance(learner: Learner, *loops: Any) -> None:
    """Numba compiles `random` and `np.random` to a generator of the thread's own, which no seed governs."""
    for loop in loops:
        own = kernel_for(learner, loop)
        signatures = [each for each in own.signatures if each[0] == typeof(learner.struct)] if own is not loop else []
        if any(re.search(r"numba_get_\w+_random_state", own.inspect_llvm(each)) for each in signatures):
            raise SettingError(
                f"the learner {type(learner).__name__} draws from `random` or `np.random`, so its runs could not be "
                "repeated. Use self.random()."
            )


def _explained(cause: str, learner: Learner) -> str:
    if "NRT required" in cause:
        return "a rule cannot make a list, a dict or an array."
    if "missing a required argument: 'node'" in cause:
        return "a hierarchical learner must pass the node too, such as step.node. A flat one needs `flat = True`."
    if not (unknown := re.search(r"Unknown attribute '(\w+)'", cause)):
        return cause[:500]
    name = unknown[1]
    if hasattr(learner, name) and type(learner).__name__ in cause:
        return f"a rule cannot read {name!r}, only a setting annotated bool, int or float, such as `k: float = 0.5`."
    close = difflib.get_close_matches(name, [*Step._fields, *dir(Table), *dir(learner)], 1)
    return f"there is no attribute {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")
