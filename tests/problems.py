"""Small problems for tests: written by hand as tables, or drawn at random."""

import random
from typing import NamedTuple

import hierarq as hq


class At(NamedTuple):
    at: object


def table_domain(rows, gamma=1.0, start=None):
    """rows: {place: {action: (next place, reward) or [(probability, next place, reward), ...]}}; None ends."""

    def step(state, action):
        outcomes = rows[state.at].get(action, [])
        outcomes = [(1.0, *outcomes)] if isinstance(outcomes, tuple) else outcomes
        return [(chance, At(place), reward, place is None) for chance, place, reward in outcomes]

    actions = list(dict.fromkeys(action for row in rows.values() for action in row))
    return hq.Domain({At(next(iter(rows)) if start is None else start): 1.0}, actions, step, gamma)


def tiny_domain(seed, gamma):
    """Few enough policies to try them all, with free loops, costly loops and dead ends."""
    draw = random.Random(seed)
    places = list(range(draw.randint(1, 4)))

    def outcomes():
        targets = draw.choices([*places, None], k=draw.randint(1, 2))
        return [(1 / len(targets), to, draw.choice([0, 0, -1, -3] if to is not None else [0, -5, 4])) for to in targets]

    return table_domain({at: {a: outcomes() for a in "abc"[: draw.randint(1, 3)]} for at in places}, gamma)


class Spot(NamedTuple):
    zone: int
    spot: int


def random_problem(seed, gamma=1.0, stochastic=True, scale=1.0, zones=3, spots=3, ending=True):
    """Three levels with a shared task, guards and unavailable actions. `on` tours all states, so tasks can end."""
    draw = random.Random(seed)
    states = [Spot(zone, spot) for zone in range(zones) for spot in range(spots)]
    last = states[-1]

    def outcomes(state, action):
        if action == "on":
            over = ending and state == last
            return [(1.0, states[(states.index(state) + 1) % len(states)], scale * (10 if over else -2), over)]
        if draw.random() < 0.15:
            return []
        near = [other for other in states if abs(other.zone - state.zone) <= 1]
        targets = draw.sample(near, draw.randint(1, 2) if stochastic else 1)
        chances = [1.0] if len(targets) == 1 else [0.75, 0.25]
        overs = [ending and draw.random() < 0.05 for _ in targets]
        return [(p, to, -scale * draw.uniform(1, 6), over) for p, to, over in zip(chances, targets, overs, strict=True)]

    actions = ["a", "b", "on"]
    table = {(state, action): outcomes(state, action) for state in states for action in actions}
    domain = hq.Domain({states[0]: 0.5, states[1]: 0.5}, actions, lambda *pair: table[pair], gamma)
    spot = draw.randrange(spots)
    shuffle = hq.Task("shuffle", ["a", "on"], until=lambda spot, goal=spot: spot == goal)
    leave = hq.Task("leave", [shuffle, "b", "on"], until=lambda zone: zone > 0)
    finish = hq.Task("finish", [shuffle, "a", "b", "on"], until=lambda zone: zone == 0)
    return domain, hq.Task("root", [leave, finish, hq.Call("b", when=lambda spot: spot == 0)])


def greedy(learner):
    """Settings with which SARSA, too, learns the greedy policy's values."""
    return {"epsilon": 0} if "sarsa" in learner else {}


def nested_problem(seed, stochastic=False):
    """Three levels whose tasks may never end, with rewards that are sparse, costs, mixed or all gains."""
    draw = random.Random(seed)
    zones, spots, gamma = draw.randint(2, 5), draw.randint(3, 7), draw.choice([0.8, 0.9, 0.95, 0.99])
    states = [Spot(zone, spot) for zone in range(zones) for spot in range(spots)]
    low, high = draw.choice([(0, 0), (-3, -1), (-1, 1), (0, 1)])
    ending = draw.random() < 0.6

    def outcomes(state, action):
        if action == "on":
            is_last = state == states[-1]
            onward = states[(states.index(state) + 1) % len(states)]
            return [(1.0, onward, draw.uniform(low, high) + 10 * is_last, ending and is_last)]
        near = [other for other in states if other.zone == state.zone and other.spot <= state.spot + 1]
        targets = draw.choices(near if draw.random() < 0.85 else states[: states.index(state) + 1], k=1 + stochastic)
        return [(1 / len(targets), to, draw.uniform(low, high), ending and draw.random() < 0.04) for to in targets]

    def task(name, children, until):
        return hq.Task(name, [*children, "on"], until=until, pseudo_reward=(lambda: 1) if low == high else None)

    actions = ["a", "b", "c", "on"]
    table = {(state, action): outcomes(state, action) for state in states for action in actions}
    inner = [
        task(f"to spot {goal}", draw.sample("abc", 2), lambda spot, goal=goal: spot == goal)
        for goal in draw.sample(range(spots), 2)
    ]
    outer = [
        task(f"to zone {goal}", [*inner, draw.choice("abc")], lambda zone, goal=goal: zone == goal)
        for goal in draw.sample(range(zones), 2)
    ]
    return hq.Domain({states[0]: 1.0}, actions, lambda *pair: table[pair], gamma), hq.Task("root", outer)
