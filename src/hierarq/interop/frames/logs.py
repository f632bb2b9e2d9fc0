"""Turning logged steps into probabilities. Only what was logged is planned through."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hierarq.jit import Array

FEW = 10  # samples of a pair. With fewer, an outcome of one chance in four is missed over 5% of the time


@dataclass(frozen=True, repr=False)
class Coverage:
    """How much of a domain that was counted from a log rests on few samples."""

    steps: int  # that were counted
    left_out: int  # steps that lead to a state in which the log shows no way on
    not_logged: int  # pairs of a state and an action, which are taken to be unavailable
    samples: pd.DataFrame = field(compare=False)  # state, action and samples, for each pair, fewest first

    @property
    def few(self) -> pd.DataFrame:
        return self.samples[self.samples["samples"] < FEW]

    def __repr__(self) -> str:
        pairs, few = len(self.samples), len(self.few)
        sentences = [
            f"Estimated from {self.steps:,} logged steps.",
            f"{few:,} of its {pairs:,} state-action pairs ({few / pairs:.0%}) have fewer than {FEW} samples.",
        ]
        if self.not_logged:
            sentences.append(f"{self.not_logged:,} more were not logged, and are never taken.")
        if self.left_out:
            sentences.append(f"{self.left_out:,} more steps were left out, as the log shows no way on from them.")
        return " ".join(sentences)


def counted(steps: pd.DataFrame) -> pd.DataFrame:
    """A row for each distinct outcome, with its mean reward, its `samples` and its `probability`."""
    groups = steps.groupby(["pair", "state", "action", "next", "terminated", "duration"])["reward"]
    outcomes = groups.agg(reward="mean", samples="size").reset_index()
    outcomes = outcomes[_has_way_on(outcomes)]
    return outcomes.assign(probability=outcomes["samples"] / outcomes.groupby("pair")["samples"].transform("sum"))


def _has_way_on(outcomes: pd.DataFrame) -> Array:
    """By outcome. One that leads to a state with no pair is left out. So is a pair that loses half its samples."""
    is_kept, goes_on = np.ones(len(outcomes), bool), ~outcomes["terminated"].to_numpy()
    unknown = np.setdiff1d(outcomes["next"][goes_on], outcomes["state"]).tolist()
    if not unknown:
        return is_kept
    pairs, states, samples = (outcomes[name].tolist() for name in ("pair", "state", "samples"))
    to_spare = (outcomes.groupby("pair")["samples"].sum() / 2).to_dict()
    pairs_left, arrivals = outcomes.groupby("state")["pair"].nunique().to_dict(), defaultdict(list)
    for place, target in zip(np.flatnonzero(goes_on).tolist(), outcomes["next"][goes_on].tolist(), strict=True):
        arrivals[target].append(place)
    for state in unknown:
        for place in arrivals[state]:
            had_samples = to_spare[pairs[place]] > 0
            is_kept[place], to_spare[pairs[place]] = False, to_spare[pairs[place]] - samples[place]
            if had_samples and to_spare[pairs[place]] <= 0:
                pairs_left[states[place]] -= 1
                unknown += [] if pairs_left[states[place]] else [states[place]]
    return is_kept & (outcomes["pair"].map(to_spare) > 0).to_numpy()
