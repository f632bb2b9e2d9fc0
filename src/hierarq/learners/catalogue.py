"""The learners by name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from hierarq.errors import SettingError, unknown
from hierarq.learners.alispq import Alispq
from hierarq.learners.core.learner import Learner
from hierarq.learners.ehq.learner import Ehq
from hierarq.learners.hamq import Hamq
from hierarq.learners.hocq import Hocq
from hierarq.learners.intra_option_q import IntraOptionQ
from hierarq.learners.layered_sarsa import LayeredSarsa
from hierarq.learners.maxq import Maxq
from hierarq.learners.mbie import Mbie
from hierarq.learners.q import Q
from hierarq.learners.rmax import Rmax
from hierarq.learners.sarsa import Sarsa
from hierarq.learners.scout.learner import Scout
from hierarq.learners.smdp_q import SmdpQ

LEARNERS: dict[str, type[Learner]] = {
    "q": Q,
    "sarsa": Sarsa,
    "rmax": Rmax,
    "mbie": Mbie,
    "maxq": Maxq,
    "hamq": Hamq,
    "alispq": Alispq,
    "hocq": Hocq,
    "ehq": Ehq,
    "layered-sarsa": LayeredSarsa,
    "smdp-q": SmdpQ,
    "intra-option-q": IntraOptionQ,
    "scout": Scout,
}
DEFAULT_LEARNER = "scout"


def register_learner(name: str, method: type[Learner]) -> None:
    """Make a learner of your own available by name."""
    if not (isinstance(method, type) and issubclass(method, Learner)):
        raise SettingError(f"learner {name!r} must be a subclass of hierarq.kit.Learner, not {method!r}.")
    if name in LEARNERS and LEARNERS[name].__module__.startswith("hierarq."):
        raise SettingError(f"{name!r} is a built-in learner; choose another name.")
    LEARNERS[name] = method


def learner_class(learner: str) -> type[Learner]:
    if not isinstance(learner, str) or learner not in LEARNERS:
        raise SettingError(unknown("learner", learner, LEARNERS))
    return LEARNERS[learner]


def setting_names(learner: str) -> list[str]:
    return [field.name for field in fields(learner_class(learner))]


def make_learner(learner: str, settings: Mapping[str, Any], other_keywords: tuple[str, ...] = ()) -> Learner:
    """`other_keywords` are the caller's own, which a mistyped setting may have been meant for."""
    known = setting_names(learner)
    for name in settings:
        if name not in known and (owners := [each for each in LEARNERS if name in setting_names(each)]):
            raise SettingError(
                f"learner {learner!r} has no setting {name!r}; choose one that has: {', '.join(owners)}."
            )
        if name not in known:
            raise SettingError(f"learner {learner!r}: {unknown('setting', name, [*known, *other_keywords])}")
    return LEARNERS[learner](**settings)
