"""Random small programs, as source, and their best value found by simply running them in every way."""

import random
import re
from typing import NamedTuple

import hierarq as hq

ACTIONS, PLACES, STEPS = ["a", "b", "c"], 4, 4


class Spot(NamedTuple):
    place: int
    time: int


def random_world(seed):
    """Every episode ends within STEPS steps, so every way through a program can be tried."""
    draw = random.Random(seed)
    table = {
        (place, action): [
            (chance, draw.randrange(PLACES), draw.uniform(-1, 1)) for chance in draw.choice([[1], [0.3, 0.7]])
        ]
        for place in range(PLACES)
        for action in ACTIONS
    }

    def step(spot, action):
        return [(p, Spot(to, spot.time + 1), r, spot.time + 1 == STEPS) for p, to, r in table[spot.place, action]]

    return hq.Domain([Spot(0, 0), Spot(1, 0)], ACTIONS, step, gamma=draw.choice([1.0, 0.9]))


def random_source(seed):
    """Each program may call those before it. The last is the root, and always acts."""
    draw, lines = random.Random(seed), []

    def number():
        return draw.choice(["u", "v", "n", "1", "(u + v) % 3", "len(bag)"])

    def block(level, depth):
        return [line for _ in range(draw.randint(1, 2)) for line in statement(level, depth)]

    def statement(level, depth):
        name, kind = draw.choice("uv"), draw.randrange(14 if depth else 9)
        if kind >= 9:
            heads = [
                f"if {number()} == 1:",
                f"for {name} in range({number()}):",
                f"for _, {name} in enumerate(bag[:2]):",
                f"for {name} in (each for each in (2, {number()})):",
                f"while (yield hq.Ask(lambda place: place > {number()})):",
            ]
            acts = [f"yield ACTIONS[{number()} % 3]"] * heads[kind - 9].startswith("while")
            return [heads[kind - 9], *("    " + line for line in [*block(level, depth - 1), *acts])]
        call = f"p{draw.randrange(level)}({number()}, bag)" if level else "hq.Ask('place')"
        return [
            [
                f"yield ACTIONS[{number()} % 3]",
                f"yield (yield hq.Choose('act', ACTIONS[{number()} % 2 :]))",
                f"{name} = yield hq.Choose('{name}', [0, 1])",
                f"{name} = yield hq.Ask(lambda place: (place + {number()}) % 3)",
                f"{name} = ({number()} + (yield {call})) % 3",
                f"{name} = (yield {call}) % 3",
                f"bag[:] = [*bag, {number()}][-2:]",
                f"{name} = yield from twice({number()})",
                f"if {number()} == 2: return {number()}" if level < 2 else "yield 'c'",
            ][kind]
        ]

    for level in range(3):
        body = ["u, v = 0, n % 3", *block(level, 2), "yield hq.Ask('time')" if level < 2 else "yield 'a'", "return u"]
        lines += ["@hq.program", f"def p{level}(n, bag):", *("    " + line for line in body)]
    return "\n".join(lines)


def sharing_source(seed):
    """The same, but each caller changes the list that it shares, and each callee's last question reads that."""
    source = random_source(seed).replace(
        "yield hq.Ask('time')", "u = yield hq.Ask(lambda place: (place + sum(bag)) % 3)"
    )
    return re.sub(r"^( +)(.*yield p\d)", r"\1bag[:] = [*bag, (yield hq.Ask('place'))][-2:]\n\1\2", source, flags=re.M)


def twice(number):
    for _ in range(2):
        yield ACTIONS[number % 3]
    return number % 3


def root_from(source):
    """With no file behind it, as in a notebook."""
    names = {"hq": hq, "ACTIONS": ACTIONS, "twice": twice}
    exec(source, names)
    return names["p2"]


def requests(program):
    """One generator for the root, its callees and its restarts."""

    def run(generator):
        answer = None
        while True:
            try:
                request = generator.send(answer)
            except StopIteration as returned:
                return returned.value
            is_call = hasattr(request, "program")
            answer = (yield from run(request.start())) if is_call else (yield request)

    while True:
        yield from run(program(1, []).start())


def best_by_running(domain, program):
    def value(spot, answers):
        generator = requests(program)
        for answer in answers:
            request = generator.send(answer)
        if isinstance(request, hq.Ask):
            question = request.question
            return value(
                spot, [*answers, getattr(spot, question) if isinstance(question, str) else question(spot.place)]
            )
        if isinstance(request, hq.Choose):
            return max(value(spot, [*answers, option]) for option in request.options)
        return sum(
            chance * (reward + (0 if ends else domain.gamma * value(after, [*answers, None])))
            for chance, after, reward, ends in domain.step(spot, request)
        )

    return sum(chance * value(spot, [None]) for spot, chance in domain.starts.items())
