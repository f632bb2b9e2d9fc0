"""Finding a domain's reachable states, breadth first, and checking what its `step` returns."""

import sys
import weakref
from array import array
from typing import Any

import numpy as np

from hierarq.describe.domain import Domain, Outcome, is_terminated_flag, sums_to_one
from hierarq.describe.objective import NEVER_ENDS, is_duration
from hierarq.describe.source_table import SourceTable
from hierarq.describe.variables import State, Variables
from hierarq.errors import LimitError, ProblemError
from hierarq.jit import Array
from hierarq.tables.answers import check_repeats, malformed, outcomes_of
from hierarq.tables.model import OUTCOME, Model, pack
from hierarq.tables.unrolling import unrolled
from hierarq.tables.zero_time import refuse_timeless_loop

# The other limits of size, as multiples of `Domain.max_states`.
ENTRIES_PER_STATE = 10
BYTES_PER_STATE = 500

_models: weakref.WeakKeyDictionary[Domain, Model] = weakref.WeakKeyDictionary()
_unrolled_models: weakref.WeakKeyDictionary[Domain, Model] = weakref.WeakKeyDictionary()


def model_of(domain: Domain) -> Model:
    """The domain's tables, built on first use. Under a horizon they have a state for each number of steps left."""
    model = stationary_model_of(domain)
    if domain.horizon and domain not in _unrolled_models:
        _unrolled_models[domain] = unrolled(model, domain.max_states, _most_entries(domain))
    return _unrolled_models.get(domain, model)


def stationary_model_of(domain: Domain) -> Model:
    """The same with each state once, as `step` knows it."""
    if not isinstance(domain, Domain):
        hint = " This needs a table; if the environment has one, use hq.from_gymnasium." * hasattr(
            domain, "observation_space"
        )
        raise ProblemError(getattr(domain, "why_no_table", f"expected a Domain, not {domain!r}.{hint}"))
    if domain not in _models:
        _models[domain] = _Search(domain).run()
    return _models[domain]


def _most_entries(domain: Domain) -> int:
    return max(domain.max_states, 10**6) * ENTRIES_PER_STATE


class _Search:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.states = list(domain.starts)
        self.numbers = {state: number for number, state in enumerate(self.states)}
        self.endings: dict[State, int] = {}
        self.layers = [0]  # where the states begin that are one more step from the starts
        self.first = array("q", [0])
        self.chances, self.rewards = array("d"), array("d")
        self.targets = array("q")  # an ending's number is stored as its complement
        self.durations: dict[int, float] = {}  # by outcome, where it is not 1

    def run(self) -> Model:
        try:
            self._visit_all()
        except LimitError:
            self._check_repeats()  # random draws can make a small domain seem endless
            raise
        rows = np.repeat(np.arange(len(self.first) - 1, dtype=np.uint32), np.diff(self.first))
        chances = np.asarray(self.chances)
        totals = self._checked_totals(rows, chances, np.asarray(self.rewards))
        self._check_repeats()
        model = self._model(chances / totals[rows])
        for stuck in np.flatnonzero(~model.available.any(axis=1))[:1]:
            raise ProblemError(
                f"no action is available in {self.states[stuck]!r}. Give it one, or return "
                "terminated=True on the steps that lead there."
            )
        if self.domain.goal.is_average and self.endings:
            row = rows[np.argmax(np.asarray(self.targets) < 0)]
            raise ProblemError(f"{self._place(row)} can end the episode, {NEVER_ENDS}")
        refuse_timeless_loop(model)
        return model

    def _model(self, chances: Array) -> Model:
        """States that are first met at the horizon only end episodes."""
        domain, targets, starts = self.domain, np.asarray(self.targets), len(self.domain.starts)
        states, last_met = self.states[: self.layers[-1]], self.states[self.layers[-1] :]
        outcomes = np.zeros(len(targets) + starts, OUTCOME)
        outcomes["reward"][:-starts] = self.rewards
        outcomes["next"][:-starts] = np.where(targets < 0, len(self.states) + ~targets, targets)
        outcomes["next"][-starts:] = np.arange(starts)
        outcomes["terminated"] = outcomes["next"] >= len(states)
        durations = np.ones(len(outcomes) if self.durations else 0)
        durations[list(self.durations)] = list(self.durations.values())
        first, chances = np.append(self.first, len(outcomes)), np.append(chances, list(domain.starts.values()))
        for state in last_met:
            del self.numbers[state]
        return Model(
            states,
            [*last_met, *self.endings],
            self.numbers,
            domain.variables.stationary,
            domain.actions,
            pack(first, outcomes, chances, durations, len(domain.actions), domain.goal),
            domain.goal,
            source=domain.step if isinstance(domain.step, SourceTable) else None,
            time_limit=getattr(domain.step, "time_limit", None),
            unexplored=len(last_met),
            depths=np.repeat(np.arange(len(self.layers) - 1), np.diff(self.layers)) if last_met else None,
        )

    def _visit_all(self) -> None:
        while self.layers[-1] < len(self.states) and len(self.layers) - 1 != self.domain.horizon:
            self.layers.append(len(self.states))
            self._visit(self.states[self.layers[-2] :])
        self._check_size()

    def _visit(self, layer: list[State]) -> None:
        # Bound once: this loop runs for every outcome of every action of every state.
        numbers, step, actions, targets = self.numbers, self.domain.step, self.domain.actions, self.targets
        add_chance, add_reward, add_target = self.chances.append, self.rewards.append, self.targets.append
        for state in layer:
            known = len(targets)
            for action in actions:
                outcomes = outcomes_of(step, state, action)
                try:
                    for outcome in outcomes:
                        chance, target, reward, terminated = outcome if len(outcome) != 5 else self._untimed(outcome)
                        if chance == 0:
                            continue
                        if type(terminated) is not bool and not is_terminated_flag(reward, terminated):
                            raise TypeError(f"terminated is {terminated!r}, not True or False; the reward comes first")
                        if terminated:
                            number = self._ending(state if target is None else target)
                        elif (number := numbers.get(target, -1)) < 0:
                            number = numbers[self._checked(target)] = len(self.states)
                            self.states.append(target)
                        add_chance(chance)
                        add_reward(reward)
                        add_target(number)
                except Exception as error:
                    raise malformed(state, action, outcomes, error) from error
                if len(targets) == self.first[-1] and outcomes:
                    raise ProblemError(f"step({state!r}, {action!r}): the probabilities sum to 0, not 1.")
                self.first.append(len(targets))
            if known >> 10 != len(targets) >> 10:  # about once in a thousand outcomes
                self._check_size()

    def _untimed(self, outcome: Any) -> Any:
        """Note the duration of the outcome that is about to be added, and give the rest of it."""
        *rest, duration = outcome
        if not is_duration(duration):
            raise TypeError(f"the duration is {duration!r}, not a finite number from 0 up")
        if duration != 1 and rest[0] != 0:
            self.durations[len(self.targets)] = float(duration)
        return rest

    def _checked(self, state: State) -> State:
        if misfit := self.domain.variables.stationary.misfit(state):
            raise TypeError(f"the next state {misfit}")
        return state

    def _ending(self, state: State) -> int:
        return ~self.endings.setdefault(self._checked(state), len(self.endings))

    def _check_repeats(self) -> None:
        endings, actions = list(self.endings), self.domain.actions

        def first_answer(pair: int) -> tuple[State, Any, list[Outcome]]:
            outcomes: list[Any] = []
            for index in range(self.first[pair], self.first[pair + 1]):
                number = self.targets[index]
                target = endings[~number] if number < 0 else self.states[number]
                duration = [self.durations[index]] if index in self.durations else []
                outcomes.append((self.chances[index], target, self.rewards[index], number < 0, *duration))
            return self.states[pair // len(actions)], actions[pair % len(actions)], outcomes

        check_repeats(self.domain.step, len(self.first) - 1, first_answer)

    def _check_size(self) -> None:
        limit, found, variables = self.domain.max_states, len(self.states), self.domain.variables.stationary
        sizes = [sys.getsizeof(value) for value in variables.row(self.states[-1])]
        entries = max(len(self.targets), len(self.first) // 10)
        if found > limit:
            excess = f"over {limit:,} states"
        elif entries > _most_entries(self.domain):
            excess = f"{entries:,} transitions among its first {found:,} states"
        elif max(sizes, default=0) * found > max(limit, 10**6) * BYTES_PER_STATE:
            excess = f"{found:,} states of up to {sum(sizes):,} bytes each"
        else:
            return
        raise LimitError(
            f"the domain has {excess}, past the limit of max_states={limit:,}. {growth(self.states, variables)} "
            "Bound it, or raise Domain(max_states=...)."
        )

    def _checked_totals(self, rows: Array, chances: Array, rewards: Array) -> Array:
        for bad in np.flatnonzero(~(np.isfinite(chances) & (chances > 0)))[:1]:
            raise ProblemError(f"{self._place(rows[bad])}: probability {chances[bad]} is not from 0 to 1.")
        for bad in np.flatnonzero(~np.isfinite(rewards))[:1]:
            shown = "NaN" if np.isnan(rewards[bad]) else rewards[bad]
            raise ProblemError(f"{self._place(rows[bad])}: the reward is {shown}; it must be a finite number.")
        totals = np.bincount(rows, chances)
        for bad in np.flatnonzero((totals > 0) & ~sums_to_one(totals, np.bincount(rows)))[:1]:
            raise ProblemError(f"{self._place(bad)}: the probabilities sum to {totals[bad]:.9g}, not 1.")
        return totals

    def _place(self, row: Any) -> str:
        state, action = divmod(int(row), len(self.domain.actions))
        return f"step({self.states[state]!r}, {self.domain.actions[action]!r})"


def growth(states: list[State], variables: Variables) -> str:
    """Name the variable with the most values in the later states that the earlier ones lack."""
    rows = list(variables.rows(states))
    earlier, later = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    field = max(range(len(variables)), key=lambda at: len({row[at] for row in later} - {row[at] for row in earlier}))
    latest = rows[-1][field]
    shown = f" (now {latest!r:.60})" if sys.getsizeof(latest) < 200 else ""
    return f"The variable that grows most is {variables[field]!r}{shown}."
