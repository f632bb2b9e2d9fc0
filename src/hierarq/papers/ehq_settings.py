"""The learners of the EHQ paper, at its settings: values that start at 0, and α and ε falling as 1 / (1 + t / C)."""

from typing import Any

from hierarq.learners.core.schedules import Harmonic

LEARNERS = ("q", "maxq", "ehq")
BUDGETS = {"hofuel": (100_000, 100), "taxi": (1_000_000, 30), "taxi-fuel": (30_000_000, 12)}  # steps and seeds
STATED = 2000, 400  # Cα and Cε, which the paper gives for HOFuel alone
# Cα and Cε with t in steps, from `python benchmarks/ehq_constants.py`.
TUNED = {
    "hofuel": {"q": (10**8, 100), "maxq": (10**6, 100), "ehq": (10**7, 3000)},
    "taxi": {"q": (10**5, 100), "maxq": (10**5, 100), "ehq": (10**8, 100)},
    "taxi-fuel": {"q": (10**8, 10**7), "maxq": (10**8, 3000), "ehq": (10**8, 10**7)},
}
# On Marthi's taxi the returns are very noisy, so α falls four times as fast as by default.
MARTHI_STEPS, MARTHI_ALPHA = 30_000_000, Harmonic(1, per="reversal")
_FORMS: dict[str, dict[str, Any]] = {
    "ehq": {"reference": "worst", "to_the_letter": True},
    "maxq": {"off_policy": False},
}


def as_published(learner: str, c_alpha: float, c_epsilon: float, per: str = "step") -> dict[str, Any]:
    """Keywords for `train`. `per` says what t counts."""
    schedules = {"alpha": Harmonic(c_alpha, per=per), "epsilon": Harmonic(c_epsilon, per=per)}
    return {"learner": learner, **schedules, "initial": 0, **_FORMS.get(learner, {})}
