"""`estimate`, and the audit of problems that have no table."""

import dataclasses
import functools
import random

import gymnasium
import pytest
import riders
from problems import Spot, nested_problem, random_problem
from test_unlisted import SMALL_TOWN, as_simulator, small_town

import hierarq as hq
from hierarq.interop.gym_env import as_live


@pytest.mark.parametrize("seed", range(4))
def test_an_estimate_has_the_optima_of_the_true_domain(seed):
    for make, (domain, root) in (as_live, random_problem(seed)), (as_simulator, nested_problem(seed, True)):
        solution = hq.solve(hq.estimate(make(domain), steps=20_000), root)
        assert solution.values == pytest.approx(hq.solve(domain, root).values, rel=0.05, abs=0.3)
        assert " 0 (0%) were never tried" in solution.estimated


def test_it_finds_the_end_of_a_lock_that_a_random_walk_would_not():
    lock = hq.Simulator(
        lambda rng: 0, ["a", "b"], lambda at, turn, rng: ((at + 1) * (turn == "ab"[at % 2]), -1, at == 29)
    )
    assert hq.solve(hq.estimate(lock, steps=3000)).optimal.value == -30


def test_what_was_never_tried_is_counted_and_avoided():
    endless = hq.Simulator(lambda rng: 0, ["on", "stop"], lambda at, action, rng: (at + 1, -1, action == "stop"))
    domain = hq.estimate(endless, steps=100)
    assert domain.coverage.never_tried > 0 and domain.coverage.samples.samples.sum() == 100
    assert hq.solve(domain).optimal.value == -1 and hq.train(domain, None, "q", steps=100, seeds=1).kind == "estimated"
    assert "would start in a state that it lacks" in str(hq.estimate(small_town(False)[0], steps=1000))


def test_an_agent_from_the_environment_can_be_valued_explained_and_watched():
    env = gymnasium.make("CliffWalking-v1")
    domain, agent = hq.estimate(env, steps=3000), hq.train(env, None, "q", steps=20_000, seeds=1).agent()
    assert hq.evaluate(domain, agent) == hq.watch(domain, agent).total == -13
    assert hq.solve(domain).optimal.act(36) == 0 == int(hq.explain(agent, 36).action)


def test_noise_in_an_estimate_is_not_blamed_on_sees():
    """Both ways are equally good, and the mood changes nothing."""

    def step(state, action, rng):
        return (state[0] + (rng.random() < 0.7), state[1]), -1, state[0] == 2

    simulator = hq.Simulator(
        lambda rng: (0, int(rng.integers(4))), ["left", "right"], step, variables=["place", "mood"]
    )
    found = hq.audit(simulator, hq.Task("root", ["left", "right"], sees=["place"]), steps=5000)
    assert found.solution.estimated and len(found.abstractions) == 1 and not found.unsafe


def with_rider_task(change):
    first, second, third = riders.hierarchy(SMALL_TOWN).children
    return hq.Task("root", [first, change(second), third], sees=[])


def blind_driver(task):
    fetch, *others = task.children
    return dataclasses.replace(
        task, children=[hq.Call(dataclasses.replace(fetch.child, sees=["taxi"]), fetch.when), *others]
    )


def test_on_samples_a_safe_hierarchy_passes():
    found = hq.audit(*small_town(), steps=200_000)
    assert {each.recursive for each in found.abstractions} == {"passed"} and "tested on samples" in str(found)


def test_on_samples_it_names_the_variable_and_two_states_that_need_different_choices():
    [found] = hq.audit(small_town()[0], with_rider_task(blind_driver), steps=200_000).unsafe
    assert (found.task, found.add) == ("to place_1", "place_1") and found.witness[0].taxi == found.witness[1].taxi

    def is_nearer(state, move):
        distances = [
            sum(map(abs, map(int.__sub__, divmod(int(at), 3), divmod(state.place_1, 3))))
            for at in (SMALL_TOWN.roads[state.taxi, move], state.taxi)
        ]
        return distances[0] < distances[1]

    assert [is_nearer(state, move) for state in found.witness for move in found.choices] == [True, False, False, True]


def test_on_samples_it_finds_a_value_that_misleads_a_caller():
    root = with_rider_task(lambda task: dataclasses.replace(task, sees=["place_1", "destination_1"]))
    [found] = hq.audit(small_town()[0], root, steps=200_000).unsafe
    assert (found.task, found.add) == ("serve 1", "fare_1") and found.witness[0].fare_1 != found.witness[1].fare_1


def test_on_samples_it_finds_two_variables_that_matter_only_together():
    """The left door pays if the key is of the lock's colour. Either colour alone says nothing."""

    def start(rng):
        return tuple(int(rng.integers(most)) for most in (10**6, 2, 5, 2))

    def step(state, door, rng):
        return state, float((state[1] == state[3]) == (door == "left")), True

    doors = hq.Simulator(start, ["left", "right"], step, variables=["serial", "key", "weather", "lock"])
    [found] = hq.audit(doors, hq.Task("root", doors.actions, sees=[]), steps=20_000).unsafe
    assert (found.add, found.also) == ("key", ("lock",))
    [found] = hq.audit(doors, hq.Task("root", doors.actions, sees=["key"]), steps=20_000).unsafe
    assert found.add == "lock"


def test_on_samples_it_finds_what_is_lacking_though_episodes_are_few():
    """They never end, and the goal stays the same throughout each."""

    def start(rng):
        return 0, int(rng.integers(30)), 0

    def step(state, move, rng):
        at = (state[0] + move) % 30
        return (at, state[1], int(rng.integers(10**6))), float(at == state[1]), False

    ring = hq.Simulator(start, [-1, 0, 1], step, 0.9, variables=["at", "goal", "noise"])
    found = hq.audit(ring, hq.Task("root", ring.actions, sees=["at"]), steps=30_000)
    assert [each.add for each in found.unsafe + found.unproven] == ["goal"]


def test_the_command_line_estimates_and_audits(run):
    assert run("solve", "hofuel", "--json", "-o", "live=True", "-o", "estimate=5000")["hierarchical"] == 3
    found = run("audit", "marthi-taxi", "-o", "passengers=2", "-o", "size=3", "--steps", "50k", "--json")
    assert found["kind"] == "sampled" and found["abstractions"] and not found["unsafe"]


def with_mood(seed):
    """A random problem with a variable that changes nothing, and tasks that see a random part of the rest."""
    (world, root), draw = random_problem(seed, zones=4, spots=4), random.Random(seed)

    def step(state, action):
        outcomes = world.step(Spot(*state[:2]), action)
        return [(chance, (*after, state[2]), *rest) for chance, after, *rest in outcomes]

    @functools.cache
    def narrowed(task):
        if not isinstance(task, hq.Task):
            return task
        sees = draw.choice([["zone", "spot"], ["zone", "spot"], ["zone"], ["spot"]])
        return dataclasses.replace(task, children=[narrowed(child) for child in task.children], sees=sees)

    starts = [(0, spot, mood) for spot in range(2) for mood in range(4)]
    return hq.Domain(starts, world.actions, step, variables=["zone", "spot", "mood"]), narrowed(root)


def unsafe_tasks(problem, root):
    return {each.task for each in hq.audit(problem, root).unsafe}


def test_an_estimate_finds_most_of_what_is_truly_unsafe_and_nothing_else():
    found = missed = 0
    for seed in range(100, 110):
        domain, root = with_mood(seed)
        truly, by_estimate = (unsafe_tasks(each, root) for each in (domain, hq.estimate(as_live(domain), 10_000)))
        assert by_estimate <= truly
        found, missed = found + len(by_estimate), missed + len(truly - by_estimate)
    assert found > 3 * missed


def test_what_was_never_tried_is_not_blamed_on_sees():
    domain, root = hq.problem("dietterich-taxi")
    partial = hq.estimate(as_live(domain), steps=10_000)
    assert partial.coverage.never_tried > 100 and not unsafe_tasks(partial, root)


def test_the_audit_goes_on_until_everything_has_been_tried(monkeypatch):
    monkeypatch.setattr("hierarq.interop.estimation.estimate.STEPS", 100)
    domain, root = with_mood(0)
    assert hq.estimate(as_live(domain), 100).coverage.never_tried
    assert " 0 (0%) were never tried" in hq.audit(as_live(domain), root).solution.estimated
