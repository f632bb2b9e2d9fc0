"""Every number that was chosen for `scout`. `benchmarks/constants.py` halves and doubles each."""

from typing import NamedTuple


class Constants(NamedTuple):
    # The model.
    prior: float = 1.0  # the samples that a prior belief is worth; one, as in Laplace's rule of succession
    width: float = 2.0  # a forecast with this many times the outcomes of any tried pair has pooled unlike states
    imagined: float = 1000.0  # states, times the square root of those seen: enough to close a small problem at once
    caution: float = 1e-4  # the share of its worth that a guess loses, so that a tie goes to what has been tried

    # Time.
    round: float = 1 / 8  # of the steps so far. It plans once a round, so the plans of a run are few
    search_share: float = 1 / 2  # of a round with no surprise, for the untried. The rest follows the plan and tests it
    search_work: float = 256.0  # under chance, the links searched that count as a step: about as long as one takes live

    # Optimism about what has been tried: z² = optimism × (the mean tries of a pair) ** growth.
    optimism: float = 1 / 2  # so that z is 1 after four tries, and 2 after 64
    growth: float = 1 / 2  # above 0, so that it never stops exploring, and below 1, so that it explores ever less
    horizon: float = 5.0  # the steps over which bonuses add up. Errors do not, so more would overrate long detours
