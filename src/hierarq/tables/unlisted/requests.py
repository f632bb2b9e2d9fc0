"""What compiled code stops to ask of Python. Once that is done, it starts on the same row again."""

from hierarq.jit import Record, inline, record

# From 0 up, a request is an action for an environment to take.
DONE, RESET, ANSWER, MOVE, ARRIVAL, ROOM = range(-1, -7, -1)
BAD_STATE, BAD_OUTCOME, ENDLESS_INSTANTS, STUCK = range(-7, -11, -1)
UNFORESEEN = -11  # a learned model cannot say what comes next

STATUS = record(
    request="i8",
    subject="i8",  # what the request is about: a question, a choice, a resumption or a block
    key="u8",  # under which an answer is wanted
    attempt="i8",  # counts the tries at a row. What is stamped with another is out of date
    may_add="?",  # whether a key that is new gets cells
    example="i8",  # the state's number among the examples, or NONE
    examples="i8",
    keys="i8",
    most_keys="i8",  # of any block with an action in it
    answers="i8",
)


@inline
def request(status: Record, wanted: int, subject: int) -> None:
    """Only the first counts. What follows it may rest on a missing answer, and must change nothing that lasts."""
    if status.request == DONE:
        status.request, status.subject = wanted, subject
