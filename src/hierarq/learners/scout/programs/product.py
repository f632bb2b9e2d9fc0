"""The situations that follow from the world's model under the programs. Each is a state of that model, and a stop."""

from typing import NamedTuple

from hierarq.describe.call_tree import NONE
from hierarq.jit import Array, Record, hot_kernel, inline, int64, record
from hierarq.learners.scout.predictions import BLIND, TRIED, PredictedModel, imagined, put_outcome, target_of
from hierarq.learners.scout.programs.machine_table import (
    ARRIVAL,
    CLOSED,
    MOVES,
    UNASKED,
    Answers,
    answer_to,
    key_of_question,
)

STATE, STOP, MOVES_ROW = range(3)  # a situation's codes. It is known by the first two
PROGRESS = record(questions="i8", stops_left="i8")


class Product(NamedTuple):
    situations: PredictedModel
    world: PredictedModel
    world_keys: Array  # by state: a hash of its variables and its available actions
    answers: Answers
    questions: Array  # room for those that have no answer yet
    has_stop: Array  # by stop: whether some situation has it
    progress: Record
    scratch: Array  # room for a situation's state and stop


@hot_kernel
def expand_situations(product: Product, spare: int) -> None:
    """Stops early if the next may not fit, or if it needs answers. It then asks for all the situations that wait."""
    situations, progress = product.situations, product.progress
    sizes, progress.questions = situations.sizes[0], 0
    for situation in range(sizes.expanded, len(situations.codes)):
        if situation == sizes.states or progress.questions + spare > len(product.questions):
            return
        if sizes.outcomes + spare > len(situations.outcomes) or sizes.states + spare >= len(situations.codes):
            return
        _ask_about(product, situation)
        if progress.questions == 0:
            _expand(product, situation)
            sizes.expanded += 1


@inline
def _ask_about(product: Product, situation: int) -> None:
    codes, world = product.situations.codes[situation], product.world
    row = codes[MOVES_ROW] = _answer(product, MOVES, codes[STOP], codes[STATE])
    if row == UNASKED:
        return
    actions, onward = product.answers.actions[row], product.answers.onward[row]
    for move in range(len(actions)):
        if actions[move] >= 0:
            pair = codes[STATE] * world.available.shape[1] + actions[move]
            for index in range(world.first[pair], world.first[pair + 1]):
                if target_of(world, index) != NONE:
                    _answer(product, ARRIVAL, onward[move], target_of(world, index))


@inline
def _answer(product: Product, kind: int, number: int, state: int) -> int:
    key = key_of_question(kind, number, product.world_keys[state])
    answer = answer_to(product.answers, key)
    if answer == UNASKED:
        question = product.questions[product.progress.questions]
        question.key, question.kind, question.number, question.state = key, kind, number, state
        product.progress.questions += 1
    return answer


@inline
def _expand(product: Product, situation: int) -> None:
    situations = product.situations
    state, row, sizes = situations.codes[situation, STATE], situations.codes[situation, MOVES_ROW], situations.sizes[0]
    actions, onward = product.answers.actions[row], product.answers.onward[row]
    for move in range(len(actions)):
        pair, begin = situation * len(actions) + move, sizes.outcomes
        situations.available[situation, move] = actions[move] != CLOSED
        if actions[move] != CLOSED:
            if actions[move] == NONE:
                knowledge = _step_at_once(product, state, int64(onward[move]))
            else:
                knowledge = _act(product, state, int64(actions[move]), int64(onward[move]))
            if knowledge <= BLIND:
                sizes.outcomes = begin
                put_outcome(situations, NONE, 0.0, 1.0, 1.0)  # the planner says what it is worth
            situations.knowledge[pair] = knowledge
        situations.first[pair + 1] = sizes.outcomes


@inline
def _step_at_once(product: Product, state: int, stop: int) -> int:
    """Returns what is known of the pair, as does the next."""
    target = _situation(product, state, stop)
    if target == NONE:
        return int64(BLIND)
    put_outcome(product.situations, target, 0.0, 0.0, 1.0)
    return int64(TRIED)


@inline
def _act(product: Product, state: int, action: int, resumption: int) -> int:
    """The world's outcomes, less any that the programs cannot follow."""
    situations, world = product.situations, product.world
    pair, begin = state * world.available.shape[1] + action, situations.sizes[0].outcomes
    found, lost = 0.0, 0.0
    for index in range(world.first[pair], world.first[pair + 1]):
        target, chance = target_of(world, index), world.probability[index]
        if target != NONE:
            target = _situation(product, target, _answer(product, ARRIVAL, resumption, target))
            if target == NONE:
                lost += chance
                continue
        put_outcome(situations, target, world.outcomes[index].reward, world.duration[index], chance)
        found += chance
    if found <= lost:
        return int64(BLIND)
    for index in range(begin, situations.sizes[0].outcomes):
        situations.probability[index] /= found
    return int64(world.knowledge[pair])


@inline
def _situation(product: Product, state: int, stop: int) -> int:
    """It is added if it is new. NONE if the stop is, or if there is no room."""
    if stop == NONE:
        return int64(NONE)
    if not product.has_stop[stop]:
        if product.progress.stops_left == 0:
            product.situations.sizes[0].is_full = True
            return int64(NONE)
        product.has_stop[stop] = True
        product.progress.stops_left -= 1
    product.scratch[STATE], product.scratch[STOP] = state, stop
    return imagined(product.situations, product.scratch)
