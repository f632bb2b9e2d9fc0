"""The real Soar kernel against our SARSA, on the same experience."""

import numpy as np
import pytest
from problems import At, random_problem, table_domain

import hierarq as hq
from hierarq.run.loop import advance

SETTINGS = {"alpha": 0.3, "temperature": 1.0, "initial": 0}


def largest_difference(domain, root, steps):
    """Step our learner, offer Soar only the choices that it made, and compare every value."""
    ours = hq.train(domain, root, "layered-sarsa", steps=1, seeds=1, **SETTINGS)
    trial = ours.setup.trial(ours.plan, seed=0)
    model, frames, seen = ours.setup.model, trial.learner.control.frames, set()
    is_met = np.zeros(len(model.states), bool)
    unused = ours.setup.successors, ours.setup.counterparts
    with hq.SoarAgent(domain, root) as soar:
        for step in range(1, 100 * steps):
            episode = int(trial.clock["episode"])
            before = float(trial.world["gain"]), float(trial.world["returns"]), float(trial.world["discount"])
            node = int(trial.clock["node"])
            trial.clock["pause_at"] = step
            advance(trial.learner.struct, trial.worlds, is_met, model.transitions, *unused, 10**9, 10**9)
            state, path = model.states[frames["state"][node]], [int(frames["edge"][node])]
            while (node := soar.call_tree.edges[path[-1]].child) >= 0:
                path.append(int(frames["edge"][node]))
            ended = trial.clock["episode"] > episode
            reward = (trial.world["gain"] + trial.world["returns"] - before[0] - before[1]) / before[2]
            soar.choose(state, only=path)
            soar.observe(round(reward, 9), None if ended else model.states[trial.world["state"]], ended)
            seen |= {(edge, state) for edge in path}
            if ended and step >= steps:
                break
    assert len(seen) > 3
    q = trial.learner.q
    return max(abs(soar.value(edge, state) - q.values[q.cells[model.number(state), edge]]) for edge, state in seen)


@pytest.mark.parametrize("agent", ["flat", "hierarchical"])
@pytest.mark.parametrize("name", ["bloch-informed-finite", "bloch-uninformed-finite", "bloch-uninformed-infinite"])
def test_blochs_agents_make_the_same_updates(name, agent):
    assert largest_difference(*hq.problem(name, agent=agent), steps=2000) < 1e-5


def test_any_undiscounted_hierarchy_and_any_flat_agent_make_the_same_updates():
    assert largest_difference(*random_problem(0), steps=500) < 1e-5
    assert largest_difference(random_problem(0, gamma=0.9)[0], None, steps=500) < 1e-5


def test_soar_discounts_a_call_as_one_step_where_we_count_its_actions():
    domain = table_domain({0: {"go": (1, 0)}, 1: {"go": (2, 8)}, 2: {"end": (None, 16)}}, gamma=0.5)
    root = hq.Task("root", [hq.Task("walk", ["go"], until=lambda at: at == 2), "end"])
    with hq.SoarAgent(domain, root, alpha=1) as soar:
        soar.train(2)
    ours = hq.train(domain, root, "layered-sarsa", episodes=2, alpha=1, initial=0).agent().table().value[0]
    assert (soar.value(0, At(0)), ours) == (8 + 0.5 * 16, 0.5 * 8 + 0.25 * 16)


def test_soar_drops_the_open_updates_of_an_episode_that_is_cut_short():
    domain = table_domain({0: {"go": (1, -1)}, 1: {"go": (2, -1)}, 2: {"go": (None, 0)}})
    with hq.SoarAgent(domain, hq.Task("root", [hq.Task("walk", ["go"])]), alpha=1) as soar:
        soar.train(3, time_limit=2)
    assert [soar.value(0, At(0)), soar.value(1, At(0)), soar.value(1, At(1))] == [0, -1, 0]


def test_soar_learns_the_taxi_by_itself():
    domain, root = hq.problem("bloch-informed-infinite")
    with hq.SoarAgent(domain, root) as soar:
        returns = soar.train(600)
    assert sum(returns[:100]) / 100 < 0 < 6 < sum(returns[-100:]) / 100


def test_agents_are_independent_and_a_closed_one_says_so():
    problem = hq.problem("bloch-informed-infinite")
    with hq.SoarAgent(*problem) as alone:
        returns = alone.train(6)
    with hq.SoarAgent(*problem) as one, hq.SoarAgent(*problem, seed=1, temperature=np.float64(2)) as other:
        turns = [agent.train(3) for agent in (one, other, one)]
    assert turns[0] + turns[2] == returns and turns[1] != turns[0]
    with pytest.raises(hq.HierarqError, match="closed"):
        one.train(1)
    assert hq.evaluate(problem[0], one) == hq.evaluate(problem[0], alone)


def test_names_stay_text_in_the_rules():
    nasty = "} (halt) |\\ é\n"
    domain = table_domain({nasty: {"finish": ("S1", -1), nasty: (None, -9)}, "S1": {"finish": (None, 5)}})
    root = hq.Task(nasty, [hq.Task("halt", domain.actions), "finish", "finish"])
    with hq.SoarAgent(domain, root) as soar:
        soar.train(100)
    assert hq.evaluate(domain, soar) == 4 and "(halt)" not in hq.soar_rules(domain, root)
