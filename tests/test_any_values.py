"""States and actions of any hashable kind, and answers for any state."""

import enum
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest

import hierarq as hq
from hierarq.domains.hofuel import Car
from hierarq.domains.hofuel import step as drive

NAMES = ["north", "south", "east", "west", "fill"]
Move = enum.Enum("Move", [name.upper() for name in NAMES])


@dataclass(frozen=True, slots=True)
class Frozen:
    x: int
    y: int
    fuel: int


STATES = {"tuple": (lambda *values: values, tuple), "dataclass": (Frozen, lambda car: (car.x, car.y, car.fuel))}
ACTIONS = {
    "ints": range(5),
    "enums": list(Move),
    "tuples": [(0, 1), (0, -1), (1, 0), (-1, 0), ()],
    "alike": [1, "1", None, 2.5, "None"],
}


def hofuel(states, actions):
    (make, values), actions = STATES[states], list(ACTIONS[actions])

    def step(state, action):
        outcomes = drive(Car(*values(state)), NAMES[actions.index(action)])
        return [(chance, make(*after), reward, over) for chance, after, reward, over in outcomes]

    leave = hq.Task("leave", actions, until=lambda x: x >= 2)
    finish = hq.Call(hq.Task("finish", [hq.Action(each) for each in actions[:4]]), when=lambda x: x >= 2)
    return hq.Domain([make(0, 2, 5)], actions, step, variables=["x", "y", "fuel"]), hq.Task("root", [leave, finish])


@pytest.mark.parametrize(("states", "actions"), list(zip([*STATES] * 2, ACTIONS, strict=True)))
def test_the_whole_product_speaks_in_the_users_values(states, actions, tmp_path):
    domain, root = hofuel(states, actions)
    [start], own = domain.starts, list(ACTIONS[actions])
    found = hq.audit(domain, root)
    assert found.solution.values == {"optimal": 3, "hierarchical": 3, "recursive": -50}
    assert type(found.exits[0].state) is type(start)
    best = hq.solve(domain).optimal
    assert best.q(start) == dict(zip(own, [3, 1, 3, -7, 2], strict=True))
    assert set(best.table()["choice"].map(repr)) <= set(map(repr, own)) | {"nan"}
    assert hq.evaluate(domain, best.action_of) == 3

    result = hq.train(domain, root, "ehq", steps=50_000, seeds=1, out=tmp_path / "run")
    for agent in (result.agent(0), hq.load(tmp_path / "run", domain, root).agent(0)):
        assert hq.evaluate(domain, agent) == agent.value_of(start) == 3
        assert hq.explain(agent, start).action in own and agent.act(start) in own
        assert hq.watch(domain, agent).total == 3
    assert {"x", "y", "fuel"} <= set(result.subsidies.columns)
    hq.draw_policy(domain, result.agent(0), start, "leave").savefig(tmp_path / "policy.png")
    hq.draw_hierarchy(root).savefig(tmp_path / "hierarchy.png")
    assert hq.train(domain, root, "ehq", steps=20_000, seeds=1, reuse=result, freeze="finish").values == [3]
    discovered = hq.discover(domain)
    assert discovered.subtasks and discovered.audit.cost == 0


def test_any_other_state_is_one_variable():
    def step(state, action):
        return [(1.0, {"home": (1, 2), (1, 2): None, None: 7}.get(state), -1, state == 7)]

    domain = hq.Domain("home", [0], step)
    root = hq.Task("root", [hq.Task("leave", [0], until=lambda state: state is None, policy=lambda: 0), 0])
    assert domain.variables == ("state",) and hq.solve(domain, root).hierarchical.value == -4
    assert hq.solve(domain).optimal.table()["state"].tolist() == ["home", (1, 2), None, 7]
    assert hq.train(domain, root, steps=100, seeds=1).values == [-4]


def test_a_list_of_starts_is_uniform():
    domain = hq.Domain(range(4), [5, 1], lambda state, action: [(1.0, state, state * action, True)])
    assert hq.solve(domain).optimal.value == 7.5 and hq.evaluate(domain, lambda state: 1) == 1.5
    with pytest.raises(hq.ProblemError, match="unknown action 0"):  # and not the first in the list
        hq.evaluate(domain, lambda state: 0)


def test_a_hierarchy_answers_where_its_root_never_chooses():
    found, at = hq.solve(*hq.problem("hofuel")), Car(1, 5, 1)
    assert found.hierarchical.value_of(at) == found.optimal.value_of(at) == 7
    assert found.hierarchical.q(at) == {"leave left room": 7}
    assert found.recursive.q(at, stack=["root", "leave left room"])["east"] == -2
    assert (found.optimal.value_of(Car(3, 5, 0)), found.optimal.q(Car(3, 5, 0))) == (0, {})
    with pytest.raises(hq.ProblemError, match="not a state that the domain can reach"):
        found.optimal.value_of(Car(9, 9, 9))


def test_arrays_answer_for_every_state():
    moves = np.array([np.eye(4)[[1, 1, 0, 2]], np.eye(4)[[0, 1, 1, 3]]])
    best = hq.solve(hq.from_arrays(moves, [[4, 1], [0, 0], [2, 3], [8, 0]], 0.5, starts=0)).optimal
    assert [best.value_of(state) for state in range(4)] == [4, 0, 4, 10]
    assert best.q(2) == {0: 4, 1: 3} and [best.act(state) for state in (3, 2, 0)] == [0, 0, 0]
    with pytest.raises(hq.ProblemError, match="not a state"):
        best.value_of(4)


@pytest.mark.parametrize("name", ["Taxi-v4", "FrozenLake-v1", "CliffWalking-v1"])
def test_an_environment_answers_for_every_state(name):
    env = gymnasium.make(name)
    table, best = env.unwrapped.P, hq.solve(hq.from_gymnasium(env, gamma=0.9)).optimal
    values = [best.value_of(state) for state in table]
    for state, row in table.items():
        q = {a: sum(p * (r + 0.9 * values[to] * (not over)) for p, to, r, over in row[a]) for a in best.q(state)}
        assert best.q(state) == pytest.approx(q) and values[state] == pytest.approx(max(q.values()))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"starts": [[0, 0]]}, "not hashable"),
        ({"starts": []}, "starts is empty"),
        ({"actions": [[0]]}, "not hashable"),
        ({"actions": [1, True]}, "listed 2 times"),
        ({"variables": ["x", "y", "z"]}, "not a tuple of the 3 variables"),
        ({"variables": ["x", "x"]}, "listed 2 times"),
        ({"variables": ["x", "the y"]}, "cannot name"),
        ({"variables": ["x", "y"]}, "next state is not a tuple of the 2"),
        ({"starts": [Car(0, 0, 0)], "variables": ["a", "b", "c"]}, "has its own"),
    ],
)
def test_bad_values_are_named(keywords, words):
    with pytest.raises(hq.ProblemError, match=words):
        hq.solve(hq.Domain(**{"starts": [(0, 0)], "actions": [0], "step": lambda *_: [(1.0, 3, 0, False)], **keywords}))
