"""Whether a simulator or a live environment has many states, by capture and recapture.

One sample is of short random walks, which show many starts. The other is a survey, which goes far from them. No learner
is told of these steps.
"""

import random
import weakref

import numpy as np

from hierarq.describe.live import Key, Live
from hierarq.describe.spaces import size_of
from hierarq.errors import LimitError
from hierarq.interop.estimation.survey import Survey

MANY_STATES = 10_000
_WALKS = 256
_FEWEST_STEPS, _MOST_STEPS = 2560, 100_000  # of the survey. The walks take the first

_answers: weakref.WeakKeyDictionary[Live, dict[int, bool]] = weakref.WeakKeyDictionary()


def has_many_states(live: Live, steps: int | None = None) -> bool:
    """The survey takes no more steps than a run of so many would."""
    if size_of(live.env.observation_space) <= MANY_STATES:
        return False
    answers, steps = _answers.setdefault(live, {}), min(max(steps or _MOST_STEPS, _FEWEST_STEPS), _MOST_STEPS)
    if steps not in answers:
        try:
            answers[steps] = _shows_many(live, steps)
        except LimitError:  # they are over its own max_states
            answers[steps] = True
    return answers[steps]


def _shows_many(live: Live, most_steps: int) -> bool:
    walked, survey = _states_on_walks(live), Survey(live, seed=0)
    while survey.steps < most_steps and not survey.has_found_all:
        survey.run(min(max(2 * survey.steps, _FEWEST_STEPS), most_steps))
        survey.count_starts(_WALKS)
        recaptured = len(walked & survey.states.keys())
        if len(walked) * len(survey.states) > MANY_STATES * (1 + recaptured):
            return True
    return False


def _states_on_walks(live: Live) -> set[Key]:
    """Most walks are short, and a few are long."""
    found, draw = set[Key](), random.Random(0)
    with live.opened() as env:
        for number in range(1, _WALKS + 1):
            observation, info = env.reset(seed=number)
            for _ in range(2 * (number & -number)):
                found.add(live.key(observation))
                if not (actions := np.flatnonzero(live.available(live.mask(observation, info))).tolist()):
                    break
                observation, _, terminated, truncated, info = live.step(env, draw.choice(actions))
                if terminated or truncated:
                    break
    return found
