"""Playing an environment to see whether its table tells the truth."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from hierarq.describe.live import Live, Mask
from hierarq.describe.variables import State
from hierarq.errors import ProblemError
from hierarq.jit import Array, hot_kernel, int64
from hierarq.tables.model import Model, Transitions

TRAIN_LIVE = "It can still be learned without one: give the environment to hq.train, or run `hierarq train`."
_FLUKE = 1e-9  # how rarely a true table is refused
_LONGEST_EPISODE = 1000


def check_against_step(live: Live, env: Any, model: Model, state_of: Callable[[int], State]) -> dict[int, Mask]:
    """Refuse the table if a step is impossible by it, or the counts are. Returns the action masks seen."""
    transitions, states = model.transitions, [*model.states, *model.endings]
    first, outcomes = transitions.first.tolist(), transitions.outcomes.tolist()
    durations = transitions.duration.tolist() or [1.0] * len(outcomes)
    counts, masks = np.zeros(len(outcomes)), dict[int, Mask]()
    tries, novelty = np.zeros(model.available.size), np.full(len(model.states), 2.0)

    def arrive(row: int, observation: int, info: Any, reward: float = 0.0, terminated: bool = False) -> int:
        mask = live.mask(observation, info)
        if not terminated and masks.setdefault(observation, mask) != mask:
            raise _untrue(model, row, f"observation {observation} came with two different action masks")
        for index in range(first[row], first[row + 1]):
            paid, target, ends, _ = outcomes[index]
            is_start = row == len(first) - 2
            if (
                ends == terminated
                and states[target] == state_of(observation)
                and math.isclose(paid, reward, rel_tol=1e-6)
                and (is_start or math.isclose(durations[index], live.duration(info), rel_tol=1e-6))
            ):
                counts[index] += 1
                return target
        gave = f"{state_of(observation)!r}, reward {reward}, terminated={terminated}"
        gave += f", duration {info['duration']}" if "duration" in info else ""
        raise _untrue(model, row, f"it gave {gave}, which the table does not list")

    steps = min(max(5000, 5 * len(outcomes)), 500_000)
    env.reset(seed=0)
    while steps > 0:
        observation, info = env.reset()
        state = arrive(len(first) - 2, int(observation), info)
        for _ in range(_LONGEST_EPISODE):
            action = _most_novel(transitions, state, live.available(masks[int(observation)]), tries, novelty)
            if action < 0:
                raise ProblemError(f"every action is masked in {states[state]!r}, where the episode goes on.")
            observation, reward, terminated, truncated, info = live.step(env, action)
            state = arrive(state * len(model.actions) + action, int(observation), info, reward, terminated)
            steps -= 1
            if terminated or truncated:
                break
    _check_counts(model, counts)
    return masks


@hot_kernel
def _most_novel(transitions: Transitions, state: int, available: Array, tries: Array, novelty: Array) -> int:
    """Steer by the table towards what has been tried least."""
    chosen, highest = int64(-1), -1.0
    for action in range(len(available)):
        row, onward = state * transitions.actions + action, 0.0
        for index in range(transitions.first[row], transitions.first[row + 1]):
            if not transitions.outcomes[index].terminated:
                onward += transitions.probability[index] * novelty[transitions.outcomes[index].next]
        worth = 1 / (1 + tries[row]) if tries[row] else 2.0
        worth = max(worth, 0.95 * onward)
        if available[action] and transitions.first[row] < transitions.first[row + 1] and worth > highest:
            chosen, highest = int64(action), worth
    if chosen >= 0:
        tries[state * transitions.actions + chosen] += 1
        novelty[state] = highest
    return chosen


def _check_counts(model: Model, counts: Array) -> None:
    """Each outcome's count on its own, and then the surprise of all of them together."""
    outcomes, first = model.transitions.outcomes, model.transitions.first
    rows = np.repeat(np.arange(len(first) - 1), np.diff(first))
    # An outcome that is listed twice is one outcome.
    kinds, kind = np.unique(np.column_stack([rows, outcomes["next"], outcomes["reward"]]), axis=0, return_inverse=True)
    kind = kind.ravel()  # NumPy 2.0.0 gives it another shape
    rows, counts = kinds[:, 0].astype(int), np.bincount(kind, counts).astype(int)
    chances = np.bincount(kind, model.transitions.probability).clip(max=1)
    totals = np.bincount(rows, counts).astype(int)[rows]
    tails = np.minimum(special.bdtr(counts, totals, chances), special.bdtr(totals - counts, totals, 1 - chances))
    surprise = -np.log(chances)
    excess = surprise - np.bincount(rows, chances * surprise)[rows]
    if tails.min() < _FLUKE / len(tails) or abs(counts @ excess) > 7 * np.sqrt(totals @ (chances * excess**2)) + 30:
        worst = tails.argmin()
        share = f"an outcome of probability {chances[worst]:.3g} came {counts[worst]} times in {totals[worst]}"
        raise _untrue(model, rows[worst], share)


def _untrue(model: Model, row: int, what: str) -> ProblemError:
    state, action = divmod(int(row), len(model.actions))
    place = "reset()" if state == len(model.states) else f"step({model.actions[action]}) in {model.states[state]!r}"
    return ProblemError(f"the environment's table P does not match its {place}: {what}. {TRAIN_LIVE}")
