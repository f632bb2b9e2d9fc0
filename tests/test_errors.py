"""Bad input gets a HierarqError that names the place."""

import dataclasses
import math

import pytest
from problems import At, table_domain

import hierarq as hq

LINE = table_domain({0: {"go": (1, -1), "stay": (0, -1)}, 1: {"go": (None, 1), "stay": (1, -1)}})


def stepping(step):
    return lambda: hq.solve(hq.Domain({At(0): 1}, ["go"], step))


def under(*children):
    return lambda: hq.solve(LINE, hq.Task("root", children))


def training(**keywords):
    return lambda: hq.train(LINE, **keywords)


def cycle():
    inner = hq.Task("inner", ["go"])
    outer = hq.Task("outer", [inner])
    vars(inner)["children"] = (outer,)
    hq.solve(LINE, outer)


def deep():
    task = hq.Task("0", ["go"])
    for level in range(1, 5000):
        task = hq.Task(str(level), [task])
    hq.solve(LINE, task)


MISTAKES = {
    r"step\(At\(at=0\), 'go'\).*sum to 0.9": stepping(lambda s, a: [(0.9, s, 0, True)]),
    r"step\(At\(at=0\), 'go'\).*NaN": stepping(lambda s, a: [(1, s, math.nan, True)]),
    "probability -0.5": stepping(lambda s, a: [(-0.5, s, 0, True), (1.5, s, 0, True)]),
    "raised ZeroDivisionError": stepping(lambda s, a: 1 / 0),
    "must return a list": stepping(lambda s, a: (1.0, s, 0, True)),
    "not a At": stepping(lambda s, a: [(1, 7, 0, False)]),
    "no action is available in At": stepping(lambda s, a: []),
    "starts: the probabilities sum to 0.5": lambda: hq.Domain({At(0): 0.5}, ["go"], LINE.step),
    "not a tuple of the 1": lambda: hq.Domain([(0,), (0, 1)], ["go"], LINE.step, variables=["x"]),
    "gamma": lambda: dataclasses.replace(LINE, gamma=1.5),
    "task 'root': unknown action 'goo'. Did you mean 'go'": under("goo"),
    "task 't': until: unknown variable 'att'. Did you mean 'at'": under(hq.Task("t", ["go"], until=lambda att: 1)),
    "task 't': sees: unknown variable 'x'": under(hq.Task("t", ["go"], sees=["x"])),
    "task 't' has nothing to call;": lambda: hq.Task("t", []),
    r"task 'root' has nothing to call in At\(at=1\)": under(hq.Task("t", ["go"], until=lambda at: at == 1)),
    r"task 't' can never end once it is called in At\(at=0\)": under("go", hq.Task("t", ["stay"], lambda at: at)),
    "two different tasks are named 't'": under(hq.Task("t", ["go"]), hq.Task("t", ["go"])),
    "cycle: outer -> inner -> outer": cycle,
    "over 200 deep": deep,
    "until failed at at=0: ZeroDivisionError": under(hq.Task("t", ["go"], until=lambda at: 1 / at)),
    "Did you mean 'hofuel'": lambda: hq.problem("hofeul"),
    "Did you mean 'maxq'": training(learner="MAXQQ"),
    "Did you mean 'epsilon'": training(learner="q", epsilom=0.1),
    "Did you mean 'steps'": training(step=10),
    "alpha must be a number from 0 to 1": training(learner="q", alpha=2),
    "alpha: unknown task 'rot'. Did you mean 'root'": training(learner="q", alpha={"rot": 0.1}),
    "Did you mean 'worst'": training(learner="ehq", reference="wurst"),
    "steps must be a whole number": training(steps=0),
    "steps or episodes, not both": training(steps=1, episodes=1),
    "both an epsilon and a temperature": training(learner="q", epsilon=0.1, temperature=1),
    "the policy in At.*unknown action 'run'": lambda: hq.evaluate(LINE, lambda state: "run"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake(message):
    with pytest.raises(hq.HierarqError, match=message):
        MISTAKES[message]()


def test_an_endless_state_space_is_refused_with_the_variable_that_grows():
    from collections import namedtuple

    State = namedtuple("State", "lamp count")
    domain = hq.Domain(
        {State(0, 0): 1}, ["tick"], lambda s, a: [(1, State(1 - s.lamp, s.count + 1), -1, False)], 0.9, 5000
    )
    with pytest.raises(hq.LimitError, match="max_states=5,000.*'count'"):
        hq.solve(domain)
