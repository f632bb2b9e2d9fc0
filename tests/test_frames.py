"""Tables of probabilities and logs of steps, as frames and as the files that spreadsheets save."""

import io
import json
import random

import pandas as pd
import pytest
import timed
from typer.testing import CliRunner

import hierarq as hq
from hierarq.cli import app

CLEAN = """\
state,action,next,probability,reward,terminated,duration
007,run,007,0.75,10,False,1
007,run,NA,0.25,10,False,1
007,sell,gone,1,12.5,True,1
NA,fix,007,1,-1500.5,False,2
NA,sell,gone,1,2,True,1
"""
VALUE = (10 + 0.9 * 0.25 * 2) / (1 - 0.9 * 0.75)  # run it until it breaks
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *LINES = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "header": " State , ACTION,Next State,Probability ,Reward,Done,Duration\n" + "\n".join(LINES),
    "order": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "semicolons": EUROPEAN,
    "thousands": EUROPEAN.replace("1500", "1.500"),
    "quoted": CLEAN.replace("-1500.5", '"-1,500.5"'),
    "brackets": CLEAN.replace("-1500.5", "(1500.5)"),
    "short rows": CLEAN.replace(",False,1", ""),
    "last separators": HEADER + "\n" + ",\n".join(LINES),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Machine 4, state and action costs,,,,,\n,,,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("NA,fix", ",,,,,,\n\nNA,fix") + ",,,,,,\n",
    "flags": CLEAN.replace("False", "FALSE").replace("True", "TRUE"),
    "blanks": CLEAN.replace("False,1", ",").replace("gone", ""),
    "padding": CLEAN.replace(",", " , "),
    "percentages": CLEAN.replace("0.75", "75%").replace("0.25", "1/4"),
    "more columns": "\n".join(
        f"{line},{note}," for line, note in zip(CLEAN.splitlines(), ["note", *"abcde"], strict=True)
    ),
}


def write(tmp_path, text):
    (path := tmp_path / "machine.csv").write_bytes(text.encode())
    return str(path)


def frame(text):
    return pd.read_csv(io.StringIO(text.replace(" ", "\n")))


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(form, tmp_path):
    best = hq.solve(hq.problem(write(tmp_path, SAVED[form]), gamma=0.9, starts="007")[0]).optimal
    assert best.value == pytest.approx(VALUE)
    assert best.q("NA") == pytest.approx({"fix": -1500.5 + 0.81 * VALUE, "sell": 2})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("0.25", "0.2"), "row 2: the probabilities of 'run' in '007' sum to 0.95"),
        (CLEAN.replace("12.5", "lots"), "row 4: the reward is 'lots'"),
        ("title\n" + CLEAN.replace("12.5", ""), "row 5: the reward is blank"),
        (CLEAN.replace("True", "maybe"), "row 4: the terminated is 'maybe'"),
        (CLEAN.replace("False,2", "False,-2"), "row 5: the duration is -2"),
        (CLEAN.replace("probability", "probabilty"), "'probabilty' meant as 'probability'"),
        (CLEAN.replace("probability", "P(next)"), "meant as 'probability'"),
        (CLEAN.replace("terminated", "is_done"), "meant as 'terminated'"),
        (CLEAN.replace("duration", "travel time"), "meant as 'duration'"),
        ("state,action,next,probability,reward\n008,go,8,1,1\n", "Did you mean '008'"),
        (CLEAN.replace("duration", "Reward"), "both stand for 'reward'"),
        (CLEAN.replace("action", "move"), "no column 'action'"),
        (CLEAN.replace("run,NA", "run,na"), "'na' has no rows of its own. Did you mean 'NA'"),
        (CLEAN.replace("12.5", "12,5"), "do not line up"),
        (CLEAN.replace("0.75,10", "0,75,10,0"), "do not line up"),
        (EUROPEAN.replace("12,5", "12.5"), "both decimal marks"),
        ("state;action;next;reward\na;go;a;1.500\n", "'1.500' is ambiguous"),
        ("state,action,next,reward\nidle,go,idle,1\nIdle,go,idle,1\n", "differ only in case"),
        ("a,go,a,1\n", "no header"),
        (HEADER, "no rows"),
    ],
)
def test_a_doubtful_file_gets_a_reason(text, words, tmp_path):
    with pytest.raises(hq.ProblemError, match=f"machine.csv: .*{words}"):
        hq.problem(write(tmp_path, text))


def test_the_command_line_keeps_labels_as_text(tmp_path):
    path = write(tmp_path, CLEAN.replace("007", "1.50"))
    shown = CliRunner().invoke(app, ["solve", path, "-o", "starts=1.50", "--horizon", "2", "--json"])
    assert json.loads(shown.stdout)["optimal"] == 10 + 0.75 * 12.5 + 0.25 * 2


@pytest.mark.parametrize("seed", range(10))
def test_a_table_is_the_domain_that_it_lists(seed):
    states, actions, step = timed.random_table(seed, durations=(1, 2.5))
    rows = [(state, action, *each) for state in states for action in actions for each in step(state, action)]
    random.Random(seed).shuffle(rows)
    table = pd.DataFrame(rows, columns=["state", "action", "probability", "next", "reward", "terminated", "duration"])
    for objective in ({"gamma": 0.9}, {"objective": "average"}):
        expected = hq.solve(hq.Domain(states, actions, step, **objective)).optimal
        best = hq.solve(hq.from_frame(table, starts=[0], **objective)).optimal
        assert [best.q(state) for state in states] == [pytest.approx(expected.q(state)) for state in states]


def test_a_next_state_with_no_rows_ends_a_table_that_marks_no_ends():
    table = frame("state,action,next,probability,reward 1,go,2,1,3 2,go,won,1,4")  # so `next` is read as text
    assert hq.solve(hq.from_frame(table, starts=1)).optimal.value == 7


def test_whole_labels_that_pandas_wrote_as_floats(tmp_path):
    path = write(tmp_path, frame("state,action,next,probability,reward 1,go,2,1,3 2,go,,1,4").to_csv())
    assert hq.solve(hq.from_frame(path, starts=1)).optimal.value_of(1) == 7


def test_a_log_is_counted_and_says_what_is_thin():
    log = frame(
        "state,action,next,reward,terminated " + "a,try,a,0,0 " * 9 + "a,try,b,2,0 a,try,b,4,0 a,try,b,6,0 b,quit,,8,1"
    )
    domain = hq.from_frame(log, gamma=0.5, starts="a")
    found = hq.solve(domain)
    assert found.optimal.q("a") == {"try": pytest.approx(0.25 * (4 + 0.5 * 8) / (1 - 0.5 * 0.75))}
    assert domain.coverage.few.values.tolist() == [["b", "quit", 1]] and domain.coverage.not_logged == 2
    assert "1 of its 2 state-action pairs" in found.estimated and found.estimated in str(hq.audit(domain))
    assert "estimated value" in str(hq.train(domain, None, "q", steps=100, seeds=1))


def test_where_a_log_stops_is_no_free_way_out():
    log = "state,action,next,reward a,stay,a,-1 a,stay,a,-1 a,stay,x,-1 a,flee,b,0 b,flee,y,0"
    domain = hq.from_frame(frame(log), gamma=0.5)
    assert hq.solve(domain).optimal.q("a") == {"stay": -2} and domain.coverage.left_out == 3
    with pytest.raises(hq.ProblemError, match="reaches 'y' more than once"):
        hq.from_frame(frame(f"{log} b,flee,y,0"))
    assert hq.solve(hq.from_frame(frame(log), gamma=0.5, starts="a", terminal=pd.Series(["x", "y"]))).optimal.value == 0
