"""No learner knows more than experience has shown it."""

import random

import pandas as pd
import pytest
from problems import Spot

import hierarq as hq
from hierarq.interop.gym_env import as_live
from hierarq.learners.catalogue import LEARNERS

SIDE, NEVER = 4, 1e-15
MOVES = {"east": (1, 0), "north": (0, 1), "west": (-1, 0), "south": (0, -1)}
ACTIONS = [*MOVES, "quit"]


def half_hidden(seed, version):
    """A grid with some cells that no run will reach. The versions differ in those, and in what lies beyond them."""
    draw = random.Random(seed)
    cells = [Spot(zone, spot) for zone in range(SIDE) for spot in range(SIDE)]
    hidden = draw.sample([cell for cell in cells if cell.zone and cell.spot], 3)
    costs = {cell: draw.choice([1, 1, 2]) for cell in cells}

    def step(cell, action):
        if cell in hidden or cell not in cells:
            if action == "quit":
                return [(1.0, cell, 1000.0 * version, True)]
            is_open = version and action == "east" and cell.zone < 200
            return [(1.0, cell._replace(zone=max(cell.zone + 1, SIDE)), -7.0, False)] if is_open else []
        if action == "quit":
            return [(1.0, cell, 9.0, True)] if cell == (SIDE - 1, 0) else [(1.0, cell, -3.0, False)]
        to = Spot(cell.zone + MOVES[action][0], cell.spot + MOVES[action][1])
        if to in hidden:
            return [(1 - NEVER, cell, -1.0, False), (NEVER, to, -1.0, False)]
        return [(1.0, to if to in cells else cell, -costs.get(to, 1), False)]

    sides = [hq.Task(f"leave {side}", ACTIONS, until=lambda zone, side=side: (zone > 1) != side) for side in (0, 1)]
    return hq.Domain({cells[0]: 1.0}, ACTIONS, step), hq.Task("root", sides), hidden


def learned(domain, root, learner, steps):
    """Each task's table, where it has been."""
    result = hq.train(domain, root, learner, steps=steps, seeds=[3], checkpoints=2)
    tasks = ["root"] if LEARNERS[learner].flat else ["root", "leave 0", "leave 1"]
    table = pd.concat([result.agent().table(task).assign(task=task) for task in tasks])
    table = table[table.groupby(["zone", "spot"]).visits.transform("sum") > 0]
    return table.sort_values(["task", "zone", "spot", "choice"], ignore_index=True), result


@pytest.mark.parametrize("learner", LEARNERS)
def test_what_a_run_never_reached_changes_nothing(learner):
    for seed, steps in enumerate([25, 60, 300, 2000]):
        (small, root, hidden), (large, _, _) = half_hidden(seed, 0), half_hidden(seed, 1)
        (one, first), (other, second) = learned(small, root, learner, steps), learned(large, root, learner, steps)
        assert len(one) and not {*zip(one.zone, one.spot, strict=True)} & {*hidden}
        pd.testing.assert_frame_equal(one, other, check_exact=True)
        assert first.curves.episode.tolist() == second.curves.episode.tolist()
        assert first.values == pytest.approx(second.values)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_table_and_a_live_environment_give_the_same_policy(learner):
    for seed, steps in enumerate([25, 60, 300, 2000]):
        domain, root, _ = half_hidden(seed, 1)
        tabled, live = (learned(each, root, learner, steps)[0] for each in (domain, as_live(domain)))
        keys = ["task", "zone", "spot", "choice"]  # live, a task also has rows for states that it cannot be in
        pd.testing.assert_frame_equal(tabled, tabled[keys].merge(live, how="left"), check_dtype=False, check_like=True)


@pytest.mark.parametrize("learner", ["scout", "q"])
def test_the_default_time_limit_follows_the_states_met(learner):
    def step(cell, action):
        onward = cell._replace(zone=cell.zone + 1)
        chance = {99: NEVER, 999: 0.0}.get(cell.zone, 1.0)
        return [(chance, onward, 1.0, False), (1 - chance, cell, 1.0, False)]

    domain = hq.Domain({Spot(0, 0): 1.0}, ["on"], step, gamma=0.9)
    for each in (domain, as_live(domain)):
        assert hq.train(each, None, learner, episodes=3, seeds=1).steps == 3 * 4 * 100
