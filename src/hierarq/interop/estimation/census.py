"""Whether a simulator or a live environment has many states, by capture and recapture.

One sample is of short random walks, which show many starts. The other is a survey, which goes far from them. No learner
is told of these steps.
"""

import random
import weakref

import numpy as np

from hierarq.describe.domain import MAX_STATES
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
            answers[steps] = _shows_more_than(MANY_STATES, live, steps)
        except LimitError:  # they are over its own max_states
            answers[steps] = True
    return answers[steps]


def refuse_too_many_to_plan_over(live: Live) -> None:
    """The survey is short, so this happens only where a state is hardly ever met twice."""
    if _shows_more_than(max(live.max_states, MAX_STATES), live, 8 * _FEWEST_STEPS):
        states = map(live.state, set.union(*_states_on_walks(live)))
        counts = [len(set(values)) for values in zip(*live.variables.rows(states), strict=True)]
        widest = live.variables[counts.index(max(counts))]
        raise LimitError(
            f"by a count on samples it has over {live.max_states:,} states, the limit of max_states, and no task's "
            f"`sees` hides any variable. The one with the most values is {widest!r}. Give every task a `sees`, the "
            "root too; or raise max_states."
        )


def _shows_more_than(many: int, live: Live, most_steps: int) -> bool:
    """Starts may be far fewer than other states, so it counts both with and without them."""
    (starts, later), survey = _states_on_walks(live), Survey(live, seed=0)
    while survey.steps < most_steps and not survey.has_found_all:
        survey.run(min(max(2 * survey.steps, _FEWEST_STEPS), most_steps))
        survey.count_starts(_WALKS)
        for walked in (starts | later, later - starts):
            recaptured = len(walked & survey.states.keys())
            if len(walked) * len(survey.states) > many * (1 + recaptured):
                return True
    return False


def _states_on_walks(live: Live) -> tuple[set[Key], set[Key]]:
    """Their starts, and their later states. Most walks are short, and a few are long."""
    starts, later, draw = set[Key](), set[Key](), random.Random(0)
    with live.opened() as env:
        for number in range(1, _WALKS + 1):
            observation, info = env.reset(seed=number)
            for steps in range(2 * (number & -number)):
                (later if steps else starts).add(live.key(observation))
                if not (actions := np.flatnonzero(live.available(live.mask(observation, info))).tolist()):
                    break
                observation, _, terminated, truncated, info = live.step(env, draw.choice(actions))
                if terminated or truncated:
                    break
    return starts, later
