"""Reward machines: their rules, their files, and what each step teaches."""

import dataclasses
import itertools
import random

import pytest
from problems import random_problem

import hierarq as hq
from hierarq.describe.reward_machines.formula import parse_formula
from hierarq.interop.gym_env import as_live
from hierarq.papers.reward_machines import way_lengths

COFFEE = """0 # initial state
[2] # terminal state
(0,0,'!f&!n',ConstantRewardFunction(0))
(0,1,'f&!n',ConstantRewardFunction(0))
(1,1,'!g&!n',ConstantRewardFunction(0))
(1,2,'g&!n',ConstantRewardFunction(1))
"""
EDGES = [(0, "a & !b", 1, 0.5), (0, "a | b", 2, -1.0), (1, "b", 3, 4.0), (1, "c", 1, 0.25), (2, "c", 0, 0.0)]


def line(gamma=0.9, slip=0.0, **goal):
    """Seven cells, where each move costs 0.1."""

    def step(x, move):
        return [(chance, min(max(x + way, 0), 6), -0.1, False) for chance, way in ((1 - slip, move), (slip, -move))]

    return hq.Domain([1], [-1, 1], step, gamma, variables=["x"], **goal)


def coffee(world):
    machine = hq.RewardMachine(0, [(0, "coffee", 1, 0.0), (1, "office", 2, 10.0)], final=[2])
    return machine.on(world, lambda x: {0: "coffee", 4: "coffee", 6: "office"}.get(x))


def test_formulas_agree_with_pythons_own_logic():
    draw = random.Random(0)

    def formula(depth):
        if not depth:
            return draw.choice(["a", "b", "c", "True", "False"])
        return draw.choice(["! {}", "( {} )", "{} & {}", "{} | {}"]).format(formula(depth - 1), formula(depth - 1))

    for text in (formula(4) for _ in range(100)):
        code = text.replace("!", "not").replace("&", "and").replace("|", "or")
        for truths in itertools.product([False, True], repeat=3):
            holds = parse_formula(text.replace(" ", "")).holds(set(itertools.compress("abc", truths)))
            assert holds == eval(code, dict(zip("abc", truths, strict=True)))


@pytest.mark.parametrize("seed", range(5))
def test_the_product_is_the_one_written_out_by_hand(seed):
    world, _ = random_problem(seed, gamma=0.9)
    labels = {
        cell: set(random.Random(str((seed, cell))).sample("abcde", 2)) for cell in itertools.product(range(3), repeat=2)
    }

    def move(stage, seen):
        if stage == 0:
            return (1, 0.5) if "a" in seen and "b" not in seen else (2, -1) if seen & {"a", "b"} else (0, 0)
        if stage == 1:
            return (3, 4) if "b" in seen else (1, 0.25 * ("c" in seen))
        return 0 if "c" in seen else 2, 0

    def step(state, action):
        for chance, after, reward, ends in world.step(state[0], action):
            stage, paid = move(state[1], labels[after])
            yield chance, (after, stage), reward + paid, ends or stage == 3

    by_hand = hq.Domain({(state, 0): chance for state, chance in world.starts.items()}, world.actions, step, 0.9)
    solution = hq.solve(*hq.RewardMachine(0, EDGES, final=[3]).on(world, lambda zone, spot: labels[zone, spot]))
    assert solution.optimal.value == solution.hierarchical.value == pytest.approx(hq.solve(by_hand).optimal.value)


def test_there_is_a_subtask_for_each_edge_towards_a_reward():
    edges = [(0, "a", 1, 0), (0, "b", "stuck", 0), (1, "c", 1, 0), (1, "b", 2, 3), (1, "a", "lost", 0)]
    domain, root = hq.RewardMachine(0, edges, final=[2, "lost"]).on(line(), lambda x: "abc"[x % 3])
    assert [(task.name, task.sees) for task in root.subtasks] == [("0 to 1 on a", ("x",)), ("1 to 2 on b", ("x",))]
    assert [root.subtasks[1].pseudo_reward(x) for x in (0, 1)] == [0, 3]
    assert domain.variables == ("x", "stage") and hq.solve(domain, root).hierarchical.value == pytest.approx(2.51)


def test_a_stage_that_can_never_be_left_is_no_fault():
    problem = hq.RewardMachine(0, [(0, "absent", 1, 1.0)], [1]).on(line(), lambda x: None)
    assert hq.solve(*problem).hierarchical.value == pytest.approx(-1)


def test_a_string_that_could_be_several_letters_is_refused():
    with pytest.raises(hq.ProblemError, match="one label or several letters"):
        hq.solve(*hq.RewardMachine(0, EDGES, [3]).on(line(), lambda x: "table"))


def test_a_live_agent_is_valued_on_the_table():
    agent = hq.train(*coffee(as_live(line())), "q", steps=2000, seeds=1).agent()
    assert hq.evaluate(coffee(line())[0], agent) == pytest.approx(10 * 0.9**4 - 0.1 * sum(0.9**t for t in range(5)))


def test_a_world_of_dataclasses_gets_its_own_states_back():
    @dataclasses.dataclass(frozen=True)
    class At:
        x: int

    world = hq.Domain([At(1)], [-1, 1], lambda at, move: [(1, At(min(max(at.x + move, 0), 6)), -1, False)])
    assert hq.solve(*coffee(world)).values == {"optimal": 5, "hierarchical": 5, "recursive": 3}


@pytest.mark.parametrize(("task", "ways"), [(1, [15, 15, 31]), (2, [29, 29, 29]), (3, [29, 29, 31]), (4, [30, 30, 30])])
def test_the_offices_ways_have_their_known_lengths(task, ways):
    assert way_lengths(list(hq.solve(*hq.problem("office", task=task)).values.values())).tolist() == ways


def test_crafts_last_task_allows_each_interleaving_and_no_other_order():
    machine = hq.problem("craft", size=6)[0].step.labelled.machine

    def finishes(order):
        stage = machine.first
        for label in order:
            stage = machine.edge_taken(stage, {label}).target
        return stage in machine.final

    assert {"".join(each) for each in itertools.permutations("acfbh") if finishes(each)} == {"acfbh", "afcbh", "facbh"}


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# coffee\n\n  " + text.replace("\n", "\t\r\r ").replace(",", " , ").replace("&", " & "),
        lambda text: text.replace("))\n", ")),  # an edge\n").replace("'", '"').replace("ConstantRewardFunction", ""),
    ],
)
def test_a_file_gives_the_same_problem_however_it_is_typed(rewrite, tmp_path):
    (tmp_path / "task.txt").write_bytes(rewrite(COFFEE).encode())
    values = hq.solve(*hq.problem("office", task=tmp_path / "task.txt")).values
    assert values == hq.solve(*hq.problem("office", task=1)).values


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ConstantRewardFunction(1)", "ConstantRewardFunction(open('ran', 'w'))", "line 6: .* is not an edge"),
        ("ConstantRewardFunction(1)", "RewardControl()", "line 6: RewardControl is not a constant"),
        ("0 # initial", "open('ran', 'w') #", "line 1: .* is not the first stage"),
        ("[2] # terminal state\n", "", "line 2: .* is not the list of final stages"),
        ("'f&!n'", "'f&&n'", "line 4: the formula 'f&&n' has '&' out of place"),
        ("'f&!n'", f"'{'(' * 500}f'", "line 4: .* nested over 100 deep"),
        ("[2]", "[0]", "the first stage, 0, is final"),
    ],
)
def test_a_bad_file_is_refused_by_its_line_and_nothing_in_it_runs(old, new, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.txt").write_text(COFFEE.replace(old, new))
    with pytest.raises(hq.ProblemError, match=cause):
        hq.RewardMachine.read("task.txt")
    assert not (tmp_path / "ran").exists()


def test_one_step_teaches_every_stage():
    world = hq.Domain([0], ["go"], lambda x, _: [(1, 1 - x, 0.5, False)], 0.9, variables=["x"])
    machine = hq.RewardMachine(0, [(0, "far", 1, 2.0), (1, "far", 2, 7.0)], final=[2])
    for problem in (world, as_live(world)):
        table = hq.train(*machine.on(problem, lambda x: "far" * x), "q", steps=1, seeds=1).agent().table()
        assert table.query("visits > 0").set_index(["x", "stage"]).value.to_dict() == {(0, 0): 2.5, (0, 1): 7.5}
    alone = hq.train(*machine.on(world, lambda x: "far" * x), "q", steps=1, seeds=1, counterfactual=False)
    assert alone.agent().table().visits.sum() == 1


def test_live_labels_are_read_only_where_it_has_been():
    read = set()
    problem = hq.RewardMachine(0, [(0, "far", 1, 1.0)], [1]).on(as_live(line()), lambda x: read.add(x))
    hq.train(*problem, steps=1, seeds=1, time_limit=2, evaluation_episodes=1)
    assert read <= {0, 1, 2, 3}


@pytest.mark.parametrize("world", [line(slip=0.2), line(gamma=1.0), line(horizon=12)], ids=["slips", "sum", "horizon"])
@pytest.mark.parametrize("learner", ["q", "smdp-q", "ehq", "scout"])
def test_each_learner_reaches_its_own_optimum(learner, world):
    summary = hq.train(*coffee(world), learner, steps=100_000, seeds=2).summary()
    assert summary["median"] == pytest.approx(summary["own_optimum"], rel=0.01)


def test_subsidies_find_the_shortest_way_where_hrm_stalls():
    runs = hq.compare(*hq.problem("office"), ["smdp-q", "ehq"], steps=100_000, seeds=3).results
    assert [way_lengths(runs[name].values).tolist() for name in runs] == [[31] * 3, [15] * 3]
    assert list(runs["ehq"].agent().table("0 to 1 on f").columns[:3]) == ["x", "y", "choice"]


def test_scout_carries_the_world_to_another_machine_through_a_saved_run(tmp_path):
    hq.train(*hq.problem("office", task=1), steps=1500, seeds=1, out=tmp_path)
    fresh, reusing = (hq.train(*hq.problem("office", task=3), steps=1, seeds=1, reuse=old) for old in (None, tmp_path))
    assert fresh.values == 0 and way_lengths(reusing.values) == 29


def test_the_picture_shows_each_stage_and_edge():
    texts = {text.get_text() for text in hq.draw_machine(hq.RewardMachine(0, EDGES, [3])).axes[0].texts}
    assert texts - {""} == {"0", "1", "2", "3", "a & !b / 0.5", "a | b / -1", "b / 4", "c / 0.25", "c"}
