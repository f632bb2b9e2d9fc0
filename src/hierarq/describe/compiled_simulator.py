"""A simulator's Numba functions behind two C functions, so that the loop which calls them is compiled only once.

Both take the addresses of a generator, of a state's codes and of an outcome, and then an action's place. They write
the next state over the codes, and return 0 if the user's function raised an exception.
"""

import functools
import re
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import intrinsic, is_jitted, overload, register_jitable

from hierarq.describe.value_codes import folded
from hierarq.describe.variables import State
from hierarq.errors import ProblemError

REWARD, DURATION, TERMINATED, TRUNCATED = range(4)  # the places in an outcome
_GENERATOR = numba.typeof(np.random.default_rng(0))
_WORDS = types.CPointer(types.int64)
_SIGNATURE = types.int64(_WORDS, _WORDS, types.CPointer(types.float64), types.int64)
_NUMBERS = {types.Boolean: bool, types.Integer: int, types.Float: float}
_WIDEST = {bool: types.boolean, int: types.int64, float: types.float64}
_folded = register_jitable(folded)


def state_type_of(start: Any) -> Any:
    """Numba's type of the states that a compiled `start` gives."""
    return _result_type(start, "start", _GENERATOR)


def check_compiles(step: Any, state: State, action: Any) -> None:
    try:
        arguments = numba.typeof(state), numba.typeof(action)
    except ValueError as error:
        raise ProblemError(f"step is under @numba.njit, but Numba cannot take {state!r} and {action!r}.") from error
    _result_type(step, "step", *arguments, _GENERATOR)


def variable_kinds(start: Any, step: Any, actions: tuple[Any, ...]) -> list[type] | None:
    """For each variable, the widest of bool, int and float that it can be. None if the loop cannot be compiled."""
    if not (is_jitted(start) and is_jitted(step)) or len(set(map(type, actions))) > 1:
        return None
    first, widened = state_type_of(start), None
    kinds = _kinds_of(first)
    for place, declared in enumerate(getattr(getattr(first, "instance_class", None), "__annotations__", {}).values()):
        if kinds and declared in (float, "float"):  # a start may well give it as 0
            kinds[place] = float
    while kinds and kinds != widened:
        arguments = _with_kinds(first, kinds), numba.typeof(actions[0]), _GENERATOR
        outcome = _result_type(step, "step", *arguments)
        after = _kinds_of(outcome[0]) if isinstance(outcome, types.BaseTuple) and len(outcome) in (3, 4) else None
        if not after or len(after) != len(kinds):
            return None
        widened, kinds = kinds, [max(pair, key=list(_WIDEST).index) for pair in zip(kinds, after, strict=True)]
    return kinds


def _result_type(function: Any, role: str, *arguments: Any) -> Any:
    try:
        if function.signatures and not function._can_compile:  # it was given its signature
            return function.nopython_signatures[0].return_type
        function.compile(arguments)
        return function.overloads[arguments].signature.return_type
    except (NumbaError, UnsupportedBytecodeError, TypeError) as error:
        lines = re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()
        cause = [line.strip() for line in lines if line.strip() and "Failed in nopython" not in line]
        where = next((f", at {line.rstrip(':')}" for line in reversed(cause) if line.startswith("File ")), "")
        raise ProblemError(
            f"Numba cannot compile the simulator's {role}, {function.__name__}{where}: {' '.join(cause[:2]):.400} "
            "Change that, or remove @numba.njit to run it in Python."
        ) from None


def _kinds_of(state_type: Any) -> list[type] | None:
    parts = state_type if isinstance(state_type, types.BaseTuple) else [state_type]
    kinds = [_NUMBERS.get(type(types.unliteral(part))) for part in parts]
    return None if None in kinds else [kind for kind in kinds if kind]


def _with_kinds(state_type: Any, kinds: list[type]) -> Any:
    parts = [_WIDEST[kind] for kind in kinds]
    if not isinstance(state_type, types.BaseTuple):
        return parts[0]
    return types.BaseTuple.from_types(parts, getattr(state_type, "instance_class", None))


class CompiledSimulator:
    def __init__(self, start: Any, step: Any, actions: tuple[Any, ...], kinds: list[type]) -> None:
        self._parts = start, step, actions, kinds

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledSimulator, self._parts

    @functools.cached_property
    def _functions(self) -> tuple[Any, Any]:
        start, step, actions, kinds = self._parts
        read, write = _state_access(_with_kinds(state_type_of(start), kinds))
        values = np.array(actions) if type(actions[0]) in _WIDEST else actions

        def draw_start(generator: Any, codes: Any, outcome: Any, _: int) -> int:
            try:
                state = start(_generator_at(generator))
            except Exception:
                return 0
            write(codes, state)
            return 1

        def draw_step(generator: Any, codes: Any, outcome: Any, action: int) -> int:
            try:
                answer = step(read(codes), values[action], _generator_at(generator))
            except Exception:
                return 0
            write(codes, answer[0])
            outcome[REWARD], outcome[TERMINATED], outcome[DURATION] = answer[1], answer[2], _duration_in(answer)
            return 1

        return numba.cfunc(_SIGNATURE)(draw_start), numba.cfunc(_SIGNATURE)(draw_step)

    @property
    def addresses(self) -> tuple[int, int]:
        start, step = self._functions
        return start.address, step.address


def _duration_in(answer: Any) -> float:
    raise NotImplementedError


@overload(_duration_in, strict=False)
def _compiled_duration_in(answer: Any) -> Any:
    return (lambda answer: answer[3]) if len(answer) == 4 else (lambda answer: 1.0)


@intrinsic
def _generator_at(_: Any, addresses: Any) -> Any:
    """From `Randomness.addresses`. It has no Python object, so no references to it are counted."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(context, builder)
        for place, field in enumerate(("state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")):
            setattr(bits, field, builder.load(cgutils.gep_inbounds(builder, arguments[0], place)))
        generator = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return _GENERATOR(_WORDS), emit


def _code_of_float(value: float) -> int:
    return _folded(np.float64(value + 0.0).view(np.int64))


def _float_of(code: int) -> float:
    return np.int64(_folded(code)).view(np.float64)


def _state_access(state_type: Any) -> tuple[Any, Any]:
    """Functions that read a state from its codes, and write its codes. They agree with `NumberCodes`."""
    is_tuple = isinstance(state_type, types.BaseTuple)
    parts = list(state_type) if is_tuple else [state_type]

    @intrinsic
    def read(_: Any, codes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = []
            for place, part in enumerate(parts):
                code = builder.load(cgutils.gep_inbounds(builder, arguments[0], place))
                if part == types.float64:
                    values.append(context.compile_internal(builder, _float_of, part(types.int64), [code]))
                else:
                    values.append(context.cast(builder, code, types.int64, part))
            return context.make_tuple(builder, state_type, values) if is_tuple else values[0]

        return state_type(_WORDS), emit

    @intrinsic
    def write(_: Any, codes: Any, state: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
            for place, (value, given, part) in enumerate(
                zip(values, state if is_tuple else [state], parts, strict=True)
            ):
                value = context.cast(builder, value, given, part)
                if part == types.float64:
                    code = context.compile_internal(builder, _code_of_float, types.int64(part), [value])
                else:
                    code = context.cast(builder, value, part, types.int64)
                builder.store(code, cgutils.gep_inbounds(builder, arguments[0], place))
            return context.get_dummy_value()

        return types.none(_WORDS, state), emit

    return read, write
