"""Problems of many kinds that are not taxis. Each takes a `random.Random` and gives a domain and a root, or None."""

import itertools
from typing import NamedTuple

import hierarq as hq

MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}


class Level(NamedTuple):
    level: int


class Walker(NamedTuple):
    x: int
    y: int
    keys: int = 0


def walked(walker, move, width, height, walls=()):
    x, y = walker.x + MOVES[move][0], walker.y + MOVES[move][1]
    return walker._replace(x=x, y=y) if 0 <= x < width and 0 <= y < height and (x, y) not in walls else walker


def ledge(draw, gamma=0.8, scale=1e-6):
    """One reward, at the far end. Jumping off ends the episode at once, for nothing."""
    length = draw.randint(30, 40)

    def step(at, action):
        level = max(at.level + (1 if action == "on" else -1), 0)
        return (
            [(1.0, at, 0, True)]
            if action == "jump"
            else [(1.0, Level(level), scale * (level == length), level == length)]
        )

    ways = ["jump", "back", "on"]
    halfway = hq.Task("halfway", ways, lambda level: level >= 15, pseudo_reward=scale)
    root = hq.Task("root", [halfway, hq.Call(hq.Task("rest", ways), when=lambda level: level >= 15)])
    return hq.Domain({Level(0): 1.0}, ways, step, gamma), root


def free_ledge(draw):
    """With no discount, so that only ending is better than pacing."""
    return ledge(draw, gamma=1.0, scale=1e6)


def keys(draw, gamma=0.95):
    """Either of two keys opens a door, and the nearer is the worse. Subtasks see only where they are."""
    near, far, door = (0, draw.randint(1, 2)), (draw.randint(4, 5), 0), (7, draw.randint(1, 3))
    pits = {(2, 3), (3, 1), (5, 4)}

    def step(at, move):
        to = walked(at, move, 8, 6)
        if to[:2] in pits or (to[:2] == door and to.keys):
            return [(1.0, to, 50.0 * (to[:2] == door), True)]
        return [(1.0, to._replace(keys=1) if to[:2] in (near, far) else to, 0.0, False)]

    fetch = hq.Task("fetch", list(MOVES), lambda keys: keys == 1, ["x", "y"], pseudo_reward=50)
    unlock = hq.Call(hq.Task("unlock", list(MOVES), sees=["x", "y"]), when=lambda keys: keys == 1)
    return hq.Domain({Walker(0, 5): 1.0}, list(MOVES), step, gamma), hq.Task("root", [fetch, unlock])


def free_keys(draw):
    return keys(draw, gamma=1.0)


def toll_road(draw):
    """Each step of a long way costs, a small prize is at hand, and a large one is at the end."""
    length = draw.randint(40, 60)

    def step(at, action):
        if action == "stop":
            return [(1.0, at, 1000.0 if at.level == length else 5.0, True)]
        return [(1.0, Level(min(at.level + 1, length) if action == "on" else max(at.level - 1, 0)), -3.0, False)]

    return hq.Domain({Level(0): 1.0}, ["stop", "back", "on"], step), None


def windy_cliff(draw):
    """A gust can push the walker off, which costs much and sends it back."""
    width, gust = draw.randint(9, 12), draw.uniform(0.05, 0.15)

    def step(at, move):
        meant = walked(at, move, width, 4)
        outcomes = []
        for chance, to in ((1 - gust, meant), (gust, walked(meant, "down", width, 4))):
            falls = to.y == 0 and 0 < to.x < width - 1
            outcomes.append((chance, Walker(0, 0) if falls else to, -100 if falls else -1, to[:2] == (width - 1, 0)))
        return outcomes

    return hq.Domain({Walker(0, 0): 1.0}, list(MOVES), step), None


def gambler(draw):
    """Reach the goal with a coin that is against you. No discount, and only winning pays."""
    goal, heads = 20, draw.uniform(0.35, 0.45)

    def step(at, stake):
        if int(stake) > min(at.level, goal - at.level):
            return []
        won, lost = at.level + int(stake), at.level - int(stake)
        return [(heads, Level(won), float(won == goal), won == goal), (1 - heads, Level(lost), 0.0, lost == 0)]

    return hq.Domain({Level(7): 1.0}, [str(stake) for stake in range(1, 11)], step), None


def machine(draw):
    """Never ends, and every reward is a cost: run a machine that wears, or repair or replace it."""
    wear, price = draw.uniform(0.2, 0.4), draw.uniform(3000, 5000)

    def step(at, action):
        if action == "replace":
            return [(1.0, Level(0), -price, False)]
        if action == "repair":
            return [(0.7, Level(max(at.level - 2, 0)), -900.0, False), (0.3, at, -900.0, False)]
        cost = -20.0 * at.level**2 - 100
        return [(wear, Level(min(at.level + 1, 11)), cost, False), (1 - wear, at, cost, False)]

    return hq.Domain({Level(0): 1.0}, ["replace", "repair", "run"], step, gamma=0.98), None


def raffle(draw):
    """Moving is free, there is no discount, and each of two goals pays at random."""
    goals = {(4, draw.randint(2, 4)): 1.0, (0, 2): 0.7}

    def step(at, move):
        to = walked(at, move, 5, 5)
        if to[:2] in goals:
            return [(0.5, to, goals[to[:2]] + luck, True) for luck in (-0.3, 0.3)]
        return [(1.0, to, 0.0, False)]

    return hq.Domain({Walker(0, 0): 1.0}, list(MOVES), step), None


def thin_ice(draw, gamma=0.97):
    """Moves slip, holes end the episode, and a subtask has to leave by the safer of two gaps."""
    walls = {(3, y) for y in range(6)} - {(3, 1), (3, 4)}
    holes = set(draw.sample(list(itertools.product((1, 4, 5), range(1, 5))), 3)) - {(4, 4)}

    def step(at, move):
        ends = [(0.85 if way == move else 0.05, walked(at, way, 7, 6, walls)) for way in MOVES]
        return [(chance, to, float(to[:2] == (6, 5)), to[:2] == (6, 5) or to[:2] in holes) for chance, to in ends]

    cross = hq.Task("cross", list(MOVES), lambda x: x >= 3, pseudo_reward=1)
    finish = hq.Call(hq.Task("finish", list(MOVES)), when=lambda x: x >= 3)
    return hq.Domain({Walker(0, 0): 1.0}, list(MOVES), step, gamma), hq.Task("root", [cross, finish])


def waypoints(draw):
    """A subtask for each of many places, any of which may end the episode on its way."""
    goal = (5, draw.randint(3, 5))

    def step(at, move):
        to = walked(at, move, 6, 6)
        return [(1.0, to, 300 if to[:2] == goal else -10, to[:2] == goal)]

    places = itertools.product(range(6), repeat=2)
    tasks = [hq.Task(f"reach {place}", list(MOVES), lambda x, y, place=place: (x, y) == place) for place in places]
    return hq.Domain({Walker(0, 0): 1.0}, list(MOVES), step), hq.Task("root", tasks)


def rapids(draw):
    """Resting pays a little. The far pool pays much, and the current pushes back."""
    last = draw.randint(6, 8)

    def step(at, action):
        back, on = Level(max(at.level - 1, 0)), Level(min(at.level + 1, last))
        if action == "rest":
            return [(1.0, back, 0.01 * (at.level == 0), False)]
        return [(0.4, on, 2.0 * (at.level == last), False), (0.5, at, 0.0, False), (0.1, back, 0.0, False)]

    return hq.Domain({Level(0): 1.0}, ["rest", "paddle"], step, gamma=0.98), None


def safe(draw):
    """One wrong digit of a long code starts it again."""
    code = [draw.choice("012") for _ in range(80)]

    def step(at, digit):
        level = at.level + 1 if digit == code[at.level] else 0
        return [(1.0, Level(level), float(level == len(code)), level == len(code))]

    return hq.Domain({Level(0): 1.0}, list("012"), step, gamma=0.99), None


KINDS = [ledge, free_ledge, keys, free_keys, toll_road, windy_cliff, gambler, machine, raffle, thin_ice, waypoints]
KINDS += [rapids, safe]
