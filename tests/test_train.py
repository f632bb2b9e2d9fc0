import _thread
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from problems import random_problem, table_domain

import hierarq as hq
from hierarq.learners.catalogue import LEARNERS
from hierarq.run.statistics import median_interval, steps_to_reach


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_seed_does_not_depend_on_threads_checkpoints_or_other_seeds(learner):
    domain, root = random_problem(1, 0.95)
    one = hq.train(domain, root, learner, steps=5000, seeds=[2], threads=1, checkpoints=1).agent(2)
    many = hq.train(domain, root, learner, steps=5000, seeds=4, threads=3, checkpoints=range(7, 5000, 57))
    for task in one.call_tree.task_names:
        pd.testing.assert_frame_equal(one.table(task), many.agent(2).table(task), check_exact=True)
    assert not one.table().equals(many.agent(1).table())


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_seeds_value_is_what_its_agent_earns(learner):
    domain, root = random_problem(2, 0.9)
    result = hq.train(domain, root, learner, steps=60, seeds=4)
    assert [hq.evaluate(domain, result.agent(seed)) for seed in range(4)] == pytest.approx(result.values)


def test_an_agent_plays_an_episode():
    domain, root = hq.problem("hofuel")
    agent = hq.train(domain, root, "ehq", seeds=1).agent(0)
    for _ in range(2):
        agent.reset()
        state, total, over = next(iter(domain.starts)), 0, False
        while not over:
            [(_, state, reward, over)] = domain.step(state, agent.act(state))
            total += reward
        assert (total, agent.stack) == (3, ["root", "reach goal"])


def test_curves_count_steps_episodes_and_returns(tmp_path):
    domain = table_domain({0: {"go": (1, 2)}, 1: {"go": (None, 8)}}, gamma=0.5)
    result = hq.train(domain, None, "q", episodes=10, seeds=2, checkpoints=[4])
    assert result.steps == 40
    result.to_csv(tmp_path / "curves.csv")
    expected = [["q", seed, 2 * episode, episode, 6, 6, 3] for seed in (0, 1) for episode in (4, 10)]
    assert pd.read_csv(tmp_path / "curves.csv").values.tolist() == expected


def test_a_label_cannot_become_a_formula(tmp_path):
    runs = hq.compare(*hq.problem("hofuel"), {"=1+1": {"learner": "q"}}, steps=100, seeds=1)
    runs.to_csv(tmp_path / "curves.csv")
    assert set(pd.read_csv(tmp_path / "curves.csv").learner) == {"'=1+1"}


def test_the_plot_draws_each_median_and_the_exact_lines():
    runs = hq.compare(*hq.problem("hofuel"), {"$\\bad$": {"learner": "maxq"}, "ehq": {}}, seeds=5)
    figure = hq.plot(runs)
    assert [line.get_ydata()[-1] for line in figure.axes[0].lines] == [-50, 3, 3, -50]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_interval_of_100_values_runs_from_the_40th_to_the_61st():
    assert median_interval(np.arange(1.0, 101)) == (50.5, 40, 61)


def test_a_seed_has_reached_the_optimum_only_once_it_stays():
    values = np.array([[100, 0, 99.5, 100], [100, 100, 100, 98]])
    assert steps_to_reach(values, np.array([1, 2, 3, 4]), 100, 1).tolist() == [3, np.inf]


@pytest.fixture
def ctrl_c_is_heard():
    """A shell's background job ignores it."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


def test_ctrl_c_ends_a_run_that_would_take_days(ctrl_c_is_heard):
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        hq.train(*hq.problem("taxi"), "q", steps=10**13, progress=lambda share: _thread.interrupt_main())
    assert threading.active_count() == before
