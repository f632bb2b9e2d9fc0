"""Under programs, scout learns only the world."""

import threading

import gymnasium
import numpy as np
import pytest
from test_programs import MOVES, corridor, errand, walk

import hierarq as hq
from hierarq.interop.gym_env import as_live
from hierarq.learners.core.pooling import pooled

ON_TABLE_AND_LIVE = pytest.mark.parametrize("prepare", [lambda domain: domain, as_live])


@hq.program
def wanders(laps):
    """Its count of moves matters only in the end, and multiplies its machine states."""
    for _ in range(laps):
        yield (yield hq.Choose("act", [*MOVES, "light", "stop"]))
    yield "stop"


def test_a_programs_memory_costs_no_more_steps():
    # The world has 12 states and 38 pairs. With 60 laps there are over 2,000 pairs of a situation and an option.
    result = hq.train(corridor(), wanders(60), steps=300, seeds=10)
    assert result.values.tolist() == [2] * 10


@ON_TABLE_AND_LIVE
def test_a_rare_outcome_seen_in_one_situation_counts_in_all(prepare):
    def step(state, action):
        if action == "wait":
            return [(1.0, state, 0.0, False)]
        return [(1.0, state, 0.0, True)] if action == "leave" else [(0.1, 1, 20.0, True), (0.9, 2, -1.0, True)]

    @hq.program
    def lingers():
        for _ in range((yield hq.Choose("how long", range(30)))):
            yield "wait"
        yield (yield hq.Choose("end", ["leave", "bet"]))

    domain = hq.Domain([0], ["wait", "leave", "bet"], step, gamma=0.9)
    agent = hq.train(prepare(domain), lingers(), steps=3000, seeds=1, gamma=0.9).agent()
    assert hq.evaluate(domain, agent) == pytest.approx(1.1)


def test_a_program_may_fail_or_run_away_where_a_wrong_guess_leads():
    """From 0, 1 and 2 `on` leads a step on. So it guesses that 3 leads to 4, but that is reached only by `jump`."""

    def step(x, action):
        if action == "jump":
            return [(1.0, 4, -9.0, False)] * (x == 0)
        return [(1.0, x, 0.0, True)] if x >= 3 and action == "end" else [(1.0, x + (x < 3), -1.0, False)]

    @hq.program
    def fragile(runs_away):
        if (yield hq.Choose("way", ["jump", "on"])) == "jump":
            yield "jump"
        else:
            for _ in range(4):
                yield "on"
            count = 0
            while (yield hq.Ask(lambda state: state == 4)):
                count += 1 if runs_away else 1 // 0
                yield "on" if count else "end"
        yield "end"

    for runs_away in (False, True):
        domain = hq.Domain([0], ["on", "jump", "end"], step)
        assert hq.train(domain, fragile(runs_away), steps=100, seeds=4).values.tolist() == [-4] * 4


@ON_TABLE_AND_LIVE
def test_the_world_is_carried_to_other_programs_and_to_tasks(prepare, tmp_path):
    @hq.program
    def errand_with_a_detour():
        yield walk(3)
        yield walk(0)
        yield "light"
        yield walk(5)
        yield "stop"

    hq.train(prepare(corridor()), errand(), steps=2000, seeds=1, out=tmp_path)
    reused = hq.train(prepare(corridor()), errand_with_a_detour(), reuse=tmp_path, steps=30, seeds=1)
    assert hq.evaluate(corridor(), reused.agent()) == 0
    assert reused.reused.set_index("task").matched["walk"] == 10 * 2  # each move in each state but its targets

    there = hq.Task("walk", MOVES, until=lambda x, lit: x == 5 * lit)
    light, stop = hq.Call("light", when=lambda lit: not lit), hq.Call("stop", when=lambda x, lit: x == 5 and lit)
    as_tasks = hq.Task("errand", [there, light, stop])
    agent = hq.train(prepare(corridor()), as_tasks, reuse=tmp_path, steps=1, seeds=1).agent()
    assert hq.evaluate(corridor(), agent) == 2


def test_seeds_that_share_the_programs_table_do_not_affect_each_other():
    domain, program = hq.problem("andre-russell-taxi")
    together = hq.train(domain, program, steps=200, seeds=3, threads=2).trials[2]
    alone = hq.train(domain, program, steps=200, seeds=[2], checkpoints=2).trials[0]
    assert np.array_equal(together.learner.history.outcomes, alone.learner.history.outcomes)


class Unobserved(gymnasium.Env):
    """Its observation never changes. An episode has 8 steps, and `pay(time, action, random)` is each one's reward."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self, pay):
        self.pay = pay

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, float(self.pay(self.time, action, self.np_random)), self.time == 8, False, {}


@hq.program
def keeps_time():
    for _ in range(8):
        yield (yield hq.Choose("act", [0, 1]))


def test_live_a_programs_memory_makes_up_for_what_the_world_hides():
    env = Unobserved(lambda time, action, _: action * (1 if time == 6 else -1))
    assert hq.train(env, keeps_time(), steps=3000, seeds=3).values.tolist() == [1] * 3


@pytest.mark.parametrize("pay", [lambda random: random.normal(), lambda random: 1000 * (random.random() < 0.002)])
def test_noise_and_rare_prizes_are_not_taken_for_hidden_state(pay):
    class Endless(Unobserved):
        def step(self, action):
            observation, reward, *_ = super().step(action)
            return observation, reward, self.np_random.random() < 0.1, False, {}

    env = Endless(lambda time, action, random: pay(random))
    result = hq.train(env, keeps_time(), steps=2000, seeds=5, checkpoints=1, evaluation_episodes=1)
    assert [trial.learner.imagine().world.seen for trial in result.trials] == [1] * 5


def test_live_it_knows_a_memory_that_it_had_only_imagined_and_does_so_after_a_restart():
    def step(x, bit):
        return (
            [(1.0, x, float(x), True)] if bit == "end" else [(1.0, (2 * x + bit) % 7, (3 * x + bit) % 5 - 2.0, False)]
        )

    @hq.program
    def records():
        bits = []
        for _ in range(7):
            bits.append((yield hq.Choose("bit", [0, 1])))
            yield bits[-1]
        yield "end"
        return bits

    domain = hq.Domain([0], [0, 1, "end"], step, gamma=0.95)
    whole = hq.train(as_live(domain), records(), steps=600, seeds=1)
    assert whole.values == pytest.approx(hq.solve(domain, records()).hierarchical.value)
    first, second = (whole.setup.trial(whole.plan, 0) for _ in range(2))
    first.run(threading.Event(), until=100)
    second.restore({name: array.copy() for name, array in first.snapshot().items()})
    second.run(threading.Event())
    assert first.done < 300 and np.array_equal(
        second.learner.history.outcomes, whole.trials[0].learner.history.outcomes
    )


def test_live_a_program_can_call_a_task_with_a_pseudo_reward():
    @hq.program
    def leaves():
        yield hq.Task("leave", ["stop"], until=lambda lit: lit, pseudo_reward=lambda: 1.0)

    assert hq.train(as_live(corridor()), leaves(), steps=20, seeds=1).values == 0


def test_pooled_counts_are_those_of_all_the_steps():
    # One outcome paid 1 and 3 in one situation, and 5 in another. It took 1, 1 and 2.
    columns = ("state", "action", "next_state", "count", "reward", "squared_errors", "duration", "duration_errors")
    rows = [
        (4, 0, -1, 2, 2, 2, 1, 0),
        (0, 1, 4, 3, 0.1, 0, 1, 0),
        (4, 0, -1, 1, 5, 0, 2, 0),
        (0, 1, 4, 7, 0.1, 0, 1, 0),
    ]
    found = pooled(dict(zip(columns, map(np.array, zip(*rows, strict=True)), strict=True)), gamma=0.5)
    assert [found[name].tolist() for name in columns[:6]] == [[4, 0], [0, 1], [-1, 4], [3, 10], [3, 0.1], [8, 0]]
    assert 0.5 ** found["duration"] == pytest.approx([(0.5 + 0.5 + 0.25) / 3, 0.5])
    assert found["duration_errors"] == pytest.approx([2 / 3, 0])
