"""Programs, solved exactly: what they mean, what they show, and the errors that name their lines."""

import inspect
import itertools
import random
from typing import NamedTuple

import pytest
from random_programs import best_by_running, random_source, random_world, root_from, sharing_source

import hierarq as hq

MOVES = {"left": -1, "right": 1}


class Cell(NamedTuple):
    x: int
    lit: bool


def corridor(size=6, starts=(2,), **goal):
    """A move costs 1. The lamp is at 0, and `stop` at the far end pays 10 if it is lit. `light` works only at 0."""

    def step(cell, action):
        if action == "light":
            return [(1.0, cell._replace(lit=True), -1, False)] * (cell.x == 0)
        if action == "stop":
            return [(1.0, cell, 10.0 * (cell.lit and cell.x == size - 1), True)]
        return [(1.0, cell._replace(x=min(max(cell.x + MOVES[action], 0), size - 1)), -1, False)]

    return hq.Domain([Cell(x, False) for x in starts], [*MOVES, "light", "stop"], step, **goal)


@hq.program
def walk(target):
    while (yield hq.Ask(lambda x: x != target)):
        yield (yield hq.Choose("move", MOVES, sees=["x"]))


@hq.program
def errand():
    yield walk(0)
    yield "light"
    yield walk(5)
    yield "stop"


def line_of(program, text):
    lines, first = inspect.getsourcelines(program.function)
    return first + next(place for place, line in enumerate(lines) if text in line)


def value(root, domain=None):
    return hq.solve(domain or corridor(), root).hierarchical.value


def machine_states(root, domain=None):
    return len({situation.stop for situation in hq.solve(domain or corridor(), root).hierarchical.inner.model.states})


@pytest.mark.parametrize("seed", range(40))
def test_the_exact_value_is_that_of_simply_running_the_generators(seed):
    domain, program = random_world(seed), root_from(random_source(seed))
    best = hq.solve(domain, program(1, [])).hierarchical
    assert best.value == pytest.approx(best_by_running(domain, program))
    assert hq.evaluate(domain, best) == pytest.approx(best.value)


def test_only_actions_take_time():
    @hq.program
    def dithering():
        yield hq.Choose("whim", ["", "b"])
        yield hq.Choose("other whim", [1, 2])
        yield errand()

    assert value(dithering()) == value(errand()) == 10 - 8
    assert value(dithering(), corridor(gamma=0.5)) == pytest.approx(-sum(0.5**t for t in range(8)) + 10 * 0.5**8)
    assert value(dithering(), corridor(horizon=9)) == 2
    assert value(dithering(), corridor(horizon=8)) == -8


def test_a_root_starts_again_with_its_arguments_whole():
    @hq.program
    def shuttle(moves):
        while moves:
            yield moves.pop()

    domain = hq.Domain([0], MOVES, lambda x, move: [(1.0, 0, MOVES[move], False)], objective="average")
    assert value(shuttle(["left", "right", "right"]), domain) == pytest.approx(1 / 3)


def test_dead_variables_and_finished_loops_are_no_part_of_a_machine_state():
    @hq.program
    def bursts():
        while True:
            move = yield hq.Choose("move", MOVES)
            for _ in range((yield hq.Choose("how far", [1, 2, 3]))):
                yield move

    # One choice of a move; and for each move, one of how far, and one or two more steps to go.
    assert machine_states(bursts()) == 1 + 2 * 3


def test_loops_over_any_iterator_keep_their_place():
    @hq.program
    def patrol():
        for move, (_, times) in zip(itertools.cycle(MOVES), {"out": 2, "back": 5}.items(), strict=False):
            yield from itertools.repeat(move, times)
            if move == "left":
                yield "light"
        yield "stop"

    assert value(patrol()) == 2


def test_a_program_can_be_called_twice_in_a_row_and_can_recur():
    @hq.program
    def steps(move, count):
        if count:
            yield move
            return 1 + (yield steps(move, count - 1))
        return 0

    @hq.program
    def root():
        gone = yield steps("left", 2)
        yield "light"
        yield steps("right", gone)
        yield steps("right", 3)
        yield "stop"

    assert set(hq.solve(corridor(), root()).values.values()) == {2}


def test_programs_and_tasks_call_each_other():
    leftwards = hq.Task("leftwards", MOVES, until=lambda x: x == 0)
    either = hq.Task("either", [walk(3), walk(5)], until=lambda x: x == 5)

    @hq.program
    def light_up():
        yield leftwards
        yield leftwards  # which has nothing left to do
        yield "light"
        yield either

    root = hq.Task("root", ["stop", hq.Call(light_up(), when=lambda lit: not lit)])
    solution = hq.solve(corridor(), root)
    assert solution.hierarchical.value == 2 and solution.hierarchical.q(Cell(2, False)) == {"stop": 0, "light_up()": 2}


def test_programs_from_one_factory_keep_their_own_questions():
    def walker(target):
        @hq.program
        def go():
            while (yield hq.Ask(lambda x: x != target)):
                yield (yield hq.Choose("move", MOVES))

        return go

    there, back = walker(0), walker(5)

    @hq.program
    def root():
        yield there()
        yield "light"
        yield back()
        yield "stop"

    assert value(root()) == 2


def test_options_that_are_equal_but_not_alike_are_kept_apart():
    @hq.program
    def root():
        if (yield hq.Choose("flag", [1, True])) is True:
            yield errand()
        yield "stop"

    assert value(root()) == 2


@pytest.mark.filterwarnings("error")
def test_an_exception_goes_to_the_caller_and_a_finally_can_act():
    @hq.program
    def gives_up():
        yield walk(0)
        raise LookupError

    @hq.program
    def root():
        try:
            yield gives_up()
        except LookupError:
            yield "light"
            yield walk(5)
        finally:
            yield "stop"

    assert value(root()) == 2


def test_a_task_that_ends_by_chance_hands_back_to_its_program():
    drift = hq.Task("drift", ["right"], until=lambda x: 0.5 if x < 5 else 1.0)

    @hq.program
    def root():
        yield drift
        yield "stop"

    assert value(root()) == -(1 + 0.5 + 0.25)


def test_an_option_whose_action_is_not_available_is_not_offered():
    @hq.program
    def anything():
        yield (yield hq.Choose("act", ["light", "left", "right", "stop"]))

    best = hq.solve(corridor(), anything()).hierarchical
    assert best.value == 2 and set(best.q(Cell(2, False))) == {"left", "right", "stop"}


def test_an_optimum_answers_in_plain_states_and_shows_the_users_lines():
    best = hq.solve(corridor(), errand()).hierarchical
    assert best.value_of(Cell(4, False)) == 0 and best.action_of(Cell(0, False)) == "light"
    assert best.q(Cell(3, True), stack=[errand(), walk(5)]) == {"left": 6, "right": 8}
    either = hq.solve(corridor(), hq.Task("root", [walk(0), walk(5), "stop"])).hierarchical
    with pytest.raises(hq.ProblemError, match=r"could be walk\(target=0\) or walk\(target=5\)"):
        either.q(Cell(3, False), stack=["root", "walk"])
    shown = str(hq.watch(corridor(), best))
    assert f"errand > walk > left (-1) [move: left, line {line_of(walk, 'Choose')} of walk(target=0)]" in shown
    assert f"[line {line_of(errand, 'light')} of errand()]" in shown


def test_the_audit_names_the_choice_that_sees_too_little_and_the_line_that_costs():
    @hq.program
    def blind(target):
        while (yield hq.Ask(lambda x: x != target)):
            yield (yield hq.Choose("move", MOVES, sees=["target"]))

    @hq.program
    def detour():
        yield blind(3)
        yield errand()

    found = hq.audit(corridor(starts=(2, 4)), detour())
    [unsafe] = found.unsafe
    assert (unsafe.task, unsafe.child, unsafe.add) == ("blind", f"move (line {line_of(blind, 'Choose')})", "x")
    assert found.cost == 1 and found.forbidden.action in ("left", "light")
    assert not hq.audit(corridor(), errand()).unsafe


def test_a_sees_that_reads_the_arguments_serves_every_target_with_one_table():
    @hq.program
    def towards(target):
        while (yield hq.Ask(lambda x: x != target)):
            yield (yield hq.Choose("move", MOVES, sees=[lambda x, target: x < target]))

    @hq.program
    def tour():
        for target in (4, 1, 3):
            yield towards(target)
        yield "stop"

    sizes = [size for size in hq.table_sizes(corridor(), tour(), "smdp-q") if size.task == "towards"]
    assert [size.used for size in sizes] == [2, 2]


def test_the_picture_has_the_programs_and_the_lines_of_their_choices():
    texts = [text.get_text() for text in hq.draw_hierarchy(errand()).axes[0].texts]
    assert set(texts) == {"errand()", f"walk(target)\nmove: line {line_of(walk, 'Choose')}", "light", "stop"}


@hq.program
def counts():
    moves = 0
    while True:
        yield (yield hq.Choose("move", MOVES))  # here
        moves += 1


@hq.program
def drops_a_call():
    walk(0)  # here
    yield "stop"


@hq.program
def remembers():
    trail = []
    while True:
        trail.append(move := (yield hq.Choose("move", MOVES))); yield move  # here  # fmt: skip  # noqa: E702


@hq.program
def doubles():
    trail = [0]
    while True:
        yield "left"  # here
        trail += trail


@hq.program
def waits():
    while (yield hq.Ask(lambda x: x > 0)):  # here
        pass


@hq.program
def dithers():
    while (yield hq.Choose("again", [False, True])):  # here
        pass
    yield "stop"


@hq.program
def spins():
    yield "left"
    while True: pass  # here  # fmt: skip  # noqa: E701


@hq.program
def recurs():
    yield "left"
    yield recurs()  # here


@hq.program
def gropes():
    yield "light"  # here


@hq.program
def misspells():
    yield "lfet"  # here


@hq.program
def gambles():
    yield random.choice(["left", "stop"])  # here


@hq.program
def keeps_outside():
    global last_move
    last_move = yield hq.Choose("move", MOVES)  # here
    yield last_move


SCRATCH = {}


@hq.program
def counts_outside():
    SCRATCH["moves"] = 0
    while True:
        SCRATCH["moves"] += 1
        yield "left" if SCRATCH["moves"] < 5 else "stop"  # here


@hq.program
def forgets_to_yield():
    while hq.Ask("lit"):  # here
        yield "left"


@hq.program
def divides():
    yield "left"
    yield [][(yield hq.Ask("x"))]  # here


@hq.program
def forgets_to_call():
    yield errand  # here


@hq.program
def misreads():
    yield hq.Choose("move", MOVES, sees=["place"])  # here


@hq.program
def moves_the_goal():
    goal = 0
    trip = hq.Task("trip", list(MOVES), until=lambda x: x == goal)
    yield trip
    goal = 5
    yield trip  # here


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (counts, "grows without end.*'moves'"),
        (remembers, "grows without end.*'trail'"),
        (doubles, "memory grows past"),
        (waits, "never act"),
        (dithers, "never act"),
        (spins, "never acts"),
        (recurs, "nested over 50 deep"),
        (gropes, "'light' at x=2, lit=False, where that is not available"),
        (misspells, "Did you mean 'left'"),
        (gambles, "does not repeat itself"),
        (keeps_outside, "assigns 'last_move', which is outside it"),
        (counts_outside, "does not repeat itself"),
        (moves_the_goal, "a variable that the program later changes"),
        (forgets_to_yield, "only to a `yield`"),
        (divides, "IndexError"),
        (forgets_to_call, r"must be called, as in errand\(\)"),
        (misreads, "unknown variable 'place'"),
        (drops_a_call, "does nothing unless it is yielded; write yield walk"),
    ],
)
def test_a_faulty_program_is_refused_by_its_line(program, cause):
    place = f"program '{program.name}', line {line_of(program, '# here')} of test_programs.py"
    with pytest.raises(hq.HierarqError, match=f"{place}.*{cause}"):
        hq.solve(corridor(), program())


@pytest.mark.parametrize("learner", ["maxq", "ehq", "scout"])
def test_a_callee_reads_the_list_that_it_shares_with_its_caller_as_it_now_is(learner):
    @hq.program
    def visit(places):
        while (yield hq.Ask(lambda x: x != places[0])):
            yield (yield hq.Choose("move", MOVES))

    @hq.program
    def tour(places):
        while places:
            yield visit(places)
            places.pop(0)
        yield "stop"

    @hq.program
    def spelled_out():
        for place in (1, 4, 0):
            yield walk(place)
        yield "stop"

    best = value(spelled_out())
    assert value(tour([1, 4, 0])) == best != value(tour([1]))
    assert hq.train(corridor(), tour([1, 4, 0]), learner, steps=20_000, seeds=1).values.tolist() == [best]


def test_random_programs_that_share_a_list_are_worth_what_running_them_gives():
    for seed in range(40):
        world, root = random_world(seed), root_from(sharing_source(seed))
        assert hq.solve(world, root(1, [])).hierarchical.value == pytest.approx(best_by_running(world, root), abs=1e-9)


def test_a_programs_memory_may_hold_itself():
    @hq.program
    def visit(leg):
        yield walk(leg["trip"]["goal"])

    @hq.program
    def trip():
        plan = {}
        plan["leg"] = {"trip": plan}
        for goal in (4, 0):
            plan["goal"] = goal
            yield visit(plan["leg"])
        yield "stop"

    @hq.program
    def spelled_out():
        yield walk(4)
        yield walk(0)
        yield "stop"

    assert value(trip()) == value(spelled_out())


def test_a_call_can_be_kept_and_yielded_later():
    @hq.program
    def planned():
        calls = []
        calls.extend(map(walk, [0]))
        calls.append(errand())
        yield calls[0]
        yield calls[1]

    @hq.program
    def direct():
        yield walk(0)
        yield errand()

    assert value(planned()) == value(direct())


def test_a_fault_where_the_hierarchy_never_goes_is_none():
    root = hq.Task(
        "root",
        [
            hq.Task("go", [walk(0)], until=lambda x: x == 0),
            hq.Task("on", [gropes()], starts=lambda x: x == 0, until=lambda lit: lit),
            "stop",
        ],
    )
    assert value(root) == 0


def test_what_is_not_a_called_program_is_refused():
    with pytest.raises(hq.ProblemError, match="must be called"):
        hq.solve(corridor(), errand)
    with pytest.raises(hq.ProblemError, match="put @hq.program above"):
        hq.solve(corridor(), errand.function())
    with pytest.raises(hq.ProblemError, match="with a `yield` in it"):
        hq.program(lambda: "left")


@pytest.mark.parametrize("is_shown", [True, False])
def test_a_caller_sees_what_decides_where_each_callee_ends(is_shown):
    """Two ferries go to ports 0, 1 or 2, and landing pays the port's number. The better of two is worth 13/9."""

    def step(state, action):
        port, *destinations = state
        if action == "land":
            return [(1.0, state, port, True)]
        return [(1.0, (destinations[action], *destinations), 0.0, False)]

    def ferry(number):
        def sail():
            yield number

        sail.__name__ = f"sail_{number}"
        return hq.program(sail, sees=[], callers_see=[f"to_{number}"] * is_shown)

    ferries = [ferry(0), ferry(1)]

    @hq.program(sees=["port"])
    def voyage():
        yield ferries[(yield hq.Choose("ferry", [0, 1]))]()
        yield "land"

    starts = [(0, first, second) for first in range(3) for second in range(3)]
    domain = hq.Domain(starts, [0, 1, "land"], step, variables=["port", "to_0", "to_1"])
    result = hq.train(domain, voyage(), "maxq", steps=20_000, seeds=1)
    assert result.values[0] == pytest.approx(13 / 9 if is_shown else 1)
    assert bool(hq.audit(domain, voyage()).unsafe) != is_shown
