"""Generated problems, for seeing whether a learner's defaults hold beyond the built-in ones."""

import random
from typing import NamedTuple

import hierarq as hq
from hierarq.domains.grid import MOVES
from hierarq.domains.taxi_map import TaxiMap


class Place(NamedTuple):
    x: int
    y: int


def rooms(seed, slip=0.0, gamma=1.0, scale=1.0):
    """A row of rooms joined by two doors each, with mud that costs more."""
    draw = random.Random(seed)
    count, side = draw.randint(2, 4), draw.randint(4, 6)
    doors, goal = [draw.sample(range(side), 2) for _ in range(count)], (count * side - 1, draw.randrange(side))
    mud = {(x, y) for x in range(count * side) for y in range(side) if draw.random() < 0.2}

    def moved(at, move):
        x, y = at.x + MOVES[move][0], at.y + MOVES[move][1]
        blocked = x // side != at.x // side and y not in doors[min(x, at.x) // side]
        return Place(x, y) if 0 <= x < count * side and 0 <= y < side and not blocked else at

    def step(at, action):
        ways = [(slip / 4 + (1 - slip) * (move == action), moved(at, move)) for move in MOVES]
        return [(p, to, scale * (100 if to == goal else -4 if to in mud else -1), to == goal) for p, to in ways if p]

    tasks = [hq.Task(f"leave {n}", list(MOVES), lambda x, n=n: x // side != n) for n in range(count)]
    return hq.Domain({Place(0, y): 1 / side for y in range(side)}, list(MOVES), step, gamma), hq.Task("root", tasks)


class Shop(NamedTuple):
    bench: str
    part: int
    sharp: int
    order: int


def workshop(seed, failure=0.0, gamma=1.0, scale=1.0):
    """Not a grid: take a part through the benches that its order needs, with a tool that goes blunt."""
    draw = random.Random(seed)
    benches = ["saw", "lathe", "drill", "press", "oven"][: draw.randint(3, 5)]
    orders = [draw.sample(benches, 3) for _ in range(draw.randint(2, 4))]
    walks = {(a, b): draw.randint(1, 6) for a in benches for b in benches}

    def step(shop, action):
        if action in benches:
            return [(1.0, shop._replace(bench=action), -scale * walks[shop.bench, action], False)]
        if action == "sharpen":
            return [(1.0, shop._replace(sharp=2) if shop.bench == benches[0] else shop, -2 * scale, False)]
        if shop.bench != orders[shop.order][shop.part]:
            return [(1.0, shop, -5 * scale, False)]
        done, cost = shop._replace(part=shop.part + 1, sharp=max(shop.sharp - 1, 0)), 1 if shop.sharp else 9
        return [
            (1 - failure, done, scale * (60 * (done.part == 3) - cost), done.part == 3),
            (failure, shop, -scale, False),
        ]

    actions = [*benches, "work", "sharpen"]
    stages = [hq.Task(f"stage {n}", actions, lambda part, n=n: part != n) for n in range(3)]
    starts = {Shop(benches[-1], 0, 1, order): 1 / len(orders) for order in range(len(orders))}
    return hq.Domain(starts, actions, step, gamma), hq.Task("root", stages)


class Node(NamedTuple):
    number: int


def network(seed, branches=1, gamma=0.95, scale=1.0):
    """No structure at all: random links and costs, and no end."""
    draw, size = random.Random(seed), 60
    table = {
        (at, action): [(1 / branches, Node(to), scale * draw.uniform(-1, 2), False) for to in targets]
        for at in range(size)
        for action in "abc"
        for targets in [
            [(at + 1) % size if action == "a" else draw.randrange(size), *draw.sample(range(size), branches - 1)]
        ]
    }
    hop = hq.Task("hop", list("abc"), until=lambda number: number % 3 == 0)
    return hq.Domain({Node(0): 1.0}, list("abc"), lambda at, a: table[at.number, a], gamma), hq.Task(
        "root", [hop, *"abc"]
    )


def streets(seed, side):
    """A taxi's map with short walls and four stands at random."""
    draw = random.Random(seed)
    cells = [(x, y) for x in range(side) for y in range(side)]
    open_row = draw.randrange(side)
    walls = frozenset((x, y) for x, y in cells if y != open_row and draw.random() < 0.25)
    *stands, station = draw.sample(cells, 5)
    return TaxiMap(side, side, walls, dict(zip("RGYB", stands, strict=True)), station)


def family(seed):
    return {
        "rooms": rooms(seed),
        "rooms, slips, rewards x 0.001": rooms(seed + 1, slip=0.2, scale=0.001),
        "rooms, slips, discount 0.95": rooms(seed + 2, slip=0.1, gamma=0.95),
        "workshop, rewards x 1000": workshop(seed, scale=1000),
        "workshop, failures, discount 0.9": workshop(seed + 1, failure=0.3, gamma=0.9),
        "network": network(seed),
        "network, random": network(seed + 1, branches=2, scale=1000),
    }
