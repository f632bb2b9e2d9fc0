"""Every number that was chosen for `scout`. `benchmarks/constants.py` halves and doubles each."""

from typing import NamedTuple


class Constants(NamedTuple):
    # The model.
    prior: float = 1.0  # the samples that a prior belief is worth; one, as in Laplace's rule of succession
    width: float = 4.0  # times the outcomes of any tried pair, which has shown only some: a forecast's most branches
    imagined: float = 1000.0  # states, times the square root of those seen: enough to close a small problem at once
    caution: float = 1e-4  # the share of its worth that a guess loses, so that a tie goes to what has been tried

    # Time.
    round: float = 1 / 8  # of the steps so far. It plans once a round, so the plans of a run are few
    search_share: float = 1 / 2  # of a round with no surprise, for the search. The rest follows the plan and tests it
    search_work: float = 32.0  # links searched for each link planned or step taken, so that both take about as long

    # Optimism about what has been tried. With n the mean tries of a pair, each is due a quota of n ** (1 − decay).
    decay: float = 1 / 3  # the best rate for a learner that explores first and commits later, whatever the gaps
    optimism: float = 1 / 4  # z² as a share of the quota, so that z is 1 after 8 tries, and 2 after 64
    horizon: float = 5.0  # the steps over which bonuses add up. Errors do not, so more would overrate long detours
