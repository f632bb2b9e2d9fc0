"""When a learner rehearses, and whether it keeps the result.

Now and then a copy of the learner trains in a model, and so does any other stand-in. Then they and the learner all play
the same real episodes, which count as steps. A rival takes over only if it clearly earns more, so a wrong model costs
little.
"""

from typing import Self

import numpy as np

from hierarq.jit import Array, record
from hierarq.run.plan import NO_LIMIT
from hierarq.run.sampled_value import FEWEST_AT_THE_END
from hierarq.run.unlisted.rehearsal import RehearsingTrial
from hierarq.run.unlisted.source import BETWEEN_EPISODES

_ROUNDS = record(last="i8", held="i8", won="i8")  # `last`: how much of the budget was spent when the last one began
_SHARE_COMPARED = 0.04  # of the steps so far, for the real episodes of a round
_GROWTH = 4  # of the steps from one round to the next
_FEWEST_STEPS = 25_000  # before the first
_FIRST_SEED = 2**30 + 2**28  # between those of evaluation and of training
_CONFIDENCE = 0.975


class RacingTrial(RehearsingTrial):
    def bind(self) -> None:
        self.rounds = self.memory.record("rounds", _ROUNDS)
        super().bind()

    def _advance(self, last_step: int, last_episode: int) -> None:
        """It stops between episodes for each round."""
        due = self._next_round()
        in_steps = self.plan.unit == "step"
        self._advance_until(
            last_step, due if in_steps else NO_LIMIT, last_episode if in_steps else min(last_episode, due)
        )
        if self.done >= due and not self.is_trained and self.episode["phase"] == BETWEEN_EPISODES:
            self._hold_round()

    def _next_round(self) -> int:
        """The last comes just before the budget's end."""
        due, fewest = self.plan.budget / (1 + _SHARE_COMPARED), _FEWEST_STEPS if self.plan.unit == "step" else 1
        if self.rounds["last"] >= int(due) or due < fewest:
            return NO_LIMIT
        while due / _GROWTH >= max(fewest, self.rounds["last"] + 1):
            due /= _GROWTH
        return int(due)

    def _hold_round(self) -> None:
        began = self.done
        rivals = [rival for rival in (self._rehearsed_copy(), self._rehearsed_challenger()) if rival]
        entrants = [self, *rivals]
        place, steps = self._race(entrants) if rivals else (0, 0)
        if self._stop.is_set():
            return  # so that the round is held again, and a resumed run is the same
        self.clock["step"] += steps
        if place:
            self._give_way_to(entrants[place])
        self.rounds["last"], self.rounds["held"] = began, self.rounds["held"] + 1
        self.rounds["won"] += place > 0

    def _race(self, entrants: list[Self]) -> tuple[int, int]:
        """On the same real episodes. Returns the winner's place, and the steps that they all took."""
        most = int(_SHARE_COMPARED * self.steps)
        most = min(most, self.plan.budget - self.steps) if self.plan.unit == "step" else most
        longest = max(most // FEWEST_AT_THE_END, 1)  # so that one which is stuck does not have them all
        players, episodes, spent = [each._player() for each in entrants], [], 0
        while most - spent >= len(players) * min(longest, self._time_limit or longest):
            seed = _FIRST_SEED + (self.steps + spent) % 2**27
            episodes.append([each._play_from(seed, longest) for each in players])
            spent += sum(length for _, length in episodes[-1])
        returns, lengths = np.reshape(episodes, (-1, len(players), 2)).T
        winner = 0
        for rival in range(1, len(players)) if len(episodes) > 1 else ():
            had_time = (lengths[rival] + lengths[winner]).mean() <= longest  # or else too many were cut to tell
            if had_time and _is_clearly_positive(returns[rival] - returns[winner]):
                winner = rival
        return winner, spent


def _is_clearly_positive(leads: Array) -> bool:
    """By Student's t."""
    from scipy.special import stdtrit  # slow to import

    return bool(leads.mean() > stdtrit(len(leads) - 1, _CONFIDENCE) * leads.std(ddof=1) / len(leads) ** 0.5)
