"""Making room in a predicted model as it grows. A state is known by its first `variables` codes."""

import numpy as np

from hierarq.jit import Array
from hierarq.learners.scout.hashing import table_size
from hierarq.learners.scout.predictions import SIZES, PredictedModel, register
from hierarq.tables.cells import grown
from hierarq.tables.model import OUTCOME


def empty_model(features: int, actions: int) -> PredictedModel:
    return PredictedModel(
        sizes=np.zeros(1, SIZES),
        codes=np.zeros((0, features), np.int64),
        available=np.zeros((0, actions), bool),
        keys=np.zeros(0, np.int64),
        places=np.zeros(0, np.int32),
        first=np.zeros(1, np.uint32),
        outcomes=np.zeros(0, OUTCOME),
        probability=np.zeros(0),
        duration=np.zeros(0),
        knowledge=np.zeros(0, np.uint8),
    )


def size_of(predicted: PredictedModel) -> int:
    return int(predicted.sizes["states"][0])


def with_states(predicted: PredictedModel, codes: Array, variables: int, spare: int, allowance: int) -> PredictedModel:
    """`allowance` is how many more may be imagined."""
    first = size_of(predicted)
    last = first + len(codes)
    predicted = with_room(predicted, last, variables, spare)
    predicted.codes[first:last] = codes
    predicted.sizes["states"], predicted.sizes["most_states"] = last, last + allowance
    register(predicted, variables)
    return predicted


def with_room(predicted: PredictedModel, states: int, variables: int, spare: int) -> PredictedModel:
    """For twice as many states, and for `spare` more outcomes and their states."""
    actions = predicted.available.shape[1]
    if states + spare >= len(predicted.codes):
        codes = grown(predicted.codes, 2 * (states + spare))
        predicted = with_codes(predicted, codes, variables)._replace(
            available=grown(predicted.available, len(codes)),
            first=grown(predicted.first, len(codes) * actions + 1),
            knowledge=grown(predicted.knowledge, len(codes) * actions),
        )
    outcomes = max(int(predicted.sizes["outcomes"][0]) + spare, len(predicted.codes) * actions)
    return predicted._replace(
        outcomes=grown(predicted.outcomes, outcomes),
        probability=grown(predicted.probability, outcomes),
        duration=grown(predicted.duration, outcomes),
    )


def with_codes(predicted: PredictedModel, codes: Array, variables: int) -> PredictedModel:
    slots = table_size(len(codes))
    predicted = predicted._replace(codes=codes, keys=np.zeros(slots, np.int64), places=np.zeros(slots, np.int32))
    register(predicted, variables)
    return predicted
