"""Fixed policies and probabilistic ends, against a domain that has the option's randomness written into it."""

import numpy as np
import pytest
from problems import greedy, random_problem, table_domain

import hierarq as hq
from hierarq.domains.four_rooms import CELLS, HALLWAYS, Place
from hierarq.learners.catalogue import LEARNERS

HIERARCHICAL = [name for name, method in LEARNERS.items() if not method.flat]


def wandering(seed, gamma):
    """A root over two options and an action, and its exact values by dense linear algebra."""
    domain, draw = random_problem(seed, gamma)[0], np.random.default_rng(seed)
    states = hq.solve(domain).optimal.compiled.model.states
    moves, rewards = np.zeros((3, 9, 9)), np.zeros((3, 9))
    for a, action in enumerate(domain.actions):
        for s, state in enumerate(states):
            for chance, after, reward, over in domain.step(state, action):
                rewards[a, s] += chance * reward
                moves[a, s, 0 if over else states.index(after)] += chance * gamma * (not over)
    tasks, models = [], [(rewards[2], moves[2])]
    for name in ("one", "two"):
        policy = draw.dirichlet(np.ones(3), 9).T * (rewards != 0)
        policy, ends = policy / policy.sum(axis=0), draw.choice([0.0, 0.3, 0.8, 1.0], 9)
        step = np.einsum("as,ast->st", policy, moves)
        inverse = np.linalg.inv(np.eye(9) - step * (1 - ends))
        models.append((inverse @ (policy * rewards).sum(axis=0), inverse @ (step * ends)))

        def act(zone, spot, policy=policy):
            return dict(zip(domain.actions, policy[:, states.index((zone, spot))], strict=True))

        def until(zone, spot, ends=ends):
            return ends[states.index((zone, spot))]

        tasks.append(hq.Task(name, domain.actions, until, starts=lambda: True, policy=act))
    values = np.zeros(9)
    for _ in range(2000):
        q = np.array([reward + onward @ values for reward, onward in models])
        values = q.max(axis=0)
    return domain, hq.Task("root", ["on", *tasks]), states, q


@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_solve_evaluate_and_audit(gamma):
    for seed in range(6):
        domain, root, _, q = wandering(seed, gamma)
        best = hq.audit(domain, root).solution
        for value in (best.hierarchical.value, best.recursive.value, hq.evaluate(domain, best.hierarchical)):
            assert value == pytest.approx(q.max(axis=0)[:2].mean(), abs=1e-9)


@pytest.mark.parametrize("gamma", [1.0, 0.9])
@pytest.mark.parametrize("learner", HIERARCHICAL)
def test_each_learner_finds_the_options_exact_values(learner, gamma):
    domain, root, states, q = wandering(2, gamma)
    exploring = {"epsilon": 0.5} if learner != "scout" else {}
    settings = {"epsilon": hq.Harmonic(3000, start=0.5, per="episode")} if greedy(learner) else exploring
    result = hq.train(domain, root, learner, steps=300_000 if learner == "scout" else 3_000_000, seeds=1, **settings)
    rows = [row for row in result.agent().table().itertuples() if (row.zone, row.spot) in domain.starts]
    exact = [q[["on", "one", "two"].index(row.choice), states.index((row.zone, row.spot))] for row in rows]
    assert len(rows) == 6 and [row.value for row in rows] == pytest.approx(exact, abs=0.6 if greedy(learner) else 0.25)
    assert (
        result.values[0]
        == pytest.approx(hq.evaluate(domain, result.agent()))
        == pytest.approx(result.setup.optimum, abs=0.1)
    )


def test_a_probabilistic_end_by_hand():
    domain = table_domain({0: {"stay": (0, -1), "quit": (None, -100)}})
    root = hq.Task(
        "root", [hq.Task("dither", ["stay"], until=lambda: 0.25), "quit"], policy=lambda: {"dither": 0.5, "quit": 0.5}
    )
    best = hq.solve(domain, root).hierarchical
    assert best.value == pytest.approx(-104)  # one call on average, of four steps
    assert np.mean([hq.watch(domain, best, seed=seed).total for seed in range(600)]) == pytest.approx(-104, abs=1)


def test_intra_option_learning_values_an_option_that_it_never_takes():
    domain = table_domain({0: {"a": (1, -1), "b": (1, -5)}, 1: {"a": (None, 10), "b": (None, 2)}}, gamma=0.5)
    root = hq.Task("root", ["a", "b", hq.Task("mixed", ["a", "b"], policy=lambda at: "ba"[at])])
    result = hq.train(domain, root, "intra-option-q", seeds=20, steps=1, alpha=1, initial=0)
    rows = [result.agent(seed).table().query("at == 0 and choice == 'mixed'") for seed in range(20)]
    assert {(row.value.item(), row.visits.item()) for row in rows} == {(0, 0), (-5, 0), (-5, 1)}


def test_the_hallway_options():
    domain, root = hq.problem("four-rooms")
    assert len(root.subtasks) == 8 and len(CELLS) == 104
    option = root.subtasks[0]
    assert option.starts(*HALLWAYS["W"]) and not option.starts(*HALLWAYS["N"]) and option.until(*HALLWAYS["W"])
    assert (option.policy(*HALLWAYS["W"]), option.policy(*Place(4, 8))) == ("north", "east")
    values = [
        hq.solve(*hq.problem("four-rooms", choices=each)).hierarchical.value
        for each in ("primitives", "both", "options")
    ]
    assert values[0] == pytest.approx(values[1]) and 0.8 * values[0] < values[2] < values[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policy": lambda: "jmup"}, "Did you mean 'jump'"),
        ({"policy": lambda: {"jump": 0.7}}, "sum to 0.7"),
        ({"policy": lambda at: {}[at]}, "its policy gives no answer"),
        ({"until": lambda: 1.5}, "probability from 0 to 1"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(hq.ProblemError, match=message):
        hq.solve(table_domain({0: {"jump": (None, 1)}}), hq.Task("root", [hq.Task("option", ["jump"], **changes)]))


def test_soar_refuses_what_it_cannot_run():
    with pytest.raises(hq.ProblemError, match="'top left to north hallway'"):
        hq.soar_rules(*hq.problem("four-rooms"))
