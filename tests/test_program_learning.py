"""Learning programs, on tables and live; and saving what was learned."""

import gc
import threading

import numba
import numpy as np
import pytest
from random_programs import random_source, random_world, root_from
from test_programs import MOVES, Cell, corridor, errand, line_of, walk

import hierarq as hq
from hierarq.interop.gym_env import as_live
from hierarq.run.loop import WORLD
from hierarq.tables.model import draw
from hierarq.tables.situations import model_and_root
from hierarq.tables.successors import draw_step

HIERARCHICAL = ["hamq", "maxq", "alispq", "hocq", "ehq", "smdp-q", "intra-option-q", "layered-sarsa", "scout"]


@hq.program
def roam():
    """To itself it is best to stop at once. Its caller wants it at the lamp."""
    while not (yield hq.Choose("enough", [True, False])):
        yield (yield hq.Choose("move", MOVES))


@hq.program
def outing():
    yield roam()
    if (yield hq.Ask(lambda x: x == 0)):
        yield "light"
        yield hq.Task("across", [walk(4), walk(5)], until=lambda x: x == 5)
    yield "stop"


@pytest.mark.parametrize("learner", HIERARCHICAL)
def test_each_learner_reaches_its_own_optimum(learner):
    assert hq.solve(corridor(), outing()).values == {"optimal": 2, "hierarchical": 2, "recursive": 0}
    result = hq.train(corridor(), outing(), learner, steps=30_000, seeds=3)
    # Each level of layered-sarsa is paid only for its own steps.
    assert result.values.tolist() == [0 if learner in ("maxq", "smdp-q", "layered-sarsa") else 2] * 3
    assert result.steps == 3 * 30_000


@pytest.mark.parametrize("slow", [1, 3])
def test_training_follows_the_worlds_starts_chances_and_durations(slow):
    def step(x, action):
        if action == "roll":
            return [(0.25, 2, 0.0, False, slow), (0.75, 3, 0.0, False, 1)]
        return [(1.0, None, {(2, "keep"): 8.0, (1, "sell"): 4.0}.get((x, action), 0.0), True, 1)]

    @hq.program
    def rolled():
        yield "roll"
        return (yield hq.Ask("x"))

    @hq.program
    def game():
        x = yield hq.Ask("x")
        yield hq.Choose("whim", ["a", "b"])
        yield "keep" if x == 0 and (yield rolled()) == 2 else "sell"

    domain = hq.Domain({0: 0.8, 1: 0.2}, ["roll", "keep", "sell"], step, variables=["x"], gamma=0.5)
    [trial] = hq.train(domain, game(), "hamq", episodes=40_000, seeds=1).trials
    assert trial.world["returns"] / 40_000 == pytest.approx(0.8 * 0.25 * 8 * 0.5**slow + 0.2 * 4, abs=0.03)


@pytest.mark.parametrize("prepare", [lambda domain: domain, as_live])
@pytest.mark.parametrize(("sure", "optimum"), [(2, 5), (8, 8)])
def test_hamq_looks_both_ways_past_a_task_that_ends_by_chance(prepare, sure, optimum):
    def step(x, action):
        if action == "walk":
            return [(1.0, 1, 0.0, False)]
        return [(1.0, None, {"sure": sure, "win": 10.0 * x, "lose": 0.0, "forfeit": -1.0}[action], True)]

    @hq.program
    def attempt():
        if (yield hq.Ask("x")):
            yield (yield hq.Choose("too late", ["lose", "forfeit"]))
        yield "walk"
        if not (yield hq.Choose("report", [True, False])):
            yield "lose"

    @hq.program
    def gamble():
        if (yield hq.Choose("play", [False, True])):
            yield hq.Task("trying", [attempt()], until=lambda x: 0.5 * x)
            yield (yield hq.Choose("prize", ["lose", "win"]))
        yield "sure"

    domain = hq.Domain([0], ["walk", "sure", "win", "lose", "forfeit"], step, variables=["x"])
    assert hq.solve(domain, gamble()).hierarchical.value == optimum
    result = hq.train(prepare(domain), gamble(), "hamq", steps=3000, seeds=4)
    assert [hq.evaluate(domain, result.agent(seed)) for seed in range(4)] == [optimum] * 4


def test_hamq_learns_a_choice_that_only_a_chance_end_leads_to():
    def step(x, action):
        return [(1.0, 1, 0.0, False) if action == "walk" else (1.0, None, 10.0 * (action == "win"), True)]

    @hq.program
    def attempt():
        if (yield hq.Ask("x")):
            yield (yield hq.Choose("prize", ["lose", "win"]))
        yield hq.Task("walking", ["walk"], until=lambda x: x == 1)

    @hq.program
    def gamble():
        yield hq.Task("trying", [attempt()], until=lambda x: 0.5 * x)
        yield "lose"

    domain = hq.Domain([0], ["walk", "win", "lose"], step, variables=["x"])
    assert hq.train(domain, gamble(), "hamq", steps=1000, seeds=8).values.tolist() == [5] * 8


def test_a_step_drawn_in_the_world_is_the_one_that_the_situations_own_table_gives():
    @numba.njit
    def both_ways(world_table, successors, own_table, situation, action, worlds):
        outcome = draw(own_table, situation * own_table.actions + action, worlds[0])
        own = outcome.next, outcome.reward, outcome.terminated
        return draw_step(world_table, successors, situation, action, worlds[1]), own

    for seed in range(200, 215):
        model, _ = model_and_root(random_world(seed), root_from(random_source(seed))(1, []))
        tables, worlds = (model.world.transitions, model.successors(), model.transitions), np.zeros(2, WORLD)
        for situation, action in np.argwhere(model.available).tolist():
            worlds["stream"] = 1000 * situation + action
            drawn, own = both_ways(*tables, situation, action, worlds)
            assert (drawn.state, drawn.reward, drawn.terminated) == own
            assert drawn.is_instant == (model.instants[situation, action] >= 0)


def waiting_room():
    return hq.Domain([0], ["wait", "leave"], lambda x, action: [(1.0, 0, -1.0, action == "leave")], variables=["x"])


@pytest.mark.parametrize(("last", "steps"), [("leave", 1501), ("wait", 4 * 1501)])
def test_live_a_greedy_episode_has_time_for_the_machine_states_that_it_passes(last, steps):
    @hq.program
    def patient():
        for _ in range(1500):
            yield "wait"
        while True:
            yield last

    live = as_live(waiting_room())
    assert hq.train(live, patient(), "hamq", steps=3000, seeds=1, evaluation_episodes=1).values.tolist() == [-steps]


def test_live_a_greedy_episode_has_no_time_for_machine_states_that_it_does_not_pass():
    @hq.program
    def stuck():
        if (yield hq.Choose("way", ["idle", "toil"])) == "toil":
            for _ in range(600):
                yield "toil"
        while True:
            yield "idle"

    def step(x, action):
        return [(1.0, 0, 1.0 if action == "idle" else -1.0, False)]

    live = as_live(hq.Domain([0], ["idle", "toil"], step, variables=["x"]))
    result = hq.train(live, stuck(), "hamq", steps=30_000, seeds=1, evaluation_episodes=1)
    assert len(result.trials[0].states) > 600
    assert result.values.tolist() == [1000]


def test_the_garbage_collector_is_left_as_it_was():
    gc.set_threshold(700)  # Python 3.11's own, in case an earlier call had left it raised
    before = gc.get_threshold()
    with pytest.raises(hq.ProblemError, match="not available"):
        hq.train(corridor(), hq.program(lambda: (yield "light"))(), "hamq", steps=1)
    assert gc.get_threshold() == before


@pytest.mark.parametrize("learner", ["hamq", "ehq", "scout"])
def test_random_programs_are_learned(learner):
    for seed in range(100, 106):
        result = hq.train(random_world(seed), root_from(random_source(seed))(1, []), learner, steps=60_000, seeds=1)
        assert result.values[0] == pytest.approx(result.setup.optimum, abs=0.03)


@pytest.mark.parametrize("learner", ["hamq", "ehq", "hocq", "scout"])
def test_live_the_task_graph_is_found_as_it_goes(learner, tmp_path):
    result = hq.train(as_live(corridor()), outing(), learner, steps=8000, seeds=1, out=tmp_path)
    assert result.values.tolist() == [2] and result.steps == 8000
    assert hq.evaluate(corridor(), result.agent()) == 2
    assert hq.evaluate(corridor(), hq.load(tmp_path, as_live(corridor()), outing()).agent()) == 2
    with pytest.raises(hq.SavedRunError, match="another problem"):
        hq.load(tmp_path, as_live(corridor()), errand())


def test_live_the_steps_are_the_environments_own():
    env, taken = hq.to_gymnasium(corridor()), []
    live = hq.Live(env, variables=["x", "lit"], actions=corridor().actions)
    step = env.unwrapped.step
    env.unwrapped.step = lambda action: taken.append(action) or step(action)
    result = hq.train(live, outing(), "hamq", steps=500, seeds=1, checkpoints=1, evaluation_episodes=1)
    observation, _ = env.reset()
    evaluated = len(hq.watch(corridor(), result.agent()).steps)
    assert len(taken) == 500 + evaluated and result.agent().act(observation) in range(4)


def test_live_a_program_that_has_changed_is_noticed(tmp_path):
    def route(target):
        @hq.program
        def trip():
            yield walk(target)
            yield "stop"

        return trip()

    hq.train(as_live(corridor()), route(4), "hamq", steps=500, seeds=1, out=tmp_path)
    assert hq.train(as_live(corridor()), route(4), "hamq", steps=500, seeds=1, out=tmp_path).values == [-2]
    with pytest.raises(hq.SavedRunError, match="a program changed"):
        hq.load(tmp_path, as_live(corridor()), route(5))


def test_hamq_learns_nothing_between_two_choices_or_where_there_is_none():
    @hq.program
    def twice():
        move = yield hq.Choose("move", MOVES)
        for _ in range((yield hq.Choose("how far", [1, 2]))):
            yield move
        yield "stop"

    settings = {"episodes": 200, "seeds": 1, "alpha": 0.5, "initial": 0, "epsilon": 1}
    skipping = hq.train(corridor(), twice(), "hamq", **settings).agent()
    rows = hq.explain(skipping, Cell(2, False)).choices
    assert {row["choice"]: round(row["value"], 3) for row in rows} == {
        "move: left": -1,
        "move: right": -1,
        "how far: 1": -1,
        "how far: 2": -2,
    }
    assert [row["visits"] for row in rows[:2]] == [0, 0] and rows[-1]["line"] == line_of(twice, "how far")
    assert skipping.table().query("visits > 0").visits.sum() == 200
    plain = hq.train(corridor(), twice(), "hamq", skip_internal=False, **settings).agent()
    assert plain.table().visits.sum() == 400


@pytest.mark.parametrize("learner", ["hamq", "ehq", "scout"])
def test_a_saved_run_loads_whole(learner, tmp_path):
    trained = hq.train(corridor(), outing(), learner, steps=20_000, seeds=1, out=tmp_path).agent()
    loaded = hq.load(tmp_path, corridor(), outing()).agent()
    assert loaded.q(Cell(1, False), stack=["outing", "roam"]) == trained.q(Cell(1, False), stack=["outing", "roam"])
    assert hq.evaluate(corridor(), loaded) == 2


@pytest.mark.parametrize("prepare", [lambda domain: domain, as_live])
def test_a_program_is_reused_under_another_caller(prepare):
    @hq.program
    def other():
        yield walk(5)
        yield "stop"

    old = hq.train(prepare(corridor()), errand(), "maxq", steps=5000, seeds=1)
    for keywords in ({}, {"freeze": "walk", "learner": "hamq"}):
        new = hq.train(prepare(corridor()), other(), reuse=old, steps=1, seeds=1, **keywords)
        assert hq.evaluate(corridor(), new.agent()) == -3


def test_live_a_task_that_a_program_makes_is_reused_and_has_its_own_settings():
    @hq.program
    def root(target):
        yield hq.Task(f"go {target}", MOVES, until=lambda x: x == target)
        yield "stop"

    old = hq.train(as_live(corridor()), root(5), "maxq", steps=3000, seeds=1, epsilon={"go 5": 0.2})
    assert hq.train(as_live(corridor()), root(5), reuse=old, steps=1, seeds=1).values == -3
    with pytest.warns(match="unknown task 'go 4'"):
        hq.train(as_live(corridor()), root(5), "maxq", steps=1, seeds=1, epsilon={"go 4": 0.2})


def test_ehq_runs_a_fixed_policy_over_children_that_cannot_see_their_price():
    root = hq.Task("root", [errand()], policy=lambda: errand())
    assert hq.train(corridor(), root, "ehq", steps=5000, seeds=1).values == 2


def test_a_flat_learner_ignores_a_program_and_polling_is_refused():
    assert hq.train(corridor(), errand(), "q", steps=5000, seeds=1).agent().q(Cell(5, True))["stop"] == 10
    with pytest.raises(hq.SettingError, match="cannot be interrupted"):
        hq.train(corridor(), errand(), "maxq", polling=True)


@pytest.mark.parametrize("learner", ["hamq", "scout"])
@pytest.mark.parametrize("prepare", [lambda domain: domain, as_live])
def test_a_seed_that_is_stopped_and_restored_ends_just_the_same(prepare, learner):
    whole = hq.train(prepare(corridor()), outing(), learner, steps=6000, seeds=1)
    first, second = (whole.setup.trial(whole.plan, 0) for _ in range(2))
    first.run(threading.Event(), until=2000)
    second.restore({name: array.copy() for name, array in first.snapshot().items()})
    second.run(threading.Event())
    assert first.done < 6000
    ours, theirs = second.snapshot(), whole.trials[0].snapshot()
    assert [name for name in theirs if repr(ours[name].tolist()) != repr(theirs[name].tolist())] == []
