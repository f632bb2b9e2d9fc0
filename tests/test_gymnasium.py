"""Gymnasium's environments as tables and live, arrays, maps, and our problems as environments."""

from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from environments import Corridor, Forever, Masked
from gymnasium import spaces, wrappers
from gymnasium.utils.env_checker import check_env
from problems import greedy, random_problem
from scipy import sparse

import hierarq as hq
from hierarq.domains.catalogue import PROBLEMS
from hierarq.learners.catalogue import LEARNERS


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("gym:Taxi-v4", 7.93),
        ("gym:Taxi-v4 --gamma 0.99", 6.327464),
        ("gym:Taxi-v4 -o is_rainy=true", 3.954575),
        ("gym:FrozenLake-v1", 14 / 17),
        ("gym:CliffWalkingSlippery-v1", -64.709176),
    ],
)
def test_known_optima(run, arguments, value):
    assert run("solve", *arguments.split(), "--json")["optimal"] == pytest.approx(value, abs=1e-6)
    assert "no time limit" in run("solve", *arguments.split()).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve gym:Taxi-v3", "Taxi-v4"),
        ("solve gym:Taxi-v4 -o fickle_passenger=true", "does not match its step"),
        ("solve gym:Taxi-v4 -o is_rany=true", "is_rany"),
        ("explain gym:Blackjack-v1", "has no table"),
        ("train gym:CartPole-v1", "discretise"),
    ],
)
def test_refusals(run, arguments, message):
    assert message in run(*arguments.split(), status=2).err


def test_a_fickle_taxi_trains_live_and_says_that_it_sampled(run):
    arguments = ["train", "gym:Taxi-v4", "-o", "fickle_passenger=true", "-l", "q", "--seeds", "1", "--steps", "60k"]
    document = run(*arguments, "--json")
    assert not document["exact"] and 0 < document["values"][0] < 12
    assert "sampled" in run("compare", "gym:Blackjack-v1", "--seeds", 2, "--steps", 500, "-l", "q").out


def test_the_policy_on_a_frozen_lake_that_does_not_slip_earns_its_value():
    domain = hq.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False))
    best = hq.solve(domain).optimal
    assert best.value == hq.evaluate(domain, best) == 1


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: 2 * reward),
        lambda env: wrappers.TransformObservation(env, lambda at: 63 - at, env.observation_space),
    ],
)
def test_a_wrapped_table_is_not_trusted(wrap):
    with pytest.raises(hq.ProblemError, match="wrapper Transform"):
        hq.from_gymnasium(wrap(gymnasium.make("FrozenLake8x8-v1")))


def test_probabilities_are_checked_too():
    assert hq.solve(hq.from_gymnasium(Corridor(slip=0.2, stated_slip=0.2))).optimal.value == pytest.approx(6)
    with pytest.raises(hq.ProblemError, match="probability"):
        hq.from_gymnasium(Corridor(slip=0.3, stated_slip=0.2))


def test_spaces_need_not_start_at_zero():
    assert hq.solve(hq.from_gymnasium(Corridor(10, -1))).optimal.value == 7
    plain, shifted = (hq.train(env, learner="q", steps=2000, seeds=1) for env in (Corridor(), Corridor(10, -1)))
    assert plain.agent().table().value.tolist() == shifted.agent().table().value.tolist()
    assert (shifted.values.tolist(), shifted.agent().act(10)) == ([7], 1)


def gymnasium_taxi_root():
    stands = [(0, 0), (0, 4), (4, 0), (4, 3)]
    drive = [
        hq.Task(f"drive {n}", MOVES, lambda row, column, at=at: (row, column) == at, sees=["row", "column"])
        for n, at in enumerate(stands)
    ]
    get = hq.Task("get", ["pickup", *drive], until=lambda passenger: passenger == 4)
    return hq.Task("root", [get, hq.Call(hq.Task("put", ["dropoff", *drive]), lambda passenger: passenger == 4)])


MOVES = ["south", "north", "east", "west"]
NAMES = {"variables": ["row", "column", "passenger", "destination"], "actions": [*MOVES, "pickup", "dropoff"]}


def test_a_hierarchy_on_gymnasiums_own_taxi():
    env, root = gymnasium.make("Taxi-v4"), gymnasium_taxi_root()
    assert hq.solve(hq.from_gymnasium(env, **NAMES), root).recursive.value == pytest.approx(7.93)
    assert hq.train(hq.Live(env, **NAMES), root, "maxq", steps=100_000, seeds=1).values[0] == pytest.approx(7.93, abs=1)


@pytest.mark.parametrize("learner", LEARNERS)
def test_live_training_makes_the_same_updates_as_the_table(learner):
    (domain, root), (live, _) = hq.problem("hofuel"), hq.problem("hofuel", live=True)
    agents = [hq.train(each, root, learner, steps=3000, seeds=1, time_limit=50).agent() for each in (domain, live)]
    task = "root" if LEARNERS[learner].flat else "leave left room"
    tables = [agent.table(task).query("visits > 0") for agent in agents]
    tables = [table.sort_values(["x", "y", "fuel", "choice"], ignore_index=True) for table in tables]
    pd.testing.assert_frame_equal(*tables)
    assert len(tables[0])


@pytest.mark.parametrize("learner", LEARNERS)
def test_masks_count_and_truncation_is_not_termination(learner):
    agent = hq.train(Masked(), learner=learner, steps=2000, seeds=1, **greedy(learner)).agent()
    assert agent.table().query("state == 0").value.max() == pytest.approx(-1)
    assert (agent.act(1), agent.act(1, action_mask=[0, 0, 1])) == (1, 2)
    cut = hq.train(wrappers.TimeLimit(Forever(), 5), learner=learner, gamma=0.9, steps=5000, seeds=1)
    assert cut.agent().table().value[0] == pytest.approx(10, abs=0.01)


def test_masks_count_in_a_table():
    assert hq.solve(hq.from_gymnasium(Masked())).optimal.value == -1


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (spaces.MultiDiscrete([2, 2]), lambda at: np.array(divmod(at, 2))),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)]), lambda at: divmod(at, 2)),
        (spaces.Dict({"in": spaces.Discrete(4), "a b": spaces.MultiBinary(2)}), lambda at: {"in": at, "a b": [0, 1]}),
        (spaces.Box(0, 3, (1, 2), np.uint8), lambda at: np.full((1, 2), at, np.uint8)),
    ],
)
def test_every_discrete_observation_space(space, show):
    result = hq.train(lambda: wrappers.TransformObservation(Corridor(), show, space), steps=2000, seeds=2, threads=2)
    assert result.values.tolist() == [7, 7] and result.agent().act(show(2)) == 2


def test_sampling_values_and_acting_in_new_states_change_nothing():
    runs = [hq.train(gymnasium.make("Taxi-v4"), learner="q", steps=3000, seeds=1, checkpoints=n) for n in (1, 30)]
    assert all(runs[0].agent().act(observation) in range(6) for observation in range(0, 500, 25))
    pd.testing.assert_frame_equal(runs[0].agent().table(), runs[1].agent().table(), check_exact=True)


@pytest.mark.parametrize(("time_limit", "duration", "value"), [(None, 1, 1000), (None, 0.5, 1999.5), (2, 1, 1.999)])
def test_a_live_value_waits_for_the_discount_unless_there_is_a_time_limit(time_limit, duration, value):
    domain = hq.Domain([0], ["stay"], lambda x, _: [(1.0, x, 1.0, False, duration)], gamma=0.999)
    live = hq.Live(hq.to_gymnasium(domain), gamma=0.999)
    result = hq.train(live, None, "q", steps=10, seeds=1, time_limit=time_limit, evaluation_episodes=1)
    assert result.values[0] == pytest.approx(value, rel=0.0011)


def test_a_live_environment_that_misbehaves_is_named():
    with pytest.raises(hq.LimitError, match="grows most is 'state'"):
        hq.train(hq.Live(Forever(grows=True), max_states=500), learner="q", steps=1000)
    with pytest.raises(hq.ProblemError, match="paid nan"):
        hq.train(Forever(reward=np.nan), learner="q", steps=10)


@pytest.mark.parametrize("name", [*(name for name in PROBLEMS if name != "marthi-taxi"), None])
def test_every_problem_is_an_environment(name):
    domain = (hq.problem(name) if name else random_problem(0))[0]
    check_env(env := hq.to_gymnasium(domain))
    assert env.decode(env.reset(seed=1)[0]) in domain.starts


def test_an_environment_pays_what_its_domain_does():
    domain = random_problem(3)[0]
    env, best, total = hq.to_gymnasium(domain), hq.solve(domain).optimal, 0
    for seed in range(3000):
        (at, _), over = env.reset(seed=seed), False
        while not over:
            at, reward, over, _, _ = env.step(domain.actions.index(best.act(env.decode(at))))
            total += reward
    assert total / 3000 == pytest.approx(best.value, abs=0.25)


def test_arrays_in_each_convention():
    draw = np.random.default_rng(0)
    moves, rewards = draw.dirichlet(np.ones(5), (3, 5)), draw.normal(size=(5, 3))
    rewards[0, 1], values = -np.inf, np.zeros(5)
    for _ in range(300):
        values = (rewards + 0.9 * (moves @ values).T).max(axis=1)
    by_state, (states, actions) = moves.swapaxes(0, 1), np.nonzero(np.isfinite(rewards))
    pairs = {"s_indices": states, "a_indices": actions}
    for domain in (
        hq.from_arrays(moves, rewards, 0.9),
        hq.from_arrays(moves, np.repeat(rewards.T[:, :, None], 5, axis=2), 0.9),
        hq.from_arrays([sparse.csr_matrix(each) for each in moves], rewards, 0.9),
        hq.from_arrays(by_state, rewards, 0.9),
        hq.from_arrays(sparse.csr_array(by_state[states, actions]), rewards[states, actions], 0.9, **pairs),
    ):
        assert hq.solve(domain).optimal.value == pytest.approx(values.mean())


def test_absorbing_states_end_episodes_and_ambiguous_arrays_are_refused():
    moves, rewards = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[-1, 5], [0, 0]]
    with pytest.raises(hq.ProblemError, match="ambiguous"):
        hq.from_arrays(moves, rewards)
    result = hq.train(hq.from_arrays(moves, rewards, order="ass"), learner="q", episodes=50, seeds=1, time_limit=99)
    assert result.values[0] == 5 and result.steps < 100
    with pytest.raises(hq.ProblemError, match="rewards has shape"):
        hq.from_arrays(moves, [1, 2, 3], order="ass")


MAP = "+-----+\n|R: |G|\n| : : |\n+-----+\n"


@pytest.mark.parametrize(
    "text", [MAP, "\ufeff" + MAP.replace("\n", " \r\n"), "\n# mine\n" + MAP.replace(": :", ":\xa0:")]
)
def test_a_map_as_people_save_it(run, text):
    Path("map.txt").write_text(text, "utf-8", newline="")
    # From (0, 1), which is R: the stands are 4 moves apart, and the pickup is one more step.
    assert run("solve", "taxi", "--map", "map.txt", "--json")["optimal"] == 100 - 1 - (0 + 4 + 8 + 4) / 4


def test_a_broken_map_names_its_line(run):
    Path("map.txt").write_text(MAP.replace("| : : |", "| : |"))
    assert "map.txt, line 3" in run("solve", "taxi", "--map", "map.txt", status=2).err
