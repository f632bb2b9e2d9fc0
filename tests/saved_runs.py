"""The runs in `saved/N.zip`, each with what the release that wrote it showed of it.

Run with a release on the path, `python tests/saved_runs.py N.zip` writes that release's archive.
"""

import contextlib
import enum
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import gymnasium
import numpy as np

import hierarq as hq

LEARNERS = ["q", "sarsa", "rmax", "maxq", "hamq", "alispq", "hocq", "ehq", "layered-sarsa", "smdp-q"]
LEARNERS += ["intra-option-q", "scout"]
EPISODES = 40


class Light(enum.Enum):
    OFF, ON = 0, 1


class Porter(NamedTuple):
    floor: int
    light: Light
    bags: frozenset


def porter_step(porter, action):
    floor, light, bags = porter
    if action == "switch":
        return [(1.0, porter._replace(light=Light(1 - light.value)), -0.5, False)] if floor < 2 else []
    if action == "take":
        wanted = {1: "case", 3: "trunk"}.get(floor)
        if floor == 5:
            return [(1.0, porter, 4.0 * len(bags), True)]
        return [(1.0, porter._replace(bags=bags | {wanted}), 0.0, False)] if wanted else []
    moved = porter._replace(floor=min(max(floor + (1 if action == "up" else -1), 0), 5))
    return [(0.8, moved, -1.0, False), (0.2, porter, -1.0 if light is Light.ON else -3.0, False)]


def porter():
    """Abstraction, a derived feature, a shared task, a pseudo-reward, a market, and an option that ends by chance."""

    def is_high(floor):
        return floor > 2

    starts = {Porter(0, Light.OFF, frozenset()): 0.75, Porter(2, Light.ON, frozenset()): 0.25}
    moves = [hq.Action("up", sees=["light"]), "down"]
    climb = hq.Task("climb", moves, lambda floor: floor >= 3, ["floor", "light"], lambda floor: 2.0)
    hurry = hq.Task(
        "hurry", ["up", "down"], lambda floor: 1 if floor == 5 else 0.3, policy=lambda: {"up": 0.9, "down": 0.1}
    )
    bidders = [
        hq.Task(name, ["take", "switch", "up", climb], lambda floor: floor >= 4, sees)
        for name, sees in (("careful", None), ("hasty", [is_high, "bags"]))
    ]
    finish = hq.Task("finish", ["take", hq.Call("up", when=lambda floor: floor < 5)], sees=["floor", "bags"])
    children = [hq.Market("load", bidders, "second-price"), hurry, climb, hq.Call(finish, lambda floor: floor >= 4)]
    return hq.Domain(starts, ["up", "down", "take", "switch"], porter_step, 0.95), hq.Task("root", children)


def taxi():
    """Live. So few episodes leave most observations unseen."""
    moves = ["south", "north", "east", "west"]
    names = {"variables": ["row", "column", "passenger", "destination"], "actions": [*moves, "pickup", "dropoff"]}
    reach = hq.Task("reach R", moves, lambda row, column: (row, column) == (0, 0), ["row", "column"])
    get = hq.Task("get", [reach, *moves, "pickup"], lambda passenger: passenger == 4, ["row", "column", "passenger"])
    put = hq.Task("put", [*moves, "dropoff"], sees=["row", "column", "destination"])
    root = hq.Task("root", [get, hq.Call(put, when=lambda passenger: passenger == 4)])
    return hq.Live(gymnasium.make("Taxi-v4", max_episode_steps=30), gamma=0.99, **names), root


def runs():
    """Each run's name, problem and keywords. An unfinished one was stopped an episode before its end."""
    for problem, episodes in ((porter, EPISODES), (taxi, 6)):
        common = {"episodes": episodes, "checkpoints": [2, episodes - 1], "seeds": [1]}
        for learner in LEARNERS:
            for state in ("finished", "unfinished"):
                yield f"{problem.__name__} {learner} {state}", problem, {"learner": learner, **common}
    variants = {
        "polling": {"learner": "maxq", "polling": True, "phase_in": 10, "initial": {"climb": 1.5}},
        "letter": {"learner": "ehq", "to_the_letter": True, "reference": "worst", "initial": 0},
        "no subsidies": {"learner": "ehq", "reference": "none", "alpha": hq.Harmonic(50), "seeds": 2},
        "flatten": {"learner": "scout", "flatten": True, "steps": 3000},
    }
    for name, keywords in variants.items():
        yield f"porter {name} finished", porter, {"steps": 500, "seeds": 1, "checkpoints": 3, **keywords}


def rows_of(frame):
    """In no order, with each number to its last bit."""
    cells = [[sorted(each) if isinstance(each, frozenset) else each for each in row] for row in frame.values.tolist()]
    return [list(frame.columns), *sorted(map(repr, cells))]


def tables_of(agent):
    return {task: rows_of(agent.table(task)) for task in agent.call_tree.task_names}


def shown(result):
    """All that a user can get from a result."""
    agent, found = result.agent(), {"values": repr(result.values.tolist()), "tables": tables_of(result.agent())}
    found |= {name: rows_of(getattr(result, name)) for name in ("curves", "subsidies", "ledger")}
    found["offers"] = [sorted(agent.subsidies(node).values()) for node in range(len(agent.call_tree.nodes))]
    if result.exact:
        floors = [Porter(floor, light, frozenset()) for floor in range(6) for light in Light]
        states = [state for state in floors if state.light is Light.ON or state.floor < 2]
    else:
        states = random.Random(0).sample(range(500), 40)
    found["actions"], found["explained"] = [], []
    for state in states:
        agent.reset()
        found["actions"].append(str(agent.act(state)))
        if result.exact:
            found["explained"].append(repr(hq.explain(agent, state).choices))
    if result.learner == "hocq" and result.exact:
        found["exits"] = sorted(np.round(list(agent.exits(["root", "climb"], states[0], "up").values()), 12).tolist())
    return found


def train_until(episodes, problem, keywords, folder):
    """Leave a run in the folder, stopped at this checkpoint. Returns a run that ends there."""
    from hierarq.run.trial import Trial

    def run(trial, stop, seconds):
        if trial.done:
            raise KeyboardInterrupt
        whole_run(trial, stop, until=episodes)

    whole_run = Trial.run
    with mock.patch.object(Trial, "run", run), contextlib.suppress(KeyboardInterrupt):
        hq.train(*problem, **keywords, out=folder)
    return hq.train(*problem, **{**keywords, "episodes": episodes})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, problem, keywords in runs():
            if name.endswith("unfinished"):
                result = train_until(keywords["episodes"] - 1, problem(), keywords, Path(scratch, name))
            else:
                result = hq.train(*problem(), **keywords, out=Path(scratch, name))
            Path(scratch, f"{name}.json").write_text(json.dumps(shown(result)))
        for checkpoint in Path(scratch).glob("*/checkpoint-*"):
            checkpoint.unlink()
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", scratch)
