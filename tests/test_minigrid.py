"""MiniGrid, against the environment as its makers wrote it."""

from collections import Counter

import gymnasium
import pytest
from scipy import stats

import hierarq as hq

pytest.importorskip("minigrid")


def test_an_empty_grid_is_worth_its_five_steps():
    domain, _ = hq.problem("gym:MiniGrid-Empty-5x5-v0")
    assert hq.solve(domain).optimal.value == pytest.approx(1 - 0.9 * 5 / 100)


def test_a_small_grid_is_exact_and_its_optimum_earns_that_in_minigrid_itself():
    name = "MiniGrid-DoorKey-5x5-v0"
    (domain, root), live = hq.problem(f"gym:{name}"), hq.problem(f"gym:{name}", live=True)[0]
    assert {"x", "y", "direction", "carrying", "key", "door", "door_state", "goal"} <= set(domain.variables)
    solution, ours, theirs = hq.solve(domain, root), live.make(), gymnasium.make(name)
    assert solution.hierarchical.value == pytest.approx(solution.optimal.value)
    for seed in range(20):
        (state, _), _, paid = ours.reset(seed=seed), theirs.reset(seed=seed), 0
        value = solution.optimal.value_of(state)
        while not paid:
            action = domain.actions.index(solution.optimal.action_of(state))
            state, paid = ours.step(action)[0], theirs.step(action)[1]
        assert paid == pytest.approx(value)


@pytest.mark.parametrize("name", ["DoorKey-5x5", "Empty-Random-5x5", "LavaGapS5"])
def test_the_starts_have_their_true_chances(name):
    domain, env = hq.problem(f"gym:MiniGrid-{name}-v0")[0], hq.problem(f"gym:MiniGrid-{name}-v0", live=True)[0].make()
    counts = Counter(env.reset(seed=seed)[0] for seed in range(2000))
    assert counts.keys() == domain.starts.keys()
    assert (
        stats.chisquare([counts[start] for start in domain.starts], [2000 * p for p in domain.starts.values()]).pvalue
        > 0.001
    )


@pytest.mark.parametrize(("name", "why"), [("Dynamic-Obstacles-5x5", "does not show"), ("DoorKey-8x8", "starts")])
def test_a_grid_with_no_table_says_why(name, why):
    with pytest.raises(hq.ProblemError, match=why):
        hq.solve(hq.problem(f"gym:MiniGrid-{name}-v0")[0])


def test_an_episode_that_fails_returns_nothing():
    live, _ = hq.problem("gym:MiniGrid-Unlock-v0")
    for sees in (None, ["direction"]):  # with the states listed, and not
        result = hq.train(live, hq.Task("spin", ["left"], sees=sees), "maxq", steps=10, seeds=1, evaluation_episodes=2)
        assert result.values[0] == pytest.approx(0, abs=1e-12)


def test_the_default_learner_unlocks_fresh_layouts(tmp_path):
    live, root = hq.problem("gym:MiniGrid-Unlock-v0")
    hq.train(live, root, steps=10_000, seeds=1, checkpoints=1, out=tmp_path)
    agent = hq.load(tmp_path, *hq.problem("gym:MiniGrid-Unlock-v0")).agent()
    ours, theirs, total = live.make(), gymnasium.make("MiniGrid-Unlock-v0"), 0
    for seed in range(100):
        (state, _), _, _, over = ours.reset(seed=seed), theirs.reset(seed=seed), agent.reset(), False
        while not over:
            action = agent.act(state)
            state, (_, paid, terminated, truncated, _) = ours.step(action)[0], theirs.step(action)
            total, over = total + paid, terminated or truncated
    assert total / 100 >= 0.96
