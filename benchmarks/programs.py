"""The time to train a program, as a multiple of the time for a task graph with the same choices.

python benchmarks/programs.py [SEED]
"""

import random
import sys

from scale import timed

import hierarq as hq
from hierarq.domains.grid import MOVES
from hierarq.domains.taxi_map import CLASSIC
from hierarq.interop.gym_env import as_live

LEARNERS = ("hamq", "maxq", "ehq", "alispq", "hocq", "smdp-q", "scout")


def tour(seed, size, slip):
    """Collect three things on a floor with obstacles, in any order, and then leave."""
    draw = random.Random(seed)
    cells = [(x, y) for x in range(size) for y in range(size)]
    pillars = set(draw.sample([(x, y) for x, y in cells if x % 2 and y % 2], size))
    door, *things = draw.sample([cell for cell in cells if cell not in pillars], 4)

    def step(state, action):
        x, y, left = state
        if action == "use":
            is_done = (x, y) == door and not left
            return [(1.0, (x, y, left - {(x, y)}), -1.0 + 50 * is_done, is_done)]
        to = x + MOVES[action][0], y + MOVES[action][1]
        to = to if min(to) >= 0 and max(to) < size and to not in pillars else (x, y)
        return [(1 - slip, (*to, left), -1.0, False), (slip, state, -1.0, False)]

    domain = hq.Domain([(*door, frozenset(things))], [*MOVES, "use"], step, variables=["x", "y", "left"])

    @hq.program
    def go(target):
        while (yield hq.Ask(lambda x, y: (x, y) != target)):
            yield (yield hq.Choose("move", MOVES))
        yield "use"

    @hq.program
    def root():
        yield go((yield hq.Choose("next", sorted((yield hq.Ask("left"))) or [door])))

    def task(target):
        steps = [hq.Call(move, when=lambda x, y: (x, y) != target) for move in MOVES]
        use = hq.Call("use", when=lambda x, y: (x, y) == target)
        until = None if target == door else lambda left: target not in left
        return hq.Task(f"go {target}", [*steps, use], until)

    graph = hq.Task("root", [*map(task, things), hq.Call(task(door), when=lambda left: not left)])
    return domain, root(), graph


def taxi():
    """The task graph has only the program's choices, less a pickup and a putdown that would fail."""
    domain, program = hq.problem("andre-russell-taxi")
    stands = dict(CLASSIC.stands)
    drives = {
        name: hq.Task(f"navigate {name}", MOVES, lambda x, y, cell=cell: (x, y) == cell, sees=["x", "y"])
        for name, cell in stands.items()
    }
    to_passenger = [hq.Call(drives[name], lambda passenger, name=name: passenger == name) for name in stands]
    to_destination = [hq.Call(drives[name], lambda destination, name=name: destination == name) for name in stands]
    pickup = hq.Call("pickup", lambda x, y, passenger: (x, y) == stands.get(passenger))
    putdown = hq.Call("putdown", lambda x, y, destination: (x, y) == stands[destination])

    def is_there_alone(x, y, passenger, destination):
        return (x, y) == stands[destination] and passenger != "taxi"

    get = hq.Task("get", [*to_passenger, pickup], lambda passenger: passenger == "taxi")
    put = hq.Task("put", [*to_destination, putdown], is_there_alone)
    return domain, program, hq.Task("root", [get, put])


def maintenance(seed, worn=15, full=24, prices=5):
    """Never ends: a machine wears as it makes stock, which sells at a price that drifts."""
    draw = random.Random(seed)
    wears = {"slow": draw.uniform(0.1, 0.2), "fast": draw.uniform(0.5, 0.7)}

    def effects(wear, stock, price, action):
        if action in wears:
            made, chance = min(full, stock + 1 + (action == "fast")), wears[action]
            return [(chance, min(worn, wear + 1), made, -1.0), (1 - chance, wear, made, -1.0)]
        if action == "repair":
            return [(1.0, max(0, wear - 3), stock, -4.0)]
        sold = min(stock, 4) * (action == "sell")
        return [(1.0, wear, stock - sold, sold * (1.0 + price) - 0.05 * stock)]

    def step(state, action):
        drifts = [(0.8, state[2]), (0.1, max(0, state[2] - 1)), (0.1, min(prices - 1, state[2] + 1))]
        return [
            (chance * drift, (wear, stock, price), reward, False)
            for chance, wear, stock, reward in effects(*state, action)
            for drift, price in drifts
        ]

    actions, variables = [*wears, "repair", "sell", "hold"], ["wear", "stock", "price"]
    domain, batches = hq.Domain([(0, 0, 2)], actions, step, variables=variables, gamma=0.98), (8, 16, full)

    @hq.program
    def produce(batch):
        while (yield hq.Ask(lambda wear, stock: stock < batch and wear < worn)):
            yield (yield hq.Choose("speed", wears))

    @hq.program
    def overhaul():
        while (yield hq.Ask(lambda wear: wear > 0)):
            yield "repair"

    @hq.program
    def clear():
        while (yield hq.Ask(lambda stock: stock > 0)):
            yield (yield hq.Choose("sale", ["sell", "hold"]))

    def jobs(wear, stock):
        open_batches = [batch for batch in batches if stock < batch and wear < worn]
        return (*open_batches, *["overhaul"] * (wear > 0), *["clear"] * (stock > 0))

    @hq.program
    def root():
        job = yield hq.Choose("job", (yield hq.Ask(jobs)))
        yield overhaul() if job == "overhaul" else clear() if job == "clear" else produce(job)

    tasks = [hq.Task(f"make {n}", wears, lambda wear, stock, n=n: stock >= n or wear == worn) for n in batches]
    tasks.append(hq.Task("overhaul", ["repair"], lambda wear: wear == 0))
    tasks.append(hq.Task("clear", ["sell", "hold"], lambda stock: stock == 0))
    return domain, root(), hq.Task("root", tasks)


def routing(seed, nodes=150, links=8, hubs=6):
    """Short episodes: send a packet from hub to hub over lossy links, until it is at the one that it is for."""
    draw = random.Random(seed)
    neighbours = [[(node + 1) % nodes, *draw.sample(range(nodes), links - 1)] for node in range(nodes)]
    losses = [[draw.uniform(0, 0.4) for _ in range(links)] for _ in range(nodes)]

    def step(state, link):
        node, address = state
        to, loss = neighbours[node][link], losses[node][link]
        return [(1 - loss, (to, address), -1.0, to == address), (loss, state, -1.0, False)]

    starts = [(node, address) for node in range(hubs, nodes) for address in range(hubs)]
    domain = hq.Domain(starts, range(links), step, variables=["node", "address"])

    @hq.program
    def route(hub):
        while (yield hq.Ask(lambda node: node != hub)):
            yield (yield hq.Choose("link", range(links)))

    @hq.program
    def root():
        other_hubs = yield hq.Ask(lambda node: tuple(hub for hub in range(hubs) if hub != node))
        yield route((yield hq.Choose("hub", other_hubs)))

    tasks = [hq.Task(f"route {hub}", range(links), lambda node, hub=hub: node == hub) for hub in range(hubs)]
    return domain, root(), hq.Task("root", tasks)


def waypoints(size=8):
    """Far more subtasks than it needs: one for each cell of an open floor, whose way out is the far corner."""
    cells = [(x, y) for x in range(size) for y in range(size)]

    def step(cell, move):
        to = tuple(min(max(place + change, 0), size - 1) for place, change in zip(cell, MOVES[move], strict=True))
        return [(1.0, to, -1.0, to == cells[-1])]

    @hq.program
    def go(target):
        while (yield hq.Ask(lambda x, y: (x, y) != target)):
            yield (yield hq.Choose("move", MOVES))

    @hq.program
    def root():
        other_cells = yield hq.Ask(lambda x, y: tuple(cell for cell in cells if cell != (x, y)))
        yield go((yield hq.Choose("next", other_cells)))

    tasks = [hq.Task(f"go {cell}", MOVES, lambda x, y, cell=cell: (x, y) == cell) for cell in cells]
    return hq.Domain(cells[:1], MOVES, step, variables=["x", "y"]), root(), hq.Task("root", tasks)


def ratio(problem, program, graph, learner, steps, runs=3):
    def train(root, steps):
        return hq.train(problem, root, learner, steps=steps, seeds=1)

    train(program, 1)
    train(graph, 1)
    seconds = {program: [], graph: []}
    for root in [program, graph] * runs:  # in turn, so that a slow spell of the machine falls on both
        seconds[root].append(timed(lambda root=root: train(root, steps))[1])
    return f"{min(seconds[program]) / min(seconds[graph]):.1f}"


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    print("problem", *LEARNERS, sep=" | ")
    for name, (domain, program, graph), is_live in (
        ("7 x 7", tour(seed, 7, 0), False),
        ("25 x 25, slips", tour(seed, 25, 0.2), False),
        ("7 x 7, live", tour(seed, 7, 0), True),
        ("taxi", taxi(), False),
        ("taxi, live", taxi(), True),
        ("maintenance", maintenance(seed), False),
        ("routing", routing(seed), False),
        ("routing, live", routing(seed), True),
        ("64 waypoints", waypoints(), False),
    ):
        assert abs(hq.solve(domain, program).hierarchical.value - hq.solve(domain, graph).hierarchical.value) < 1e-9
        problem, steps = (as_live(domain), 100_000) if is_live else (domain, 20_000_000)
        budgets = {learner: 100_000 if learner == "scout" else steps for learner in LEARNERS}
        ratios = [ratio(problem, program, graph, learner, budget) for learner, budget in budgets.items()]
        print(name, *ratios, sep=" | ", flush=True)
