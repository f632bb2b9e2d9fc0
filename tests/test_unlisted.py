"""Training where states are never listed."""

import dataclasses
import functools
import itertools
import random

import gymnasium
import numpy as np
import pandas as pd
import pytest
import riders
from problems import nested_problem, random_problem
from random_programs import random_source, random_world, root_from
from test_market import LEAVE, rival, with_market

import hierarq as hq
from hierarq.domains.marthi import END_CHANCE, NOBODY, SLIP, Act, best_return
from hierarq.interop.gym_env import DomainEnv, _Parcel, as_live
from hierarq.tables.explore import model_of

TOWN = riders.grid(5, (10, 14, 18))
SMALL_TOWN = riders.grid(3, (6, 9), stall=0.1)


@functools.cache
def small_town(compiled=True):
    return riders.simulator(SMALL_TOWN, compiled), riders.hierarchy(SMALL_TOWN)


class OwnChances(DomainEnv):
    """In training, what happens depends only on the actions, however often it is seeded."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=None if hasattr(self, "_at_all") else vars(self).setdefault("_at_all", 0))


def both_ways(monkeypatch, domain, root, learner, **keywords):
    """Two runs on the same experience, with the states listed and not."""
    make = functools.partial(OwnChances, _Parcel(model_of(domain)))
    live = hq.Live(make, domain.gamma, domain.variables, make().values, domain.actions)
    for is_unlisted in (False, True):
        monkeypatch.setattr("hierarq.experiments.train.goes_unlisted", lambda *_, answer=is_unlisted: answer)
        result = hq.train(live, root, learner, seeds=[2], checkpoints=1, evaluation_episodes=3, **keywords)
        assert result.setup.is_unlisted == is_unlisted
        yield result


def assert_same_values(domain, listed, unlisted):
    assert (
        listed.points[["step", "episode", "returns"]].tolist()
        == unlisted.points[["step", "episode", "returns"]].tolist()
    )
    model, agents = model_of(domain), [listed.agent(), unlisted.agent()]
    for number, available in enumerate(model.available):
        for agent in agents:
            agent.reset()
        assert len({agent.act(number, available.astype(np.int8)) for agent in agents}) == 1 or agents[0].tree.mix.size
        first, second = ([row["value"] for row in hq.explain(agent, number).choices] for agent in agents)
        assert first == second or agents[0].tree.mix.size


def with_sees(task, draw):
    calls = [
        dataclasses.replace(call, child=with_sees(call.child, draw)) if isinstance(call.child, hq.Task) else call
        for call in task.calls
    ]
    sees = random.Random(task.name + draw).choice([None, ["spot"], ["zone", lambda spot: spot % 2]])
    return _tasks.setdefault((task, draw), dataclasses.replace(task, children=calls, sees=sees))


_tasks = {}


def chancy(domain, root):
    """With a task that ends by chance, and one with a fixed policy."""
    wander = hq.Task("wander", ["a", "b", "on"], until=lambda spot: 0.3 * (spot % 3), starts=lambda zone: zone < 9)
    habit = hq.Task("habit", ["a", "on"], until=lambda spot: spot == 1, policy=lambda: {"a": 0.25, "on": 0.75})
    return domain, hq.Task("root", [*root.children, wander, habit])


@pytest.mark.parametrize("learner", ["q", "maxq", "ehq", "alispq"])
def test_the_same_experience_gives_the_same_values_as_a_list_of_states(monkeypatch, learner):
    for seed in range(4):
        for domain, root in random_problem(seed, 0.95), nested_problem(seed, True), chancy(*nested_problem(seed)):
            settings = {"time_limit": 1500 if seed == 3 else 30, **({"initial": 2.0} if seed == 2 else {})}
            runs = both_ways(monkeypatch, domain, with_sees(root, str(seed)), learner, steps=4000, **settings)
            assert_same_values(domain, *runs)


def test_so_it_does_in_a_market(monkeypatch):
    domain, root = with_market(LEAVE, rival("blind"), rule="second-price")
    assert_same_values(domain, *both_ways(monkeypatch, domain, root, "ehq", steps=4000, time_limit=60))


def as_simulator(domain):
    def start(rng):
        return list(domain.starts)[rng.choice(len(domain.starts), p=list(domain.starts.values()))]

    def step(state, action, rng):
        outcomes, left = domain.step(state, action), rng.random()
        return next((each[1:] for each in outcomes if (left := left - each[0]) < 0), outcomes[-1][1:])

    return hq.Simulator(start, domain.actions, step, domain.gamma)


def test_random_programs_are_learned_and_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("hierarq.experiments.train.goes_unlisted", lambda *_: True)
    for seed in range(100, 108):
        domain, root = random_world(seed), root_from(random_source(seed))(1, [])
        result = hq.train(as_live(domain), root, "ehq", steps=20_000, seeds=1, out=tmp_path / str(seed))
        loaded = hq.load(tmp_path / str(seed), as_live(domain), root)
        for each in (result, loaded):
            assert hq.evaluate(domain, each.agent()) == pytest.approx(
                hq.solve(domain, root).hierarchical.value, abs=0.05
            )


def test_the_formula_for_riders_is_what_solve_gives():
    town = riders.ring(2, (3, 6))
    simulator = riders.simulator(town, compiled=False)
    rider = list(itertools.product(range(2), range(2), town.fares))
    starts = [
        riders.State(taxi, NOBODY, *a, *b, *c) for taxi in range(2) for a, b, c in itertools.product(rider, repeat=3)
    ]
    step = simulator.env.step_function
    domain = hq.Domain(starts, simulator.actions, lambda state, action: [(1, *step(state, action, None))])
    assert list(hq.solve(domain, riders.hierarchy(town)).values.values()) == pytest.approx([riders.optimum(town)] * 3)


@pytest.mark.parametrize(("learner", "steps", "narrow"), [(None, 10**6, False), ("maxq", 3 * 10**6, True)])
def test_a_hundred_billion_states_are_learned(learner, steps, narrow):
    root = riders.hierarchy(TOWN, narrow)
    result = hq.train(riders.simulator(TOWN), root, learner, steps=steps, seeds=1, evaluation_episodes=20_000)
    assert TOWN.states > 1e11 and result.steps == steps and result.learner == (learner or "scout")
    assert result.values[0] == pytest.approx(riders.optimum(TOWN), rel=0.02)


def test_a_model_that_misleads_is_not_followed(monkeypatch):
    from hierarq.learners.scout.sampling import LearnedWorld

    honest = LearnedWorld.of
    monkeypatch.setattr(LearnedWorld, "of", lambda steps, *rest: honest(steps._replace(reward=-steps.reward), *rest))
    result = hq.train(*small_town(), steps=400_000, seeds=1, evaluation_episodes=20_000)
    assert result.trials[0].rounds["held"] and not result.trials[0].rounds["won"]
    assert result.values[0] == pytest.approx(riders.optimum(SMALL_TOWN), abs=0.15)


class Noisy(gymnasium.Env):
    """A corridor, with a reading that is never the same twice."""

    observation_space = gymnasium.spaces.MultiDiscrete([6, 2**40])
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return (0, 0), {}

    def step(self, action):
        self.place = max(self.place + 2 * action - 1, 0)
        return (self.place, int(self.np_random.random() * 2**40)), -1, self.place == 5, False, {}


@pytest.mark.parametrize("learner", ["maxq", None])
def test_live_memory_follows_what_the_tasks_see(learner):
    live = hq.Live(Noisy, variables=["place", "reading"], max_states=1000)
    result = hq.train(live, hq.Task("root", ["0", "1"], sees=["place"]), learner, steps=30_000, seeds=1)
    assert result.values[0] == -5 and len(result.agent().table()) == 10 and result.agent().act((3, 12345)) == 1


def test_tables_that_outgrow_the_limit_stop_the_run_and_it_can_go_on(tmp_path):
    simulator, root = small_town()
    root = dataclasses.replace(root, sees=["taxi", "place_0", "place_1", "place_2", "destination_0", "fare_0"])
    keywords = {"steps": 200_000, "seeds": 1}
    with pytest.raises(hq.LimitError, match=r"Task 'root' has told .* most values is 'taxi' \(9.* saved in"):
        hq.train(simulator, root, "maxq", **keywords, max_memory=5e6, out=tmp_path)
    assert 0 < np.load(tmp_path / "seed-0.npz")["progress.step"][0] < 200_000
    resumed = hq.train(simulator, root, "maxq", **keywords, out=tmp_path)
    pd.testing.assert_frame_equal(resumed.curves, hq.train(simulator, root, "maxq", **keywords).curves)


def assert_alike(one, other):
    """As text, since each run has its own objects for a program's frames."""
    for name in ("curves", "subsidies", "ledger"):
        assert getattr(one, name).to_csv() == getattr(other, name).to_csv()
    assert one.agent().table().to_csv() == other.agent().table().to_csv()


class Interrupted(Exception):
    pass


@functools.cache
def small_marthi():
    return hq.problem("marthi-taxi", passengers=2, size=2, fares=[3, 8])


@pytest.mark.parametrize(
    ("problem", "learner"),
    [(small_town, None), (functools.partial(small_town, False), "maxq"), (small_marthi, "ehq"), (small_marthi, "hocq")],
)
def test_a_run_resumes_to_the_same_result_whatever_its_checkpoints_and_threads(tmp_path, monkeypatch, problem, learner):
    from hierarq.storage.saver import Saver

    def save_and_stop(saver, trial):
        save(saver, trial)
        if not trial.finished and trial.steps > 15_000 and trial.resumable:
            raise Interrupted

    save, keywords = Saver.save, {"steps": 60_000, "seeds": 2}
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Saver, "save", save_and_stop)
        patch.setattr(Saver, "run", lambda saver, trial, stop: (trial.run(stop, until=20_000), saver.save(trial)))
        hq.train(*problem(), learner, **keywords, out=tmp_path)
    resumed, whole = (hq.train(*problem(), learner, **keywords, out=out) for out in (tmp_path, None))
    assert not resumed.remarks
    assert_alike(resumed, whole)
    assert hq.train(*problem(), learner, **keywords, checkpoints=1, threads=1).values.tolist() == whole.values.tolist()
    loaded, start = hq.load(tmp_path, *problem()), problem()[0].states.example
    assert loaded.agent().q(start) == pytest.approx(whole.agent().q(start))


def test_a_saved_run_is_refused_for_another_hierarchy(tmp_path):
    simulator, root = small_town()
    hq.train(
        simulator, hq.Task("root", [0, 1], sees=[lambda taxi: taxi // 3]), "maxq", steps=300, seeds=1, out=tmp_path
    )
    with pytest.raises(hq.SavedRunError, match="a function in the `sees` of task 'root' changed"):
        hq.load(tmp_path, simulator, hq.Task("root", [0, 1], sees=[lambda taxi: taxi % 3]))


def test_skills_are_reused():
    simulator, root = small_town()
    earlier = hq.train(simulator, root, "maxq", steps=200_000, seeds=1)
    other = riders.simulator(SMALL_TOWN._replace(fares=(6, 9, 12)), compiled=False)
    for world in (simulator, other):
        result = hq.train(world, root, reuse=earlier, reuse_tasks="to *", steps=1, seeds=1, evaluation_episodes=1)
        old, new = (
            each.agent().table("to place_1").set_index(["taxi", "place_1", "choice"]) for each in (earlier, result)
        )
        assert result.setup.is_unlisted and result.reused.matched.sum() == 6 * 72 * 4 + 6 * 4
        assert (old.value - new.value).abs().median() == 0 and len(new) == len(old)


def marthis_rules(fares):
    """Two passengers on 2 x 2, written out again as a table."""
    kind = type(small_marthi()[0].states.example)
    passenger = list(itertools.product(range(4), range(4), fares))
    draws = [(*a, *b) for a, b in itertools.product(passenger, repeat=2) if a[0] != b[0]]

    def moved(cell, direction):
        row, column = cell // 2 + [-1, 0, 1, 0][direction % 4], cell % 2 + [0, 1, 0, -1][direction % 4]
        return 2 * row + column if 0 <= row < 2 and 0 <= column < 2 else cell

    def step(state, action):
        places = [state.place_0, state.place_1]
        if action < Act.pickup:
            turns = {0: 1 - SLIP, 1: SLIP / 2, -1: SLIP / 2}
            return [(p, state._replace(taxi=moved(state.taxi, action + turn)), -1, False) for turn, p in turns.items()]
        if action == Act.pickup and state.rider == NOBODY and state.taxi in places:
            return [(1, state._replace(rider=places.index(state.taxi)), -1, False)]
        if action == Act.dropoff and state.rider != NOBODY and state[3 + 3 * state.rider] == state.taxi:
            paid, chance = state[4 + 3 * state.rider] - 1, (1 - END_CHANCE) / len(draws)
            return [
                (END_CHANCE, state, paid, True),
                *((chance, kind(state.taxi, NOBODY, *each), paid, False) for each in draws),
            ]
        return [(1, state, -1, False)]

    return hq.Domain([kind(taxi, NOBODY, *each) for taxi in range(4) for each in draws], Act, step)


def test_marthis_best_return_is_the_hierarchical_optimum_and_is_learned():
    simulator, root = small_marthi()
    assert hq.solve(marthis_rules([3]), root).hierarchical.value == pytest.approx(best_return(2, 2, [3]))
    for learner in ("ehq", "alispq", "hocq"):
        result = hq.train(simulator, root, learner, steps=10**6, seeds=1, checkpoints=1, evaluation_episodes=50_000)
        assert result.values[0] == pytest.approx(best_return(2, 2, [3, 8]), rel=0.02)


def test_the_command_line_trains_a_simulator(run):
    options = "-o passengers=2 -o size=2 -o fares=[3,8] --learner ehq --steps 100k --seeds 2 --json"
    assert run("train", "marthi-taxi", *options.split())["kind"] == "sampled"
    assert "estimate=STEPS" in run("solve", "marthi-taxi", *options.split()[:6], status=2).err
