"""HAM-Q, ALispQ and HOCQ, MAXQ's polling, and Bloch's routing of rewards."""

import numpy as np
import oracle
import pytest
from problems import At, Spot, random_problem, table_domain

import hierarq as hq

OPTIMAL_LEARNERS = ["hamq", "alispq", "hocq"]


@pytest.mark.parametrize("learner", OPTIMAL_LEARNERS)
def test_they_reach_the_hierarchical_optimum(learner):
    assert hq.train(*hq.problem("hofuel"), learner, seeds=20).values.tolist() == [3] * 20
    assert hq.train(*hq.problem("taxi-fuel"), learner, steps=8_000_000, seeds=2).values.tolist() == pytest.approx(
        [85.25] * 2
    )
    for seed in range(6):
        problem = random_problem(seed, [1.0, 0.9][seed % 2], stochastic=seed < 3)
        assert hq.train(*problem, learner, steps=500_000, seeds=2).summary()["reached"] == 2, seed


def during(exact, point, child, depth, paid, tie=min):
    """What `paid` sums to under the optimal policy, from this choice until the stack is shorter than `depth`."""

    def onward(point, child, values):
        gamma = 1.0 if isinstance(child, hq.Task) else exact.domain.gamma
        return sum(
            chance * (paid(reward, state, after) + gamma * values.get(after, 0.0))
            for chance, reward, state, after in exact.links[point][child]
        )

    inside = {
        each: [child for child in choices if exact.q(each, child) > exact.values[each] - 1e-9]
        for each, choices in exact.links.items()
        if len(each[0]) >= depth
    }
    values = {}
    for _ in range(200):
        values = {each: tie(onward(each, child, values) for child in best) for each, best in inside.items()}
    return onward(point, child, values)


def well_visited(agent, root):
    leave = root.children[0]
    children = {call.name: call.child for call in leave.calls}
    rows = list(agent.table("leave").query("visits > 10_000").itertuples())
    assert len(rows) >= 2
    return [(((root, leave), Spot(row.zone, row.spot)), children[row.choice], row) for row in rows]


@pytest.mark.parametrize("gamma", [1.0, 0.9])
@pytest.mark.parametrize("learner", ["alispq", "hocq"])
def test_the_three_parts_match_the_exact_ones(learner, gamma):
    for seed in range(2):
        domain, root = random_problem(seed, gamma)
        exact = oracle.Stacks(domain, root)
        agent = hq.train(domain, root, learner, steps=3_000_000, seeds=1, epsilon=0.3).agent()
        for point, child, row in well_visited(agent, root):
            # Choices that tie on the sum can split it differently.
            for depth, learned in ((3, row.qr), (2, row.qr + row.qc), (1, row.qr + row.qc + row.qe)):
                low, high = (during(exact, point, child, depth, lambda paid, *_: paid, tie) for tie in (min, max))
                assert low - 0.2 < learned < high + 0.2


@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_hocq_learns_the_discounted_distribution_of_exits(gamma):
    domain, root = random_problem(0, gamma)
    exact = oracle.Stacks(domain, root)
    agent = hq.train(domain, root, "hocq", steps=3_000_000, seeds=1, epsilon=0.3).agent()
    for point, child, row in well_visited(agent, root):
        learned = agent.exits(["root", "leave"], point[1], row.choice)
        for goal in (state for state in oracle.reachable(domain) if state.zone > 0):
            chance = during(
                exact, point, child, 2, lambda _, state, after, goal=goal: gamma * (after == ((root,), goal))
            )
            assert learned.get(goal, 0) == pytest.approx(chance, abs=0.03)


def test_polling_leaves_a_task_as_soon_as_another_is_better():
    rows = {0: {"on": (1, -1)}, 1: {"on": (2, -1), "off": (None, 10)}, 2: {"off": (None, 0)}}
    problem = table_domain(rows), hq.Task("root", [hq.Task("drive", ["on"], until=lambda at: at == 2), "off"])
    values = [hq.train(*problem, "maxq", polling=polling, seeds=2).values.tolist() for polling in (False, True)]
    assert values == [[-2, -2], [9, 9]]


def test_each_level_learns_from_the_rewards_routed_to_it():
    domain = table_domain({0: {"go": (1, -10)}, 1: {"go": (2, -1)}, 2: {"end": (None, 19)}})
    walk = hq.Task("walk", ["go"], until=lambda at: at == 2, bonus=5)
    root = hq.Task(
        "root", [walk, hq.Task("finish", ["end"], starts=lambda at: at == 2, routing={19: -1})], routing={-10: 0}
    )
    agent = hq.train(domain, root, "layered-sarsa", steps=3000, seeds=1, alpha=0.5, initial=0).agent()
    first = {task: agent.table(task).value.iloc[0] for task in ("root", "walk", "finish")}
    assert first == pytest.approx({"root": 0 - 1 + 19, "walk": -10 - 1 + 5, "finish": -1})


def test_each_task_has_its_own_temperature():
    domain = table_domain({0: {"poor": (1, 0), "good": (1, 5)}, 1: {"poor": (None, 0), "good": (None, 5)}})
    hot = hq.Task("hot", ["poor", "good"], until=lambda at: at == 1)
    root = hq.Task("root", [hot, hq.Task("cold", ["poor", "good"], starts=lambda at: at == 1)])
    temperature = {"hot": 1e6, "*": 0.01}
    agent = hq.train(domain, root, "layered-sarsa", steps=20_000, seeds=1, temperature=temperature).agent()
    visits = [agent.table(task).query("choice == 'poor'").visits.max() for task in ("hot", "cold")]
    assert np.divide(visits, 10_000) == pytest.approx([0.5, 0], abs=0.02)
    assert agent.act(At(0)) == "good"
